package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/alert/policy"
	"taierd/internal/apitypes"
	"taierd/internal/forecast"
	"taierd/internal/host/clock"
	"taierd/internal/job"
)

// Ended jobs and incidents.
//
// The statement that ends jobs appends one row to schedule_ending that names them, which is all that alerts and
// the forecast cost the dealer. The watcher folds those rows into each task's recent durations and its incident.
// An alert is written together with the note that it was told, so a watcher that dies at any line loses none,
// and its successor repeats none.

// watchTx holds lockWatch. Two nodes may both take themselves for the watcher, for a moment.
type watchTx struct{ Tx }

func (s *Store) withWatchLock(ctx context.Context, do func(watchTx) error) error {
	return s.transact(ctx, s.main, lockWatch.exclusive(), func(tx Tx) error { return do(watchTx{tx}) })
}

// Watch is what a node learns at each tick of watching.
type Watch struct {
	Ours      bool // it is the oldest node that is heard from, so it watches for all
	Now       time.Time
	JobsEnded bool  // some wait for TakeEndedJobs
	Changes   int64 // it moves with what people change, and with each build
}

// Watch says whether a session is the watcher. No master is needed for that.
func (s *Store) Watch(ctx context.Context, session Session) (w Watch, _ error) {
	sent := clock.Now()
	err := s.db.QueryRow(ctx, `
		SELECT ($1 = (SELECT min(id) FROM schedule_live_session WHERE heard_at > clock_timestamp() - schedule_silence(lease))) IS TRUE,
		       schedule_now(), EXISTS (SELECT FROM schedule_ending),
		       (SELECT last FROM schedule_audit_id) + (SELECT COALESCE(sum(revision), 0) FROM schedule_job_graph_trigger)::bigint`,
		session).Scan(&w.Ours, &w.Now, &w.JobsEnded, &w.Changes)
	if err != nil {
		return w, wrap("asking who watches", err)
	}
	return w, s.trust(w.Now, sent)
}

// TakeEndedJobs folds the jobs that have succeeded or failed into durations, progress and incidents.
func (s *Store) TakeEndedJobs(ctx context.Context) error {
	return s.withWatchLock(ctx, func(tx watchTx) error {
		return tx.exec(ctx, "taking the jobs that have ended", takeEndedJobs, args{"recent_runs": forecast.RecentRuns})
	})
}

