package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/plan"
)

// Runs.
//
// A manual job belongs to no scheduled time, so the edges between the jobs of a run name jobs, in a table of their own.
// A job of a run watches its parent as any other does, by task and time.

// RunTasks returns the newest versions of some tasks.
func (r Reader) RunTasks(ctx context.Context, ids []job.TaskID) ([]plan.RunTask, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT t.id, v.spec FROM schedule_task_shade t JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
		WHERE t.id = ANY($1) AND NOT t.removed ORDER BY t.name`, pgx.QueryExecModeDescribeExec, ids)
	tasks, err := pgx.CollectRows(rows, pgx.RowToStructByPos[plan.RunTask])
	return tasks, wrap("reading the tasks of a run", err)
}

// RunWithKey returns the first job of a task's run with some key, or 0 if there is none.
func (r Reader) RunWithKey(ctx context.Context, task job.TaskID, key string) (id job.ID, _ error) {
	_, err := found(r.db.QueryRow(ctx, `SELECT job_id FROM schedule_run_key WHERE task_id = $1 AND key = $2`, task, key).Scan(&id))
	return id, wrap("looking for a run's key", err)
}

// TakeRunKey reports whether the key was free. It waits for another transaction that is taking it.
func (tx Tx) TakeRunKey(ctx context.Context, task job.TaskID, key string, first job.Key) (taken bool, _ error) {
	done, err := tx.db.Exec(ctx, `
		INSERT INTO schedule_run_key (task_id, key, job_id, day, made_at) VALUES ($1, $2, $3, $4, schedule_now()) ON CONFLICT DO NOTHING`,
		task, key, first.ID, date(first.Day))
	return done.RowsAffected() > 0, wrap("taking a run's key", err)
}

// AddRun makes the manual jobs of a run, which are due now. Their ids count from that of the first, whose day must have
// its partitions.
func (tx Tx) AddRun(ctx context.Context, run *plan.Run, first job.Key, now time.Time) error {
	// So that no purge is halfway through its day.
	isPast := first.Day < tx.Zone().Day(now)
	if isPast {
		if err := tx.take(ctx, lockHistory.shared()); err != nil {
			return err
		}
	}
	var batch pgx.Batch
	batch.Queue(`
		WITH added AS (
			INSERT INTO schedule_job (id, day, scheduled_at, due_at, backfill_id, task_id, queue_id, priority, timezone, run_id, skip_wait)
			SELECT @first::bigint + n - 1, @day, @at, @now, NULL, t.id, queue_id, priority, timezone,
			       CASE WHEN @downstream THEN @first::bigint END, NULLIF(@skip_wait, false)
			FROM unnest(@tasks::integer[]) WITH ORDINALITY given (id, n) JOIN schedule_task_shade t USING (id)
		), edges AS (
			INSERT INTO schedule_run_edge (job_id, parent_job_id, rule, run_id, day, parent_task_id, parent_at)
			SELECT @first::bigint + child, @first::bigint + parent, rule::edge_rule, @first, @day, parent_task_id, @at
			FROM unnest(@children::integer[], @parents::integer[], @parent_tasks::integer[], @rules::text[])
			     e (child, parent, parent_task_id, rule)
		)
		INSERT INTO schedule_job_values (job_id, day, given)
		SELECT @first::bigint + n - 1, @day, vars::json FROM unnest(@vars::text[]) WITH ORDINALITY given (vars, n) WHERE vars <> '{}'`,
		args{
			"first": first.ID, "day": date(first.Day), "at": run.At, "now": now.Truncate(time.Second),
			"downstream": run.Request.Downstream, "skip_wait": run.Request.SkipWait,
			"tasks":        column(run.Tasks, func(t plan.RunTask) job.TaskID { return t.ID }),
			"vars":         column(run.Tasks, func(t plan.RunTask) string { return asJSON(run.GivenTo(t)) }),
			"children":     column(run.Edges, func(e plan.RunEdge) int { return e.Child }),
			"parents":      column(run.Edges, func(e plan.RunEdge) int { return e.Parent }),
			"parent_tasks": column(run.Edges, func(e plan.RunEdge) job.TaskID { return run.Tasks[e.Parent].ID }),
			"rules":        column(run.Edges, func(e plan.RunEdge) string { return string(e.Rule) }),
		})
	if err := tx.send(ctx, &batch); err != nil || !isPast {
		return wrap("adding manual jobs", err)
	}
	return tx.lockAndOpen(ctx, first.Day)
}

// visitRunParents is visitParents for the manual jobs among the children.
func (tx ReadTx) visitRunParents(ctx context.Context, v parentVisit) error {
	var positions []int
	var keys []job.Key
	for i, c := range v.children {
		if c.manual {
			positions = append(positions, i)
			keys = append(keys, c.Key)
		}
	}
	if keys == nil {
		return nil
	}
	split := splitKeys(keys)
	rows, _ := tx.db.Query(ctx, `
		SELECT c.position, p.task_id, p.scheduled_at, t.name, t.timezone, e.rule, p.id, p.day, p.status
		FROM unnest($1::bigint[], $2::integer[]) c (id, position),
		     LATERAL (SELECT * FROM schedule_run_edge WHERE job_id = c.id OFFSET 0) e,
		     LATERAL (SELECT * FROM schedule_job WHERE id = e.parent_job_id AND day = e.day AND day = ANY($3) OFFSET 0) p,
		     schedule_task_at(p.task_id, p.scheduled_at, p.timezone) t`,
		pgx.QueryExecModeDescribeExec, split.ids, positions, split.distinctDays())
	return wrap("reading the parents in a run", forEach(rows, func(row pgx.Row) error {
		var position int
		var p job.Parent
		err := row.Scan(&position, &p.Task, &p.At, &p.TaskName, zoneName{&p.Zone}, &p.Rule, &p.Job.ID, (*date)(&p.Job.Day), &p.Status)
		if err == nil {
			v.visit(position, p)
		}
		return err
	}))
}

// runChildren returns the edges of the runs that some manual jobs belong to, by parent.
func (tx ReadTx) runChildren(ctx context.Context, jobs []job.Key) (plan.RunChildren, error) {
	keys := splitKeys(jobs)
	rows, _ := tx.db.Query(ctx, `
		SELECT j.id, j.day, j.task_id, j.scheduled_at, j.backfill_id, j.status, t.name, t.timezone, t.removed, t.frozen, t.redoable,
		       j.looked, j.reason IS NOT NULL, j.inherited IS TRUE, (j.reason_code = ANY(@own_skips)) IS TRUE, e.parent_job_id, e.rule
		FROM schedule_run_edge e,
		     LATERAL (SELECT * FROM schedule_job WHERE id = e.job_id AND day = e.day AND day = ANY(@days) OFFSET 0) j,
		     schedule_task_at(j.task_id, j.scheduled_at, j.timezone) t
		WHERE e.run_id = ANY(ARRAY(SELECT run_id FROM schedule_job WHERE id = ANY(@ids) AND day = ANY(@days)))`,
		pgx.QueryExecModeDescribeExec, args{"ids": keys.ids, "days": keys.distinctDays(), "own_skips": job.OwnSkips})
	children := plan.RunChildren{}
	err := forEach(rows, func(row pgx.Row) (err error) {
		var c plan.RunChild
		var parent job.ID
		c.Target, err = scanTarget(row, &c.Looked, &c.HasReason, &c.Inherited, &c.SkippedItself, &parent, &c.Rule)
		children[parent] = append(children[parent], c)
		return err
	})
	return children, wrap("reading the edges of runs", err)
}
