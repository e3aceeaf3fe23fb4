package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/host/clock"
	"taierd/internal/job"
	"taierd/internal/stage"
)

// HeldWork is what a node's worker processes hold from its last start.
type HeldWork struct {
	Attempts []Attempt
	Tries    []stage.TryID
}

// CarriedWork is what a session has taken over from the node's last one.
type CarriedWork struct {
	Claims []Claim
	Tries  []stage.TryID

	now    time.Time
	readAt clock.Instant
}

// Age returns for how long one of the Claims has run.
func (w CarriedWork) Age(c Claim) time.Duration { return w.now.Sub(c.Started) + w.readAt.Age() }

// carryOver gives a new session the running work of those that its join has ended: all that is held, and the staged
// jobs, whose drivers need no process. It is in the transaction that ends them, so no other node sees that work as lost.
func (tx Tx) carryOver(ctx context.Context, from []Session, to Session, held HeldWork) error {
	return tx.exec(ctx, "taking over the running jobs", `
		WITH tries AS (
			UPDATE schedule_open_stage_task SET session_id = @to
			WHERE outcome = 'running' AND session_id = ANY(@from) AND id = ANY(@tries::bigint[])
		)
		UPDATE schedule_open_job j SET session_id = @to
		WHERE status = 'running' AND session_id = ANY(@from) AND (
			(id, attempt) IN (SELECT * FROM unnest(@jobs::bigint[], @attempts::integer[]))
			OR (SELECT staged FROM schedule_task_version WHERE task_id = j.task_id AND version = j.version)
			   AND (@holds_work OR (SELECT lease_until > clock_timestamp() FROM schedule_node_session WHERE id = j.session_id)))`,
		pgx.QueryExecModeDescribeExec,
		args{
			"from": from, "to": to, "tries": held.Tries, "holds_work": len(held.Attempts)+len(held.Tries) > 0,
			"jobs":     column(held.Attempts, func(a Attempt) job.ID { return a.ID }),
			"attempts": column(held.Attempts, func(a Attempt) int { return a.Number }),
		})
}

// CarriedWork is for a session that has claimed nothing itself yet.
func (s *Store) CarriedWork(ctx context.Context, session Session) (work CarriedWork, err error) {
	if work.Claims, err = s.OpenClaims(ctx, session); err != nil {
		return work, err
	}
	work.Claims = slices.DeleteFunc(work.Claims, func(c Claim) bool { return c.Session != session })
	work.readAt = clock.Now()
	err = s.hot.QueryRow(ctx, `
		SELECT schedule_now(), ARRAY(SELECT id FROM schedule_open_stage_task WHERE outcome = 'running' AND session_id = $1)`,
		session).Scan(&work.now, &work.Tries)
	return work, wrap("reading the running tries", err)
}