const takeEndedJobs = `
	WITH taken AS (DELETE FROM schedule_ending RETURNING *),
	-- A job that succeeded has no failed_attempt.
	ended AS MATERIALIZED (
		SELECT at, unnest(job_ids) AS job_id, unnest(days) AS day, unnest(task_ids) AS task_id, unnest(backfill_ids) AS backfill_id,
		       unnest(slots) AS scheduled_at, unnest(failed) AS failed_attempt, unnest(seconds) AS seconds
		FROM taken
	),
	durations AS (
		INSERT INTO schedule_task_duration AS d (task_id, seconds)
		SELECT task_id, seconds[: @recent_runs] FROM (
			SELECT task_id, array_agg(seconds ORDER BY at DESC) AS seconds FROM ended WHERE seconds IS NOT NULL GROUP BY task_id
		) new
		WHERE (SELECT needs_slot FROM schedule_task_shade WHERE id = new.task_id)
		ON CONFLICT (task_id) DO UPDATE SET seconds = (excluded.seconds || d.seconds)[: @recent_runs]
	),
	progress AS (
		INSERT INTO schedule_progress AS p (day, at, undone, jobs)
		SELECT day, date_bin('15 minutes', at, 'epoch'), false, count(*) FROM ended
		WHERE failed_attempt IS NULL AND backfill_id = 0 GROUP BY 1, 2
		ON CONFLICT (day, at, undone) DO UPDATE SET jobs = p.jobs + excluded.jobs
	),
	-- The last failure of each incident, among the new ones and the stored one. A task has an incident for each set
	-- of tasks that its failures block, and children is a hash of that set.
	failures AS (
		SELECT DISTINCT ON (task_id, backfill_id, children) * FROM (
			SELECT task_id, backfill_id, children, job_id, day, failed_attempt, scheduled_at, at,
			       count(*) OVER (PARTITION BY task_id, backfill_id, children) AS untold
			FROM (SELECT * FROM ended WHERE failed_attempt IS NOT NULL OFFSET 0) p, LATERAL (
				SELECT COALESCE(sum(DISTINCT hashint4(
					(SELECT task_id FROM schedule_open_job WHERE id = e.job_id AND day = e.day AND backfill_id = 0))), 0) AS children
				FROM schedule_open_edge e
				WHERE p.backfill_id = 0 AND parent_task_id = p.task_id AND parent_at = p.scheduled_at
				  AND schedule_parent_effect(rule, 'failed') = 'blocks'
			) blocked
			UNION ALL
			SELECT task_id, backfill_id, children, job_id, day, attempt, scheduled_at, failed_at, 0
			FROM schedule_incident WHERE mended_id IS NULL
		) f ORDER BY task_id, backfill_id, children, untold > 0 DESC, at DESC, scheduled_at DESC
	),
	-- The first success since then: of that scheduled time or, outside backfills, of a later job of the same kind.
	mends AS (
		SELECT DISTINCT ON (task_id, f.backfill_id, children) task_id, f.backfill_id, children, e.job_id, e.scheduled_at
		FROM failures f JOIN ended e USING (task_id)
		WHERE e.failed_attempt IS NULL AND e.at >= f.at AND (
			e.scheduled_at = f.scheduled_at AND (e.backfill_id < 0) = (f.backfill_id < 0)
			OR e.scheduled_at > f.scheduled_at AND e.backfill_id = f.backfill_id AND e.backfill_id <= 0)
		ORDER BY task_id, f.backfill_id, children, e.at
	)
	INSERT INTO schedule_incident AS i (
		task_id, backfill_id, children, job_id, day, attempt, scheduled_at, failed_at, untold, mended_id, mended_at)
	SELECT f.*, m.job_id, m.scheduled_at FROM failures f LEFT JOIN mends m USING (task_id, backfill_id, children)
	WHERE f.untold > 0 OR m.job_id IS NOT NULL
	ON CONFLICT (task_id, backfill_id, children) DO UPDATE SET
		job_id = excluded.job_id, day = excluded.day, attempt = excluded.attempt, scheduled_at = excluded.scheduled_at,
		failed_at = excluded.failed_at, mended_id = excluded.mended_id, mended_at = excluded.mended_at,
		untold = i.untold + excluded.untold`

// DueIncidents returns some that are due for an alert: the ones of tasks with channels first, and then the oldest.
// It forgets those that are over, and were last told more than a repeat ago.
func (s *Store) DueIncidents(ctx context.Context, now time.Time, repeat time.Duration, most int) ([]policy.Incident, error) {
	const query = `
		WITH over AS (DELETE FROM schedule_incident WHERE NOT failing AND untold = 0 AND told_at < @a_repeat_ago)
		SELECT task_id, backfill_id, children, t.name, t.timezone, t.owner, t.alerts,
		       job_id, day, attempt, scheduled_at, failed_at, untold, mended_id, mended_at,
		       failing, flapping, told_at, COALESCE(told_id, 0), channels, failed_since
		FROM schedule_incident i JOIN schedule_task_shade t ON t.id = task_id, LATERAL (
			SELECT mended_id IS NOT NULL AND EXISTS (
				SELECT FROM schedule_incident
				WHERE task_id = i.task_id AND backfill_id = i.backfill_id AND mended_id IS NULL AND failed_at > i.failed_at
			) AS failed_since
		) later
		-- This repeats policy.Incident.Due, so that a night of many failures is not read whole at every pass.
		WHERE untold > 0 AND (NOT failing OR told_at < @a_repeat_ago OR job_id = told_id)
		   OR failing AND mended_id IS NOT NULL AND (NOT flapping OR failed_at < @a_repeat_ago) AND NOT failed_since
		ORDER BY t.alerts = '{}', failed_at LIMIT @most`
	incidents, err := writeAndCollect(ctx, s, scanIncident, query, args{"a_repeat_ago": now.Add(-repeat), "most": most})
	return incidents, wrap("reading incidents", err)
}

