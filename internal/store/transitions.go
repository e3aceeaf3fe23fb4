package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// Every statement that writes a job's status is in this file. job.Transitions lists what they may do.
//
// One that ends jobs also appends a row to schedule_wakeup, which is how their children hear of it (wakeup.go).
// One that makes jobs succeed or fail appends a row to schedule_ending too, for alerts and the forecast (incidents.go).
// A success that may replace an earlier result also appends one to schedule_new_result (new_results.go).
// A reason is written with its code, and with the hash that says that the code is this reason's.

// queueChanges writes the changes of a round that start no attempt.
func (tx DealTx) queueChanges(batch *pgx.Batch, changes []job.Change) {
	keys := keysOf(changes, func(c job.Change) job.Key { return c.Key })
	watchTasks := make([]*job.TaskID, len(changes))
	watchTimes := make([]*time.Time, len(changes))
	teamLines := make([]job.TeamID, len(changes))
	reasonTasks := make([]job.TaskID, len(changes))
	for i, c := range changes {
		if c.Reason.Parent != nil {
			reasonTasks[i] = c.Reason.Parent.Task
		}
		if c.InTeamLine {
			teamLines[i] = c.Candidate.Team
		}
		if c.Watch != nil {
			watchTasks[i] = &c.Watch.Task
			watchTimes[i] = &c.Watch.At
		}
	}
	batch.Queue(`
		WITH changed AS (
			UPDATE schedule_awake_job j SET
				status = c.status::job_status, ready = c.ready, looked = j.looked OR NOT c.keeps_first_look,
				reason = NULLIF(c.reason, ''), reason_code = NULLIF(c.code, ''), reason_hash = hashtext(NULLIF(c.reason, '')),
				reason_task_id = NULLIF(c.reason_task_id, 0),
				due_at = CASE WHEN c.when_due THEN j.scheduled_at WHEN c.soon THEN schedule_now() + interval '1 second' END,
				watch_task_id = c.watch_task_id, watch_at = c.watch_at, team_line = NULLIF(c.team_line, 0),
				ended_at = CASE WHEN c.final THEN schedule_now() END, inherited = NULLIF(c.inherited, false),
				wait_begun = CASE c.wait_step WHEN @begin_wait THEN true WHEN @drop_wait THEN NULL ELSE j.wait_begun END,
				queued_at = CASE c.status WHEN 'queued' THEN COALESCE(j.queued_at, (SELECT schedule_now()))
				                          WHEN 'retrying' THEN j.queued_at END
			FROM unnest(@ids::bigint[], @days::date[], @statuses::text[], @finals::boolean[], @reasons::text[], @codes::text[],
			            @ready::boolean[], @keeps_first_look::boolean[], @inherited::boolean[], @when_due::boolean[], @soon::boolean[],
			            @watch_tasks::integer[], @watch_times::timestamptz[], @wait_steps::integer[], @team_lines::integer[],
			            @reason_tasks::integer[])
			     c (id, day, status, final, reason, code, ready, keeps_first_look, inherited, when_due, soon,
			        watch_task_id, watch_at, wait_step, team_line, reason_task_id)
			WHERE j.id = c.id AND j.day = c.day
			RETURNING j.id, j.day, j.task_id, j.backfill_id, j.scheduled_at, j.status, j.reruns, c.final
		), noted AS (
			-- A wait fails with no attempt. In place of one's number, it has one of its own that is 0 or less.
			INSERT INTO schedule_ending (at, job_ids, days, task_ids, backfill_ids, slots, failed, seconds)
			SELECT schedule_now(), array_agg(id), array_agg(day), array_agg(task_id), array_agg(COALESCE(backfill_id, -1)),
			       array_agg(scheduled_at), array_agg(-COALESCE(reruns, 0)), array_agg(NULL::real)
			FROM changed WHERE status = 'failed' HAVING count(*) > 0
		)
		INSERT INTO schedule_wakeup (task_ids, slots, broken)
		SELECT array_agg(task_id), array_agg(scheduled_at), array_agg(schedule_is_broken(status))
		FROM changed WHERE final HAVING count(*) > 0`,
		args{
			"ids": keys.ids, "days": keys.days, "watch_tasks": watchTasks, "watch_times": watchTimes,
			"begin_wait": job.BeginWait, "drop_wait": job.DropWait, "team_lines": teamLines, "reason_tasks": reasonTasks,
			"wait_steps":       column(changes, func(c job.Change) job.WaitStep { return c.WaitStep }),
			"statuses":         column(changes, func(c job.Change) string { return string(c.Status) }),
			"finals":           column(changes, func(c job.Change) bool { return c.Status.Final() }),
			"reasons":          column(changes, func(c job.Change) string { return c.Reason.String() }),
			"codes":            column(changes, func(c job.Change) string { return string(c.Reason.Code) }),
			"ready":            column(changes, func(c job.Change) bool { return c.Ready }),
			"keeps_first_look": column(changes, func(c job.Change) bool { return c.KeepsFirstLook }),
			"inherited":        column(changes, func(c job.Change) bool { return c.Inherited }),
			"when_due":         column(changes, func(c job.Change) bool { return c.NextLook == job.WhenDue }),
			"soon":             column(changes, func(c job.Change) bool { return c.NextLook == job.InASecond }),
		})
}

