package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/forecast"
	"taierd/internal/job"
	"taierd/internal/wait"
)

// Checker is a session that checks the conditions of the jobs in its queues.
type Checker struct {
	Session Session
	Queues  []string // empty for all
}

// WaitClaim is a wait whose conditions one node is to check. It has no attempt.
type WaitClaim struct {
	Claim
	Serial   int
	Began    time.Time
	Progress []wait.Progress
	Skipped  bool
}

// UntilNextCheck returns how long the checker has nothing to claim. It takes no lock.
func (s *Store) UntilNextCheck(ctx context.Context, by Checker) (until time.Duration, _ error) {
	err := s.upkeep.QueryRow(ctx, `
		SELECT CASE WHEN EXISTS (
			SELECT FROM schedule_wait w WHERE checker IS NOT NULL AND checker <> @session
			  AND NOT EXISTS (SELECT FROM schedule_node_session WHERE id = w.checker AND ended_at IS NULL)
		) THEN interval '0' ELSE COALESCE((
			SELECT next_check_at FROM schedule_wait WHERE next_check_at IS NOT NULL AND (
				cardinality(@queues::text[]) = 0 OR queue_id = ANY(ARRAY(SELECT id FROM schedule_queue WHERE name = ANY(@queues))))
			ORDER BY next_check_at LIMIT 1
		) - schedule_now(), interval '24 hours') END`,
		args{"session": by.Session, "queues": append([]string{}, by.Queues...)}).Scan(&until)
	return until, wrap("asking when a sensor is due", err)
}

// ClaimWaits takes up to some of the waits that are due, the oldest first. Those that a dead node held are due at once.
func (s *Store) ClaimWaits(ctx context.Context, by Checker, most int) (claims []WaitClaim, _ error) {
	var batch pgx.Batch
	batch.Queue(`
		UPDATE schedule_wait w SET checker = NULL, next_check_at = (SELECT schedule_now())
		WHERE checker IS NOT NULL AND checker <> $1
		  AND NOT EXISTS (SELECT FROM schedule_node_session WHERE id = w.checker AND ended_at IS NULL)`, by.Session)
	batch.Queue(claimWaits, args{"session": by.Session, "queues": append([]string{}, by.Queues...), "most": most}).
		Query(collect(&claims, scanWaitClaim))
	err := s.withDealLock(ctx, func(tx DealTx) error { return tx.send(ctx, &batch) })
	if err != nil {
		return nil, wrap("claiming sensors", err)
	}
	return claims, nil
}

const claimWaits = `
	WITH clock AS MATERIALIZED (SELECT schedule_now() AS now), due AS MATERIALIZED (
		SELECT w.job_id, j.id IS NOT NULL AS is_wanted, j.scheduled_at, j.backfill_id, j.timezone, j.skip_wait, j.reruns
		FROM (
			SELECT job_id, day FROM schedule_wait WHERE next_check_at <= (SELECT now FROM clock) AND (
				cardinality(@queues::text[]) = 0 OR queue_id = ANY(ARRAY(SELECT id FROM schedule_queue WHERE name = ANY(@queues))))
			ORDER BY next_check_at LIMIT @most
		) w
		LEFT JOIN LATERAL (
			SELECT * FROM schedule_open_job
			WHERE id = w.job_id AND day = w.day AND status::text = 'waiting' AND reason_code = 'sensor' AND wait_begun OFFSET 0
		) j ON true
	), claimed AS (
		UPDATE schedule_wait w SET
			next_check_at = NULL, checker = CASE WHEN due.is_wanted THEN @session::integer END,
			began_at = COALESCE(w.began_at, (SELECT now FROM clock)), failing_since = CASE WHEN due.is_wanted THEN w.failing_since END
		FROM due WHERE w.job_id = due.job_id
		RETURNING w.day, w.task_id, w.version, w.serial, w.began_at, w.progress, due.*
	)
	SELECT w.job_id, w.day, w.scheduled_at, (SELECT now FROM clock), w.task_id, w.backfill_id, w.version, v.spec,
	       CASE WHEN v.calendar_id IS NOT NULL THEN (SELECT days FROM schedule_calendar WHERE id = v.calendar_id) END AS workdays,
	       CASE WHEN w.version > 1 THEN (SELECT timezone FROM schedule_task_at(w.task_id, w.scheduled_at, w.timezone)) END AS timezone,
	       w.serial, w.began_at, w.progress,
	       -- A rerun waits afresh, even in a backfill that does not.
	       (w.skip_wait OR w.backfill_id > 0 AND w.reruns IS NULL AND (SELECT skip_wait FROM schedule_backfill WHERE id = w.backfill_id))
	       IS TRUE AS skipped,
	       CASE WHEN EXISTS (SELECT FROM schedule_team) THEN (SELECT spec FROM schedule_team_of(w.task_id)) END AS team
	FROM claimed w, LATERAL (SELECT * FROM schedule_task_version WHERE task_id = w.task_id AND version = w.version OFFSET 0) v
	WHERE w.is_wanted`

