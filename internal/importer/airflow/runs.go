package airflow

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

// ReadRuns returns those of an import's tasks, but for the ones that were started by hand.
func ReadRuns(ctx context.Context, db *importer.Database, im *workflow.Import, span cycle.Span) (compare.Runs, error) {
	r := runReader{tasks: map[workflow.Key]*workflow.Task{}, runs: compare.Runs{}}
	for _, w := range im.Workflows {
		for _, t := range w.Tasks {
			r.tasks[t.Key] = t
		}
	}
	if err := r.read(ctx, db, span); err != nil {
		return nil, fmt.Errorf("reading Airflow's runs: %w", err)
	}
	return r.runs, nil
}

type runReader struct {
	tasks map[workflow.Key]*workflow.Task
	runs  compare.Runs
}

func (r runReader) read(ctx context.Context, db *importer.Database, span cycle.Span) error {
	isAirflow3, err := db.Has(ctx, "dag_run", "run_after")
	if err != nil {
		return err
	}
	runTime := "r.data_interval_end"
	if isAirflow3 {
		runTime = "r.run_after"
	}
	// The second table has the earlier tries, from Airflow 2.10 on.
	for _, table := range []string{"task_instance", "task_instance_history"} {
		has, err := db.Has(ctx, table, "end_date")
		if err != nil || !has && table != "task_instance" {
			return err
		}
		query := fmt.Sprintf(`
			SELECT t.dag_id, t.task_id, t.map_index, t.state, t.start_date, t.end_date, r.run_type, r.queued_at, %[1]s AS run_time
			FROM %[2]s t JOIN dag_run r ON r.dag_id = t.dag_id AND r.run_id = t.run_id
			WHERE r.run_type <> 'manual' AND (%[1]s >= ? AND %[1]s < ? OR r.queued_at >= ? AND r.queued_at < ?)`, runTime, table)
		// An asset may come long after the time of the job that makes it.
		if err := db.Each(ctx, query, r.take, span.From, span.To, span.From, span.To.AddDate(0, 0, 1)); err != nil {
			return err
		}
	}
	return nil
}

func (r runReader) take(row importer.Row) {
	t := r.tasks[workflow.Key{Workflow: row["dag_id"], Task: mappedID(row["task_id"], int(row.Int("map_index")))}]
	if t == nil {
		t = r.tasks[workflow.Key{Workflow: row["dag_id"], Task: row["task_id"]}]
	}
	state := row["state"]
	if t == nil || state == "removed" {
		return
	}
	at := row.Time("run_time")
	if w := t.Workflow; strings.HasSuffix(row["run_type"], "_triggered") {
		at = row.Time("queued_at")
		if w.Follows != "" && w.IsScheduled() {
			at, _ = workflow.Endless(w.Timing).Before(at.Add(time.Second))
		}
	} else if w.IsScheduled() && !at.Equal(at.Truncate(time.Minute)) { // the times of an interval were cut to whole minutes
		if ours, found := workflow.Endless(w.Timing).Before(at.Add(time.Second)); found && at.Sub(ours) < time.Minute {
			at = ours
		}
	}
	try := compare.Try{Started: row.Time("start_date"), Ended: row.Time("end_date"), Succeeded: state == "success" || state == "skipped"}
	if state == "skipped" || state == "upstream_failed" { // Airflow gives those a start too
		try.Started = time.Time{}
	}
	r.runs.Add(t.Key, at, try)
}