func scanIncident(row pgx.CollectableRow) (i policy.Incident, err error) {
	var mendedID *job.ID
	var mendedAt *time.Time
	err = row.Scan(&i.Task, &i.Backfill, &i.Children, &i.Failed.Task, zoneName{&i.Failed.Timezone}, &i.Owner, &i.TaskChannels,
		&i.Failed.ID, (*date)(&i.Day), &i.Attempt, &i.Failed.ScheduledAt, &i.FailedAt, &i.Untold, &mendedID, &mendedAt,
		&i.Told.Failing, &i.Told.Flapping, &i.Told.At, &i.Told.Job, &i.Told.Channels, &i.FailedSince)
	if mendedID != nil {
		i.Mended = &apitypes.AlertJob{ID: *mendedID, Task: i.Failed.Task, ScheduledAt: *mendedAt, Timezone: i.Failed.Timezone}
	}
	return i, err
}

// RaiseIncident raises an incident's alert, which names some deadlines, and records what people have now been told.
func (s *Store) RaiseIncident(ctx context.Context, a Outgoing, i policy.Incident, told policy.Told, risks []apitypes.DeadlineRisk) error {
	return s.withWatchLock(ctx, func(tx watchTx) error {
		if err := tx.markTold(ctx, risks, false); err != nil {
			return err
		}
		err := tx.exec(ctx, "noting that an incident was told", `
			UPDATE schedule_incident SET
				untold = GREATEST(untold - @told_failures, 0), failing = @failing, flapping = @flapping, told_at = @at, told_id = @job,
				channels = COALESCE(@channels::text[], '{}')
			WHERE task_id = @task AND backfill_id = @backfill AND children = @children`,
			args{
				"task": i.Task, "backfill": i.Backfill, "children": i.Children, "told_failures": i.Untold,
				"failing": told.Failing, "flapping": told.Flapping, "at": told.At, "job": told.Job, "channels": told.Channels,
			})
		if err != nil {
			return err
		}
		return tx.raise(ctx, a)
	})
}

// FailureImpact reads what a failed attempt has done, but for its log.
func (tx ReadTx) FailureImpact(ctx context.Context, a Attempt) (impact policy.FailureImpact, _ error) {
	below, err := tx.BlockedBelow(ctx, []Blocker{{Key: a.Key}}, nil, 0)
	if err != nil {
		return impact, err
	}
	below = slices.DeleteFunc(below, func(j BlockedJob) bool { return j.ID == a.ID })
	impact.Blocked = len(below)

	var stillUnsuccessful bool
	err = tx.db.QueryRow(ctx, `
		SELECT COALESCE((SELECT cause FROM report.attempts WHERE job_id = @job AND day = @day AND attempt = @attempt),
		                (SELECT reason FROM schedule_wait WHERE job_id = @job AND verdict = 'fail'), ''),
		       EXISTS (SELECT FROM schedule_job WHERE id = @job AND day = @day AND status <> 'succeeded'),
		       ARRAY(SELECT DISTINCT unnest(alerts) FROM schedule_task_shade WHERE id = ANY(@tasks))`,
		pgx.QueryExecModeDescribeExec,
		args{"job": a.ID, "day": date(a.Day), "attempt": a.Number, "tasks": column(below, func(j BlockedJob) job.TaskID { return j.Task })},
	).Scan(&impact.Cause, &stillUnsuccessful, &impact.Channels)
	if err != nil {
		return impact, wrap("reading a failure", err)
	}

	jobs := column(below, func(j BlockedJob) job.ID { return j.ID })
	if stillUnsuccessful {
		jobs = append(jobs, a.ID)
	}
	impact.Deadlines, err = tx.DeadlinesAhead(ctx, jobs, false)
	return impact, err
}
