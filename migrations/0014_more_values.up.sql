-- These stand alone, since a transaction cannot use a value that it has added to an enum.
ALTER TYPE edge_rule ADD VALUE 'not_failed';
ALTER TYPE edge_rule ADD VALUE 'failed';
ALTER TYPE attempt_outcome ADD VALUE 'skipped';

UPDATE schema_migrations SET dirty = false;
