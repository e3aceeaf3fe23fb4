package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// Sweep closes the days that are done, frees jobs that wait for something that has already
// happened, and counts those in the cluster's repairs. Any that it finds is a fault of the
// scheduler, or of someone who changed its tables by hand. Until then it holds nothing up.
func (s *Store) Sweep(ctx context.Context) (repairs int, err error) {
	if err := s.CloseDays(ctx); err != nil {
		return 0, err
	}
	if err := s.dropEndedHolds(ctx); err != nil {
		return 0, err
	}
	var stranded strandedJobs
	var uncoded []job.ID
	err = s.IndexedSnapshot(ctx, func(tx ReadTx) (err error) {
		if stranded, err = tx.strandedJobs(ctx); err != nil {
			return err
		}
		uncoded, err = tx.waitingWithoutCode(ctx)
		return err
	})
	if err != nil || stranded.count() == 0 && len(uncoded) == 0 {
		return 0, err
	}
	err = s.withDealLock(ctx, func(tx DealTx) (err error) {
		if stranded, err = tx.strandedJobs(ctx); err != nil { // again, now that they stand still
			return err
		}
		if err := tx.repair(ctx, stranded); err != nil {
			return err
		}
		return tx.DeferWakeups(ctx, uncoded)
	})
	return stranded.count(), err
}

type strandedJobs struct {
	watchers []job.ID     // they watch a parent that has ended
	tasks    []job.TaskID // overlap holds their next job, though none runs
}

func (s strandedJobs) count() int { return len(s.watchers) + len(s.tasks) }

// strandedJobs passes over whatever a wake-up is still on its way to.
func (tx ReadTx) strandedJobs(ctx context.Context) (s strandedJobs, _ error) {
	err := tx.db.QueryRow(ctx, `
		WITH watches AS (
			SELECT DISTINCT watch_task_id AS task_id, watch_at AS at, backfill_id > 0 AS by_backfill
			FROM schedule_open_job WHERE watch_task_id IS NOT NULL
		), over AS (
			SELECT * FROM watches w
			WHERE NOT EXISTS (SELECT FROM schedule_deferred_wakeup) AND task_id NOT IN (SELECT unnest(task_ids) FROM schedule_wakeup) AND (
				-- Each job of that scheduled time has ended or is such a watcher itself, and one that ended counts for the watchers.
				SELECT bool_and(ended_at IS NOT NULL OR (watch_task_id = w.task_id AND watch_at = w.at) IS TRUE)
				       AND bool_or(ended_at IS NOT NULL AND (backfill_id = 0 OR w.by_backfill))
				FROM schedule_open_job
				WHERE task_id = w.task_id AND scheduled_at = w.at AND backfill_id IS NOT NULL
				  AND day BETWEEN w.at::date - 2 AND w.at::date + 2)
		), idle_tasks AS (
			SELECT id FROM schedule_task_shade t
			WHERE overlap <> 'allow' AND id NOT IN (SELECT unnest(task_ids) FROM schedule_wakeup) AND NOT EXISTS (
				SELECT FROM schedule_open_job
				WHERE status IN ('running', 'retrying') AND task_id = t.id
				  AND COALESCE(backfill_id, 0) <> ALL(ARRAY(SELECT id FROM schedule_backfill WHERE overlap)) OFFSET 0)
			OFFSET 0
		)
		SELECT ARRAY(SELECT j.id FROM over w, LATERAL (
		           SELECT id FROM schedule_open_job
		           WHERE watch_task_id = w.task_id AND watch_at = w.at AND (backfill_id > 0) = w.by_backfill OFFSET 0) j),
		       ARRAY(SELECT t.id FROM idle_tasks t, schedule_first_queued(t.id) next WHERE NOT next.ready)`,
	).Scan(&s.watchers, &s.tasks)
	return s, wrap("looking for stranded jobs", err)
}

func (tx DealTx) repair(ctx context.Context, stranded strandedJobs) error {
	if stranded.count() == 0 {
		return nil
	}
	var batch pgx.Batch
	batch.Queue(`
		UPDATE schedule_open_job SET due_at = scheduled_at, watch_task_id = NULL, watch_at = NULL WHERE id = ANY($1)`, stranded.watchers)
	tx.queueReleaseNext(&batch, stranded.tasks)
	batch.Queue(`UPDATE schedule_cluster SET repairs = repairs + $1`, stranded.count())
	return wrap("freeing stranded jobs", tx.send(ctx, &batch))
}

// waitingWithoutCode returns some of the waiting jobs whose reason an older node wrote. Another look gives each its code.
func (tx ReadTx) waitingWithoutCode(ctx context.Context) ([]job.ID, error) {
	rows, _ := tx.db.Query(ctx, `
		SELECT id FROM schedule_open_job WHERE status = 'waiting' AND reason_hash IS DISTINCT FROM hashtext(reason) LIMIT $1`, 20*roundSize)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[job.ID])
	return ids, wrap("looking for reasons without a code", err)
}