func scanWaitClaim(row pgx.CollectableRow) (c WaitClaim, err error) {
	var backfill *job.BackfillID
	err = row.Scan(&c.ID, (*date)(&c.Day), &c.Scheduled, &c.Started, &c.task, &backfill, &c.Version, &c.spec, &c.Workdays,
		zoneName{&c.zone}, &c.Serial, &c.Began, &c.Progress, &c.Skipped, &c.team)
	c.Kind, c.backfill = kindOf(backfill)
	return c, err
}

// ReleaseWaits gives up all of a session's claims but some, and leaves those waits due.
func (s *Store) ReleaseWaits(ctx context.Context, session Session, except []job.ID) error {
	return s.withDealLock(ctx, func(tx DealTx) error {
		return tx.exec(ctx, "releasing sensors", `
			UPDATE schedule_wait SET checker = NULL, next_check_at = (SELECT schedule_now())
			WHERE checker = $1 AND job_id <> ALL($2)`, session, append([]job.ID{}, except...))
	})
}

// WaitReport is what a node has found of a wait that it claimed.
type WaitReport struct {
	job.Key
	Serial int
	// Standing is nil if the node could not make the checks.
	Standing *wait.Standing
}

// waitRow is a WaitReport as recordWaits reads it.
type waitRow struct {
	JobID     job.ID          `json:"job_id"`
	Serial    int             `json:"serial"`
	Verdict   job.Verdict     `json:"verdict,omitempty"`
	Reason    string          `json:"reason"`
	Progress  []wait.Progress `json:"progress"`
	Waited    bool            `json:"waited"`
	NextCheck time.Time       `json:"next_check_at,omitzero"`
	Awaited   string          `json:"awaited"`
	Notice    float64         `json:"notice"`
	EventName string          `json:"event_name,omitempty"`
	EventKey  *string         `json:"event_key,omitempty"`
	Failing   bool            `json:"failing"`
	Files     []string        `json:"files,omitempty"`
	Basis     string          `json:"basis,omitempty"`
	Events    [][2]string     `json:"events,omitempty"` // each a name and a key
}

func (r WaitReport) row() waitRow {
	s := r.Standing
	row := waitRow{
		JobID: r.ID, Serial: r.Serial, Verdict: s.Verdict, Reason: s.Reason, Progress: s.Progress, Waited: s.Waited,
		NextCheck: s.NextCheck, Awaited: s.Awaited, Notice: s.Notice.Seconds(), Failing: s.Failing, Files: s.Files, Basis: s.Basis,
	}
	if s.Event != nil {
		row.EventName = s.Event.Event
		row.EventKey = &s.Event.Key
	}
	for _, event := range s.Events {
		row.Events = append(row.Events, [2]string{event.Event, event.Key})
	}
	return row
}

