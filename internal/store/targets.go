package store

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// scanTarget reads the ten columns that each query for targets starts with, and then any more.
func scanTarget(row pgx.Row, more ...any) (t job.Target, err error) {
	var backfill *job.BackfillID
	fields := []any{
		&t.ID, (*date)(&t.Day), &t.TaskID, &t.ScheduledAt, &backfill, &t.Was,
		&t.Task, zoneName{&t.Timezone}, &t.TaskRemoved, &t.TaskFrozen,
	}
	err = row.Scan(append(fields, more...)...)
	t.Kind, t.Backfill = kindOf(backfill)
	return t, err
}

func collectTargets(rows pgx.Rows) ([]job.Target, error) {
	targets, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (job.Target, error) { return scanTarget(row) })
	return targets, wrap("reading jobs", err)
}

// Targets returns those of some jobs that still exist, by scheduled time.
func (tx ReadTx) Targets(ctx context.Context, jobs []job.Key) ([]job.Target, error) {
	keys := splitKeys(jobs)
	rows, _ := tx.db.Query(ctx, `
		SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status,
		       t.name, t.timezone, t.removed, t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL
		FROM unnest($1::bigint[], $2::date[]) k (id, day),
		     LATERAL (SELECT * FROM schedule_job WHERE id = k.id AND day = k.day OFFSET 0) j,
		     LATERAL (SELECT * FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t
		ORDER BY j.scheduled_at, j.id`, keys.ids, keys.days)
	return collectTargets(rows)
}

// JobFilter picks jobs. Its zero value picks all.
type JobFilter struct {
	Day      *cycle.Day
	Tasks    []job.TaskID // nil for any
	Statuses []job.Status // nil for any
	Backfill job.BackfillID
	// OnlyDue leaves out the jobs whose scheduled time has not come.
	OnlyDue bool
}

// MatchingTargets returns up to some of the jobs that a filter picks, by scheduled time.
func (tx ReadTx) MatchingTargets(ctx context.Context, f JobFilter, limit int) ([]job.Target, error) {
	rows, _ := tx.db.Query(ctx, `
		SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status,
		       t.name, t.timezone, t.removed, t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL
		FROM (
			SELECT * FROM schedule_job
			WHERE (@day::date IS NULL OR day = @day)
			  AND (@tasks::integer[] IS NULL OR task_id = ANY(@tasks))
			  AND (@backfill::integer = 0 OR backfill_id = @backfill AND backfill_id > 0)
			  AND (@statuses::job_status[] IS NULL OR status = ANY(@statuses))
			  AND (NOT @only_due OR scheduled_at <= (SELECT schedule_now()))
			LIMIT @most
		) j, LATERAL (SELECT * FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t
		ORDER BY j.scheduled_at, j.id`,
		pgx.QueryExecModeDescribeExec,
		args{
			"day": (*date)(f.Day), "tasks": f.Tasks, "backfill": f.Backfill, "statuses": statusArray(f.Statuses),
			"only_due": f.OnlyDue, "most": limit,
		})
	return collectTargets(rows)
}

// statusArray writes a job_status[] as text, or NULL for nil. Sent so, it is a constant that the planner can match
// against the partial indexes. A cast from text[] would be done again for each row.
func statusArray(statuses []job.Status) *string {
	if statuses == nil {
		return nil
	}
	names := column(statuses, func(s job.Status) string { return string(s) })
	return new("{" + strings.Join(names, ",") + "}")
}

// ActiveFilter picks jobs that are running or retrying. Its zero value picks all.
type ActiveFilter struct {
	OnlyRunning bool
	Tasks       []job.TaskID
	ScheduledAt *time.Time
	Backfill    job.BackfillID
	Queue       job.QueueID
	// NodesOfQueue picks the jobs on the nodes that serve a queue.
	NodesOfQueue job.QueueID
	Limit        int // 0 for none
}

// ActiveTargets returns the jobs that a filter picks, in the order of their starts.
func (tx ReadTx) ActiveTargets(ctx context.Context, f ActiveFilter) ([]job.Target, error) {
	rows, _ := tx.db.Query(ctx, `
		SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status,
		       t.name, t.timezone, t.removed, t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL
		FROM schedule_open_job j, LATERAL (SELECT * FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t
		WHERE j.status IN ('running', 'retrying') AND (NOT @only_running OR j.status = 'running')
		  AND (@tasks::integer[] IS NULL OR j.task_id = ANY(@tasks))
		  AND (@at::timestamptz IS NULL OR j.scheduled_at = @at)
		  AND (@backfill::integer = 0 OR j.backfill_id = @backfill)
		  AND (@queue::integer = 0 OR j.queue_id = @queue)
		  AND (@nodes_of_queue::integer = 0 OR (SELECT node FROM schedule_node_session WHERE id = j.session_id) IN (
		      SELECT node FROM schedule_queue_server WHERE queue_id = @nodes_of_queue))
		ORDER BY j.started_at, j.id LIMIT NULLIF(@most, 0)`,
		pgx.QueryExecModeDescribeExec,
		args{
			"only_running": f.OnlyRunning, "tasks": f.Tasks, "at": f.ScheduledAt, "backfill": f.Backfill,
			"queue": f.Queue, "nodes_of_queue": f.NodesOfQueue, "most": f.Limit,
		})
	return collectTargets(rows)
}
