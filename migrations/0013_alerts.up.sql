-- The deadlines that alerts of one cause have called at risk, until people have heard how that ended.
CREATE TABLE schedule_deadline_incident (
    topic    text PRIMARY KEY,
    incident text NOT NULL,
    channels text[] NOT NULL,
    days     date[] NOT NULL,
    job_ids  bigint[] NOT NULL -- the earliest deadline first
);

-- A mail that some of its recipients have, while the server has put off the others.
ALTER TABLE schedule_outbox ADD reached text[] NOT NULL DEFAULT '{}', ADD retry_at timestamptz;

UPDATE schema_migrations SET dirty = false;
