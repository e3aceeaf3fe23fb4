-- Nodes of the last release run on while this is applied. It takes their locks first (those of results, of
-- dealing and of stage tasks), and gives way to a long query rather than stall them behind it.
SET LOCAL lock_timeout = '500ms';
SELECT pg_advisory_xact_lock(1952541029, 7), pg_advisory_xact_lock(1952541029, 8), pg_advisory_xact_lock(1952541029, 9);

-- The first release's defaults ------------------------------------------------

-- Pastes into a request's text the literal parameters that would now be escaped, in one pass, as that release did.
CREATE FUNCTION schedule_paste_params(template text, params jsonb) RETURNS text LANGUAGE sql IMMUTABLE
RETURN (
    SELECT string_agg(CASE WHEN value ~ '[^A-Za-z0-9._~,:/!*()$-]' AND value !~ '^\s*\$(\[.*\]|\{.*\}|\(.*\))\s*$'
                           THEN value ELSE piece[1] END, '' ORDER BY position)
    FROM regexp_matches(template, '(\$\{([^${}]+)\}|[^$]+|\$)', 'g') WITH ORDINALITY pieces (piece, position),
         LATERAL (SELECT params ->> piece[2] AS value) param
);

-- Writes into a task's or a step's body what that release did without being asked.
CREATE FUNCTION schedule_spell_out_body(body jsonb, params jsonb) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE
SET search_path FROM CURRENT AS $$
BEGIN
    IF split_part(body ->> 'shell', E'\n', 1) !~ '^#!\s*\S' THEN
        body := body || jsonb_build_object('shell', E'#!/bin/sh\n' || (body ->> 'shell'));
    END IF;
    IF body ? 'sql' THEN
        body := body || '{"autocommit": true}';
    END IF;
    IF body ? 'http' THEN
        body := jsonb_set(body, '{http}', (body -> 'http') || jsonb_strip_nulls(jsonb_build_object(
            'follow_redirects', true,
            'url', schedule_paste_params(body #>> '{http,url}', params),
            'body', schedule_paste_params(body #>> '{http,body}', params))));
    END IF;
    RETURN body;
END
$$;

CREATE FUNCTION schedule_spell_out(spec jsonb) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
BEGIN
    spec := schedule_spell_out_body(spec, spec -> 'params');
    IF spec ? 'steps' THEN
        spec := jsonb_set(spec, '{steps}', (
            SELECT jsonb_agg(schedule_spell_out_body(step, spec -> 'params') ORDER BY position)
            FROM jsonb_array_elements(spec -> 'steps') WITH ORDINALITY steps (step, position)));
    END IF;
    IF spec ? 'shell' OR spec @? '$.steps[*].shell' THEN
        spec := spec || '{"background": "kill"}';
    END IF;
    IF spec @? '$.steps[*].after' OR spec @? '$.steps[*].shuffle' OR spec @? '$.steps[*].partitions.from' THEN
        spec := spec || '{"check_inputs": false}';
    END IF;
    RETURN spec;
END
$$;

-- True if the first release wrote the version. That release leaves it NULL, which the trigger then mends.
ALTER TABLE schedule_task_version ADD spelt_out boolean;

-- A trigger, since a released node may still take an apply while the others are upgraded.
CREATE FUNCTION schedule_spell_out_version() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    NEW.spec := schedule_spell_out(NEW.spec::jsonb)::json;
    NEW.spelt_out := true;
    RETURN NEW;
END
$$;
CREATE TRIGGER spell_out BEFORE INSERT OR UPDATE ON schedule_task_version
FOR EACH ROW WHEN (NEW.spelt_out IS NULL) EXECUTE FUNCTION schedule_spell_out_version();

-- Freezes ---------------------------------------------------------------------

-- What a person started by name while its task was frozen: one job, or else that task's jobs in one backfill.
CREATE TABLE schedule_freeze_exception (
    task_id     integer NOT NULL,
    frozen_at   timestamptz NOT NULL, -- the freeze that it is an exception to
    job_id      bigint NOT NULL,      -- 0 for a backfill
    backfill_id integer NOT NULL,     -- 0 for a job
    PRIMARY KEY (task_id, frozen_at, job_id, backfill_id)
);

-- That release's freeze stopped only the cycle jobs that fell due after it. What it would have run still runs.
INSERT INTO schedule_freeze_exception
SELECT t.id, t.frozen_at, j.id, 0 FROM schedule_task_shade t JOIN schedule_open_job j ON j.task_id = t.id
WHERE t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL AND j.status IN ('waiting', 'queued', 'running', 'retrying')
  AND (j.backfill_id IS NULL OR j.backfill_id = 0 AND (j.looked OR j.reruns IS NOT NULL OR j.scheduled_at < t.frozen_at))
UNION ALL
SELECT t.id, t.frozen_at, 0, b.id FROM schedule_task_shade t JOIN schedule_backfill b ON t.id = ANY(b.task_ids)
WHERE t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL AND b.ended_at IS NULL;

-- Backfills, drains and steps -------------------------------------------------

ALTER TABLE schedule_backfill ADD overlap boolean NOT NULL DEFAULT false; -- its jobs neither wait for others of their task, nor hold them up
CREATE INDEX ON schedule_backfill (id) WHERE overlap;

ALTER TABLE schedule_node_session ADD drain_until timestamptz; -- when a drain that a person asked for runs out of time

ALTER TABLE schedule_job_stage_task ADD kept_for integer; -- a later version of the task that a person kept its output for
CREATE OR REPLACE VIEW schedule_open_stage_task AS SELECT * FROM schedule_job_stage_task WHERE schedule_is_open(day);

COMMENT ON COLUMN report.alerts.event IS
    'failed, overrun, recovered, deadline_at_risk, deadline_missed, build_partial, build_overdue, no_master, node_lost or disk_low.';

UPDATE schema_migrations SET dirty = false;
