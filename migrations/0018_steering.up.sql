-- It takes the running nodes' locks first, as migration 8 does.
SET LOCAL lock_timeout = '500ms';
SELECT pg_advisory_xact_lock(1952541029, 7), pg_advisory_xact_lock(1952541029, 8), pg_advisory_xact_lock(1952541029, 9);

ALTER TABLE schedule_task_shade ADD tags text[] NOT NULL DEFAULT '{}';

-- Holds -----------------------------------------------------------------------

-- The jobs that a person keeps from starting (internal/store/holds.go).
CREATE TABLE schedule_hold (
    job_id bigint PRIMARY KEY,
    day    date NOT NULL,
    reason text NOT NULL -- the job's, for as long as it is held
);

-- Queues ----------------------------------------------------------------------

-- An operator's limit, which counts in place of job_limit.
ALTER TABLE schedule_queue
    ADD override_limit integer,
    ADD override_until timestamptz, -- null for as long as nobody resets it
    ADD override_by    text,
    ADD removed        boolean NOT NULL DEFAULT false; -- by a revert. Its jobs still name it.

-- The queues with the limits that hold now. An override ends by the clock alone, with no write.
CREATE VIEW schedule_queue_now AS
SELECT id, name, removed, job_limit AS defined_limit, overridden, override_until, override_by,
       CASE WHEN overridden THEN override_limit ELSE job_limit END AS job_limit
FROM schedule_queue,
     LATERAL (SELECT override_limit IS NOT NULL AND COALESCE(override_until, 'infinity') > (SELECT schedule_now()) AS overridden) state;

-- Reverts ---------------------------------------------------------------------

ALTER TABLE schedule_calendar ADD removed boolean NOT NULL DEFAULT false; -- this row is its removal, by a revert

ALTER TABLE schedule_apply
    ADD replaced json,  -- a plan.Replaced; null if the first release made the apply
    ADD reverts bigint; -- the revision that it undoes

CREATE INDEX ON schedule_task_version (revision);

-- Reports ---------------------------------------------------------------------

CREATE OR REPLACE VIEW report.jobs AS
SELECT j.id, t.name AS task,
       CASE WHEN j.backfill_id = 0 THEN 'cycle' WHEN j.backfill_id IS NULL THEN 'manual' ELSE 'backfill' END AS kind,
       j.scheduled_at, j.day, j.status::text AS status,
       CASE present.code
           WHEN 'held' THEN hold.reason
           WHEN 'no_node' THEN 'no live node serves queue ' || q.name
           WHEN 'no_master' THEN 'its task was edited, and there is no master to build its day again'
           WHEN 'being_killed' THEN 'being ' || j.stop
           WHEN 'backfill_paused' THEN 'backfill ' || b.name || ' is paused'
           WHEN 'backfill' THEN 'waiting for its day''s turn in backfill ' || b.name
           WHEN 'starting' THEN CASE WHEN j.reruns > 0 THEN 'about to be rerun' ELSE 'about to be looked at' END
           WHEN 'frozen' THEN 'waiting for its scheduled time, but its task is frozen'
           WHEN 'not_due' THEN 'waiting for its scheduled time'
           ELSE j.reason
       END AS reason,
       q.name AS queue, s.node, j.attempt AS attempts, j.started_at, j.ended_at, j.exit_code,
       COALESCE(j.timezone, CASE WHEN t.rezoned THEN (
           SELECT timezone FROM schedule_zone WHERE task_id = t.id AND since <= j.scheduled_at AND kept_at <> j.scheduled_at
           ORDER BY version DESC LIMIT 1
       ) END, t.timezone) AS timezone,
       b.name AS backfill, j.marked IS TRUE AS marked, COALESCE(present.code, stored.code) AS reason_code, t.owner, j.run_id AS run,
       (SELECT name FROM schedule_team WHERE id = t.team_id) AS team
FROM schedule_job j
JOIN schedule_task_shade t ON t.id = j.task_id
LEFT JOIN schedule_backfill b ON b.id = j.backfill_id
LEFT JOIN schedule_queue q ON q.id = j.queue_id
LEFT JOIN schedule_node_session s ON s.id = j.session_id
CROSS JOIN LATERAL (SELECT CASE WHEN j.reason_hash = hashtext(j.reason) THEN j.reason_code END AS code) stored
CROSS JOIN LATERAL (
    SELECT CASE WHEN j.status::text IN ('waiting', 'queued', 'retrying') AND (SELECT EXISTS (SELECT FROM schedule_hold))
                THEN (SELECT reason FROM schedule_hold WHERE job_id = j.id) END AS reason
) hold
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN hold.reason IS NOT NULL THEN 'held'
        WHEN (j.ready OR stored.code = 'sensor')
             AND NOT EXISTS (SELECT FROM schedule_queue_server WHERE queue_id = j.queue_id) THEN 'no_node'
        WHEN stored.code = 'day_not_built'
             AND NOT EXISTS (SELECT FROM schedule_cluster JOIN schedule_live_session m ON m.id = master_session) THEN 'no_master'
        WHEN j.stop IS NOT NULL THEN 'being_killed'
        WHEN j.status <> 'waiting' OR j.reason IS NOT NULL THEN NULL
        WHEN b.state = 'paused' THEN 'backfill_paused'
        WHEN b.id IS NOT NULL THEN 'backfill'
        WHEN j.reruns > 0 OR j.backfill_id IS NULL THEN 'starting'
        WHEN t.frozen_at <= j.scheduled_at AND t.unfrozen_at IS NULL AND j.backfill_id = 0 AND NOT j.looked THEN 'frozen'
        ELSE 'not_due'
    END AS code
) present;

CREATE OR REPLACE VIEW report.tasks AS
SELECT t.name AS task, t.owner, array_to_string(ARRAY(SELECT json_array_elements_text(v.spec -> 'schedule')), '; ') AS schedule,
       t.timezone, q.name AS queue, t.priority, NULLIF(t.deadline, '') AS deadline,
       t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL AS frozen,
       ARRAY(SELECT DISTINCT p.name::text FROM schedule_task_task_shade d JOIN schedule_task_shade p ON p.id = d.parent_task_id
             WHERE d.task_id = t.id ORDER BY 1) AS parents,
       t.source, t.version, a.applied_at,
       (SELECT name FROM schedule_team WHERE id = t.team_id) AS team, t.tags,
       v.spec ->> 'description' AS description, v.spec ->> 'runbook' AS runbook
FROM schedule_task_shade t
JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
JOIN schedule_apply a ON a.revision = v.revision
JOIN schedule_queue q ON q.id = t.queue_id
WHERE NOT t.removed;

COMMENT ON COLUMN report.tasks.tags IS 'The names by which commands and lists pick it.';
COMMENT ON COLUMN report.tasks.description IS 'What it does, in its author''s words.';
COMMENT ON COLUMN report.tasks.runbook IS 'What to do when it fails.';
DO $$
DECLARE
    view_name text;
BEGIN
    FOR view_name IN SELECT table_name FROM information_schema.columns WHERE table_schema = 'report' AND column_name = 'team' LOOP
        EXECUTE format('COMMENT ON COLUMN report.%I.team IS %L', view_name, 'The team that owns the task now; null if none does.');
    END LOOP;
END
$$;

UPDATE schema_migrations SET dirty = false;