// queueStarts opens an attempt of each job, and collects their claims.
func (tx DealTx) queueStarts(batch *pgx.Batch, session Session, starts []*job.Candidate, claims *[]Claim) {
	const query = `
		WITH clock AS MATERIALIZED (SELECT schedule_now() AS now), started AS (
			UPDATE schedule_job j SET
				status = 'running', reason = NULL, reason_code = NULL, reason_hash = NULL, due_at = NULL, ready = false, looked = true,
				version = c.version, started_at = COALESCE(j.started_at, (SELECT now FROM clock)),
				attempt = j.attempt + 1, session_id = @session, outcome = 'running', exit_code = NULL, cause = NULL,
				attempt_started_at = (SELECT now FROM clock), attempt_ended_at = NULL
			FROM unnest(@ids::bigint[], @days::date[], @versions::integer[]) c (id, day, version)
			WHERE j.id = c.id AND j.day = c.day
			RETURNING j.id, j.day, j.task_id, j.attempt, j.scheduled_at, j.attempt_started_at, j.session_id, j.failures, j.losses,
			          j.queue_id, j.version, j.reruns, j.kept_from, j.counted_from, j.backfill_id, j.timezone
		)
		SELECT j.id, j.day, j.attempt, j.scheduled_at, j.attempt_started_at, j.session_id, j.failures, j.losses,
		       j.version, j.reruns, j.kept_from, j.counted_from, v.needs_slot, v.staged, v.spec,
		       CASE WHEN v.staged THEN (SELECT name FROM schedule_queue WHERE id = j.queue_id) END AS queue,
		       CASE WHEN v.calendar_id IS NOT NULL THEN (SELECT days FROM schedule_calendar WHERE id = v.calendar_id) END AS workdays,
		       j.task_id, j.backfill_id,
		       CASE WHEN j.version > 1 THEN (SELECT timezone FROM schedule_task_at(j.task_id, j.scheduled_at, j.timezone)) END AS timezone,
		       CASE WHEN v.needs_slot AND EXISTS (SELECT FROM schedule_team) THEN (SELECT spec FROM schedule_team_of(j.task_id)) END AS team
		FROM started j, LATERAL (SELECT * FROM schedule_task_version WHERE task_id = j.task_id AND version = j.version OFFSET 0) v`
	keys := keysOf(starts, candidateKey)
	batch.Queue(tx.narrow(query, "schedule_job", keys), args{
		"ids": keys.ids, "days": keys.days, "session": session,
		"versions": column(starts, func(c *job.Candidate) int { return c.Version }),
	}).Query(collect(claims, scanClaim))
}

