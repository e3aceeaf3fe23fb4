package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// new_results.go says how stale jobs are found.

// anyRemade spares the usual case the planning of a query over all days.
func (r Reader) anyRemade(ctx context.Context) (some bool, _ error) {
	err := r.db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM schedule_remade)`).Scan(&some)
	return some, wrap("looking for stale jobs", err)
}

// StaleJob has succeeded or skipped itself, on input that has been made again since it started.
type StaleJob struct {
	ID job.ID
	// Mendable is false if it lies only below tasks with backfill: false, so that a rerun would leave it stale.
	Mendable bool
}

// StaleJobs returns up to some of the stale jobs.
func (tx ReadTx) StaleJobs(ctx context.Context, limit int) ([]StaleJob, error) {
	if some, err := tx.anyRemade(ctx); err != nil || !some {
		return nil, err
	}
	rows, _ := tx.db.Query(ctx, `
		SELECT job_id, bool_or(is_mendable) FROM (SELECT * FROM schedule_outdated WHERE is_stale LIMIT 2 * $1::integer) rows
		GROUP BY job_id LIMIT $1`, limit) // a job has at most two rows
	stale, err := pgx.CollectRows(rows, pgx.RowToStructByPos[StaleJob])
	return stale, wrap("reading stale jobs", err)
}

// StaleBecause says why a job is stale, or nothing if it is not.
func (tx ReadTx) StaleBecause(ctx context.Context, id job.ID) (because string, _ error) {
	if some, err := tx.anyRemade(ctx); err != nil || !some {
		return "", err
	}
	err := tx.db.QueryRow(ctx, `SELECT COALESCE((SELECT because FROM report.stale WHERE job_id = $1), '')`, id).Scan(&because)
	return because, wrap("asking whether a job is stale", err)
}

// EachSucceededBelow visits the succeeded jobs that will be stale once the scheduled times in some spans are made again.
func (tx ReadTx) EachSucceededBelow(ctx context.Context, spans []job.TaskSpan, visit func(job.TaskTime)) error {
	rows, _ := tx.db.Query(ctx, `
		WITH RECURSIVE below (task_id, from_at, to_at, has_succeeded) AS (
			SELECT *, false FROM unnest(@tasks::integer[], @froms::timestamptz[], @tos::timestamptz[])
			UNION
			SELECT c.task_id, c.scheduled_at, c.scheduled_at + interval '1 second', c.status = 'succeeded' FROM below p, LATERAL (
				SELECT * FROM schedule_input
				WHERE parent_task_id = p.task_id AND parent_at >= p.from_at AND parent_at < p.to_at AND read_at IS NOT NULL OFFSET 0
			) c
		)
		SELECT task_id, from_at FROM below WHERE has_succeeded`, spanArrays(spans))
	var below job.TaskTime
	_, err := pgx.ForEachRow(rows, []any{&below.Task, &below.At}, func() error {
		visit(below)
		return nil
	})
	return wrap("reading the jobs that would be left stale", err)
}

// StaleIn returns the stale jobs that are scheduled in some spans.
func (tx ReadTx) StaleIn(ctx context.Context, spans []job.TaskSpan) ([]job.Target, error) {
	if some, err := tx.anyRemade(ctx); err != nil || !some {
		return nil, err
	}
	rows, _ := tx.db.Query(ctx, `
		SELECT DISTINCT o.job_id, o.day FROM schedule_outdated o
		JOIN unnest(@tasks::integer[], @froms::timestamptz[], @tos::timestamptz[]) s (task_id, from_at, to_at)
		  ON s.task_id = o.task_id AND o.scheduled_at >= s.from_at AND o.scheduled_at < s.to_at
		WHERE o.is_stale`, spanArrays(spans))
	stale, err := pgx.CollectRows(rows, scanKey)
	if err != nil {
		return nil, wrap("reading stale jobs", err)
	}
	return tx.Targets(ctx, stale)
}

// AcceptStale marks jobs that have succeeded, so that they count as having read their parents just now.
func (tx HistoryTx) AcceptStale(ctx context.Context, jobs []job.Key, reason job.Reason) error {
	keys := splitKeys(jobs)
	if err := tx.keepVerdicts(ctx, keys); err != nil {
		return err
	}
	return tx.exec(ctx, "marking stale jobs", `
		WITH changed AS (
			UPDATE schedule_job j SET
				reason = @reason, reason_code = @code, reason_hash = hashtext(@reason), marked = true, ended_at = (SELECT schedule_now())
			FROM unnest(@ids::bigint[], @days::date[]) k (id, day) WHERE j.id = k.id AND j.day = k.day
			RETURNING j.id, j.day, j.task_id, j.scheduled_at
		)
		INSERT INTO schedule_new_result (task_ids, firsts, lasts, job_ids, days, backfill_ids)
		SELECT array_agg(task_id), array_agg(scheduled_at), array_agg(scheduled_at), array_agg(id), array_agg(day), array_agg(0)
		FROM changed HAVING count(*) > 0`,
		args{"ids": keys.ids, "days": keys.days, "reason": reason.String(), "code": reason.Code})
}
