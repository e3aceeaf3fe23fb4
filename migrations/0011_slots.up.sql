-- It takes the running nodes' locks first, as migration 8 does.
SET LOCAL lock_timeout = '500ms';
SELECT pg_advisory_xact_lock(1952541029, 7), pg_advisory_xact_lock(1952541029, 8), pg_advisory_xact_lock(1952541029, 9);

-- A slot is one scheduled time of one task. It may have a cycle job, and a job in each backfill.

-- Definitions -----------------------------------------------------------------

ALTER TYPE edge_match ADD VALUE 'same_week';
ALTER TYPE edge_match ADD VALUE 'previous_week';
ALTER TYPE edge_match ADD VALUE 'same_month';
ALTER TYPE edge_match ADD VALUE 'previous_month';

ALTER TABLE schedule_task_task_shade
    ADD time_offset text NOT NULL DEFAULT '', -- a cycle.Offset
    DROP CONSTRAINT schedule_task_task_shade_pkey,
    ADD PRIMARY KEY (task_id, parent_task_id, match, time_offset);

-- The dependencies by which loops lead back in time. Each apply writes them afresh.
CREATE TABLE schedule_back_edge (
    task_id        integer NOT NULL,
    parent_task_id integer NOT NULL,
    match          edge_match NOT NULL,
    PRIMARY KEY (task_id, parent_task_id, match)
);

ALTER TABLE schedule_task_shade
    ADD redoable boolean NOT NULL DEFAULT true, -- false for backfill: false
    ADD rezoned  boolean NOT NULL DEFAULT false; -- it has had another zone
ALTER TABLE schedule_queue ADD source text NOT NULL DEFAULT '';
ALTER TABLE schedule_calendar ADD source text NOT NULL DEFAULT ''; -- the one column of it that changes

-- A cycle.Handover, for the versions whose schedule did not take over at the moment of their apply.
CREATE TABLE schedule_handover (
    task_id   integer NOT NULL,
    version   integer NOT NULL,
    old_until timestamptz NOT NULL,
    new_from  timestamptz NOT NULL,
    PRIMARY KEY (task_id, version)
);

CREATE INDEX schedule_task_version_timing ON schedule_task_version (task_id, version) WHERE timing IS NOT NULL;

-- A row for each cycle.Era.
CREATE VIEW schedule_era AS
SELECT v.task_id, v.version, v.revision, v.removed, v.timing, v.calendar_id,
       (SELECT applied_at FROM schedule_apply WHERE revision = v.revision) AS applied_at,
       (SELECT old_until FROM schedule_handover WHERE task_id = v.task_id AND version = v.version) AS old_until,
       (SELECT new_from FROM schedule_handover WHERE task_id = v.task_id AND version = v.version) AS new_from
FROM schedule_task_version v WHERE v.timing IS NOT NULL;

-- Jobs ------------------------------------------------------------------------

ALTER TABLE schedule_job
    ADD timezone   text,    -- of a backfill's job or a manual one; a cycle job has the zone that its task had at its time
    ADD has_failed boolean; -- it was rerun after it had failed for good; NULL if no rerun has said
ALTER TABLE schedule_job_job ADD twin smallint; -- tells apart the dependencies that differ only in their offsets
CREATE OR REPLACE VIEW schedule_open_job AS SELECT * FROM schedule_job WHERE schedule_is_open(day);
CREATE OR REPLACE VIEW schedule_open_edge AS SELECT * FROM schedule_job_job WHERE schedule_is_open(day);

-- From when each zone of a task holds. The newest that has begun counts, but for the old time that its edit has kept.
CREATE VIEW schedule_zone AS
SELECT task_id, version, timing ->> 'timezone' AS timezone,
       CASE WHEN version = 1 THEN '-infinity' ELSE LEAST(new_from, COALESCE(old_until, applied_at)) END AS since,
       CASE WHEN new_from < old_until THEN old_until - interval '1 second' ELSE 'infinity' END AS kept_at
