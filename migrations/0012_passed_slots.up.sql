-- This reads history, so it is a migration of its own, and holds no lock that dealing needs.

UPDATE schedule_task_shade t SET rezoned = true
WHERE version > 1 AND EXISTS (SELECT FROM schedule_zone WHERE task_id = t.id AND timezone <> t.timezone);

INSERT INTO schedule_past_fill (task_id, backfill_id, first_day, last_day)
SELECT unnest(task_ids), id, first_day, last_day FROM schedule_backfill ON CONFLICT DO NOTHING;

INSERT INTO schedule_back_edge (task_id, parent_task_id, match)
SELECT task_id, parent_task_id, match FROM schedule_task_task_shade d
WHERE match IN ('previous', 'previous_day') AND EXISTS (
    WITH RECURSIVE above (id) AS (
        SELECT d.parent_task_id
        UNION
        SELECT up.parent_task_id FROM above, LATERAL (SELECT * FROM schedule_task_task_shade WHERE task_id = above.id OFFSET 0) up
    )
    SELECT FROM above WHERE id = d.task_id)
ON CONFLICT DO NOTHING;

-- In the first release, a slot with no job held nobody back. Those that a cycle job has passed go on passing,
-- so that tonight's child of a monthly parent is not blocked by the upgrade alone.
INSERT INTO schedule_assumed_success (task_id, from_at, to_at, reason)
SELECT life.task_id, passed.parent_at, passed.parent_at + interval '1 second', 'a child passed it before the upgrade'
FROM (
    -- When each task was last added, or first given a schedule.
    SELECT task_id, max(applied_at) AS began_at FROM (
        SELECT task_id, applied_at,
               lag(removed OR timing -> 'schedule' IS NULL, 1, true) OVER (PARTITION BY task_id ORDER BY version) AS was_absent
        FROM schedule_era
    ) eras WHERE was_absent GROUP BY task_id
) life, LATERAL (
    SELECT DISTINCT e.parent_at FROM schedule_job_job e
    WHERE e.parent_task_id = life.task_id AND e.parent_at < life.began_at AND e.rule = 'success'
      AND EXISTS (SELECT FROM schedule_job WHERE id = e.job_id AND day = e.day AND backfill_id = 0 AND attempt > 0 OFFSET 0)
) passed
WHERE NOT schedule_existed(life.task_id, passed.parent_at);

-- That release kept no record of a purged backfill's successes, only of its failures.
INSERT INTO schedule_assumed_success (task_id, from_at, to_at, reason)
SELECT unnest(b.task_ids), d.first_day::timestamp AT TIME ZONE c.timezone, (d.last_day + 1)::timestamp AT TIME ZONE c.timezone,
       'backfill ' || b.name || ' ran it, and has been purged'
FROM schedule_cluster c, schedule_backfill b, LATERAL (
    SELECT min(day) AS first_day, max(day) AS last_day FROM schedule_day_total WHERE backfill_id = b.id
) d WHERE d.first_day IS NOT NULL;

-- An interval of whole days now follows the calendar, which can move its time by an hour. The days that are built
-- have their jobs at the old time, so a child of a later day would find none at the new one.
INSERT INTO schedule_assumed_success (task_id, from_at, to_at, reason)
SELECT task_id, min(applied_at), (SELECT max(day_end) FROM schedule_job_graph_trigger WHERE status <> 'missed'),
       'its job was built at another hour, before the upgrade'
FROM schedule_era
WHERE timing ->> 'timezone' <> 'UTC' AND timing ->> 'schedule' ~* '@every [0-9 ]+d"'
  AND EXISTS (SELECT FROM schedule_job_graph_trigger WHERE status <> 'missed')
GROUP BY task_id;

UPDATE schema_migrations SET dirty = false;
