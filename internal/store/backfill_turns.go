package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/plan"
)

// The turns of a backfill's days.
//
// Its jobs are built parked: waiting, with no due time and no watch, so that they
// cost nothing. Each round closes the open days whose jobs have all ended, and
// opens the next ones up to --parallel, which makes their jobs due.

// activeBackfill is one that is wholly built, and has not ended.
type activeBackfill struct {
	ID                  job.BackfillID
	Parallel            int
	NewestFirst, Paused bool
}

const selectActiveBackfills = `
	SELECT id, parallel, newest_first, state = 'paused' FROM schedule_backfill b
	WHERE ended_at IS NULL AND NOT EXISTS (SELECT FROM schedule_backfill_day WHERE backfill_id = b.id AND revision = 0 OFFSET 0)`

// advanceBackfill reports whether it changed anything that the round should know of.
func (tx DealTx) advanceBackfill(ctx context.Context, b activeBackfill) (bool, error) {
	var closed int
	days := plan.BackfillDays{Parallel: b.Parallel, Paused: b.Paused}
	err := tx.db.QueryRow(ctx, `
		WITH closed AS (
			UPDATE schedule_backfill_day d SET state = 'done' WHERE backfill_id = $1 AND state = 'open' AND NOT EXISTS (
				SELECT FROM schedule_open_job WHERE backfill_id = $1 AND backfill_id > 0 AND day = d.day
				AND status IN ('waiting', 'queued', 'running', 'retrying') OFFSET 0)
			RETURNING 1
		)
		SELECT count(*) AS closed,
		       (SELECT count(*) FROM schedule_backfill_day WHERE backfill_id = $1 AND state = 'open') - count(*) AS open,
		       EXISTS (SELECT FROM schedule_backfill_day WHERE backfill_id = $1 AND state = 'pending') AS has_pending
		FROM closed`, b.ID).Scan(&closed, &days.Open, &days.HasPending)
	if err != nil {
		return false, wrap("closing a backfill's days", err)
	}

	var rows pgx.Rows
	switch days.NextStep() {
	case plan.LeaveBackfill:
		return closed > 0, nil
	case plan.EndBackfill:
		return closed > 0, tx.exec(ctx, "ending a backfill", `UPDATE schedule_backfill SET ended_at = schedule_now() WHERE id = $1`, b.ID)
	case plan.OpenNextDays:
		rows, _ = tx.db.Query(ctx, openNextDays, args{"backfill": b.ID, "count": b.Parallel - days.Open, "newest_first": b.NewestFirst})
	case plan.OpenAwaitedDay:
		rows, _ = tx.db.Query(ctx, openAwaitedDay, args{"backfill": b.ID, "zone": tx.Zone().String()})
	}
	opened, err := pgx.CollectRows(rows, pgx.RowTo[date])
	if err != nil || len(opened) == 0 {
		return false, wrap("opening a backfill's days", err)
	}
	if err := tx.updateOpenDays(ctx); err != nil {
		return false, err
	}
	return true, tx.unpark(ctx, b.ID, opened)
}

const openNextDays = `
	UPDATE schedule_backfill_day SET state = 'open' WHERE backfill_id = @backfill AND day = ANY(ARRAY(
		SELECT day FROM schedule_backfill_day WHERE backfill_id = @backfill AND state = 'pending'
		ORDER BY schedule_turn(day, @newest_first) LIMIT @count))
	RETURNING day`

// openAwaitedDay opens a pending day that a job of an open day waits for, directly or through other jobs,
// if no job of the open days can move.
const openAwaitedDay = `
	WITH RECURSIVE unfinished AS NOT MATERIALIZED (
		SELECT j.* FROM schedule_backfill_day d, LATERAL (
			SELECT id, day, status, due_at, watch_task_id, watch_at FROM schedule_open_job
			WHERE backfill_id = @backfill AND backfill_id > 0 AND day = d.day AND status IN ('waiting', 'queued', 'running', 'retrying')
			OFFSET 0
		) j WHERE d.backfill_id = @backfill AND d.state = 'open'
	), awaited (task_id, at) AS (
		SELECT watch_task_id, watch_at FROM unfinished
		WHERE NOT EXISTS (SELECT FROM unfinished WHERE status <> 'waiting' OR due_at IS NOT NULL)
		UNION
		SELECT j.* FROM awaited a, LATERAL (
			SELECT watch_task_id, watch_at FROM schedule_open_job WHERE task_id = a.task_id AND scheduled_at = a.at OFFSET 0
		) j WHERE j.watch_task_id IS NOT NULL
	)
	UPDATE schedule_backfill_day SET state = 'open' WHERE backfill_id = @backfill AND day = (
		SELECT awaited_day FROM awaited a, LATERAL (SELECT (a.at AT TIME ZONE @zone)::date AS awaited_day) its
		WHERE a.task_id = ANY((SELECT task_ids FROM schedule_backfill WHERE id = @backfill)::integer[])
		  AND (SELECT state FROM schedule_backfill_day WHERE backfill_id = @backfill AND day = awaited_day) = 'pending'
		LIMIT 1)
	RETURNING day`

// unpark makes the parked jobs of some days of a backfill due.
func (tx DealTx) unpark(ctx context.Context, id job.BackfillID, days []date) error {
	return tx.exec(ctx, "making a backfill's jobs due", `
		UPDATE schedule_open_job j SET due_at = (SELECT schedule_now())
		FROM unnest($2::date[]) opened (day), LATERAL (
			SELECT id FROM schedule_open_job
			WHERE backfill_id = $1 AND backfill_id > 0 AND day = opened.day
			  AND status = 'waiting' AND due_at IS NULL AND watch_task_id IS NULL OFFSET 0
		) parked
		WHERE j.id = parked.id AND j.day = opened.day`, id, days)
}

// UnparkOpenDays is for a backfill that is resumed.
func (tx DealTx) UnparkOpenDays(ctx context.Context, id job.BackfillID) error {
	rows, _ := tx.db.Query(ctx, `SELECT day FROM schedule_backfill_day WHERE backfill_id = $1 AND state = 'open'`, id)
	days, err := pgx.CollectRows(rows, pgx.RowTo[date])
	if err != nil {
		return wrap("reading a backfill's days", err)
	}
	return tx.unpark(ctx, id, days)
}
