package store

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/task"
)

// Attempt names one try at a job.
type Attempt struct {
	job.Key
	Number int
}

// Claim is an open attempt, with all that is needed to run it.
type Claim struct {
	Attempt
	task.Times
	Session   Session
	Counts    job.RetryCounts
	NeedsSlot bool
	Staged    bool
	Queue     string // of a staged job
	Version   int
	Reruns    int
	// KeptFrom is the first attempt whose finished partitions count.
	KeptFrom int
	// CountedFrom is the first since a failure or a rerun.
	CountedFrom int
	spec        []byte
}

// Spec returns the version of the task that the job is pinned to, but for its schedule and its parents.
func (c *Claim) Spec() (*task.Spec, error) {
	var spec struct {
		task.Spec
		Schedule json.RawMessage `json:"schedule"`
		Depends  json.RawMessage `json:"depends"`
	}
	decoder := json.NewDecoder(bytes.NewReader(c.spec))
	decoder.DisallowUnknownFields() // running a part of what it says would be a false success
	err := decoder.Decode(&spec)
	return &spec.Spec, err
}

// selectClaims ends a statement whose `j` holds running jobs.
const selectClaims = `
	SELECT j.id, j.day, j.attempt, j.scheduled_at, j.attempt_started_at, j.session_id,
	       COALESCE(j.failures, 0), COALESCE(j.losses, 0), v.needs_slot, v.staged, CASE WHEN v.staged THEN (SELECT name FROM schedule_queue WHERE id = j.queue_id) ELSE '' END,
	       j.version, COALESCE(j.reruns, 0), COALESCE(j.kept_from, 1), COALESCE(j.counted_from, 1), v.spec,
	       CASE WHEN v.calendar_id IS NOT NULL THEN (SELECT days FROM schedule_calendar WHERE id = v.calendar_id) END
	FROM j, LATERAL (SELECT * FROM schedule_task_version WHERE task_id = j.task_id AND version = j.version OFFSET 0) v`

func scanClaim(row pgx.CollectableRow) (c Claim, err error) {
	err = row.Scan(&c.ID, (*date)(&c.Day), &c.Number, &c.Scheduled, &c.Started, &c.Session, &c.Counts.Failures, &c.Counts.Losses, &c.NeedsSlot, &c.Staged,
		&c.Queue, &c.Version, &c.Reruns, &c.KeptFrom, &c.CountedFrom, &c.spec, &c.Workdays)
	return c, err
}

// claim opens an attempt of each job. A job's last attempt moves off its row.
func (s *Store) claim(batch *pgx.Batch, session Session, starts []*job.Candidate, claims *[]Claim) {
	if len(starts) == 0 {
		return
	}
	var k, again keys
	for _, c := range starts {
		if k.add(c.Key); c.Attempted {
			again.add(c.Key)
		}
	}
	if again.ids != nil {
		batch.Queue(`
			INSERT INTO schedule_job_attempt (job_id, day, attempt, version, session_id, outcome, exit_code, cause, started_at, ended_at)
			SELECT old.* FROM unnest($1::bigint[], $2::date[]) c (id, day), LATERAL (
				SELECT id, day, attempt, version, session_id, outcome, exit_code, cause, attempt_started_at, attempt_ended_at
				FROM schedule_open_job WHERE id = c.id AND day = c.day OFFSET 0
			) old`, again.ids, again.days)
	}
	batch.Queue(`
		WITH clock AS MATERIALIZED (SELECT schedule_now() AS now), j AS (
			UPDATE `+s.narrow("schedule_job", "schedule_open_job", k)+` j SET
				status = 'running', reason = NULL, due_at = NULL, ready = false, looked = true,
				version = c.version,
				started_at = COALESCE(j.started_at, (SELECT now FROM clock)),
				attempt = j.attempt + 1, session_id = $3, outcome = 'running', exit_code = NULL, cause = NULL,
				attempt_started_at = (SELECT now FROM clock), attempt_ended_at = NULL
			FROM unnest($1::bigint[], $2::date[], $4::integer[]) c (id, day, version) WHERE j.id = c.id AND j.day = c.day
			RETURNING j.id, j.day, j.task_id, j.attempt, j.scheduled_at, j.attempt_started_at, j.session_id, j.failures, j.losses,
			          j.queue_id, j.version, j.reruns, j.kept_from, j.counted_from
		)`+selectClaims, k.ids, k.days, session, column(starts, func(c *job.Candidate) int { return c.Version })).Query(collect(claims, scanClaim))
}

