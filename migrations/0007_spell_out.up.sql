-- Every version, since a retry or a rollback may use an old one. This is a migration of its own because it
-- may take some seconds, and here it holds no lock that dealing needs. The trigger does the work.
UPDATE schedule_task_version SET spelt_out = NULL WHERE spelt_out IS NULL;

UPDATE schema_migrations SET dirty = false;
