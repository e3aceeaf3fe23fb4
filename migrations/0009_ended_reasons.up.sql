-- The jobs that have ended get their reasons' codes. This is a migration of its own because it reads all of history,
-- and here it holds no lock that dealing needs: only that of reruns and purges.
SELECT pg_advisory_xact_lock(1952541029, 5);

UPDATE schedule_job SET
    reason_hash = hashtext(reason),
    reason_code = CASE
        WHEN marked THEN 'marked'
        WHEN status = 'succeeded' THEN 'succeeded'
        WHEN status = 'upstream_failed' THEN 'parent_failed'
        WHEN status = 'frozen' THEN 'frozen'

        WHEN status = 'failed' AND outcome = 'timed_out' THEN 'timed_out'
        WHEN status = 'failed' AND outcome IN ('lost', 'interrupted') THEN 'lost'
        WHEN status = 'failed' AND outcome = 'unknown' THEN 'outcome_unknown'
        WHEN status = 'failed' THEN 'failed'

        WHEN status = 'killed' AND reason = 'its task was removed' THEN 'task_removed'
        WHEN status = 'killed' AND reason = 'its backfill was killed' THEN 'backfill_killed'
        WHEN status = 'killed' THEN 'killed'

        WHEN reason LIKE 'its input was never made: % lies in a missed day' THEN 'day_missed'
        WHEN reason LIKE 'its input was never made: %' THEN 'parent_skipped'
        WHEN reason LIKE 'its time was missed%' THEN 'catchup_skipped'
        WHEN reason LIKE '%overlap is skip' THEN 'overlap_skipped'
    END
WHERE status NOT IN ('waiting', 'queued', 'running', 'retrying') AND reason IS NOT NULL;

UPDATE schema_migrations SET dirty = false;
