package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// This file reads the parents of the edges by which a task depends on its own earlier work.

// childEdge is an edge of one of a parentVisit's children.
type childEdge struct {
	child  int
	parent job.Parent
}

// lookPast moves edges back to the nearest job that is not looked past. With no such job, the edge holds nobody back.
func (tx ReadTx) lookPast(ctx context.Context, edges []childEdge, v parentVisit) error {
	if edges == nil {
		return nil
	}
	rows, _ := tx.db.Query(ctx, `
		SELECT e.n - 1 AS edge, p.id, p.day, p.scheduled_at, p.status, p.absence
		FROM unnest(@tasks::integer[], @times::timestamptz[], @backfills::integer[]) WITH ORDINALITY e (task_id, at, backfill_id, n),
		LATERAL (
			SELECT result.id, result.day, result.scheduled_at, result.status, '' AS absence FROM (
				SELECT day, scheduled_at FROM schedule_job
				WHERE task_id = e.task_id AND scheduled_at < e.at AND NOT schedule_is_looked_past(status)
				  AND (backfill_id IN (0, e.backfill_id) OR backfill_id > 0 AND (attempt > 0 OR marked))
				ORDER BY scheduled_at DESC LIMIT 1
			) nearest, schedule_parent_job(e.task_id, nearest.scheduled_at, nearest.day, e.backfill_id) result
			UNION ALL
			SELECT 0, last.day, last.scheduled_at, kept.status, COALESCE(kept.absence, '')
			FROM schedule_purged_last last, schedule_without_job(last.task_id, last.scheduled_at, last.day) kept
			WHERE last.task_id = e.task_id AND last.scheduled_at < e.at AND kept.status IS NOT NULL
			ORDER BY scheduled_at DESC, id DESC LIMIT 1
		) p`,
		args{
			"tasks":     column(edges, func(e childEdge) job.TaskID { return e.parent.Task }),
			"times":     column(edges, func(e childEdge) time.Time { return e.parent.At }),
			"backfills": column(edges, func(e childEdge) job.BackfillID { return v.children[e.child].backfill }),
		})
	err := forEach(rows, func(row pgx.Row) error {
		var i int
		var read job.Parent
		if err := row.Scan(&i, &read.Job.ID, (*date)(&read.Job.Day), &read.At, &read.Status, &read.Absence); err != nil {
			return err
		}
		earlier := edges[i].parent
		earlier.Job, earlier.At, earlier.Status, earlier.Absence = read.Job, read.At, read.Status, read.Absence
		v.visit(edges[i].child, earlier)
		return nil
	})
	return wrap("reading a task's earlier jobs", err)
}

// excuseChainStarts visits edges that lead back along a loop to a time with no job. It lets those pass that lie
// before the parent's first job, or no loop could ever start.
func (tx ReadTx) excuseChainStarts(ctx context.Context, edges []childEdge, v parentVisit) error {
	if edges == nil {
		return nil
	}
	byBackfill := map[job.BackfillID][]childEdge{}
	for _, e := range edges {
		backfill := v.children[e.child].backfill
		byBackfill[backfill] = append(byBackfill[backfill], e)
	}
	for backfill, edges := range byBackfill {
		firsts, err := tx.FirstJobs(ctx, column(edges, func(e childEdge) job.TaskID { return e.parent.Task }), backfill)
		if err != nil {
			return err
		}
		for _, e := range edges {
			if firsts.StartsChain(e.parent.TaskTime) {
				e.parent.Absence = job.ChainStart
			}
			v.visit(e.child, e.parent)
		}
	}
	return nil
}

// FirstJobs returns the time of the earliest job of each of some tasks, as the jobs of one backfill, or 0, see them.
func (tx ReadTx) FirstJobs(ctx context.Context, tasks []job.TaskID, backfill job.BackfillID) (job.FirstJobs, error) {
	firsts := job.FirstJobs{}
	if len(tasks) == 0 {
		return firsts, nil
	}
	rows, _ := tx.db.Query(ctx, `
		SELECT t.id, first.at FROM (SELECT DISTINCT unnest(@tasks::integer[])) t (id), LATERAL (
			SELECT LEAST(
				(SELECT scheduled_at FROM schedule_job
				 WHERE task_id = t.id AND (backfill_id IN (0, @backfill) OR backfill_id > 0 AND (attempt > 0 OR marked))
				 ORDER BY scheduled_at LIMIT 1),
				(SELECT scheduled_at FROM schedule_purged_last WHERE task_id = t.id)) AS at
			OFFSET 0
		) first WHERE first.at IS NOT NULL`, args{"tasks": tasks, "backfill": backfill})
	var first job.TaskTime
	_, err := pgx.ForEachRow(rows, []any{&first.Task, &first.At}, func() error {
		firsts[first.Task] = first.At
		return nil
	})
	return firsts, wrap("reading tasks' first jobs", err)
}