FROM schedule_era;

-- A task as one of its jobs, or slots, sees it.
CREATE FUNCTION schedule_task_at(task integer, at timestamptz, own_zone text)
RETURNS TABLE (name text, timezone text, removed boolean, frozen boolean, redoable boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT t.name, COALESCE(own_zone, CASE WHEN t.rezoned THEN (
               SELECT z.timezone FROM schedule_zone z WHERE z.task_id = t.id AND z.since <= at AND z.kept_at <> at
               ORDER BY z.version DESC LIMIT 1
           ) END, t.timezone),
           t.removed, t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL, t.redoable
    FROM schedule_task_shade t WHERE t.id = task OFFSET 0;
END;

-- Backfills and missed days ---------------------------------------------------

ALTER TABLE schedule_backfill ADD as_scheduled boolean NOT NULL DEFAULT false; -- see cycle.Fill

-- The times [from_at, to_at) that a backfill covers of a task. One that the first release made has none,
-- and covers the days of its own row.
CREATE TABLE schedule_backfill_span (
    backfill_id integer NOT NULL,
    task_id     integer NOT NULL,
    from_at     timestamptz NOT NULL,
    to_at       timestamptz NOT NULL,
    PRIMARY KEY (backfill_id, task_id, from_at)
);

-- A cycle.PastFill.
CREATE TABLE schedule_past_fill (
    task_id     integer NOT NULL,
    backfill_id integer NOT NULL,
    first_day   date NOT NULL,
    last_day    date NOT NULL,
    PRIMARY KEY (task_id, backfill_id)
);

-- A cycle.StandIn. See internal/store/stand_ins.go.
CREATE TABLE schedule_stand_in (
    task_id integer NOT NULL,
    at      timestamptz NOT NULL,
    day     date NOT NULL,
    from_at timestamptz NOT NULL,
    to_at   timestamptz NOT NULL,
    PRIMARY KEY (task_id, at)
);
CREATE INDEX ON schedule_stand_in USING gist (tstzrange(from_at, to_at));

ALTER TABLE schedule_job_graph_trigger ADD told boolean NOT NULL DEFAULT false; -- an alert has said that it was missed
UPDATE schedule_job_graph_trigger SET told = true WHERE status = 'missed';

-- A slot's one result ---------------------------------------------------------

-- Of the jobs of a slot, the one with the highest rank gives its result. That is the job whose attempt or mark ended
-- last, unless one is about to replace it. A backfill's job that never started has no rank.
CREATE FUNCTION schedule_result_rank(backfill_id integer, attempt integer, marked boolean, inherited boolean, reruns integer,
                                     ended_at timestamptz, attempt_ended_at timestamptz)
RETURNS timestamptz LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN ended_at IS NULL THEN CASE WHEN backfill_id = 0 OR attempt > 0 THEN timestamptz 'infinity' END
    -- A rerun that a parent blocks must block what is rerun below it too.
    WHEN marked OR inherited AND reruns > 0 AND backfill_id = 0 THEN ended_at
    WHEN attempt > 0 THEN attempt_ended_at
    WHEN backfill_id = 0 THEN '-infinity'
END;

-- The job that a child takes for a parent's slot, if there is one. It is the job that gives the slot's result, except
-- that a backfill's child also heeds its backfill's own job or, if that has none, any that is still to start.
-- is_promise marks a job that is still to start, and counts only if the slot has no result at all.
-- The last three arguments let the planner leave out the other days' partitions, if they are constants.
CREATE FUNCTION schedule_parent_job(task integer, at timestamptz, on_day date, child_backfill integer,
                                    only_open boolean DEFAULT false, only_days date[] DEFAULT NULL, only_awake boolean DEFAULT false)
RETURNS TABLE (id bigint, day date, task_id integer, scheduled_at timestamptz, backfill_id integer, status job_status,
               inherited boolean, timezone text, attempt_started_at timestamptz, ended_at timestamptz, is_promise boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status, j.inherited, j.timezone, j.attempt_started_at, j.ended_at,
           ranked.rank IS NULL
    FROM schedule_job j, LATERAL (
        SELECT CASE
            WHEN child_backfill > 0 AND j.backfill_id = child_backfill THEN COALESCE(j.ended_at, 'infinity')
            WHEN child_backfill > 0 AND j.ended_at IS NULL AND NOT EXISTS (
                SELECT FROM schedule_backfill_span s
                WHERE s.backfill_id = child_backfill AND s.task_id = task AND s.from_at <= at AND s.to_at > at OFFSET 0) THEN 'infinity'
            ELSE schedule_result_rank(j.backfill_id, j.attempt, j.marked, j.inherited, j.reruns, j.ended_at, j.attempt_ended_at)
        END AS rank
    ) ranked
    WHERE j.task_id = task AND j.scheduled_at = at AND j.day = on_day AND j.backfill_id IS NOT NULL
      AND (j.ended_at IS NULL OR j.backfill_id IN (0, child_backfill) OR j.attempt > 0 OR j.marked)
      AND (NOT only_open OR schedule_is_open(j.day))
      AND (NOT only_awake OR schedule_is_awake(j.day))
      AND (only_days IS NULL OR j.day = ANY(only_days))
    ORDER BY ranked.rank DESC NULLS LAST, j.status = 'running' DESC, j.id DESC
    LIMIT 1;
END;

-- The slots in [from_at, to_at) count as succeeded, unless they have a result of their own.
CREATE TABLE schedule_assumed_success (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    task_id integer NOT NULL,
    from_at timestamptz NOT NULL,
    to_at   timestamptz NOT NULL,
    reason  text NOT NULL
);
CREATE INDEX ON schedule_assumed_success (task_id, to_at);

-- What is known of a slot that has no job: a status, a job.Absence, or both. last_day is its task's end.
CREATE FUNCTION schedule_without_job(task integer, at timestamptz, on_day date,
                                     OUT status job_status, OUT absence text, OUT last_day date)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    build  record;
    era    record;
    newest json;
BEGIN
    -- The first release kept two statuses, and took a backfill's job that never started for the newest.
    SELECT CASE WHEN p.newest_status IN ('succeeded', 'failed') THEN p.newest_status ELSE COALESCE(p.cycle_status, p.newest_status) END
    INTO status FROM schedule_purged_slot p WHERE p.day = on_day AND p.task_id = task AND p.scheduled_at = at;
    IF FOUND THEN
        RETURN;
    END IF;

    IF EXISTS (SELECT FROM schedule_assumed_success a WHERE a.task_id = task AND a.to_at > at AND a.from_at <= at) THEN
        status := 'succeeded';
        absence := 'assumed';
        RETURN;
    END IF;

    SELECT e.timing INTO newest FROM schedule_era e WHERE e.task_id = task ORDER BY e.version DESC LIMIT 1;
    last_day := newest ->> 'end';
    absence := CASE WHEN newest -> 'schedule' IS NULL THEN 'unscheduled' ELSE 'missing' END;

    SELECT e.* INTO era FROM schedule_era e WHERE e.task_id = task AND e.applied_at <= at ORDER BY e.version DESC LIMIT 1;
    IF NOT FOUND OR era.removed OR era.timing -> 'schedule' IS NULL OR on_day > (era.timing ->> 'end')::date + 1 THEN
        RETURN;
    END IF;

    -- The task existed, so its day decides.
    SELECT g.* INTO build FROM schedule_job_graph_trigger g WHERE g.day = on_day;
    IF build.status = 'missed' THEN
        absence := 'missed';
    ELSIF build.status = 'built' AND build.purged_at IS NOT NULL THEN
        absence := CASE WHEN schedule_is_forgotten(task, at, on_day) THEN 'forgotten' END;
        status := CASE WHEN absence IS NULL THEN 'succeeded' ELSE 'failed' END;
    ELSIF build.status IS DISTINCT FROM 'built' OR build.revision < era.revision THEN
        absence := 'unbuilt';
    END IF;
END
$$;

-- Slots that got a new result -------------------------------------------------

-- Written with the success of a rerun or of a backfill's job, and with an assumed one. See internal/store/new_results.go.
CREATE TABLE schedule_new_result (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    made_at      timestamptz, -- NULL if no work was done
    task_ids     integer[] NOT NULL,
    firsts       timestamptz[] NOT NULL,
    lasts        timestamptz[] NOT NULL,
    job_ids      bigint[],
    days         date[],
    backfill_ids integer[]
);

-- The slots that were made again after some job read them.
CREATE TABLE schedule_remade_slot (
    task_id      integer NOT NULL,
    scheduled_at timestamptz NOT NULL,
    made_at      timestamptz NOT NULL,
    PRIMARY KEY (task_id, scheduled_at)
);

CREATE VIEW schedule_remade AS
SELECT task_id, scheduled_at, made_at FROM schedule_remade_slot
UNION ALL
SELECT unnest(task_ids), unnest(firsts), made_at FROM schedule_new_result WHERE made_at IS NOT NULL;

-- The slots that a job has read, and when, for each job that gives its own slot's result.
CREATE VIEW schedule_input AS
SELECT e.parent_task_id, e.parent_at, c.id AS job_id, c.day, c.task_id, c.scheduled_at, c.status, c.timezone,
       CASE WHEN c.marked THEN c.ended_at
            -- Its task's next job has looked past it, and has read the slot in its place.
            WHEN c.task_id = e.parent_task_id AND schedule_is_looked_past(c.status) THEN '-infinity'
            ELSE COALESCE(c.started_at, c.attempt_started_at) END AS read_at
FROM schedule_job_job e, LATERAL (SELECT * FROM schedule_job WHERE id = e.job_id AND day = e.day OFFSET 0) c
WHERE (c.attempt > 0 OR c.ended_at IS NOT NULL) AND c.id = (
    SELECT id FROM schedule_job
    WHERE task_id = c.task_id AND scheduled_at = c.scheduled_at AND day = c.day AND backfill_id IS NOT NULL
    ORDER BY schedule_result_rank(backfill_id, attempt, marked, inherited, reruns, ended_at, attempt_ended_at) DESC NULLS LAST, id DESC
    LIMIT 1);

-- The remade slots, and the jobs below them. What a job read of a row's slot before outdated_at is stale.
-- A job is_mendable unless all the ways to it lead through a task with backfill: false. It may have a row for each answer.
CREATE RECURSIVE VIEW schedule_outdated (task_id, scheduled_at, outdated_at, job_id, day, is_stale, is_mendable, below_is_mendable) AS
SELECT task_id, scheduled_at, made_at, NULL::bigint, NULL::date, false, true, true FROM schedule_remade
UNION
SELECT c.task_id, c.scheduled_at, CASE WHEN c.status = 'succeeded' THEN 'infinity' ELSE p.outdated_at END,
       c.job_id, c.day, c.status = 'succeeded', p.below_is_mendable,
       p.below_is_mendable AND (SELECT redoable FROM schedule_task_shade WHERE id = c.task_id)
FROM schedule_outdated p, LATERAL (
    SELECT * FROM schedule_input WHERE parent_task_id = p.task_id AND parent_at = p.scheduled_at AND read_at < p.outdated_at OFFSET 0
) c;

-- Reports ---------------------------------------------------------------------

-- It is a function only to turn off JIT, which would spend half a minute compiling a scan of each day's partition.
-- It runs as its owner, as a view does, and lies in the schema report so that only the readers of that can call it.
CREATE FUNCTION report.stale_jobs() RETURNS TABLE (job_id bigint, task text, scheduled_at timestamptz, day date, because text)
LANGUAGE sql STABLE SECURITY DEFINER SET jit = off SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    SELECT DISTINCT ON (c.day, c.job_id) c.job_id, t.name AS task, c.scheduled_at, c.day,
           format('%s@%s %s', parent.name,
                  regexp_replace(to_char(p.scheduled_at AT TIME ZONE zone.name, 'YYYY-MM-DD"T"HH24:MI:SS'), ':00$', ''),
                  CASE WHEN p.job_id IS NULL THEN 'was made again' WHEN p.is_stale THEN 'is stale'
                       ELSE 'has an input that was made again' END) AS because
    FROM schedule_outdated p
    CROSS JOIN LATERAL (
        SELECT * FROM schedule_input
        WHERE parent_task_id = p.task_id AND parent_at = p.scheduled_at AND read_at < p.outdated_at AND status = 'succeeded' OFFSET 0
    ) c
    CROSS JOIN LATERAL (SELECT name FROM schedule_task_shade WHERE id = c.task_id OFFSET 0) t
    CROSS JOIN LATERAL (SELECT name, timezone, rezoned FROM schedule_task_shade WHERE id = p.task_id OFFSET 0) parent
    CROSS JOIN LATERAL (
        SELECT COALESCE(CASE WHEN parent.rezoned THEN (
            SELECT timezone FROM schedule_zone WHERE task_id = p.task_id AND since <= p.scheduled_at AND kept_at <> p.scheduled_at
            ORDER BY version DESC LIMIT 1
        ) END, parent.timezone) AS name
    ) zone
    ORDER BY c.day, c.job_id, p.job_id IS NOT NULL, p.scheduled_at, p.task_id;
END;

CREATE VIEW report.stale AS SELECT * FROM report.stale_jobs();

-- Some reasons depend on what is around a job, and change with no write to its row. Those are worked out here.
-- It calls no function that reads a table, since a role that may only read the reports could not.
CREATE OR REPLACE VIEW report.jobs AS
SELECT j.id, t.name AS task,
       CASE WHEN j.backfill_id = 0 THEN 'cycle' WHEN j.backfill_id IS NULL THEN 'manual' ELSE 'backfill' END AS kind,
       j.scheduled_at, j.day, j.status::text AS status,
       CASE present.code
           WHEN 'no_node' THEN 'no live node serves queue ' || q.name
           WHEN 'no_master' THEN 'its task was edited, and there is no master to build its day again'
           WHEN 'being_killed' THEN 'being ' || j.stop
           WHEN 'backfill_paused' THEN 'backfill ' || b.name || ' is paused'
           WHEN 'backfill' THEN 'waiting for its day''s turn in backfill ' || b.name
           WHEN 'starting' THEN 'about to be rerun'
           WHEN 'frozen' THEN 'waiting for its scheduled time, but its task is frozen'
           WHEN 'not_due' THEN 'waiting for its scheduled time'
           ELSE j.reason
       END AS reason,
       q.name AS queue, s.node, j.attempt AS attempts, j.started_at, j.ended_at, j.exit_code,
       COALESCE(j.timezone, CASE WHEN t.rezoned THEN (
           SELECT timezone FROM schedule_zone WHERE task_id = t.id AND since <= j.scheduled_at AND kept_at <> j.scheduled_at
           ORDER BY version DESC LIMIT 1
       ) END, t.timezone) AS timezone,
       b.name AS backfill, j.marked IS TRUE AS marked, COALESCE(present.code, stored.code) AS reason_code, t.owner
FROM schedule_job j
JOIN schedule_task_shade t ON t.id = j.task_id
LEFT JOIN schedule_backfill b ON b.id = j.backfill_id
LEFT JOIN schedule_queue q ON q.id = j.queue_id
LEFT JOIN schedule_node_session s ON s.id = j.session_id
CROSS JOIN LATERAL (SELECT CASE WHEN j.reason_hash = hashtext(j.reason) THEN j.reason_code END AS code) stored
CROSS JOIN LATERAL (
    SELECT CASE
        WHEN j.ready AND NOT EXISTS (SELECT FROM schedule_queue_server WHERE queue_id = j.queue_id) THEN 'no_node'
        WHEN stored.code = 'day_not_built'
             AND NOT EXISTS (SELECT FROM schedule_cluster JOIN schedule_live_session m ON m.id = master_session) THEN 'no_master'
        WHEN j.stop IS NOT NULL THEN 'being_killed'
        WHEN j.status <> 'waiting' OR j.reason IS NOT NULL THEN NULL
        WHEN b.state = 'paused' THEN 'backfill_paused'
        WHEN b.id IS NOT NULL THEN 'backfill'
        WHEN j.reruns > 0 THEN 'starting'
        WHEN t.frozen_at <= j.scheduled_at AND t.unfrozen_at IS NULL AND j.backfill_id = 0 AND NOT j.looked THEN 'frozen'
        ELSE 'not_due'
    END AS code
) present;

CREATE VIEW report.tasks AS
SELECT t.name AS task, t.owner, array_to_string(ARRAY(SELECT json_array_elements_text(v.spec -> 'schedule')), '; ') AS schedule,
       t.timezone, q.name AS queue, t.priority, NULLIF(t.deadline, '') AS deadline,
       t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL AS frozen,
       ARRAY(SELECT DISTINCT p.name::text FROM schedule_task_task_shade d JOIN schedule_task_shade p ON p.id = d.parent_task_id
             WHERE d.task_id = t.id ORDER BY 1) AS parents,
       t.source, t.version, a.applied_at
FROM schedule_task_shade t
JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
JOIN schedule_apply a ON a.revision = v.revision
JOIN schedule_queue q ON q.id = t.queue_id
WHERE NOT t.removed;

CREATE FUNCTION schedule_is_failure(outcome attempt_outcome) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN outcome IN ('failed', 'timed_out', 'lost', 'unknown');

-- The jobs that have succeeded or failed, and those that were rerun after a failure.
CREATE OR REPLACE VIEW schedule_run AS
SELECT j.day, task_id, status, CASE WHEN status = 'succeeded' AND marked IS NULL THEN attempt_ended_at - attempt_started_at END AS took,
       COALESCE(schedule_is_failure(j.outcome), false)::integer + COALESCE(earlier.failures, 0) AS failed_attempts,
       status = 'failed' OR marked IS TRUE OR COALESCE(has_failed, reruns > 0 AND earlier.failures > 0, false) AS needed_person
FROM schedule_job j LEFT JOIN (
    SELECT day, job_id, count(*) AS failures FROM schedule_job_attempt WHERE schedule_is_failure(outcome) GROUP BY day, job_id
) earlier ON earlier.day = j.day AND earlier.job_id = j.id
WHERE status IN ('succeeded', 'failed') OR has_failed;

CREATE OR REPLACE VIEW report.task_days AS
SELECT r.day, t.name AS task, t.owner, r.succeeded, r.failed,
       round(r.failed::numeric / GREATEST(r.succeeded + r.failed, 1), 4) AS failure_rate,
       r.took[1] AS p50, r.took[2] AS p95, r.took[3] AS longest, r.failed_attempts, r.needed_person
FROM (
    SELECT day, task_id, count(*) FILTER (WHERE status = 'succeeded') AS succeeded, count(*) FILTER (WHERE status = 'failed') AS failed,
           percentile_disc('{0.5, 0.95, 1}'::float8[]) WITHIN GROUP (ORDER BY took) AS took,
           sum(failed_attempts)::bigint AS failed_attempts, count(*) FILTER (WHERE needed_person) AS needed_person
    FROM schedule_run GROUP BY day, task_id
) r JOIN schedule_task_shade t ON t.id = r.task_id;

CREATE OR REPLACE VIEW report.task_stats AS
SELECT t.name AS task, t.owner, r.succeeded, r.failed, round(r.failed::numeric / GREATEST(r.succeeded + r.failed, 1), 4) AS failure_rate,
       r.took[1] AS p50, r.took[2] AS p95, r.took[3] AS longest, r.failed_attempts, r.needed_person
FROM (
    SELECT task_id, count(*) FILTER (WHERE status = 'succeeded') AS succeeded, count(*) FILTER (WHERE status = 'failed') AS failed,
           percentile_disc('{0.5, 0.95, 1}'::float8[]) WITHIN GROUP (ORDER BY took) AS took,
           sum(failed_attempts)::bigint AS failed_attempts, count(*) FILTER (WHERE needed_person) AS needed_person
    FROM schedule_run
    WHERE day >= schedule_utc_day() - 15 AND day >= (SELECT (schedule_now() AT TIME ZONE timezone)::date - 14 FROM schedule_cluster)
    GROUP BY task_id
) r JOIN schedule_task_shade t ON t.id = r.task_id;

COMMENT ON COLUMN report.jobs.reason_code IS 'The reason, for programs, such as parent_failed or queue_full. The manual lists the codes.';
COMMENT ON COLUMN report.jobs.owner IS 'The task''s owner; empty if it has none.';
COMMENT ON COLUMN report.jobs.timezone IS 'The zone that the task had when the job was built.';

COMMENT ON VIEW report.task_days IS 'One row for each day and task with a job that has succeeded or failed.';
COMMENT ON VIEW report.task_stats IS
    'One row for each task with a job that has succeeded or failed, over today and the 14 days before.';
COMMENT ON COLUMN report.task_days.failed_attempts IS 'How many attempts failed, timed out or were lost, whatever came after.';
COMMENT ON COLUMN report.task_stats.failed_attempts IS 'How many attempts failed, timed out or were lost, whatever came after.';
COMMENT ON COLUMN report.task_days.needed_person IS 'How many jobs failed for good, even if they were rerun since, or were marked.';
COMMENT ON COLUMN report.task_stats.needed_person IS 'How many jobs failed for good, even if they were rerun since, or were marked.';

COMMENT ON VIEW report.stale IS 'One row for each succeeded job whose input has been made again since it started, directly or further up.';
COMMENT ON COLUMN report.stale.job_id IS 'The job''s id.';
COMMENT ON COLUMN report.stale.task IS 'The task''s name.';
COMMENT ON COLUMN report.stale.scheduled_at IS 'The job''s scheduled time.';
COMMENT ON COLUMN report.stale.day IS 'The day, in the cluster''s zone.';
COMMENT ON COLUMN report.stale.because IS 'One parent that makes it stale, in words.';

COMMENT ON VIEW report.tasks IS 'One row for each task that has not been removed.';
COMMENT ON COLUMN report.tasks.task IS 'The task''s name.';
COMMENT ON COLUMN report.tasks.owner IS 'The task''s owner; empty if it has none.';
COMMENT ON COLUMN report.tasks.schedule IS 'Its schedules as they were written, with semicolons between; empty if it has none.';
COMMENT ON COLUMN report.tasks.timezone IS 'The task''s zone.';
COMMENT ON COLUMN report.tasks.queue IS 'The queue''s name.';
COMMENT ON COLUMN report.tasks.priority IS 'Higher runs first.';
COMMENT ON COLUMN report.tasks.deadline IS 'A time of day, or a duration after the scheduled time; null if it has none.';
COMMENT ON COLUMN report.tasks.frozen IS 'Whether it is frozen now.';
COMMENT ON COLUMN report.tasks.parents IS 'The names of the tasks that it depends on.';
COMMENT ON COLUMN report.tasks.source IS 'The name, or the path, that it was applied from.';
COMMENT ON COLUMN report.tasks.version IS 'The version in force, from 1.';
COMMENT ON COLUMN report.tasks.applied_at IS 'When that version took effect.';

COMMENT ON COLUMN report.alerts.event IS
    'failed, overrun, recovered, deadline_at_risk, deadline_missed, parent_missing, build_partial, build_overdue, days_missed, '
    'no_master, node_lost or disk_low.';

UPDATE schema_migrations SET dirty = false;