// OpenClaims returns the running attempts of a session, and of all that have ended.
func (s *Store) OpenClaims(ctx context.Context, session Session) (claims []Claim, err error) {
	// The lock waits for a round whose commit is still on its way.
	err = s.locking(ctx, takeDeal, func(tx pgx.Tx) error {
		rows, _ := tx.Query(ctx, `
			WITH j AS (
				SELECT * FROM schedule_open_job WHERE status = 'running'
				AND (session_id = $1 OR (SELECT ended_at IS NOT NULL FROM schedule_node_session WHERE id = session_id))
			)`+selectClaims, session)
		claims, err = pgx.CollectRows(rows, scanClaim)
		return err
	})
	return claims, err
}

// Completion is the result of an attempt, and what becomes of its job.
type Completion struct {
	Attempt
	job.Result
	job.NextState
}

// Finish records endings. One counts only if it names its job's open attempt, so
// a late or repeated one does nothing. A job that is being killed gets no retry.
func (s *Store) Finish(ctx context.Context, endings []Completion) error {
	return s.locking(ctx, shareEndings, func(tx pgx.Tx) error {
		var batch pgx.Batch
		s.finish(&batch, endings)
		return tx.SendBatch(ctx, &batch).Close()
	})
}

func (s *Store) finish(batch *pgx.Batch, endings []Completion) {
	if len(endings) == 0 {
		return
	}
	var k keys
	for _, e := range endings {
		k.add(e.Key)
	}
	batch.Queue(`
		WITH clock AS MATERIALIZED (SELECT schedule_now() AS now), changed AS (
			UPDATE `+s.narrow("schedule_job", "schedule_open_job", k)+` j SET
				outcome = e.outcome::attempt_outcome, exit_code = e.exit_code, cause = NULLIF(e.cause, ''),
				attempt_ended_at = (SELECT now FROM clock),
				status = CASE WHEN j.stop IS NULL OR e.status = 'succeeded' THEN e.status ELSE 'killed' END::job_status,
				reason = CASE WHEN e.status <> 'succeeded' THEN COALESCE(j.stop, e.reason) ELSE NULLIF(e.reason, '') END, stop = NULL,
				failures = NULLIF(e.failures, 0), losses = NULLIF(e.losses, 0),
				counted_from = CASE WHEN e.outcome IN ('failed', 'timed_out') THEN j.attempt + 1 ELSE j.counted_from END,
				due_at = CASE WHEN e.status = 'retrying' AND j.stop IS NULL THEN (SELECT now FROM clock) + (
					SELECT CASE WHEN removed THEN '0' ELSE e.delay END FROM schedule_task_shade WHERE id = j.task_id) END,
				ended_at = CASE WHEN e.status <> 'retrying' OR j.stop IS NOT NULL THEN (SELECT now FROM clock) END
			FROM unnest($1::bigint[], $2::date[], $3::integer[], $4::text[], $5::integer[], $6::text[],
			            $7::text[], $8::text[], $9::interval[], $10::integer[], $11::integer[])
			     e (id, day, attempt, outcome, exit_code, cause, status, reason, delay, failures, losses)
			WHERE j.id = e.id AND j.day = e.day AND j.attempt = e.attempt AND j.outcome = 'running'
			RETURNING `+endingColumns+`, j.ended_at IS NOT NULL AS final
		)`+noteEndings+wakeChildren,
		k.ids, k.days,
		column(endings, func(e Completion) int { return e.Number }),
		column(endings, func(e Completion) string { return string(e.Outcome) }),
		column(endings, func(e Completion) *int { return e.ExitCode }),
		column(endings, func(e Completion) string { return e.Cause }),
		column(endings, func(e Completion) string { return string(e.Status) }),
		column(endings, func(e Completion) string { return e.Reason }),
		column(endings, func(e Completion) time.Duration { return e.Delay }),
		column(endings, func(e Completion) int { return e.Counts.Failures }),
		column(endings, func(e Completion) int { return e.Counts.Losses }))
}

// ExplainRunning gives a running attempt a reason, until it ends.
func (s *Store) ExplainRunning(ctx context.Context, a Attempt, reason string) error {
	_, err := s.logs.Exec(ctx, `UPDATE schedule_job SET reason = $4 WHERE id = $1 AND day = $2 AND attempt = $3 AND status = 'running'`,
		pgx.QueryExecModeDescribeExec, a.ID, date(a.Day), a.Number, reason)
	return err
}

// AttemptToKill asks a node to kill an attempt.
type AttemptToKill struct {
	Attempt
	Cause string
}

// AttemptsToKill returns the attempts of a session that are to be killed.
func (s *Store) AttemptsToKill(ctx context.Context, session Session) ([]AttemptToKill, error) {
	rows, _ := s.hot.Query(ctx, `
		SELECT id, day, attempt, stop FROM schedule_open_job WHERE status = 'running' AND session_id = $1 AND stop IS NOT NULL`, session)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (stop AttemptToKill, err error) {
		err = row.Scan(&stop.ID, (*date)(&stop.Day), &stop.Number, &stop.Cause)
		return stop, err
	})
}
