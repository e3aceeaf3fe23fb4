-- It takes the running nodes' locks first, as migration 8 does.
SET LOCAL lock_timeout = '500ms';
SELECT pg_advisory_xact_lock(1952541029, 7), pg_advisory_xact_lock(1952541029, 8), pg_advisory_xact_lock(1952541029, 9);

-- The partitions have their parts of these already, and PostgreSQL only attaches those.

-- The jobs that lack only room, by their lines and then in the order of job.Position.
DROP INDEX schedule_job_ready;
CREATE INDEX schedule_job_ready ON schedule_job (
    COALESCE(team_line, 0), queue_id, lane, priority DESC, start_by, schedule_turn(scheduled_at, newest_first), id) WHERE ready;

-- The jobs that are broken, that will be blocked when they fall due, or whose reason has no code.
DROP INDEX schedule_job_broken;
CREATE INDEX schedule_job_broken ON schedule_job (status)
    WHERE status IN ('failed', 'upstream_failed', 'killed', 'frozen')
       OR status = 'waiting' AND (reason_code = 'parent_failed' OR reason_hash IS DISTINCT FROM hashtext(reason));

UPDATE schema_migrations SET dirty = false;