// RecordWaits ends some of a session's claims. A late or repeated report does nothing. One of a wait that has been
// renewed since only leaves that due. It returns how long until the first of those waits is due again.
func (s *Store) RecordWaits(ctx context.Context, session Session, reports []WaitReport) (until time.Duration, _ error) {
	rows := []waitRow{}
	for _, report := range reports {
		if report.Standing != nil {
			rows = append(rows, report.row())
		}
	}
	var batch pgx.Batch
	batch.Queue(recordWaits, args{"session": session, "reports": asJSON(rows), "recent_runs": forecast.RecentRuns})
	ids := column(reports, func(r WaitReport) job.ID { return r.ID })
	batch.Queue(`
		UPDATE schedule_wait SET checker = NULL, next_check_at = (SELECT schedule_now())
		WHERE job_id = ANY($2) AND checker + 0 = $1`, session, ids)
	batch.Queue(`
		SELECT COALESCE(min(next_check_at - (SELECT schedule_now())), interval '24 hours') FROM schedule_wait WHERE job_id = ANY($1)`,
		ids).QueryRow(into(&until))
	err := s.withDealLock(ctx, func(tx DealTx) error { return tx.send(ctx, &batch) })
	return until, wrap("recording sensors", err)
}

const recordWaits = `
	WITH clock AS MATERIALIZED (SELECT schedule_now() AS now), noted AS (
		UPDATE schedule_wait w SET
			checker = NULL, verdict = r.verdict, reason = r.reason, progress = r.progress, awaited = r.awaited,
			notice = make_interval(secs => r.notice), event_name = r.event_name, event_key = r.event_key, files = r.files, basis = r.basis,
			failing_since = CASE WHEN r.failing THEN COALESCE(w.failing_since, (SELECT now FROM clock)) END,
			-- An event that was sent during the check has found no row to wake.
			next_check_at = CASE
				WHEN r.event_name IS NOT NULL
				     AND EXISTS (SELECT FROM schedule_event WHERE name = r.event_name AND key = r.event_key) THEN (SELECT now FROM clock)
				ELSE r.next_check_at END
		FROM json_to_recordset(@reports) r (
			job_id bigint, serial integer, verdict text, reason text, progress json, waited boolean, next_check_at timestamptz,
			awaited text, notice float8, event_name text, event_key text, failing boolean, files text[], basis text, events json)
		-- The sum keeps the planner from reading all of the session's claims for each report.
		WHERE w.job_id = r.job_id AND w.serial = r.serial AND w.checker + 0 = @session
		RETURNING w.job_id, w.day, w.verdict, w.reason, r.waited, r.events
	), told AS (
		UPDATE schedule_open_job j SET
			reason = CASE WHEN n.verdict IS NULL THEN n.reason ELSE j.reason END,
			reason_hash = hashtext(CASE WHEN n.verdict IS NULL THEN n.reason ELSE j.reason END),
			due_at = CASE WHEN n.verdict IS NULL THEN j.due_at ELSE LEAST(j.scheduled_at, (SELECT now FROM clock)) END
		FROM noted n
		WHERE j.id = n.job_id AND j.day = n.day AND j.status::text = 'waiting' AND j.reason_code = 'sensor' AND j.wait_begun
		  AND (n.verdict IS NOT NULL OR j.reason <> n.reason)
		RETURNING j.task_id, j.scheduled_at, n.waited,
		          n.verdict IN ('met', 'skip') AND j.backfill_id = 0 AND j.reruns IS NULL AND j.skip_wait IS NULL AS is_usual
	), usual AS (
		-- A wait that its first check has ended has held up nothing.
		INSERT INTO schedule_task_wait AS t (task_id, seconds)
		SELECT task_id, (array_agg(
			CASE WHEN waited THEN date_part('epoch', (SELECT now FROM clock) - scheduled_at) ELSE 0 END ORDER BY scheduled_at DESC
		))[: @recent_runs]
		FROM told WHERE is_usual GROUP BY task_id
		ON CONFLICT (task_id) DO UPDATE SET seconds = (excluded.seconds || t.seconds)[: @recent_runs]
	), unused AS (
		DELETE FROM schedule_event_use u USING noted n
		WHERE n.verdict = 'met' AND u.job_id = n.job_id AND u.place > COALESCE(json_array_length(n.events), 0)
	)
	INSERT INTO schedule_event_use (job_id, place, day, event_id)
	SELECT n.job_id, used.place, n.day, e.id
	FROM noted n, json_array_elements(n.events) WITH ORDINALITY used (event, place),
	     LATERAL (SELECT id FROM schedule_event WHERE name = used.event ->> 0 AND key = used.event ->> 1) e
	ON CONFLICT (job_id, place) DO UPDATE SET event_id = excluded.event_id`
