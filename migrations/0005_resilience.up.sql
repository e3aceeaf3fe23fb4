-- Nodes of the last release run on while this is applied. It takes their locks first (those of
-- results and of dealing), and gives way to a long query rather than stall them behind it.
SET LOCAL lock_timeout = '500ms';
SELECT pg_advisory_xact_lock(1952541029, 7), pg_advisory_xact_lock(1952541029, 8);

-- Change capture ------------------------------------------------------------

-- Under a publication, PostgreSQL refuses to change the rows of a table that has neither a key nor this.
CREATE FUNCTION schedule_set_replica_identity() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    keyless regclass;
BEGIN
    FOR keyless IN
        SELECT c.oid FROM pg_class c
        WHERE c.relkind IN ('r', 'p') AND c.relreplident = 'd'
          AND (c.relnamespace = 'schedule_days'::regnamespace
               OR c.relname LIKE 'schedule\_%' AND pg_table_is_visible(c.oid))
          AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)
    LOOP
        EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', keyless);
    END LOOP;
END
$$;
SELECT schedule_set_replica_identity();

-- Wake-ups ------------------------------------------------------------------

-- Jobs that are to be woken, beyond those that one round has time for. Each round takes the oldest row.
CREATE TABLE schedule_deferred_wakeup (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job_ids bigint[] NOT NULL
);
ALTER TABLE schedule_deferred_wakeup ALTER job_ids SET STORAGE external;

-- Nodes ---------------------------------------------------------------------

ALTER TABLE schedule_node_session
    ADD task_format integer NOT NULL DEFAULT 1, -- the newest that it reads
    ADD disk_problem text;                      -- why it stores no logs, if it does not

-- The newest format that any task has been stored in.
CREATE TABLE schedule_task_format (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    format    integer NOT NULL
);
INSERT INTO schedule_task_format (format) VALUES (1);

-- A trigger, since it must also stop a released node that was taken for dead, and comes back.
CREATE FUNCTION schedule_check_task_format() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    stored integer;
BEGIN
    SELECT format INTO stored FROM schedule_task_format FOR SHARE;
    IF NEW.task_format < stored THEN
        RAISE 'node "%" reads task format %, and this cluster has tasks of format %; upgrade taierd on it',
            NEW.node, NEW.task_format, stored USING ERRCODE = 'TA001';
    END IF;
    RETURN NEW;
END
$$;
CREATE TRIGGER check_task_format BEFORE INSERT ON schedule_node_session
FOR EACH ROW EXECUTE FUNCTION schedule_check_task_format();

-- The clock -----------------------------------------------------------------

-- What a node last took the time to be, for one that starts and has no reading of its own to go by.
CREATE TABLE schedule_clock (
    singleton   boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    believed_at timestamptz,
    jump        interval NOT NULL -- how far schedule_now() was from that
);
INSERT INTO schedule_clock (believed_at, jump) SELECT max(heard_at), '0' FROM schedule_node_session;

-- Every transaction that writes calls this just before it commits: see internal/store/clock.go.
CREATE FUNCTION schedule_check_clock(earliest timestamptz, latest timestamptz) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF schedule_now() NOT BETWEEN earliest AND latest THEN
        RAISE 'the clock is not where the node expects it' USING ERRCODE = 'TA002';
    END IF;
END
$$;

-- Results that are no longer kept -------------------------------------------

-- Of each task, the last slot that did not succeed and whose row has left schedule_purged_slot.
-- Up to there, a purged slot with no row is not known to have succeeded.
CREATE TABLE schedule_forgotten_result (
    task_id integer PRIMARY KEY,
    until   timestamptz NOT NULL
);

CREATE FUNCTION schedule_is_forgotten(task integer, at timestamptz, on_day date) RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM schedule_forgotten_result WHERE task_id = task AND until >= at)
   AND NOT EXISTS (SELECT FROM schedule_purged_slot WHERE day = on_day AND task_id = task AND scheduled_at = at);

-- As before, except that a forgotten slot counts as failed, so that no child runs on what may be missing.
CREATE OR REPLACE FUNCTION schedule_parent(task integer, at timestamptz, on_day date, backfill integer,
                                           OUT id bigint, OUT status job_status)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    purged boolean := EXISTS (
        SELECT FROM schedule_job_graph_trigger g WHERE g.day = on_day AND g.purged_at IS NOT NULL AND g.status = 'built');
BEGIN
    SELECT j.id, j.status INTO id, status FROM schedule_job j
    WHERE j.task_id = task AND j.scheduled_at = at AND j.day = on_day
      AND (j.backfill_id = 0 OR j.backfill_id > 0 AND (backfill > 0 OR purged AND j.status = 'succeeded'))
    ORDER BY j.backfill_id = backfill DESC, j.id DESC LIMIT 1;
    IF NOT FOUND THEN
        SELECT CASE WHEN backfill > 0 THEN p.newest_status ELSE p.cycle_status END INTO status
        FROM schedule_purged_slot p WHERE p.day = on_day AND p.task_id = task AND p.scheduled_at = at;
        IF status IS NULL AND purged AND schedule_existed(task, at) THEN
            status := CASE WHEN at <= (SELECT until FROM schedule_forgotten_result WHERE task_id = task)
                           THEN 'failed' ELSE 'succeeded' END;
        END IF;
        id := CASE WHEN status IS NOT NULL THEN 0 END;
    END IF;
END
$$;

COMMENT ON COLUMN report.alerts.event IS
    'failed, recovered, deadline_at_risk, deadline_missed, build_partial, build_overdue, no_master, node_lost or disk_low.';

UPDATE schema_migrations SET dirty = false;
