-- This reads all of history, so it takes one partition at a time, and commits after each step. Jobs go on running
-- meanwhile. If it is cut off, it goes on where it stopped. Only a file of one statement may commit.
DO $migration$
DECLARE
    partition record;
BEGIN
    FOR partition IN
        SELECT format('schedule_days.%I', relname) AS jobs, relname || '_broken' AS broken_index, relname || '_ready' AS ready_index
        FROM pg_inherits JOIN pg_class ON oid = inhrelid
        WHERE inhparent = 'schedule_job'::regclass
          AND to_regclass(format('schedule_days.%I', relname || '_broken')) IS NULL
        ORDER BY relname
    LOOP
        -- The jobs that have ended get their reasons' codes. The lock is that of reruns and purges.
        PERFORM pg_advisory_xact_lock(1952541029, 5);
        CONTINUE WHEN to_regclass(partition.jobs) IS NULL;
        EXECUTE format($$
            UPDATE %s SET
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

                    WHEN reason LIKE 'its input was never made: %% lies in a missed day' THEN 'day_missed'
                    WHEN reason LIKE 'its input was never made: %%' THEN 'parent_skipped'
                    WHEN reason LIKE 'its time was missed%%' THEN 'catchup_skipped'
                    WHEN reason LIKE '%%overlap is skip' THEN 'overlap_skipped'
                END
            WHERE status NOT IN ('waiting', 'queued', 'running', 'retrying') AND reason IS NOT NULL AND reason_hash IS NULL
        $$, partition.jobs);
        COMMIT;

        -- These are its parts of the next migration's indexes. Writers of jobs wait while they are built.
        PERFORM pg_advisory_xact_lock(1952541029, 5);
        CONTINUE WHEN to_regclass(partition.jobs) IS NULL;
        SET LOCAL lock_timeout = '500ms';
        EXECUTE format($$
            CREATE INDEX %I ON %s (status)
            WHERE status IN ('failed', 'upstream_failed', 'killed', 'frozen')
               OR status = 'waiting' AND (reason_code = 'parent_failed' OR reason_hash IS DISTINCT FROM hashtext(reason))
        $$, partition.broken_index, partition.jobs);
        EXECUTE format($$
            CREATE INDEX %I ON %s (
                COALESCE(team_line, 0), queue_id, lane, priority DESC, start_by, schedule_turn(scheduled_at, newest_first), id)
            WHERE ready
        $$, partition.ready_index, partition.jobs);
        COMMIT;
    END LOOP;

    UPDATE schema_migrations SET dirty = false;
END
$migration$;
