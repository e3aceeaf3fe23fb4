-- Nodes of the last release run on while this is applied. It takes their locks first (those of results, of
-- dealing and of stage tasks), and gives way to a long query rather than stall them behind it.
SET LOCAL lock_timeout = '500ms';
SELECT pg_advisory_xact_lock(1952541029, 7), pg_advisory_xact_lock(1952541029, 8), pg_advisory_xact_lock(1952541029, 9);

-- Rules that queries need -----------------------------------------------------
-- One that names a rule in package job is its only copy in SQL, and the store's tests run both on the same cases.
-- The planner inlines those, so a call costs no more than its text would.

CREATE TYPE parent_effect AS ENUM ('holds', 'blocks', 'skips', 'passes');

-- job.Rule.Effect: what a parent with some status means for its child.
CREATE FUNCTION schedule_parent_effect(rule edge_rule, parent job_status) RETURNS parent_effect LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN parent IN ('waiting', 'queued', 'running', 'retrying') THEN 'holds'
    WHEN rule = 'ended' THEN 'passes'
    WHEN parent IN ('failed', 'upstream_failed', 'killed', 'frozen') THEN 'blocks'
    WHEN parent = 'skipped' THEN 'skips'
    ELSE 'passes'::parent_effect
END;

-- job.Rule.CanBeInherited: whether a child may owe its final status to a parent under a rule.
CREATE FUNCTION schedule_can_be_inherited(rule edge_rule) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN schedule_parent_effect(rule, 'failed') <> 'passes'
    OR schedule_parent_effect(rule, 'skipped') <> 'passes'
    OR schedule_parent_effect(rule, 'succeeded') <> 'passes';

-- job.Status.Broken: whether a job ended without doing its work. No other status blocks a child.
CREATE FUNCTION schedule_is_broken(status job_status) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN status IN ('failed', 'upstream_failed', 'killed', 'frozen');

-- job.Status.LookedPast: whether a task that depends on its own previous job passes over one with some status.
CREATE FUNCTION schedule_is_looked_past(status job_status) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN status IN ('skipped', 'frozen');

-- The open days that rounds read. internal/store/resting_days.go replaces it.
CREATE FUNCTION schedule_is_awake(day date) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN schedule_is_open(day);

-- job.Position.AheadInTask: the queued job of a task whose turn is next. It leaves out the jobs of backfills that may overlap.
CREATE FUNCTION schedule_first_queued(task integer, only_awake boolean DEFAULT false)
RETURNS TABLE (id bigint, day date, ready boolean, lane smallint, scheduled_at timestamptz, newest_first boolean)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT next.* FROM (
        -- An index gives the oldest of the first lane.
        SELECT j.id, j.day, j.ready, j.lane, j.scheduled_at, j.newest_first FROM schedule_open_job j
        WHERE j.status = 'queued' AND j.due_at IS NULL AND j.task_id = task AND (NOT only_awake OR schedule_is_awake(j.day))
          AND COALESCE(j.backfill_id, 0) <> ALL(ARRAY(SELECT b.id FROM schedule_backfill b WHERE b.overlap))
        ORDER BY j.lane, j.scheduled_at LIMIT 1
    ) oldest, LATERAL (
        -- Only in the lane of backfills, which is 2, can one that goes newest first come before it.
        (SELECT j.id, j.day, j.ready, j.lane, j.scheduled_at, j.newest_first FROM schedule_open_job j
         WHERE oldest.lane = 2 AND EXISTS (SELECT FROM schedule_backfill b WHERE b.ended_at IS NULL AND b.newest_first)
           AND j.status = 'queued' AND j.due_at IS NULL AND j.task_id = task AND j.lane = oldest.lane AND j.newest_first
           AND (NOT only_awake OR schedule_is_awake(j.day))
           AND COALESCE(j.backfill_id, 0) <> ALL(ARRAY(SELECT b.id FROM schedule_backfill b WHERE b.overlap))
         ORDER BY j.scheduled_at DESC LIMIT 1)
        UNION ALL
        SELECT oldest.*
        LIMIT 1
    ) next;
END;

-- How many due jobs a round looks at. Each costs more the more days are awake, so from 10 old days on it takes fewer, down to a quarter.
CREATE FUNCTION schedule_round_size(most integer, old_days_awake integer) RETURNS integer LANGUAGE sql IMMUTABLE
RETURN most / LEAST(1 + old_days_awake / 10, 4);

-- The outcome of the attempt, or of the try within it, that submitted a Spark driver. A try that is discarded counts as killed.
CREATE FUNCTION schedule_submitter_outcome(job bigint, on_day date, job_attempt integer, try bigint) RETURNS text LANGUAGE sql STABLE
RETURN CASE WHEN try = 0
    THEN (SELECT a.outcome FROM report.attempts a WHERE a.job_id = job AND a.day = on_day AND a.attempt = job_attempt)
    ELSE (SELECT CASE WHEN t.discarded THEN 'killed' ELSE t.outcome END FROM report.stage_tasks t WHERE t.id = try AND t.day = on_day)
END;

-- Reasons' codes --------------------------------------------------------------

-- A node of the first release writes a reason and leaves the last code where it is. So a code counts only while
-- reason_hash is hashtext(reason). A trigger could clear it instead, but would slow down every change of a job.
ALTER TABLE schedule_job
    ADD reason_code text, -- a job.ReasonCode
    ADD reason_hash integer;
-- The team whose own line a ready job stands in (internal/store/team_lines.go). The next migration indexes it.
ALTER TABLE schedule_job ADD team_line integer;
CREATE OR REPLACE VIEW schedule_open_job AS SELECT * FROM schedule_job WHERE schedule_is_open(day);

-- The dealer owns the unfinished jobs, so they get their codes under its lock. The next migration does the rest.
UPDATE schedule_open_job SET
    reason_hash = hashtext(reason),
    reason_code = CASE
        WHEN status = 'running' THEN 'running'
        WHEN status = 'retrying' AND NOT ready THEN 'retrying'
        WHEN reason LIKE 'waiting for parent %, whose day is not built yet' THEN 'parent_not_built'
        WHEN reason LIKE 'waiting for parent %' THEN 'parent_unfinished'
        WHEN reason LIKE 'parent %' THEN 'parent_failed'
        WHEN reason LIKE 'its task was edited%' THEN 'day_not_built'
        WHEN reason LIKE 'waiting for another job of the same slot%' THEN 'same_slot'
        WHEN reason LIKE 'waiting for another job of its task%' THEN 'overlap'
        WHEN reason LIKE 'waiting for room in queue %' THEN 'queue_full'
        WHEN reason = 'waiting for a free slot on a node' THEN 'nodes_full'
        WHEN reason LIKE 'waiting for a free slot on a node, or%' THEN 'queued'
    END
WHERE status IN ('waiting', 'queued', 'running', 'retrying') AND reason IS NOT NULL;

UPDATE schema_migrations SET dirty = false;
