-- It takes the running nodes' locks first, as migration 8 does.
SET LOCAL lock_timeout = '500ms';
SELECT pg_advisory_xact_lock(1952541029, 7), pg_advisory_xact_lock(1952541029, 8), pg_advisory_xact_lock(1952541029, 9);

-- The jobs that are broken, that will be blocked when they fall due, or whose reason has no code.
-- The partitions have their parts already, and PostgreSQL only attaches those.
DROP INDEX schedule_job_broken;
CREATE INDEX schedule_job_broken ON schedule_job (status)
    WHERE status IN ('failed', 'upstream_failed', 'killed', 'frozen')
       OR status = 'waiting' AND (reason_code = 'parent_failed' OR reason_hash IS DISTINCT FROM hashtext(reason));

UPDATE schema_migrations SET dirty = false;
