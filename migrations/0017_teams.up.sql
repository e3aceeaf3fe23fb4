-- It takes the running nodes' locks first, as migration 8 does.
SET LOCAL lock_timeout = '500ms';
SELECT pg_advisory_xact_lock(1952541029, 7), pg_advisory_xact_lock(1952541029, 8), pg_advisory_xact_lock(1952541029, 9);

-- Teams -----------------------------------------------------------------------

CREATE TABLE schedule_team (
    id          integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name        text COLLATE "C" NOT NULL UNIQUE,
    source      text NOT NULL,
    revision    bigint NOT NULL, -- the last apply that changed it
    max_running integer,
    spec        json NOT NULL    -- a task.Team
);

-- Each apply keeps this in step with the teams' owns, for removed tasks too.
ALTER TABLE schedule_task_shade ADD team_id integer REFERENCES schedule_team ON DELETE SET NULL;

-- The definition of a task's team, or null.
CREATE FUNCTION schedule_team_of(task integer) RETURNS TABLE (spec json) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT spec FROM schedule_team WHERE id = (SELECT team_id FROM schedule_task_shade WHERE id = task);
END;

-- How many jobs count for each team's max_running. job.Round.limitingTeam says which do.
CREATE VIEW schedule_team_load AS
SELECT t.team_id, count(*) AS jobs
FROM schedule_open_job j, LATERAL (SELECT team_id, needs_slot FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t
WHERE j.status = 'running' AND t.needs_slot GROUP BY t.team_id;

-- The lines that may have jobs in them, besides the queues' own (internal/store/team_lines.go).
CREATE TABLE schedule_team_line (
    team_id  integer NOT NULL,
    queue_id integer NOT NULL,
    PRIMARY KEY (team_id, queue_id)
);

ALTER TABLE schedule_queue ADD revision bigint NOT NULL DEFAULT 0;    -- the last apply that changed it
ALTER TABLE schedule_calendar ADD revision bigint NOT NULL DEFAULT 0; -- the apply that made the row

-- The teams that have had each file's content in hand.
CREATE TABLE schedule_file_holder (
    hash text COLLATE "C" NOT NULL REFERENCES schedule_file ON DELETE CASCADE,
    team text COLLATE "C" NOT NULL REFERENCES schedule_team (name) ON DELETE CASCADE,
    PRIMARY KEY (hash, team)
);

ALTER TABLE schedule_audit ADD teams text[]; -- those whose things it changed, with '' for the things of none

-- Tokens and sign-on ----------------------------------------------------------

ALTER TABLE schedule_token
    DROP CONSTRAINT schedule_token_role_check,
    ADD CHECK (role IN ('viewer', 'operator', 'deployer', 'admin')),
    ADD team         text COLLATE "C" REFERENCES schedule_team (name) ON DELETE CASCADE,
    ADD tasks        text[], -- patterns; null for all
    ADD expires_at   timestamptz,
    ADD last_used_at timestamptz;

-- A person's stay after single sign-on. It holds what the provider said, and no grant: the rules give those at each request.
CREATE TABLE schedule_person_session (
    hash         bytea PRIMARY KEY,
    actor        text COLLATE "C" NOT NULL,
    person       json NOT NULL, -- an access.Person
    in_browser   boolean NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at   timestamptz NOT NULL,
    last_used_at timestamptz
);
CREATE INDEX ON schedule_person_session (actor);

-- Reloads ---------------------------------------------------------------------

ALTER TABLE schedule_node_session
    ADD reloads_asked  integer NOT NULL DEFAULT 0,
    ADD reloads_done   integer NOT NULL DEFAULT 0,
    ADD reload_problem text,                          -- why the node refused the last time
    ADD needs_restart  text[] NOT NULL DEFAULT '{}';  -- the changed settings that a reload does not take

-- Reports ---------------------------------------------------------------------

CREATE OR REPLACE VIEW report.dependencies AS
SELECT DISTINCT e.job_id, t.name AS task, j.scheduled_at, p.name AS parent_task, e.parent_at AS parent_scheduled_at,
       e.rule::text AS rule, e.day,
       (SELECT name FROM schedule_team WHERE id = t.team_id) AS team
FROM (
    SELECT job_id, day, parent_task_id, parent_at, rule FROM schedule_job_job
    UNION ALL
    SELECT job_id, day, parent_task_id, parent_at, rule FROM schedule_run_edge
) e
JOIN schedule_job j ON j.id = e.job_id AND j.day = e.day
JOIN schedule_task_shade t ON t.id = j.task_id
JOIN schedule_task_shade p ON p.id = e.parent_task_id;

CREATE OR REPLACE VIEW report.attempts AS
SELECT a.job_id, t.name AS task, a.attempt, s.node, a.outcome::text AS outcome, a.exit_code, a.started_at, a.ended_at,
       a.cause, a.day, a.version,
       (SELECT name FROM schedule_team WHERE id = t.team_id) AS team
FROM (
    SELECT a.job_id, a.day, j.task_id, a.attempt, a.session_id, a.outcome, a.exit_code, a.cause, a.started_at, a.ended_at, a.version
    FROM schedule_job_attempt a JOIN schedule_job j ON j.id = a.job_id AND j.day = a.day
    UNION ALL
    SELECT id, day, task_id, attempt, session_id, outcome, exit_code, cause, attempt_started_at, attempt_ended_at, version
    FROM schedule_job WHERE attempt > 0
) a
JOIN schedule_task_shade t ON t.id = a.task_id
LEFT JOIN schedule_node_session s ON s.id = a.session_id;

CREATE OR REPLACE VIEW report.stage_tasks AS
SELECT t.job_id, t.stage, array_to_string(t.steps, ',') AS steps, t.partition, t.attempt, s.node, t.outcome::text AS outcome,
       t.started_at, t.ended_at, shade.name AS task, t.day, t.id, t.job_attempt, t.version, t.exit_code, t.cause,
       t.void OR t.job_attempt < COALESCE(j.kept_from, 1) AS discarded,
       (SELECT name FROM schedule_team WHERE id = shade.team_id) AS team
FROM schedule_job_stage_task t
JOIN schedule_job j ON j.id = t.job_id AND j.day = t.day
JOIN schedule_task_shade shade ON shade.id = j.task_id
LEFT JOIN schedule_node_session s ON s.id = t.session_id;

CREATE OR REPLACE VIEW report.results AS
SELECT r.job_id, t.name AS task, j.scheduled_at, r.day, result.key AS name, result.value,
       (SELECT name FROM schedule_team WHERE id = t.team_id) AS team
FROM schedule_job_result r
JOIN schedule_job j ON j.id = r.job_id AND j.day = r.day AND j.attempt = r.attempt AND j.status = 'succeeded'
JOIN schedule_task_shade t ON t.id = j.task_id
CROSS JOIN jsonb_each_text(r.results) result;

CREATE OR REPLACE VIEW report.build_failures AS
SELECT f.day, t.name AS task, f.error,
       (SELECT name FROM schedule_team WHERE id = t.team_id) AS team
FROM schedule_build_failure f JOIN schedule_task_shade t ON t.id = f.task_id;

CREATE OR REPLACE VIEW report.deadlines AS
SELECT v.job_id, t.name AS task, COALESCE(v.owner, t.owner) AS owner, v.day, v.deadline_at,
       CASE WHEN v.succeeded_at <= v.deadline_at THEN true WHEN v.deadline_at < (SELECT schedule_now()) THEN false END AS met,
       CASE WHEN v.succeeded_at > v.deadline_at THEN v.succeeded_at - v.deadline_at END AS late_by, v.scheduled_at, v.succeeded_at,
       (SELECT name FROM schedule_team WHERE id = t.team_id) AS team
FROM schedule_verdict v JOIN schedule_task_shade t ON t.id = v.task_id WHERE NOT v.excused;

CREATE OR REPLACE VIEW report.task_days AS
SELECT r.day, t.name AS task, t.owner, r.succeeded, r.failed,
       round(r.failed::numeric / GREATEST(r.succeeded + r.failed, 1), 4) AS failure_rate,
       r.took[1] AS p50, r.took[2] AS p95, r.took[3] AS longest, r.failed_attempts, r.needed_person,
       (SELECT name FROM schedule_team WHERE id = t.team_id) AS team
FROM (
    SELECT day, task_id, count(*) FILTER (WHERE status = 'succeeded') AS succeeded, count(*) FILTER (WHERE status = 'failed') AS failed,
           percentile_disc('{0.5, 0.95, 1}'::float8[]) WITHIN GROUP (ORDER BY took) AS took,
           sum(failed_attempts)::bigint AS failed_attempts, count(*) FILTER (WHERE needed_person) AS needed_person
    FROM schedule_run GROUP BY day, task_id
) r JOIN schedule_task_shade t ON t.id = r.task_id;

CREATE OR REPLACE VIEW report.task_stats AS
SELECT t.name AS task, t.owner, r.succeeded, r.failed, round(r.failed::numeric / GREATEST(r.succeeded + r.failed, 1), 4) AS failure_rate,
       r.took[1] AS p50, r.took[2] AS p95, r.took[3] AS longest, r.failed_attempts, r.needed_person,
       (SELECT name FROM schedule_team WHERE id = t.team_id) AS team
FROM (
    SELECT task_id, count(*) FILTER (WHERE status = 'succeeded') AS succeeded, count(*) FILTER (WHERE status = 'failed') AS failed,
           percentile_disc('{0.5, 0.95, 1}'::float8[]) WITHIN GROUP (ORDER BY took) AS took,
           sum(failed_attempts)::bigint AS failed_attempts, count(*) FILTER (WHERE needed_person) AS needed_person
    FROM schedule_run
    WHERE day >= schedule_utc_day() - 15 AND day >= (SELECT (schedule_now() AT TIME ZONE timezone)::date - 14 FROM schedule_cluster)
    GROUP BY task_id
) r JOIN schedule_task_shade t ON t.id = r.task_id;

CREATE OR REPLACE VIEW report.task_versions AS
SELECT t.name AS task, v.version, a.applied_at, (a.applied_at AT TIME ZONE (SELECT timezone FROM schedule_cluster))::date AS day,
       a.actor, a.commit, v.removed, v.version = t.version AS newest,
       (SELECT name FROM schedule_team WHERE id = t.team_id) AS team
FROM schedule_task_version v JOIN schedule_task_shade t ON t.id = v.task_id JOIN schedule_apply a ON a.revision = v.revision;

CREATE OR REPLACE VIEW report.stale AS
SELECT s.*, (SELECT m.name FROM schedule_task_shade t JOIN schedule_team m ON m.id = t.team_id WHERE t.name = s.task) AS team
FROM report.stale_jobs() s;

CREATE OR REPLACE VIEW report.audit AS
SELECT at, actor, action, target, detail, id, (at AT TIME ZONE (SELECT timezone FROM schedule_cluster))::date AS day,
       COALESCE(teams, '{}') AS teams
FROM schedule_audit;

COMMENT ON COLUMN report.audit.actor IS 'The name of the token or the person.';
COMMENT ON COLUMN report.audit.teams IS 'The teams whose things it changed; an empty name stands for things of no team.';

UPDATE schema_migrations SET dirty = false;
