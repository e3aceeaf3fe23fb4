package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

// Resting days.
//
// An old day stays open while any of its jobs is unfinished, which may be for months. Each open day slows every
// statement that reads the open days. So a day in which no job can move of itself rests, and rounds read only the
// days that are awake. Everything else still reads all open days.
//
// As a day goes to rest, the tables schedule_resting_watch and schedule_resting_line take note of what its jobs wait
// for. Only a round gives a job a watch or makes it queued, so the notes hold while the day rests. By them, a round
// sees when a job's end or a queue's opening may concern a resting day, and wakes it. Whatever else makes one of its
// jobs due is found by TendDays, which each node calls once a second and after each action.

// selectRestless finds those of @days that rounds must read. schedule_job stands for a view that has them.
const selectRestless = `
	SELECT day FROM unnest(@days::date[]) d (day)
	WHERE EXISTS (SELECT FROM schedule_job WHERE day = d.day AND due_at IS NOT NULL OFFSET 0)
	   OR EXISTS (SELECT FROM schedule_job WHERE day = d.day AND status IN ('running', 'retrying') OFFSET 0)
	   OR EXISTS (SELECT FROM schedule_job WHERE day = d.day AND ready AND COALESCE(team_line, 0) > 0 OFFSET 0)
	   OR EXISTS (SELECT FROM schedule_job WHERE day = d.day AND ready AND COALESCE(team_line, 0) = 0
	              AND queue_id = ANY(ARRAY(SELECT id FROM schedule_moving_queue)) OFFSET 0)
	   OR EXISTS (SELECT FROM schedule_awake_stage_task WHERE day = d.day AND outcome = 'running' OFFSET 0)
	   OR EXISTS (
	      SELECT FROM schedule_backfill_day turn, LATERAL (SELECT id, state FROM schedule_backfill WHERE id = turn.backfill_id OFFSET 0) b
	      WHERE turn.day = d.day AND turn.state = 'open'
	        AND NOT EXISTS (
	            SELECT FROM schedule_job WHERE backfill_id = b.id AND backfill_id > 0 AND day = d.day AND status = 'queued' OFFSET 0)
	        -- A round has to close this day of the backfill, or may have to open one that it waits for.
	        AND (NOT EXISTS (SELECT FROM schedule_job
	                         WHERE backfill_id = b.id AND backfill_id > 0 AND day = d.day AND status = 'waiting' OFFSET 0)
	             OR b.state <> 'paused' AND EXISTS (
	                SELECT FROM schedule_backfill_day WHERE backfill_id = b.id AND state = 'pending' OFFSET 0))
	      OFFSET 0)`

func (tx ReadTx) restless(ctx context.Context, view string, days []cycle.Day) ([]cycle.Day, error) {
	if len(days) == 0 {
		return nil, nil
	}
	rows, _ := tx.db.Query(ctx, fromTable(selectRestless, "schedule_job", view), args{"days": toDates(days)})
	restless, err := pgx.CollectRows(rows, pgx.RowTo[date])
	return toDays(restless), wrap("finding the days in which jobs can move", err)
}

// restChanges returns the resting days that must wake, and the awake ones that can rest.
func (tx ReadTx) restChanges(ctx context.Context) (toWake, toRest []cycle.Day, _ error) {
	open, err := tx.openDays(ctx)
	if err != nil || len(open.earlier) == 0 {
		return nil, nil, err
	}
	if toWake, err = tx.restless(ctx, "schedule_resting_job", open.resting); err != nil {
		return nil, nil, err
	}
	awake := without(open.earlier, open.resting)
	restless, err := tx.restless(ctx, "schedule_awake_job", awake)
	if err != nil || len(restless) == len(awake) {
		return toWake, nil, err
	}
	// A node of the first release would not wake a day. None can join once a task has a later format.
	var mayRest bool
	err = tx.db.QueryRow(ctx, `
		SELECT format > $1 AND NOT EXISTS (SELECT FROM schedule_wakeup) AND NOT EXISTS (SELECT FROM schedule_deferred_wakeup)
		FROM schedule_task_format`, task.FirstFormat).Scan(&mayRest)
	if mayRest {
		toRest = without(awake, restless)
	}
	return toWake, toRest, wrap("asking whether days may rest", err)
}

func without(days, others []cycle.Day) []cycle.Day {
	return slices.DeleteFunc(slices.Clone(days), func(day cycle.Day) bool { return slices.Contains(others, day) })
}

