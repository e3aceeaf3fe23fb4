-- Restarts --------------------------------------------------------------------

ALTER TABLE schedule_node_session
    ADD restarting boolean NOT NULL DEFAULT false, -- a person has asked for that
    ADD restart_problem text;                      -- why the node refused the last time

-- Files -----------------------------------------------------------------------

-- The content of tasks' files, and of the lists of those, by its SHA-256 in hex.
CREATE TABLE schedule_file (
    hash         text COLLATE "C" PRIMARY KEY,
    unused_since timestamptz, -- from its upload until an apply names it
    data         bytea NOT NULL
);
ALTER TABLE schedule_file ALTER data SET STORAGE EXTERNAL; -- compressing would take most of an upload's time
CREATE INDEX ON schedule_file (unused_since) WHERE unused_since IS NOT NULL;

-- The lists that versions have, each with all the content that it needs, its own too.
CREATE TABLE schedule_file_list (
    hash  text COLLATE "C" PRIMARY KEY,
    needs text[] COLLATE "C" NOT NULL
);

ALTER TABLE schedule_task_version ADD files_hash text COLLATE "C";
CREATE INDEX ON schedule_task_version (files_hash) WHERE files_hash IS NOT NULL;

-- Kubernetes ------------------------------------------------------------------

-- Work that a cluster runs, and a node only watches, takes no worker slot.
CREATE OR REPLACE VIEW schedule_used_slot AS
WITH watched AS (SELECT job_id, attempt, try_id FROM schedule_submission WHERE state IN ('WATCHED', 'ENDED'))
SELECT session_id, lane FROM schedule_open_job j
WHERE status = 'running' AND NOT EXISTS (SELECT FROM schedule_stage_run WHERE job_id = j.id)
  AND (id, attempt) NOT IN (SELECT job_id, attempt FROM watched WHERE try_id = 0)
UNION ALL
SELECT session_id, lane FROM schedule_open_stage_task
WHERE outcome = 'running' AND (cardinality(steps) > 1 OR id NOT IN (SELECT try_id FROM watched));

UPDATE schema_migrations SET dirty = false;
