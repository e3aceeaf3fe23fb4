-- It takes the running nodes' locks first, as migration 8 does.
SET LOCAL lock_timeout = '500ms';
SELECT pg_advisory_xact_lock(1952541029, 7), pg_advisory_xact_lock(1952541029, 8), pg_advisory_xact_lock(1952541029, 9);

-- Resting days (internal/store/resting_days.go) -------------------------------

ALTER TABLE schedule_open_days ADD resting date[] NOT NULL DEFAULT '{}'; -- some of earlier

CREATE FUNCTION schedule_is_resting(day date) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN false;

CREATE VIEW schedule_awake_job AS SELECT * FROM schedule_job WHERE schedule_is_awake(day);
CREATE VIEW schedule_awake_edge AS SELECT * FROM schedule_job_job WHERE schedule_is_awake(day);
CREATE VIEW schedule_awake_coverage AS SELECT * FROM schedule_job_coverage WHERE schedule_is_awake(day);
CREATE VIEW schedule_awake_stage_task AS SELECT * FROM schedule_job_stage_task WHERE schedule_is_awake(day);
CREATE VIEW schedule_resting_job AS SELECT * FROM schedule_job WHERE schedule_is_resting(day);

-- The span of the scheduled times that a resting day's jobs watch.
CREATE TABLE schedule_resting_watch (
    day      date PRIMARY KEY,
    first_at timestamptz NOT NULL,
    last_at  timestamptz NOT NULL
);
CREATE INDEX ON schedule_resting_watch (last_at);

-- The tasks that have queued jobs in a resting day.
CREATE TABLE schedule_resting_line (
    day      date    NOT NULL,
    task_id  integer NOT NULL,
    queue_id integer NOT NULL,
    stuck    boolean NOT NULL, -- the queue is not a moving one
    PRIMARY KEY (task_id, day, queue_id)
);
CREATE INDEX ON schedule_resting_line (queue_id) WHERE stuck;

-- The queues whose jobs can start, now or once others have ended.
CREATE VIEW schedule_moving_queue AS
SELECT id FROM schedule_queue_now q
WHERE job_limit IS DISTINCT FROM 0 AND EXISTS (
    SELECT FROM schedule_node_session WHERE ended_at IS NULL AND (queues = '{}' OR q.name = ANY(queues)) OFFSET 0);

-- A day with a running job is awake, so these need read no other.
CREATE OR REPLACE VIEW schedule_used_slot AS
WITH watched AS (SELECT job_id, attempt, try_id FROM schedule_submission WHERE state IN ('WATCHED', 'ENDED'))
SELECT session_id, lane FROM schedule_awake_job j
WHERE status = 'running' AND NOT EXISTS (SELECT FROM schedule_stage_run WHERE job_id = j.id)
  AND (id, attempt) NOT IN (SELECT job_id, attempt FROM watched WHERE try_id = 0)
UNION ALL
SELECT session_id, lane FROM schedule_awake_stage_task
WHERE outcome = 'running' AND (cardinality(steps) > 1 OR id NOT IN (SELECT try_id FROM watched));

CREATE OR REPLACE VIEW schedule_team_load AS
SELECT t.team_id, count(*) AS jobs
FROM schedule_awake_job j, LATERAL (SELECT team_id, needs_slot FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t
WHERE j.status = 'running' AND t.needs_slot GROUP BY t.team_id;

-- So that a round need not read the backfills that are paused.
CREATE INDEX ON schedule_backfill (id) WHERE ended_at IS NULL AND state <> 'paused';
CREATE INDEX ON schedule_backfill_day (day) WHERE state = 'open';

UPDATE schema_migrations SET dirty = false;
