package dolphin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"taierd/internal/importer"
	"taierd/internal/importer/workflow"
)

// site is what the database holds besides workflows. An export has none of it.
type site struct {
	dataSources   map[code]string
	environments  map[code]string
	groups        map[code]taskGroup
	projectParams map[code][]property
}

type taskGroup struct {
	name string
	size int32
}

// tables is the database, with the word that its version has for a workflow.
type tables struct {
	*importer.Database
	word string
}

func openTables(ctx context.Context, db *importer.Database) (tables, error) {
	for _, word := range []string{"workflow", "process"} {
		if has, err := db.Has(ctx, "t_ds_"+word+"_task_relation", "post_task_code"); has || err != nil {
			return tables{Database: db, word: word}, err
		}
	}
	return tables{}, errors.New("it has no table t_ds_workflow_task_relation or t_ds_process_task_relation that this user may read")
}

// ReadDatabase imports from DolphinScheduler's database. It reads no data source's address or password.
func ReadDatabase(ctx context.Context, db *importer.Database, options Options) (*workflow.Import, error) {
	c := newConverter(options)
	if err := c.readDatabase(ctx, db); err != nil {
		return nil, fmt.Errorf("reading it as a database of DolphinScheduler 3.1 to 3.3: %w", err)
	}
	return c.convert()
}

func (c *converter) readDatabase(ctx context.Context, database *importer.Database) error {
	db, err := openTables(ctx, database)
	if err != nil {
		return err
	}
	if c.site, err = db.readSite(ctx); err != nil {
		return err
	}
	definitions, err := db.readDefinitions(ctx)
	if err != nil {
		return err
	}
	if err := db.readSchedules(ctx, definitions); err != nil {
		return err
	}
	if err := db.readGraphs(ctx, definitions); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(definitions)) {
		c.take(definitions[key])
	}
	return nil
}

// choiceOf returns the name of an enum's number, or none.
func choiceOf(row importer.Row, column string, names ...choice) choice {
	if number := row.Int(column); row[column] != "" && number >= 0 && number < int64(len(names)) {
		return names[number]
	}
	return ""
}

func (db tables) readTexts(ctx context.Context, table, key, column string) (map[code]string, error) {
	texts := map[code]string{}
	err := db.EachIfThere(ctx, table, []string{key, column}, func(row importer.Row) { texts[code(row[key])] = row[column] })
	return texts, err
}

func (db tables) readSite(ctx context.Context) (s site, err error) {
	if s.dataSources, err = db.readTexts(ctx, "t_ds_datasource", "id", "name"); err != nil {
		return s, err
	}
	if s.environments, err = db.readTexts(ctx, "t_ds_environment", "code", "config"); err != nil {
		return s, err
	}
	s.groups = map[code]taskGroup{}
	err = db.EachIfThere(ctx, "t_ds_task_group", []string{"id", "name", "group_size"}, func(row importer.Row) {
		s.groups[code(row["id"])] = taskGroup{name: row["name"], size: int32(row.Int("group_size"))}
	})
	if err != nil {
		return s, err
	}
	s.projectParams = map[code][]property{}
	err = db.EachIfThere(ctx, "t_ds_project_parameter", []string{"project_code", "param_name", "param_value"}, func(row importer.Row) {
		project := code(row["project_code"])
		s.projectParams[project] = append(s.projectParams[project], property{Name: row["param_name"], Value: code(row["param_value"])})
	})
	return s, err
}

func (db tables) readDefinitions(ctx context.Context) (map[code]*definition, error) {
	users, usersErr := db.readTexts(ctx, "t_ds_user", "id", "user_name")
	projects, projectsErr := db.readTexts(ctx, "t_ds_project", "code", "name")
	tenants, tenantsErr := db.readTexts(ctx, "t_ds_tenant", "id", "tenant_code")
	if err := errors.Join(usersErr, projectsErr, tenantsErr); err != nil {
		return nil, err
	}
	definitions := map[code]*definition{}
	err := db.Each(ctx, "SELECT * FROM t_ds_"+db.word+"_definition", func(row importer.Row) {
		definitions[code(row["code"])] = &definition{
			Code:          code(row["code"]),
			Name:          row["name"],
			Description:   row["description"],
			ReleaseState:  choiceOf(row, "release_state", "OFFLINE", online),
			ProjectCode:   code(row["project_code"]),
			ProjectName:   projects[code(row["project_code"])],
			UserName:      users[code(row["user_id"])],
			TenantCode:    tenants[code(row["tenant_id"])], // from 3.2 on, the schedule has it
			GlobalParams:  row["global_params"],
			Timeout:       int(row.Int("timeout")),
			ExecutionType: choiceOf(row, "execution_type", parallel, serialWait, serialDiscard, serialPriority),
		}
	})
	return definitions, err
}

