package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"taierd/internal/access"
	"taierd/internal/cycle"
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
	Kind      job.Kind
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
	task        job.TaskID
	backfill    job.BackfillID
	zone        cycle.Zone // zero if it is the version's own
	spec        []byte
	team        []byte // nil if its task has none
}

// Spec returns the version of the task that the job is pinned to, but for its schedule and its parents.
// It has the zone that the job was built in.
func (c *Claim) Spec() (*task.Spec, error) {
	spec, err := task.DecodeToRun(c.spec)
	spec.Timezone = cmp.Or(c.zone, spec.Timezone)
	return spec, err
}

// Bind returns a claim's task as its team lets it run, by that team's definition when it was claimed.
func (c *Claim) Bind(spec *task.Spec) (*task.Spec, error) {
	if c.team == nil {
		return spec, nil
	}
	var team task.Team
	if err := json.Unmarshal(c.team, &team); err != nil {
		return nil, fmt.Errorf("this node cannot read its task's team: %w", err)
	}
	return access.Bind(&team, spec)
}

// SameTeam reports whether two claims were read with the same definition of their task's team.
func (c *Claim) SameTeam(other *Claim) bool { return bytes.Equal(c.team, other.team) }

// TimelineOfClaim returns the timeline that a claim's dates may depend on.
func (r Reader) TimelineOfClaim(ctx context.Context, c Claim) (cycle.Timeline, error) {
	return r.TimelineOfJob(ctx, c.task, c.backfill)
}

func scanClaim(row pgx.CollectableRow) (c Claim, err error) {
	var failures, losses, reruns, keptFrom, countedFrom pgtype.Int4 // NULL in most rows, which keeps them small
	var queue pgtype.Text
	var backfill *job.BackfillID
	err = row.Scan(&c.ID, (*date)(&c.Day), &c.Number, &c.Scheduled, &c.Started, &c.Session, &failures, &losses,
		&c.Version, &reruns, &keptFrom, &countedFrom, &c.NeedsSlot, &c.Staged, &c.spec, &queue, &c.Workdays,
		&c.task, &backfill, zoneName{&c.zone}, &c.team)
	c.Kind, c.backfill = kindOf(backfill)
	c.Counts = job.RetryCounts{Failures: int(failures.Int32), Losses: int(losses.Int32)}
	c.Reruns = int(reruns.Int32)
	c.KeptFrom = max(int(keptFrom.Int32), 1)
	c.CountedFrom = max(int(countedFrom.Int32), 1)
	c.Queue = queue.String
	return c, err
}

// OpenClaims returns the running attempts of a session, and of all that have ended.
func (s *Store) OpenClaims(ctx context.Context, session Session) (claims []Claim, err error) {
	const query = `
		SELECT j.id, j.day, j.attempt, j.scheduled_at, j.attempt_started_at, j.session_id, j.failures, j.losses,
		       j.version, j.reruns, j.kept_from, j.counted_from, v.needs_slot, v.staged, v.spec,
		       (SELECT name FROM schedule_queue WHERE v.staged AND id = j.queue_id) AS queue,
		       (SELECT days FROM schedule_calendar WHERE id = v.calendar_id) AS workdays,
		       j.task_id, j.backfill_id, (SELECT timezone FROM schedule_task_at(j.task_id, j.scheduled_at, j.timezone)),
		       (SELECT spec FROM schedule_team_of(j.task_id)) AS team
		FROM schedule_open_job j, LATERAL (SELECT * FROM schedule_task_version WHERE task_id = j.task_id AND version = j.version OFFSET 0) v
		WHERE j.status = 'running'
		  AND (j.session_id = $1 OR (SELECT ended_at IS NOT NULL FROM schedule_node_session WHERE id = j.session_id))`
	// The lock waits for a round whose commit is still on its way.
	err = s.withDealLock(ctx, func(tx DealTx) error {
		rows, _ := tx.db.Query(ctx, query, session)
		claims, err = pgx.CollectRows(rows, scanClaim)
		return wrap("reading the open attempts", err)
	})
	return claims, err
}

// queueArchive moves the last attempts of some jobs off their rows, which are about to hold new ones.
func (tx DealTx) queueArchive(batch *pgx.Batch, jobs []job.Key) {
	keys := splitKeys(jobs)
	batch.Queue(`
		INSERT INTO schedule_job_attempt (job_id, day, attempt, version, session_id, outcome, exit_code, cause, started_at, ended_at)
		SELECT old.* FROM unnest($1::bigint[], $2::date[]) k (id, day), LATERAL (
			SELECT id, day, attempt, version, session_id, outcome, exit_code, cause, attempt_started_at, attempt_ended_at
			FROM schedule_open_job WHERE id = k.id AND day = k.day OFFSET 0
		) old`, keys.ids, keys.days)
}

// Completion is the result of an attempt, and what becomes of its job.
type Completion struct {
	Attempt
	job.Result
	job.NextState
}

// Finish records completions. A late or repeated one does nothing.
func (s *Store) Finish(ctx context.Context, completions []Completion) error {
	if len(completions) == 0 {
		return nil
	}
	return s.transactInBatches(ctx, lockCompletions.shared(), func(tx Tx, batch *pgx.Batch) (*pgx.Batch, error) {
		tx.queueCompletions(batch, completions)
		return &pgx.Batch{}, wrap("recording the ends of attempts", tx.send(ctx, batch))
	})
}

// ExplainRunning gives a running attempt a reason, until it ends. An empty note takes that away.
func (s *Store) ExplainRunning(ctx context.Context, a Attempt, note string) error {
	reason := job.Reason{Code: job.ReasonRunning, Cause: note}
	return s.through(s.logs).exec(ctx, "storing a running job's reason", `
		UPDATE schedule_job SET reason = NULLIF(@reason, ''), reason_code = @code, reason_hash = hashtext(@reason)
		WHERE id = @id AND day = @day AND attempt = @attempt AND status = 'running'`,
		pgx.QueryExecModeDescribeExec,
		args{"id": a.ID, "day": date(a.Day), "attempt": a.Number, "reason": reason.String(), "code": reason.Code})
}

// AttemptToKill asks a node to kill an attempt.
type AttemptToKill struct {
	Attempt
	Cause string
}

// AttemptsToKill returns those of a session.
func (s *Store) AttemptsToKill(ctx context.Context, session Session) ([]AttemptToKill, error) {
	rows, _ := s.hot.Query(ctx, `
		SELECT id, day, attempt, stop FROM schedule_awake_job
		WHERE status = 'running' AND session_id = $1 AND stop IS NOT NULL`, session)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (a AttemptToKill, err error) {
		err = row.Scan(&a.ID, (*date)(&a.Day), &a.Number, &a.Cause)
		return a, err
	})
}
