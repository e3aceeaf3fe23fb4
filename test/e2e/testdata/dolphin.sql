-- The columns of DolphinScheduler 3.2 that are read, in SQL that PostgreSQL and MariaDB both take.
CREATE TABLE t_ds_project (code bigint, name text);
CREATE TABLE t_ds_project_parameter (project_code bigint, param_name text, param_value text);
CREATE TABLE t_ds_user (id int, user_name text, user_password text);
CREATE TABLE t_ds_datasource (id int, name text, connection_params text);
CREATE TABLE t_ds_environment (code bigint, config text);
CREATE TABLE t_ds_task_group (id int, name text, group_size int);
CREATE TABLE t_ds_process_definition (
  code bigint, name text, project_code bigint, release_state int, user_id int, global_params text, execution_type int);
CREATE TABLE t_ds_process_task_relation (
  id int, process_definition_code bigint, pre_task_code bigint, post_task_code bigint, post_task_version int);
CREATE TABLE t_ds_task_definition_log (
  code bigint, version int, name text, task_type text, task_params text, flag int, task_priority int, environment_code bigint,
  task_group_id int);
CREATE TABLE t_ds_schedules (
  process_definition_code bigint, start_time timestamp, end_time timestamp, timezone_id text, crontab text, failure_strategy int,
  release_state int, warning_type int, process_instance_priority int);
CREATE TABLE t_ds_process_instance (id int, process_definition_code bigint, schedule_time timestamp, command_type int, history_cmd text);
CREATE TABLE t_ds_relation_process_instance (parent_task_instance_id int, process_instance_id int);
CREATE TABLE t_ds_task_instance (id int, process_instance_id int, task_code bigint, state int, start_time timestamp, end_time timestamp);

INSERT INTO t_ds_project VALUES (1, 'finance');
INSERT INTO t_ds_project_parameter VALUES (1, 'region', 'north');
INSERT INTO t_ds_user VALUES (1, 'ana', 'in-the-database');
INSERT INTO t_ds_datasource VALUES (4, 'warehouse', '{"password": "in-the-database"}');
INSERT INTO t_ds_environment VALUES (5, 'export MODE=full');
INSERT INTO t_ds_task_group VALUES (6, 'heavy', 2);
INSERT INTO t_ds_process_definition VALUES
  (10, '订单', 1, 1, 1, '[{"prop": "day", "value": "$[yyyy-MM-dd-1]"}]', 1), (20, 'steps', 1, 1, 1, '[]', 0),
  (30, 'report', 1, 1, 1, '[]', 0), (40, 'old', 1, 1, 1, '[]', 0), (50, 'broken', 1, 1, 1, '[]', 0);
INSERT INTO t_ds_process_task_relation VALUES
  (1, 10, 0, 11, 2), (2, 10, 11, 12, 1), (3, 10, 12, 13, 1), (4, 20, 0, 21, 1), (5, 30, 0, 31, 1), (6, 30, 31, 32, 1),
  (7, 40, 0, 21, 1), (8, 50, 0, 51, 1);
INSERT INTO t_ds_task_definition_log VALUES
  (11, 1, 'extract', 'SHELL', '{"rawScript": "exit 1"}', 1, 2, 5, 6),
  (11, 2, 'extract', 'SHELL', '{"rawScript": "echo ${day} ${region} $MODE > extracted"}', 1, 2, 5, 6),
  (12, 1, 'off', 'SHELL', '{"rawScript": "exit 1"}', 0, 2, -1, 0),
  (13, 1, 'call', 'SUB_PROCESS', '{"processDefinitionCode": 20}', 1, 2, -1, 0),
  (21, 1, 'load', 'SHELL', '{"rawScript": "cp extracted loaded"}', 1, 2, -1, 0),
  (31, 1, 'wait', 'DEPENDENT',
   '{"dependence": {"dependTaskList": [{"dependItemList": [{"definitionCode": 10, "depTaskCode": 0, "dateValue": "today"}]}]}}',
   1, 2, -1, 0),
  (32, 1, 'sum', 'SQL', '{"type": "POSTGRESQL", "datasource": 4, "sqlType": "0", "sql": "SELECT 1"}', 1, 2, -1, 0);
INSERT INTO t_ds_schedules VALUES
  (10, '2027-01-01', '2030-01-01', 'Asia/Shanghai', '0 0 22 * * ? *', 1, 1, 0, 2),
  (30, '2027-01-01', '2030-01-01', 'Asia/Shanghai', '0 0 21 * * ? *', 1, 1, 0, 2),
  (40, '2027-01-01', '2030-01-01', 'Asia/Shanghai', '0 0 21 * * ? *', 1, 0, 0, 2);

-- On 28 February, 订单 ran and was run again, and someone also started it by hand. The servers' zone is UTC.
INSERT INTO t_ds_process_instance VALUES
  (1, 10, '2027-02-28 14:00', 7, 'SCHEDULER,REPEAT_RUNNING'), (2, 20, '2027-02-28 14:00', 6, 'SCHEDULER'),
  (3, 30, '2027-02-28 13:00', 6, 'SCHEDULER'), (4, 10, '2027-02-28 09:00', 0, 'START_PROCESS');
INSERT INTO t_ds_relation_process_instance VALUES (2, 2);
INSERT INTO t_ds_task_instance VALUES
  (1, 1, 11, 7, '2027-02-28 14:00', '2027-02-28 14:05'), (2, 1, 13, 7, '2027-02-28 14:05', '2027-02-28 14:10'),
  (3, 2, 21, 7, '2027-02-28 14:06', '2027-02-28 14:09'), (4, 3, 31, 7, '2027-02-28 13:00', '2027-02-28 14:11'),
  (5, 3, 32, 7, '2027-02-28 14:11', '2027-02-28 14:12'), (6, 1, 11, 7, '2027-02-28 15:00', '2027-02-28 15:05');