func (db tables) readSchedules(ctx context.Context, definitions map[code]*definition) error {
	return db.Each(ctx, "SELECT * FROM t_ds_schedules", func(row importer.Row) {
		d := definitions[code(row[db.word+"_definition_code"])]
		if d == nil {
			return
		}
		d.schedule = &schedule{
			Crontab:         row["crontab"],
			Timezone:        row["timezone_id"],
			StartTime:       row.Time("start_time").Format(time.DateTime),
			EndTime:         row.Time("end_time").Format(time.DateTime),
			ReleaseState:    choiceOf(row, "release_state", "OFFLINE", online),
			FailureStrategy: choiceOf(row, "failure_strategy", endOnFailure, "CONTINUE"),
			WarningType:     choiceOf(row, "warning_type", noWarning, "SUCCESS", "FAILURE", "ALL"),
			Priority:        choiceOf(row, db.word+"_instance_priority", priorities...),
			WorkerGroup:     row["worker_group"],
			TenantCode:      row["tenant_code"],
			EnvironmentCode: code(row["environment_code"]),
		}
	})
}

// readGraphs gives each workflow its edges, and its tasks in the versions that those name. A run reads them from the
// log of versions too. A task that is not found there is missed when the workflow is checked.
func (db tables) readGraphs(ctx context.Context, definitions map[code]*definition) error {
	query := fmt.Sprintf(`
		SELECT r.%[1]s_definition_code AS of_workflow, r.pre_task_code, r.post_task_code, t.*
		FROM t_ds_%[1]s_task_relation r
		LEFT JOIN t_ds_task_definition_log t ON t.code = r.post_task_code AND t.version = r.post_task_version
		ORDER BY r.id`, db.word)
	type member struct{ workflow, task code }
	isRead := map[member]bool{}
	return db.Each(ctx, query, func(row importer.Row) {
		d := definitions[code(row["of_workflow"])]
		if d == nil {
			return
		}
		d.relations = append(d.relations, relation{Parent: code(row["pre_task_code"]), Child: code(row["post_task_code"])})
		if key := (member{workflow: d.Code, task: code(row["code"])}); namesOne(key.task) && !isRead[key] {
			isRead[key] = true
			d.tasks = append(d.tasks, taskOf(row))
		}
	})
}

func taskOf(row importer.Row) *taskDefinition {
	return &taskDefinition{
		Code:            code(row["code"]),
		Name:            row["name"],
		Description:     row["description"],
		Type:            taskType(row["task_type"]),
		Params:          json.RawMessage(row["task_params"]),
		Flag:            choiceOf(row, "flag", no, yes),
		IsCache:         choiceOf(row, "is_cache", no, yes),
		Priority:        choiceOf(row, "task_priority", priorities...),
		WorkerGroup:     row["worker_group"],
		EnvironmentCode: code(row["environment_code"]),
		Retries:         int32(row.Int("fail_retry_times")),
		RetryInterval:   int32(row.Int("fail_retry_interval")),
		TimeoutFlag:     choiceOf(row, "timeout_flag", "CLOSE", timeoutOpen),
		TimeoutStrategy: choiceOf(row, "timeout_notify_strategy", timeoutWarns, "FAILED", "WARNFAILED"),
		Timeout:         int32(row.Int("timeout")),
		Delay:           int32(row.Int("delay_time")),
		GroupID:         code(row["task_group_id"]),
		CPUQuota:        int(row.Int("cpu_quota")),
		MemoryMax:       int(row.Int("memory_max")),
		ExecuteType:     choiceOf(row, "task_execute_type", "BATCH", stream),
	}
}