// announceEnds finishes a statement whose part named changed ends attempts.
const announceEnds = `
			RETURNING j.id, j.day, j.task_id, j.backfill_id, j.scheduled_at, j.status, j.attempt, j.ended_at, j.counted_from,
			          date_part('epoch', j.attempt_ended_at - j.attempt_started_at) AS seconds
		), noted AS (
			INSERT INTO schedule_ending (at, job_ids, days, task_ids, backfill_ids, slots, failed, seconds)
			SELECT schedule_now(), array_agg(id), array_agg(day), array_agg(task_id), array_agg(COALESCE(backfill_id, -1)),
			       array_agg(scheduled_at), array_agg(CASE WHEN status = 'failed' THEN attempt END),
			       array_agg(CASE WHEN status = 'succeeded' THEN seconds END)
			FROM changed WHERE status IN ('succeeded', 'failed') HAVING count(*) > 0
		), remade AS (
			-- A job that was ever put back to waiting has counted_from.
			INSERT INTO schedule_new_result (made_at, task_ids, firsts, lasts, job_ids, days, backfill_ids)
			SELECT max(ended_at), array_agg(task_id), array_agg(scheduled_at), array_agg(scheduled_at), array_agg(id), array_agg(day),
			       array_agg(backfill_id)
			FROM changed
			WHERE status = 'succeeded' AND backfill_id > 0
			   OR status IN ('succeeded', 'skipped') AND backfill_id = 0 AND counted_from IS NOT NULL
			HAVING count(*) > 0
		)
		INSERT INTO schedule_wakeup (task_ids, slots, broken)
		SELECT array_agg(task_id), array_agg(scheduled_at), array_agg(schedule_is_broken(status))
		-- One that waits again no longer holds up the others of its task.
		FROM changed WHERE ended_at IS NOT NULL OR status = 'waiting' HAVING count(*) > 0`

// queuePasses gives each of some jobs with nothing to run an attempt that has succeeded already.
func (tx DealTx) queuePasses(batch *pgx.Batch, session Session, passes []*job.Candidate) {
	const query = `
		WITH clock AS MATERIALIZED (SELECT schedule_now() AS now), changed AS (
			UPDATE schedule_job j SET
				status = 'succeeded', reason = NULL, reason_code = NULL, reason_hash = NULL, due_at = NULL, ready = false, looked = true,
				version = c.version, started_at = COALESCE(j.started_at, (SELECT now FROM clock)), ended_at = (SELECT now FROM clock),
				attempt = j.attempt + 1, session_id = @session, outcome = 'succeeded', exit_code = NULL, cause = NULL,
				attempt_started_at = (SELECT now FROM clock), attempt_ended_at = (SELECT now FROM clock)
			FROM unnest(@ids::bigint[], @days::date[], @versions::integer[]) c (id, day, version)
			WHERE j.id = c.id AND j.day = c.day` + announceEnds
	keys := keysOf(passes, candidateKey)
	batch.Queue(tx.narrow(query, "schedule_job", keys), args{
		"ids": keys.ids, "days": keys.days, "session": session,
		"versions": column(passes, func(c *job.Candidate) int { return c.Version }),
	})
}

