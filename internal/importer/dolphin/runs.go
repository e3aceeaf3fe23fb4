package dolphin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer"
	"taierd/internal/importer/compare"
	"taierd/internal/importer/workflow"
)

// Numbers of DolphinScheduler's enums.
const (
	startedBySchedule = 6
	succeeded         = 7
	forcedSuccess     = 13
)

// workflowRun is a row of the table of instances.
type workflowRun struct {
	root       *workflow.Workflow // nil if no schedule started it
	key        workflow.Key       // whose Task is the path of its callers
	wallTime   time.Time
	callerTask string // the id of that task's run, for a sub-workflow
}

type runReader struct {
	tables
	Options
	byCode map[string]*workflow.Workflow
	runs   map[string]workflowRun  // by id
	tasks  map[string]importer.Row // by id
}

// ReadRuns returns those that a schedule has started, of an import's tasks.
func ReadRuns(ctx context.Context, db *importer.Database, im *workflow.Import, span cycle.Span, options Options) (compare.Runs, error) {
	r := &runReader{
		Options: options, byCode: map[string]*workflow.Workflow{}, runs: map[string]workflowRun{}, tasks: map[string]importer.Row{},
	}
	for _, w := range im.Workflows {
		for _, t := range w.Tasks {
			r.byCode[t.Key.Workflow] = w
		}
	}
	var err error
	if r.tables, err = openTables(ctx, db); err == nil {
		err = r.read(ctx, span)
	}
	if err != nil {
		return nil, fmt.Errorf("reading DolphinScheduler's runs: %w", err)
	}
	return r.collect(), nil
}

// read takes a day more at each end, since the tables hold times in the servers' zone.
func (r *runReader) read(ctx context.Context, span cycle.Span) error {
	from, to := span.From.AddDate(0, 0, -1), span.To.AddDate(0, 0, 1)
	query := fmt.Sprintf(`
		SELECT w.id, w.%[1]s_definition_code AS code, w.schedule_time, w.command_type, w.history_cmd, c.parent_task_instance_id
		FROM t_ds_%[1]s_instance w LEFT JOIN t_ds_relation_%[1]s_instance c ON c.%[1]s_instance_id = w.id
		WHERE w.schedule_time >= ? AND w.schedule_time < ?`, r.word)
	err := r.Each(ctx, query, func(row importer.Row) {
		run := workflowRun{wallTime: row.Time("schedule_time"), callerTask: row["parent_task_instance_id"]}
		// A rerun overwrites the command.
		if row.Int("command_type") == startedBySchedule || strings.HasPrefix(row["history_cmd"], "SCHEDULER") {
			run.root = r.byCode[row["code"]]
			run.key.Workflow = row["code"]
		}
		r.runs[row["id"]] = run
	}, from, to)
	if err != nil {
		return err
	}
	query = fmt.Sprintf(`
		SELECT t.id, t.%[1]s_instance_id AS run, t.task_code, t.state, t.start_time, t.end_time
		FROM t_ds_task_instance t JOIN t_ds_%[1]s_instance w ON w.id = t.%[1]s_instance_id
		WHERE w.schedule_time >= ? AND w.schedule_time < ?`, r.word)
	return r.Each(ctx, query, func(row importer.Row) { r.tasks[row["id"]] = row }, from, to)
}

// locate returns the outermost run of a task's, with the task's key.
func (r *runReader) locate(taskRun importer.Row) (outermost workflowRun) {
	const mostCalls = 100 // so that a loop in the tables comes to an end
	path := taskRun["task_code"]
	for range mostCalls {
		outermost = r.runs[taskRun["run"]]
		if outermost.callerTask == "" {
			outermost.key.Task = path
			return outermost
		}
		taskRun = r.tasks[outermost.callerTask]
		path = taskRun["task_code"] + pathSeparator + path
	}
	return workflowRun{}
}

func (r *runReader) instant(w *workflow.Workflow, wall time.Time) time.Time {
	if wall.IsZero() {
		return wall
	}
	zone := r.serverZone(w).Location()
	return time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), 0, zone)
}

func (r *runReader) collect() compare.Runs {
	runs := compare.Runs{}
	for _, row := range r.tasks {
		run := r.locate(row)
		if run.root == nil {
			continue
		}
		runs.Add(run.key, r.instant(run.root, run.wallTime), compare.Try{
			Started:   r.instant(run.root, row.Time("start_time")),
			Ended:     r.instant(run.root, row.Time("end_time")),
			Succeeded: row.Int("state") == succeeded || row.Int("state") == forcedSuccess,
		})
	}
	// A run has no row for a task that it passes over, or has not reached.
	for _, run := range r.runs {
		if run.root != nil && run.callerTask == "" {
			for _, t := range run.root.Tasks {
				runs.Add(t.Key, r.instant(run.root, run.wallTime))
			}
		}
	}
	return runs
}
