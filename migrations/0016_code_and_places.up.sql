-- Restarts --------------------------------------------------------------------

ALTER TABLE schedule_node_session
    ADD restarting boolean NOT NULL DEFAULT false, -- a person has asked for that
    ADD restart_problem text;                      -- why the node refused the last time

UPDATE schema_migrations SET dirty = false;