// queueCompletions needs a share of lockCompletions. A completion counts only if it names its job's open attempt,
// so a late or repeated one does nothing. A job that is being killed gets no retry.
func (tx Tx) queueCompletions(batch *pgx.Batch, completions []Completion) {
	const query = `
		WITH clock AS MATERIALIZED (SELECT schedule_now() AS now), changed AS (
			UPDATE schedule_job j SET
				outcome = c.outcome::attempt_outcome, exit_code = c.exit_code, cause = NULLIF(c.cause, ''),
				attempt_ended_at = (SELECT now FROM clock),
				-- j.stop says who asked for a kill. That wins, unless the attempt succeeded first.
				stop = NULL,
				status = CASE WHEN j.stop IS NULL OR c.status = 'succeeded' THEN c.status ELSE 'killed' END::job_status,
				reason = CASE WHEN j.stop IS NULL OR c.status = 'succeeded' THEN NULLIF(c.reason, '') ELSE j.stop END,
				reason_code = CASE WHEN j.stop IS NULL OR c.status = 'succeeded' THEN NULLIF(c.code, '') ELSE 'killed' END,
				reason_hash = hashtext(CASE WHEN j.stop IS NULL OR c.status = 'succeeded' THEN NULLIF(c.reason, '') ELSE j.stop END),
				failures = NULLIF(c.failures, 0), losses = NULLIF(c.losses, 0),
				counted_from = CASE WHEN c.outcome IN ('failed', 'timed_out') THEN j.attempt + 1 ELSE j.counted_from END,
				-- A removed task's retry is due at once, so that the next round kills it.
				due_at = CASE WHEN c.status IN ('retrying', 'waiting') AND j.stop IS NULL THEN (SELECT now FROM clock) + (
					SELECT CASE WHEN removed THEN '0' ELSE c.delay END FROM schedule_task_shade WHERE id = j.task_id) END,
				ended_at = CASE WHEN c.status NOT IN ('retrying', 'waiting') OR j.stop IS NOT NULL THEN (SELECT now FROM clock) END,
				started_at = CASE WHEN c.status <> 'waiting' THEN j.started_at END
			FROM unnest(@ids::bigint[], @days::date[], @attempts::integer[], @outcomes::text[], @exit_codes::integer[], @causes::text[],
			            @statuses::text[], @reasons::text[], @codes::text[], @delays::interval[], @failures::integer[], @losses::integer[])
			     c (id, day, attempt, outcome, exit_code, cause, status, reason, code, delay, failures, losses)
			WHERE j.id = c.id AND j.day = c.day AND j.attempt = c.attempt AND j.outcome = 'running'` + announceEnds
	queueResults(batch, completions)
	queueOutdatedWaits(batch, completions)
	keys := keysOf(completions, func(c Completion) job.Key { return c.Key })
	batch.Queue(tx.narrow(query, "schedule_job", keys), args{
		"ids": keys.ids, "days": keys.days,
		"attempts":   column(completions, func(c Completion) int { return c.Number }),
		"outcomes":   column(completions, func(c Completion) string { return string(c.Outcome) }),
		"exit_codes": column(completions, func(c Completion) *int { return c.ExitCode }),
		"causes":     column(completions, func(c Completion) string { return c.Cause }),
		"statuses":   column(completions, func(c Completion) string { return string(c.Status) }),
		"reasons":    column(completions, func(c Completion) string { return c.Reason.String() }),
		"codes":      column(completions, func(c Completion) string { return string(c.Reason.Code) }),
		"delays":     column(completions, func(c Completion) time.Duration { return c.Delay }),
		"failures":   column(completions, func(c Completion) int { return c.Counts.Failures }),
		"losses":     column(completions, func(c Completion) int { return c.Counts.Losses }),
	})
}

// Kill ends the jobs that are not running, and asks the nodes of the others to kill them.
func (tx StoppedTx) Kill(ctx context.Context, jobs []job.Key, reason job.Reason) error {
	keys := splitKeys(jobs)
	err := tx.exec(ctx, "killing jobs", `
		WITH asked AS (
			UPDATE schedule_open_job j SET stop = @reason
			FROM unnest(@ids::bigint[], @days::date[]) k (id, day) WHERE j.id = k.id AND j.day = k.day AND j.status = 'running'
		), unheld AS (
			DELETE FROM schedule_hold WHERE job_id = ANY(@ids)
		), changed AS (
			UPDATE schedule_job j SET
				status = 'killed', reason = @reason, reason_code = @code, reason_hash = hashtext(@reason),
				ended_at = (SELECT schedule_now()), due_at = NULL, ready = false, watch_task_id = NULL, watch_at = NULL
			FROM unnest(@ids::bigint[], @days::date[]) k (id, day)
			WHERE j.id = k.id AND j.day = k.day AND j.status::text IN ('waiting', 'queued', 'retrying')
			RETURNING j.task_id, j.scheduled_at
		)
		INSERT INTO schedule_wakeup (task_ids, slots, broken)
		SELECT array_agg(task_id), array_agg(scheduled_at), array_agg(true) FROM changed HAVING count(*) > 0`,
		args{"ids": keys.ids, "days": keys.days, "reason": reason.String(), "code": reason.Code})
	if err != nil {
		return err
	}
	return tx.wakeNow(ctx)
}

