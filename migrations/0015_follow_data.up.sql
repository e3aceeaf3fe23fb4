-- It takes the running nodes' locks first, as migration 8 does.
SET LOCAL lock_timeout = '500ms';
SELECT pg_advisory_xact_lock(1952541029, 7), pg_advisory_xact_lock(1952541029, 8), pg_advisory_xact_lock(1952541029, 9);

-- Few jobs have a row in the tables below, so those have no partitions. A purge deletes their rows by day.

ALTER TABLE schedule_task_shade
    ADD waits      boolean NOT NULL DEFAULT false, -- it has a sensor
    ADD on_failure boolean NOT NULL DEFAULT false; -- it has a dependency with the rule failed

ALTER TABLE schedule_job
    ADD wait_begun boolean, -- its row in schedule_wait is of this run of it, and not from before a rerun
    ADD skip_wait  boolean,
    ADD run_id     bigint;  -- the id of its run's first job
CREATE OR REPLACE VIEW schedule_open_job AS SELECT * FROM schedule_job WHERE schedule_is_open(day);

ALTER TABLE schedule_backfill ADD skip_wait boolean NOT NULL DEFAULT false;

-- Rules -----------------------------------------------------------------------

-- job.Rule.Effect: what a parent with some status means for its child.
CREATE OR REPLACE FUNCTION schedule_parent_effect(rule edge_rule, parent job_status) RETURNS parent_effect LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN parent IN ('waiting', 'queued', 'running', 'retrying') THEN 'holds'
    WHEN rule = 'ended' THEN 'passes'
    WHEN rule = 'failed' AND parent IN ('failed', 'upstream_failed', 'killed') THEN 'passes'
    WHEN rule = 'failed' THEN 'skips'
    WHEN parent IN ('failed', 'upstream_failed', 'killed', 'frozen') THEN 'blocks'
    WHEN parent = 'skipped' AND rule = 'success' THEN 'skips'
    ELSE 'passes'::parent_effect
END;

-- The slots that a job has read, and when, for each job that gives its own slot's result.
-- A job that cleans up after a failure reads nothing of its parent's.
CREATE OR REPLACE VIEW schedule_input AS
SELECT e.parent_task_id, e.parent_at, c.id AS job_id, c.day, c.task_id, c.scheduled_at,
       -- One that has skipped itself has acted on what it read, and goes stale as a success does.
       CASE WHEN c.status = 'skipped' AND c.reason_code = 'exit_skipped' AND c.task_id <> e.parent_task_id THEN 'succeeded'
            ELSE c.status END AS status,
       c.timezone,
       CASE WHEN c.marked THEN c.ended_at
            -- Its task's next job has looked past it, and has read the slot in its place.
            WHEN c.task_id = e.parent_task_id AND schedule_is_looked_past(c.status) THEN '-infinity'
            ELSE COALESCE(c.started_at, c.attempt_started_at) END AS read_at
FROM schedule_job_job e, LATERAL (SELECT * FROM schedule_job WHERE id = e.job_id AND day = e.day OFFSET 0) c
WHERE e.rule <> 'failed' AND (c.attempt > 0 OR c.ended_at IS NOT NULL) AND c.id = (
    SELECT id FROM schedule_job
    WHERE task_id = c.task_id AND scheduled_at = c.scheduled_at AND day = c.day AND backfill_id IS NOT NULL
    ORDER BY schedule_result_rank(backfill_id, attempt, marked, inherited, reruns, ended_at, attempt_ended_at) DESC NULLS LAST, id DESC
    LIMIT 1);

-- Sensors ---------------------------------------------------------------------

-- A job's wait for its task's conditions. See internal/store/waits.go.
CREATE TABLE schedule_wait (
    job_id        bigint PRIMARY KEY,
    day           date NOT NULL,
    task_id       integer NOT NULL,
    queue_id      integer NOT NULL,
    version       integer NOT NULL,
    serial        integer NOT NULL DEFAULT 1, -- it grows when the wait is renewed, so that a check under way does not count
    next_check_at timestamptz,                -- NULL while a node checks it, and once it is over
    checker       integer,                    -- that node's session
    began_at      timestamptz,                -- of the first check
    progress      json,                       -- a wait.Progress for each condition
    verdict       text CHECK (verdict IN ('met', 'fail', 'skip')),
    reason        text NOT NULL DEFAULT '',
    awaited       text NOT NULL DEFAULT '',   -- what is missing, in words
    notice        interval NOT NULL DEFAULT '0', -- how long after that comes the wait may still last
    event_name    text,                       -- the first event that is missing
    event_key     text,
    failing_since timestamptz,                -- set from the third error in a row
    files         text[],
    basis         text                        -- a wait.Standing's
);
CREATE INDEX ON schedule_wait (next_check_at) WHERE next_check_at IS NOT NULL;
CREATE INDEX ON schedule_wait (checker) WHERE checker IS NOT NULL;
CREATE INDEX ON schedule_wait (event_name, event_key) WHERE event_name IS NOT NULL;
CREATE INDEX ON schedule_wait (task_id) WHERE failing_since IS NOT NULL;
CREATE INDEX ON schedule_wait (day);

-- How long after their scheduled times the last waits of a task's cycle jobs ended, the newest first.
CREATE TABLE schedule_task_wait (
    task_id integer PRIMARY KEY,
    seconds real[] NOT NULL
);

CREATE TABLE schedule_event (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name    text COLLATE "C" NOT NULL,
    key     text COLLATE "C" NOT NULL,
    vars    json NOT NULL,
    sent_at timestamptz NOT NULL,
    actor   text NOT NULL,
    sends   integer NOT NULL DEFAULT 1,
    UNIQUE (name, key)
);
CREATE INDEX ON schedule_event (sent_at);

