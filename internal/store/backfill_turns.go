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
	plan.BackfillDays
	ID          job.BackfillID
	NewestFirst bool
}

// selectBackfillsAwake leaves out the backfills that are paused, and whose open days all rest. It may name one twice.
const selectBackfillsAwake = `
	SELECT id FROM schedule_backfill WHERE ended_at IS NULL AND state <> 'paused'
	UNION ALL
	SELECT backfill_id FROM schedule_backfill_day WHERE state = 'open' AND schedule_is_awake(day)`

// closeBackfillDays closes the days whose jobs have all ended, and returns the backfills that may have a step to take.
const closeBackfillDays = `
	WITH active AS MATERIALIZED (
		SELECT b.* FROM (SELECT DISTINCT id FROM (` + selectBackfillsAwake + `) awake) k,
		LATERAL (SELECT id, parallel, newest_first, state FROM schedule_backfill WHERE id = k.id AND ended_at IS NULL OFFSET 0) b
		WHERE NOT EXISTS (SELECT FROM schedule_backfill_day WHERE backfill_id = b.id AND revision = 0 OFFSET 0)
	), turns AS MATERIALIZED (
		SELECT b.id, d.day, CASE
			WHEN schedule_is_resting(d.day) OR EXISTS (
				SELECT FROM schedule_awake_job WHERE backfill_id = b.id AND backfill_id > 0 AND day = d.day
				AND status IN ('queued', 'running', 'retrying') OFFSET 0) THEN 'moving'
			ELSE (
				SELECT CASE WHEN bool_or(due_at IS NOT NULL) THEN 'moving' WHEN count(*) > 0 THEN 'stalled' ELSE 'done' END
				FROM schedule_awake_job WHERE backfill_id = b.id AND backfill_id > 0 AND day = d.day AND status = 'waiting')
			END AS progress
		FROM active b, LATERAL (SELECT day FROM schedule_backfill_day WHERE backfill_id = b.id AND state = 'open' OFFSET 0) d
	), closed AS (
		UPDATE schedule_backfill_day d SET state = 'done' FROM turns t WHERE t.progress = 'done' AND d.backfill_id = t.id AND d.day = t.day
	)
	SELECT b.id, b.parallel, b.newest_first, b.state = 'paused', count(*) FILTER (WHERE t.progress <> 'done') AS open,
	       bool_or(t.progress = 'moving') IS NOT TRUE AS stalled,
	       EXISTS (SELECT FROM schedule_backfill_day WHERE backfill_id = b.id AND state = 'pending' OFFSET 0) AS has_pending
	FROM active b LEFT JOIN turns t USING (id) GROUP BY b.id, b.parallel, b.newest_first, b.state ORDER BY b.id`

func scanActiveBackfill(row pgx.CollectableRow) (b activeBackfill, err error) {
	err = row.Scan(&b.ID, &b.Parallel, &b.NewestFirst, &b.Paused, &b.Open, &b.Stalled, &b.HasPending)
	return b, err
}

// advanceBackfills reports whether it has opened any day.
func (tx DealTx) advanceBackfills(ctx context.Context) (opened bool, _ error) {
	rows, _ := tx.db.Query(ctx, closeBackfillDays)
	backfills, err := pgx.CollectRows(rows, scanActiveBackfill)
	if err != nil {
		return false, wrap("closing the days of backfills", err)
	}
	for _, backfill := range backfills {
		advanced, err := tx.advanceBackfill(ctx, backfill)
		if err != nil {
			return false, err
		}
		opened = opened || advanced
	}
	return opened, nil
}

func (tx DealTx) advanceBackfill(ctx context.Context, b activeBackfill) (bool, error) {
	var rows pgx.Rows
	switch b.NextStep() {
	case plan.LeaveBackfill:
		return false, nil
	case plan.EndBackfill:
		return false, tx.exec(ctx, "ending a backfill", `UPDATE schedule_backfill SET ended_at = schedule_now() WHERE id = $1`, b.ID)
	case plan.OpenNextDays:
		rows, _ = tx.db.Query(ctx, openNextDays, args{"backfill": b.ID, "count": b.Parallel - b.Open, "newest_first": b.NewestFirst})
	case plan.OpenAwaitedDay:
		rows, _ = tx.db.Query(ctx, openAwaitedDay, args{"backfill": b.ID, "zone": tx.Zone().String()})
	}
	opened, err := pgx.CollectRows(rows, pgx.RowTo[date])
	if err != nil || len(opened) == 0 {
		return false, wrap("opening a backfill's days", err)
	}
	if err := tx.moveOnToDays(ctx, toDays(opened)); err != nil {
		return false, err
	}
	return true, tx.unpark(ctx, b.ID, opened)
}

const openNextDays = `
	UPDATE schedule_backfill_day SET state = 'open' WHERE backfill_id = @backfill AND day = ANY(ARRAY(
		SELECT day FROM schedule_backfill_day WHERE backfill_id = @backfill AND state = 'pending'
		ORDER BY schedule_turn(day, @newest_first) LIMIT @count))
	RETURNING day`

// openAwaitedDay opens a pending day that a job of an open day waits for, directly or through other jobs.
const openAwaitedDay = `
	WITH RECURSIVE unfinished AS NOT MATERIALIZED (
		SELECT j.* FROM schedule_backfill_day d, LATERAL (
			SELECT watch_task_id, watch_at FROM schedule_open_job
			WHERE backfill_id = @backfill AND backfill_id > 0 AND day = d.day AND status = 'waiting' OFFSET 0
		) j WHERE d.backfill_id = @backfill AND d.state = 'open'
	), awaited (task_id, at) AS (
		SELECT watch_task_id, watch_at FROM unfinished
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

// unpark makes the parked jobs of some days of a backfill due. Those must be awake.
func (tx DealTx) unpark(ctx context.Context, id job.BackfillID, days []date) error {
	return tx.exec(ctx, "making a backfill's jobs due", `
		UPDATE schedule_awake_job j SET due_at = (SELECT schedule_now())
		FROM unnest($2::date[]) opened (day), LATERAL (
			SELECT id FROM schedule_awake_job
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
	if err := tx.OpenDays(ctx, toDays(days)...); err != nil {
		return err
	}
	return tx.unpark(ctx, id, days)
}