// killLateBuilt kills the jobs of one day that were built after their backfill was killed.
func (tx DealTx) killLateBuilt(ctx context.Context, day plan.BackfillDay) error {
	reason := job.Reason{Code: job.ReasonBackfillKilled}
	return tx.exec(ctx, "killing a killed backfill's new jobs", `
		WITH changed AS (
			UPDATE schedule_job SET
				status = 'killed', reason = @reason, reason_code = @code, reason_hash = hashtext(@reason),
				due_at = NULL, ended_at = schedule_now()
			WHERE backfill_id = @backfill AND backfill_id > 0 AND day = @day AND status = 'waiting'
			RETURNING task_id, scheduled_at
		)
		INSERT INTO schedule_wakeup (task_ids, slots, broken)
		SELECT array_agg(task_id), array_agg(scheduled_at), array_agg(true) FROM changed HAVING count(*) > 0`,
		args{"backfill": day.Backfill, "day": date(day.Day), "reason": reason.String(), "code": reason.Code})
}

// MarkSucceeded makes jobs succeeded without running them. The caller also holds the history lock.
func (tx StoppedTx) MarkSucceeded(ctx context.Context, jobs []job.Key, reason job.Reason) error {
	keys := splitKeys(jobs)
	if err := tx.keepVerdicts(ctx, keys); err != nil {
		return err
	}
	return tx.exec(ctx, "marking jobs successful", `
		WITH changed AS (
			UPDATE schedule_job j SET
				status = 'succeeded', reason = @reason, reason_code = @code, reason_hash = hashtext(@reason),
				marked = true, inherited = NULL, ended_at = (SELECT schedule_now()),
				due_at = NULL, ready = false, watch_task_id = NULL, watch_at = NULL
			FROM unnest(@ids::bigint[], @days::date[]) k (id, day) WHERE j.id = k.id AND j.day = k.day
			RETURNING j.id, j.day, j.task_id, j.backfill_id, j.scheduled_at, j.attempt_ended_at
		), unheld AS (
			DELETE FROM schedule_hold WHERE job_id = ANY(@ids)
		), unpublished AS (
			-- Those are from before a rerun.
			DELETE FROM schedule_job_result WHERE job_id = ANY(@ids)
		), remade AS (
			-- What its last attempt wrote now counts as the slot's output.
			INSERT INTO schedule_new_result (made_at, task_ids, firsts, lasts, job_ids, days, backfill_ids)
			SELECT attempt_ended_at, ARRAY[task_id], ARRAY[scheduled_at], ARRAY[scheduled_at], ARRAY[id], ARRAY[day], ARRAY[0]
			FROM changed WHERE attempt_ended_at IS NOT NULL AND backfill_id IS NOT NULL
		), noted AS (
			INSERT INTO schedule_ending (at, job_ids, days, task_ids, backfill_ids, slots, failed, seconds)
			SELECT schedule_now(), array_agg(id), array_agg(day), array_agg(task_id), array_agg(COALESCE(backfill_id, -1)),
			       array_agg(scheduled_at), array_agg(NULL::integer), array_agg(NULL::real)
			FROM changed HAVING count(*) > 0
		), mended AS (
			INSERT INTO schedule_new_result (task_ids, firsts, lasts, job_ids, days, backfill_ids)
			SELECT array_agg(task_id), array_agg(scheduled_at), array_agg(scheduled_at),
			       array_agg(id), array_agg(day), array_agg(backfill_id)
			FROM changed WHERE backfill_id > 0 HAVING count(*) > 0
		)
		INSERT INTO schedule_wakeup (task_ids, slots, broken)
		SELECT array_agg(task_id), array_agg(scheduled_at), array_agg(false) FROM changed HAVING count(*) > 0`,
		args{"ids": keys.ids, "days": keys.days, "reason": reason.String(), "code": reason.Code})
}

// ReopenEnded puts jobs that have ended back to waiting. With afresh, those that are rerun keep no finished partition.
func (tx HistoryTx) ReopenEnded(ctx context.Context, jobs plan.Affected, afresh bool) error {
	return tx.reopen(ctx, "schedule_job", jobs, afresh)
}

// ReopenRest does the same for jobs that the dealer owns, or did a moment ago. Their days must be open.
func (tx StoppedTx) ReopenRest(ctx context.Context, jobs plan.Affected, afresh bool) error {
	return tx.reopen(ctx, "schedule_open_job", jobs, afresh)
}