-- The events that ended a job's wait, in the order of its conditions.
CREATE TABLE schedule_event_use (
    job_id   bigint NOT NULL,
    place    integer NOT NULL,
    day      date NOT NULL,
    event_id bigint NOT NULL,
    PRIMARY KEY (job_id, place)
);
CREATE INDEX ON schedule_event_use (event_id);
CREATE INDEX ON schedule_event_use (day);

-- The events that tasks wait for. Each apply writes those of its tasks afresh.
CREATE TABLE schedule_task_event (
    name    text COLLATE "C" NOT NULL,
    task_id integer NOT NULL,
    vars    text[] NOT NULL,  -- those that the task declares
    by_day  boolean NOT NULL, -- it gives no key, and so waits for its job's day
    PRIMARY KEY (name, task_id)
);
CREATE INDEX ON schedule_task_event (task_id);

-- Variables and results -------------------------------------------------------

CREATE TABLE schedule_job_values (
    job_id     bigint PRIMARY KEY,
    day        date NOT NULL,
    given      json,        -- by run --var
    resolved   json,        -- what its attempts get
    basis      text,        -- its wait's
    started_at timestamptz  -- the job's when those were resolved; a rerun changes that
);
CREATE INDEX ON schedule_job_values (day);

-- A row counts only while its job is succeeded, and has made no later attempt.
CREATE TABLE schedule_job_result (
    job_id       bigint PRIMARY KEY,
    day          date NOT NULL,
    task_id      integer NOT NULL,
    scheduled_at timestamptz NOT NULL,
    attempt      integer NOT NULL,
    results      jsonb NOT NULL,
    masked       text[] NOT NULL DEFAULT '{}' -- the names of those that held a secret
);
CREATE INDEX ON schedule_job_result (task_id, scheduled_at);
CREATE INDEX ON schedule_job_result (day);

-- Runs ------------------------------------------------------------------------

-- The jobs of a run have one scheduled time. Its edges name jobs, since a task may have many manual jobs of that time.
CREATE TABLE schedule_run_edge (
    job_id         bigint NOT NULL,
    parent_job_id  bigint NOT NULL,
    rule           edge_rule NOT NULL,
    run_id         bigint NOT NULL,
    day            date NOT NULL,
    parent_task_id integer NOT NULL,
    parent_at      timestamptz NOT NULL,
    PRIMARY KEY (job_id, parent_job_id, rule)
);
CREATE INDEX ON schedule_run_edge (parent_task_id, parent_at);
CREATE INDEX ON schedule_run_edge (run_id);
CREATE INDEX ON schedule_run_edge (day);

CREATE TABLE schedule_run_key (
    task_id integer NOT NULL,
    key     text COLLATE "C" NOT NULL,
    job_id  bigint NOT NULL,
    day     date NOT NULL,
    made_at timestamptz NOT NULL,
    PRIMARY KEY (task_id, key)
);

-- Reports ---------------------------------------------------------------------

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
       b.name AS backfill, j.marked IS TRUE AS marked, COALESCE(present.code, stored.code) AS reason_code, t.owner, j.run_id AS run
FROM schedule_job j
JOIN schedule_task_shade t ON t.id = j.task_id
LEFT JOIN schedule_backfill b ON b.id = j.backfill_id
LEFT JOIN schedule_queue q ON q.id = j.queue_id
LEFT JOIN schedule_node_session s ON s.id = j.session_id
CROSS JOIN LATERAL (SELECT CASE WHEN j.reason_hash = hashtext(j.reason) THEN j.reason_code END AS code) stored
CROSS JOIN LATERAL (
    SELECT CASE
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

-- Two dependencies may match one slot.
CREATE OR REPLACE VIEW report.dependencies AS
SELECT DISTINCT e.job_id, t.name AS task, j.scheduled_at, p.name AS parent_task, e.parent_at AS parent_scheduled_at,
       e.rule::text AS rule, e.day
FROM (
    SELECT job_id, day, parent_task_id, parent_at, rule FROM schedule_job_job
    UNION ALL
    SELECT job_id, day, parent_task_id, parent_at, rule FROM schedule_run_edge
) e
JOIN schedule_job j ON j.id = e.job_id AND j.day = e.day
JOIN schedule_task_shade t ON t.id = j.task_id
JOIN schedule_task_shade p ON p.id = e.parent_task_id;

CREATE VIEW report.results AS
SELECT r.job_id, t.name AS task, j.scheduled_at, r.day, result.key AS name, result.value
FROM schedule_job_result r
JOIN schedule_job j ON j.id = r.job_id AND j.day = r.day AND j.attempt = r.attempt AND j.status = 'succeeded'
JOIN schedule_task_shade t ON t.id = j.task_id
CROSS JOIN jsonb_each_text(r.results) result;

COMMENT ON COLUMN report.jobs.run IS 'For a job of run --downstream, the id of that run''s first job.';
COMMENT ON VIEW report.results IS 'One row for each result that a succeeded job has published.';
COMMENT ON COLUMN report.results.job_id IS 'The job''s id.';
COMMENT ON COLUMN report.results.task IS 'The task''s name.';
COMMENT ON COLUMN report.results.scheduled_at IS 'The job''s scheduled time.';
COMMENT ON COLUMN report.results.day IS 'The job''s day, in the cluster''s zone.';
COMMENT ON COLUMN report.results.name IS 'One of the names in the task''s results.';
COMMENT ON COLUMN report.results.value IS 'Its value, as text, with secrets masked.';

UPDATE schema_migrations SET dirty = false;
