package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/host/clock"
	"taierd/internal/job"
	"taierd/internal/task"
)

// Endings and incidents.
//
// The statement that ends jobs appends one row that names them, which is all that alerts and
// the forecast cost the dealer. The watcher folds those rows into each task's recent
// durations and its incident. An alert is written together with the note that it was told,
// so a watcher that dies at any line loses none, and its successor repeats none.

// endingColumns is what noteEndings needs a statement's `changed` to return.
const endingColumns = `j.id, j.day, j.task_id, j.backfill_id, j.scheduled_at, j.status, j.attempt,
	CASE WHEN j.marked IS NULL THEN date_part('epoch', j.attempt_ended_at - j.attempt_started_at) END AS seconds`

const noteEndings = `, noted AS (
	INSERT INTO schedule_ending
	SELECT schedule_now(), array_agg(id), array_agg(day), array_agg(task_id), array_agg(COALESCE(backfill_id, -1)), array_agg(scheduled_at),
	       array_agg(CASE WHEN status = 'failed' THEN attempt END), array_agg(CASE WHEN status = 'succeeded' THEN seconds END)
	FROM changed WHERE status IN ('succeeded', 'failed') HAVING count(*) > 0)`

// newDurations gathers by task the durations in a table of endings.
func newDurations(endings string) string {
	return `
		SELECT task_id, array_agg(seconds ORDER BY at DESC) AS seconds
		FROM (SELECT at, unnest(task_ids) AS task_id, unnest(seconds) AS seconds FROM ` + endings + `) e
		WHERE seconds IS NOT NULL GROUP BY task_id`
}

// recentDurations joins new ones to the stored d.
const recentDurations = `(new.seconds || d.seconds)[:15]`

// watching runs a write of the watcher's. Two nodes may both take themselves for it, for a moment.
func (s *Store) watching(ctx context.Context, do func(pgx.Tx) error) error {
	return s.holding(ctx, lockWatch, do)
}

// Watch is what a node learns at each tick of watching.
type Watch struct {
	Ours    bool // it is the oldest node that is heard from, so it watches for all
	Now     time.Time
	Endings bool  // some wait to be taken
	Changes int64 // it moves with what people change, and with each build
}

// Watch says whether a session is the watcher. No master is needed for that.
func (s *Store) Watch(ctx context.Context, session Session) (w Watch, err error) {
	sent := clock.Now()
	err = s.main.QueryRow(ctx, `
		SELECT ($1 = (SELECT min(id) FROM schedule_live_session WHERE heard_at > clock_timestamp() - schedule_silence(lease))) IS TRUE,
		       schedule_now(), EXISTS (SELECT FROM schedule_ending),
		       (SELECT last FROM schedule_audit_id) + (SELECT COALESCE(sum(revision), 0) FROM schedule_job_graph_trigger)::bigint`,
		session).Scan(&w.Ours, &w.Now, &w.Endings, &w.Changes)
	if err != nil {
		return w, err
	}
	return w, s.trust(w.Now, sent)
}