func (tx Tx) reopen(ctx context.Context, table string, jobs plan.Affected, afresh bool) error {
	const query = `
		UPDATE schedule_job j SET
			status = 'waiting', reason = NULL, reason_code = NULL, reason_hash = NULL,
			-- A backfill's job stays parked until its day's turn.
			due_at = CASE WHEN j.backfill_id > 0 THEN NULL ELSE LEAST(j.scheduled_at, (SELECT schedule_now())) END,
			ready = false, watch_task_id = NULL, watch_at = NULL,
			has_failed = j.status = 'failed' OR j.marked IS TRUE OR COALESCE(j.has_failed, CASE WHEN j.reruns IS NULL THEN false END),
			queued_at = NULL, started_at = NULL, ended_at = NULL, inherited = NULL, marked = NULL,
			failures = NULL, losses = NULL, counted_from = j.attempt + 1,
			wait_begun = NULL, skip_wait = CASE WHEN k.n > @rerun_count THEN j.skip_wait END,
			(queue_id, priority) = (SELECT queue_id, priority FROM schedule_task_shade WHERE id = j.task_id),
			-- The jobs that are rerun come first among the keys. The others only wait again.
			reruns = CASE WHEN k.n <= @rerun_count THEN COALESCE(j.reruns, 0) + 1 ELSE j.reruns END,
			kept_from = CASE WHEN k.n <= @rerun_count AND (@afresh OR j.status = 'succeeded') THEN j.attempt + 1 ELSE j.kept_from END,
			lane = CASE WHEN k.n > @rerun_count THEN j.lane
			            WHEN j.backfill_id > 0 THEN @backfill_lane::smallint ELSE @usual_lane::smallint END
		FROM unnest(@ids::bigint[], @days::date[]) WITH ORDINALITY k (id, day, n) WHERE j.id = k.id AND j.day = k.day`
	keys := keysOf(jobs.Reopened(), (*plan.ReachedJob).Key)
	if len(keys.ids) == 0 {
		return nil
	}
	if err := tx.keepVerdicts(ctx, keys); err != nil {
		return err
	}
	if err := tx.undoProgress(ctx, jobs.Rerun); err != nil {
		return err
	}
	if err := tx.expectLogs(ctx, keys.distinctDays()); err != nil {
		return err
	}
	return tx.exec(ctx, "reopening jobs", fromTable(query, "schedule_job", table), args{
		"ids": keys.ids, "days": keys.days, "rerun_count": len(jobs.Rerun), "afresh": afresh,
		"usual_lane": job.LaneUsual, "backfill_lane": job.LaneBackfill,
	})
}

// ParkQueued takes a paused backfill's jobs out of their queues.
func (tx StoppedTx) ParkQueued(ctx context.Context, backfill job.BackfillID) error {
	rows, _ := tx.db.Query(ctx, `
		UPDATE schedule_job SET
			status = 'waiting', reason = NULL, reason_code = NULL, reason_hash = NULL,
			due_at = NULL, ready = false, watch_task_id = NULL, watch_at = NULL
		WHERE backfill_id = $1 AND backfill_id > 0 AND status = 'queued'
		RETURNING task_id`, backfill)
	tasks, err := pgx.CollectRows(rows, pgx.RowTo[job.TaskID])
	if err != nil {
		return wrap("parking a backfill's jobs", err)
	}
	return tx.ReleaseNextInTasks(ctx, tasks)
}

// queueRechecks has the dealer look afresh at some jobs of one day, unless they have started or ended meanwhile.
func (tx DealTx) queueRechecks(batch *pgx.Batch, day cycle.Day, ids []job.ID) {
	const query = `
		UPDATE schedule_job SET
			status = 'waiting', reason = NULL, reason_code = NULL, reason_hash = NULL,
			queued_at = NULL, ready = false, watch_task_id = NULL, watch_at = NULL,
			-- A backfill's job in a closed day stays parked.
			due_at = CASE WHEN backfill_id > 0 AND NOT schedule_is_open(day) THEN NULL
			              WHEN backfill_id IS NULL THEN (SELECT schedule_now()) ELSE scheduled_at END
		WHERE id = ANY($1) AND status::text IN ('waiting', 'queued')`
	batch.Queue(tx.onDay(query, day, "schedule_job"), ids)
}