// TendDays wakes the resting days in which a job can move, and lays to rest the old days in which none can. It takes
// the lock only if there are any, and reports whether it woke one.
func (s *Store) TendDays(ctx context.Context) (woke bool, _ error) {
	toWake, toRest, err := ReadTx{s.through(s.upkeep)}.restChanges(ctx)
	if err != nil || len(toWake)+len(toRest) == 0 {
		return false, err
	}
	err = s.withDealLock(ctx, func(tx DealTx) (err error) {
		if toWake, toRest, err = tx.restChanges(ctx); err != nil { // again, now that the jobs stand still
			return err
		}
		if err := tx.OpenDays(ctx, toWake...); err != nil {
			return err
		}
		return tx.restDays(ctx, toRest)
	})
	return len(toWake) > 0, err
}

func (tx DealTx) restDays(ctx context.Context, days []cycle.Day) error {
	if len(days) == 0 {
		return nil
	}
	err := tx.exec(ctx, "noting what resting days wait for", `
		WITH watches AS (
			INSERT INTO schedule_resting_watch (day, first_at, last_at)
			SELECT d.day, w.* FROM unnest($1::date[]) d (day), LATERAL (
				SELECT min(watch_at), max(watch_at) FROM schedule_awake_job
				WHERE day = d.day AND watch_task_id IS NOT NULL HAVING count(*) > 0
			) w
		)
		INSERT INTO schedule_resting_line (day, task_id, queue_id, stuck)
		SELECT d.day, line.*, line.queue_id NOT IN (SELECT id FROM schedule_moving_queue) FROM unnest($1::date[]) d (day), LATERAL (
			SELECT DISTINCT task_id, queue_id FROM schedule_awake_job WHERE day = d.day AND status = 'queued' AND due_at IS NULL
		) line`, toDates(days))
	if err != nil {
		return err
	}
	return tx.changeOpenDays(ctx, func(open *openDays) { open.resting = slices.Sorted(slices.Values(append(open.resting, days...))) })
}

// selectDaysInMovingQueues finds the resting days with jobs in a queue that has opened.
const selectDaysInMovingQueues = `
	ARRAY(SELECT DISTINCT line.day FROM schedule_moving_queue q, LATERAL (
		SELECT day FROM schedule_resting_line WHERE stuck AND queue_id = q.id OFFSET 0) line)`

// restingNews is what a round has taken from the wake-ups that may concern the resting days.
type restingNews struct {
	// These three are of jobs that have ended.
	tasks  []job.TaskID
	slots  []time.Time
	broken []bool
	// unwoken were to be woken, and are not among the waiting jobs of the days that are awake.
	unwoken []job.ID
}

// passOn wakes the days that some news concerns, and leaves it for the next round. It reports whether there were any.
func (tx DealTx) passOn(ctx context.Context, news restingNews) (bool, error) {
	if len(news.tasks)+len(news.unwoken) == 0 {
		return false, nil
	}
	rows, _ := tx.db.Query(ctx, `
		WITH concerned AS (
			SELECT its.day FROM unnest(@tasks::integer[], @slots::timestamptz[], @broken::boolean[]) ended (task_id, at, broken), LATERAL (
				SELECT day FROM schedule_resting_job WHERE watch_task_id = ended.task_id AND watch_at = ended.at
				UNION
				SELECT day FROM schedule_resting_line WHERE task_id = ended.task_id
				UNION
				SELECT day FROM schedule_job_job
				WHERE ended.broken AND schedule_is_resting(day) AND parent_task_id = ended.task_id AND parent_at = ended.at
			) its
			UNION
			SELECT day FROM schedule_resting_job WHERE id = ANY(@unwoken) AND status::text = 'waiting'
		), again AS (
			INSERT INTO schedule_wakeup (task_ids, slots, broken)
			SELECT @tasks, @slots, @broken WHERE cardinality(@tasks) > 0 AND EXISTS (SELECT FROM concerned)
		), later AS (
			INSERT INTO schedule_deferred_wakeup (job_ids)
			SELECT @unwoken WHERE cardinality(@unwoken) > 0 AND EXISTS (SELECT FROM concerned)
		)
		SELECT day FROM concerned`, args{"tasks": news.tasks, "slots": news.slots, "broken": news.broken, "unwoken": news.unwoken})
	days, err := pgx.CollectRows(rows, pgx.RowTo[date])
	if err != nil || len(days) == 0 {
		return false, wrap("finding the resting days that a job's end concerns", err)
	}
	return true, tx.OpenDays(ctx, toDays(days)...)
}