// TakeEndings folds the endings into durations, progress and incidents.
func (s *Store) TakeEndings(ctx context.Context) error {
	return s.watching(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `
			WITH taken AS (DELETE FROM schedule_ending RETURNING *), durations AS (
				INSERT INTO schedule_task_duration AS d SELECT task_id, seconds[:15] FROM (`+newDurations("taken")+`) new
				WHERE (SELECT needs_slot FROM schedule_task_shade WHERE id = new.task_id)
				ON CONFLICT (task_id) DO UPDATE SET seconds = (SELECT `+recentDurations+` FROM (SELECT excluded.seconds) new)
			), ended AS MATERIALIZED (
				SELECT at, unnest(job_ids) AS job_id, unnest(days) AS day, unnest(task_ids) AS task_id, unnest(backfill_ids) AS backfill_id,
				       unnest(slots) AS scheduled_at, unnest(failed) AS attempt FROM taken
			), progress AS (`+noteProgress(false, `SELECT day, at, 1 FROM ended WHERE attempt IS NULL AND backfill_id = 0`)+`
			), failures AS (
				SELECT DISTINCT ON (task_id, backfill_id, children) * FROM (
					SELECT task_id, backfill_id, children, job_id, day, attempt, scheduled_at, at, count(*) OVER (PARTITION BY task_id, backfill_id, children) AS untold
					FROM (SELECT * FROM ended WHERE attempt IS NOT NULL OFFSET 0) p, LATERAL (
						SELECT COALESCE(sum(DISTINCT hashint4((SELECT task_id FROM schedule_open_job WHERE id = e.job_id AND day = e.day AND backfill_id = 0))), 0) AS children
						FROM schedule_open_edge e WHERE p.backfill_id = 0 AND parent_task_id = p.task_id AND parent_at = p.scheduled_at AND rule = 'success') c
					UNION ALL
					SELECT task_id, backfill_id, children, job_id, day, attempt, scheduled_at, failed_at, 0 FROM schedule_incident WHERE mended_id IS NULL
				) f ORDER BY task_id, backfill_id, children, untold > 0 DESC, at DESC, scheduled_at DESC
			), mends AS (
				SELECT DISTINCT ON (task_id, backfill_id, children) task_id, backfill_id, children, e.job_id, e.scheduled_at
				FROM failures f JOIN ended e USING (task_id, backfill_id)
				WHERE e.attempt IS NULL AND e.at >= f.at AND e.scheduled_at >= f.scheduled_at AND (e.backfill_id <= 0 OR e.job_id = f.job_id)
				ORDER BY task_id, backfill_id, children, e.at
			)
			INSERT INTO schedule_incident AS i (task_id, backfill_id, children, job_id, day, attempt, scheduled_at, failed_at, untold, mended_id, mended_at)
			SELECT f.*, m.job_id, m.scheduled_at FROM failures f LEFT JOIN mends m USING (task_id, backfill_id, children)
			WHERE f.untold > 0 OR m.job_id IS NOT NULL
			ON CONFLICT (task_id, backfill_id, children) DO UPDATE SET
				(job_id, day, attempt, scheduled_at, failed_at, mended_id, mended_at) = (excluded.job_id, excluded.day, excluded.attempt,
					excluded.scheduled_at, excluded.failed_at, excluded.mended_id, excluded.mended_at),
				untold = i.untold + excluded.untold`)
		return err
	})
}

// Incident is a task with a failure or a recovery to tell of.
type Incident struct {
	Job       AlertJob // that failed last or, if Recovered, that then succeeded
	Recovered bool
	Failures  int // since the last alert
	Owner     string
	Channels  []string // its task's, and those that were told of the failure

	Task     job.TaskID
	Backfill job.BackfillID // -1 for manual jobs
	Failed   Attempt
	children int64
}

// DueIncidents returns those that may be told now. A task that stays broken is told of once
// in each repeat, or when the job that was told of fails again. One that broke again soon after
// it recovered has recovered only when it has lasted a whole repeat.
func (s *Store) DueIncidents(ctx context.Context, repeat time.Duration, limit int) ([]Incident, error) {
	const query = `
		WITH clock AS MATERIALIZED (SELECT schedule_now() - $1::interval AS since), over AS (
			DELETE FROM schedule_incident WHERE NOT failing AND untold = 0 AND told_at < (SELECT since FROM clock))
		SELECT CASE WHEN fails THEN job_id ELSE mended_id END, t.name, CASE WHEN fails THEN scheduled_at ELSE mended_at END, t.timezone,
		       NOT fails, untold, t.owner, CASE WHEN fails THEN t.alerts ELSE t.alerts || channels END, task_id, backfill_id, children, job_id, day, attempt
		FROM schedule_incident i JOIN schedule_task_shade t ON t.id = task_id, clock,
		     LATERAL (SELECT untold > 0 AND (NOT failing OR told_at < since OR job_id = told_id) AS fails) f
		WHERE fails OR failing AND mended_id IS NOT NULL AND (NOT flapping OR failed_at < since)
		      AND NOT EXISTS (SELECT FROM schedule_incident WHERE task_id = i.task_id AND backfill_id = i.backfill_id AND mended_id IS NULL AND failed_at > i.failed_at)
		ORDER BY t.alerts = '{}', failed_at LIMIT $2`
	scan := func(row pgx.CollectableRow) (i Incident, err error) {
		err = row.Scan(&i.Job.ID, &i.Job.Task, &i.Job.ScheduledAt, zoneName{&i.Job.Timezone}, &i.Recovered, &i.Failures, &i.Owner, &i.Channels,
			&i.Task, &i.Backfill, &i.children, &i.Failed.ID, (*date)(&i.Failed.Day), &i.Failed.Number)
		return i, err
	}
	return writeAndCollect(ctx, s, scan, query, repeat, limit)
}

