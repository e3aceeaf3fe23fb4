package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Holds.
//
// A hold is a row of schedule_hold, which the deal lock owns. A round that finds one for a due job sets that job aside,
// with no due time and no watch, so it costs nothing until its release makes it due again. A retry keeps its delay.
// The row goes when its job is released, killed or marked. The sweep takes those of jobs that an edit has ended or dropped.

// Hold keeps jobs that are still to start from starting.
func (tx StoppedTx) Hold(ctx context.Context, jobs []job.Target, reason job.Reason) error {
	keys := keysOf(jobs, job.Target.Key)
	var batch pgx.Batch
	batch.Queue(`
		INSERT INTO schedule_hold (job_id, day, reason) SELECT *, $3::text FROM unnest($1::bigint[], $2::date[])
		ON CONFLICT (job_id) DO UPDATE SET reason = excluded.reason`, keys.ids, keys.days, reason.String())
	tx.queueFreshLooks(&batch, jobs)
	tx.queueReleaseNext(&batch, job.TasksOf(jobs)) // overlap may have had others wait behind them
	return wrap("holding jobs", tx.send(ctx, &batch))
}

// Release lets held jobs start again.
func (tx StoppedTx) Release(ctx context.Context, jobs []job.Target) error {
	var batch pgx.Batch
	batch.Queue(`DELETE FROM schedule_hold WHERE job_id = ANY($1)`, keysOf(jobs, job.Target.Key).ids)
	tx.queueFreshLooks(&batch, jobs)
	return wrap("releasing jobs", tx.send(ctx, &batch))
}

// queueFreshLooks takes jobs out of their queues, and has the dealer look at each when it is due.
func (tx DealTx) queueFreshLooks(batch *pgx.Batch, jobs []job.Target) {
	pending := map[cycle.Day][]job.ID{}
	var retrying []job.ID
	for _, j := range jobs {
		if j.Was == job.Retrying {
			retrying = append(retrying, j.ID)
		} else {
			pending[j.Day] = append(pending[j.Day], j.ID)
		}
	}
	for day, ids := range pending {
		tx.queueRechecks(batch, day, ids)
	}
	batch.Queue(`
		UPDATE schedule_open_job SET due_at = COALESCE(due_at, (SELECT schedule_now())), ready = false
		WHERE status = 'retrying' AND id = ANY($1)`, retrying)
}

// IsBuilding reports whether a backfill, or an apply in a day that has been begun, has jobs that are yet to be built.
func (r Reader) IsBuilding(ctx context.Context) (isBuilding bool, _ error) {
	err := r.db.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM schedule_job_graph_trigger
			WHERE day_end > (SELECT schedule_now()) AND (status = 'building' OR revision < (SELECT max(revision) FROM schedule_apply))
		) OR EXISTS (
			SELECT FROM schedule_backfill_day d JOIN schedule_backfill b ON b.id = d.backfill_id WHERE d.revision = 0 AND b.state <> 'killed'
		)`).Scan(&isBuilding)
	return isBuilding, wrap("looking for builds under way", err)
}

// HeldJobs returns up to some of them, by scheduled time, and counts all.
func (r Reader) HeldJobs(ctx context.Context, limit int) (first []job.Key, count int, _ error) {
	var anyIsHeld bool // asked apart, since the next query locks the table of every day
	if err := r.db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM schedule_hold)`).Scan(&anyIsHeld); err != nil || !anyIsHeld {
		return nil, 0, wrap("looking for holds", err)
	}
	rows, _ := r.db.Query(ctx, `
		SELECT h.job_id, h.day, count(*) OVER () FROM schedule_hold h,
		       LATERAL (SELECT scheduled_at, ended_at FROM schedule_job WHERE id = h.job_id AND day = h.day OFFSET 0) j
		WHERE j.ended_at IS NULL ORDER BY j.scheduled_at, h.job_id LIMIT $1`, limit)
	var key job.Key
	_, err := pgx.ForEachRow(rows, []any{&key.ID, (*date)(&key.Day), &count}, func() error {
		first = append(first, key)
		return nil
	})
	return first, count, wrap("reading the held jobs", err)
}

// HeldAmong returns those of some jobs that are held.
func (r Reader) HeldAmong(ctx context.Context, jobs []job.Target) (held []job.Target, _ error) {
	var unstarted []job.ID
	for _, j := range jobs {
		if job.Start.Allows(j.Was) {
			unstarted = append(unstarted, j.ID)
		}
	}
	var isHeld map[job.ID]bool
	err := r.db.QueryRow(ctx, `
		SELECT COALESCE(json_object_agg(job_id, true), '{}') FROM schedule_hold WHERE job_id = ANY($1)`, unstarted).Scan(&isHeld)
	for _, j := range jobs {
		if isHeld[j.ID] {
			held = append(held, j)
		}
	}
	return held, wrap("looking for holds", err)
}

// heldTimes returns those of some tasks' held cycle jobs that have made no attempt.
func (r Reader) heldTimes(ctx context.Context, tasks []job.TaskID) ([]job.TaskTime, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT j.task_id, j.scheduled_at FROM schedule_hold h,
		       LATERAL (SELECT * FROM schedule_open_job WHERE id = h.job_id AND day = h.day OFFSET 0) j
		WHERE j.backfill_id = 0 AND j.attempt = 0 AND j.ended_at IS NULL AND j.task_id = ANY($1) ORDER BY j.scheduled_at, j.id`, tasks)
	times, err := pgx.CollectRows(rows, pgx.RowToStructByPos[job.TaskTime])
	return times, wrap("reading the times of held jobs", err)
}

// dropEndedHolds needs no lock, since no hold is put on a job that has ended.
func (r Reader) dropEndedHolds(ctx context.Context) error {
	return r.exec(ctx, "dropping the holds of jobs that are over", `
		DELETE FROM schedule_hold h
		WHERE NOT EXISTS (SELECT FROM schedule_job WHERE id = h.job_id AND day = h.day AND ended_at IS NULL OFFSET 0)`)
}