// Damage is what one failure has done.
type Damage struct {
	Cause    string
	Log      []string
	Blocked  int
	Channels []string // of the tasks that it blocks
	Threats  []Threat // the deadlines ahead, of the job and of those
}

// Damage looks into a failed attempt.
func (s *Store) Damage(ctx context.Context, a Attempt) (d Damage, err error) {
	var jobs []job.ID
	err = s.inspect(ctx, func(tx pgx.Tx) error {
		if err := tx.QueryRow(ctx, `
			WITH RECURSIVE roots AS (SELECT id AS root, * FROM schedule_job WHERE id = $1 AND day = $2 AND status <> 'succeeded')`+
			blockedBelow("schedule_open_job", "schedule_open_edge")+`
			SELECT COALESCE((SELECT cause FROM report.attempts WHERE job_id = $1 AND day = $2 AND attempt = $3), ''), ARRAY(SELECT id FROM below),
			       ARRAY(SELECT DISTINCT unnest((SELECT alerts FROM schedule_task_shade WHERE id = task_id)) FROM below)`,
			pgx.QueryExecModeDescribeExec, a.ID, date(a.Day), a.Number).Scan(&d.Cause, &jobs, &d.Channels); err != nil {
			return err
		}
		if private, err := logsData(ctx, tx, a); private || err != nil {
			return err
		}
		d.Log, err = lastLines(ctx, tx, a, 10)
		return err
	})
	if err != nil {
		return d, err
	}
	d.Blocked = max(len(jobs)-1, 0)
	d.Threats, err = s.threats(ctx, ahead, jobs)
	return d, err
}

// logsData reports whether an attempt's log may hold a query's rows or a response, which must not leave in an alert.
func logsData(ctx context.Context, tx pgx.Tx, a Attempt) (bool, error) {
	rows, _ := tx.Query(ctx, `
		SELECT v.spec FROM report.attempts a
		JOIN schedule_task_shade t ON t.name = a.task
		JOIN schedule_task_version v ON v.task_id = t.id AND v.version = a.version
		WHERE a.job_id = $1 AND a.day = $2 AND a.attempt = $3`, pgx.QueryExecModeDescribeExec, a.ID, date(a.Day), a.Number)
	specs, err := pgx.CollectRows(rows, pgx.RowTo[task.Spec])
	return len(specs) == 0 || slices.ContainsFunc(specs[0].Bodies(), (*task.Body).LogsData), err
}

// RaiseIncident raises an incident's alert, which names some deadlines.
func (s *Store) RaiseIncident(ctx context.Context, a Outgoing, i Incident, threats []Threat, repeat time.Duration) error {
	return s.watching(ctx, func(tx pgx.Tx) error {
		if err := markTold(ctx, tx, threats, false); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `
			UPDATE schedule_incident SET untold = GREATEST(untold - $3, 0), failing = NOT $4,
				flapping = NOT $4 AND (flapping OR NOT failing AND (told_at > schedule_now() - $5::interval) IS TRUE),
				told_at = CASE WHEN $4 THEN told_at ELSE schedule_now() END, told_id = $6,
				channels = CASE WHEN NOT $4 THEN ARRAY(SELECT DISTINCT unnest(channels || $7::text[])) ELSE '{}' END
			WHERE task_id = $1 AND backfill_id = $2 AND children = $8`,
			i.Task, i.Backfill, i.Failures, i.Recovered, repeat, i.Failed.ID, a.Channels, i.children); err != nil {
			return err
		}
		return raise(ctx, tx, a)
	})
}

// AlertJob is the job that an alert is about.
type AlertJob struct {
	ID          job.ID     `json:"id"`
	Task        string     `json:"task"`
	ScheduledAt time.Time  `json:"scheduled_at"`
	Timezone    cycle.Zone `json:"timezone"`
}

// Name writes the job as commands take it.
func (j AlertJob) Name() string { return job.Name(j.Task, j.Timezone, j.ScheduledAt) }
