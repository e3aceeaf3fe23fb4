package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// RoundInput is what a node brings to a round of dealing.
type RoundInput struct {
	Session      Session
	FreeSlots    int // slots
	CatchupGrace time.Duration
	QueueTurns   *job.QueueTurns
	// TakeAll leaves nothing for other nodes.
	TakeAll bool
	// Completions are recorded first, which saves a commit between a parent and its child.
	Completions []Completion
}

// RoundResult is the result of a round.
type RoundResult struct {
	Claims []Claim
	// Next is how long until another round has something to do, unless a job ends first.
	Next time.Duration
	// Moved says that some job changed.
	Moved bool
	// Left says that some jobs were left for other nodes to start.
	Left bool
	// Wanting is the first lane with a job that lacks only a free slot on this node, if any has.
	Wanting *job.Lane
}

const (
	// roundSize bounds how many due jobs one round looks at.
	roundSize = 1000
	forever   = 24 * time.Hour
)

// Deal runs one round: it wakes the jobs whose parents ended, looks at those that
// are due or in line, and claims for the node those that may start.
func (s *Store) Deal(ctx context.Context, hand RoundInput) (dealt RoundResult, err error) {
	err = s.locking(ctx, shareEndings+takeDeal, func(tx pgx.Tx) error {
		round := &job.Round{Moment: job.Moment{Grace: hand.CatchupGrace}, Turns: hand.QueueTurns}
		more, err := s.loadRound(ctx, tx, hand, round)
		if err != nil {
			return err
		}
		var starts []*job.Candidate
		var others []job.Change
		for _, change := range round.Decide() {
			if change.Status == job.Running {
				starts = append(starts, change.Candidate)
			} else {
				others = append(others, change)
			}
		}
		dealt.Left, dealt.Wanting, dealt.Moved = round.Left, round.Wanting, len(starts)+len(others) > 0
		var batch pgx.Batch
		saveChanges(&batch, others)
		if tasks := leftTheirLines(others); tasks != nil {
			batch.Queue(unholdOldest(`id = ANY($1)`), tasks)
		}
		s.claim(&batch, hand.Session, starts, &dealt.Claims)
		// What moved may have let more move, unless all that happened is that commands took slots.
		if !more && len(others) == 0 && (len(starts) == 0 || round.Plain()) {
			batch.Queue(selectNext, forever).QueryRow(func(row pgx.Row) error { return row.Scan(&dealt.Next) })
		}
		if batch.Len() == 0 {
			return nil
		} else if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		return startAfresh(ctx, tx, dealt.Claims)
	})
	return dealt, err
}

// leftTheirLines returns the tasks of the jobs that go back to waiting, and that others may be held behind.
func leftTheirLines(changes []job.Change) (tasks []job.TaskID) {
	for _, c := range changes {
		if c.Status == job.Waiting && c.Candidate.Status != job.Waiting && c.Candidate.Overlap != job.OverlapAllow {
			tasks = append(tasks, c.Candidate.Task)
		}
	}
	return tasks
}

const selectNext = `
	SELECT CASE WHEN (SELECT min(id) FROM schedule_deferred_wakeup) IS NOT NULL THEN interval '0'
	            ELSE COALESCE(min(due_at) - schedule_now(), $1) END
	FROM schedule_open_job WHERE due_at IS NOT NULL`

// saveChanges writes the changes that start no attempt.
func saveChanges(batch *pgx.Batch, changes []job.Change) {
	if len(changes) == 0 {
		return
	}
	var k keys
	watchTasks, watchTimes := make([]*job.TaskID, len(changes)), make([]*time.Time, len(changes))
	for i, c := range changes {
		if k.add(c.Key); c.Watch != nil {
			watchTasks[i], watchTimes[i] = &c.Watch.Task, &c.Watch.At
		}
	}
	batch.Queue(`
		WITH changed AS (
			UPDATE schedule_open_job j SET
				status = c.status::job_status, reason = NULLIF(c.reason, ''), ready = c.ready, looked = j.looked OR NOT c.unseen,
				due_at = CASE WHEN c.early THEN j.scheduled_at WHEN c.soon THEN schedule_now() + interval '1 second' END,
				watch_task_id = c.watch_task_id, watch_at = c.watch_at,
				ended_at = CASE WHEN c.final THEN schedule_now() END, inherited = NULLIF(c.inherited, false),
				queued_at = CASE WHEN c.status = 'queued' THEN COALESCE(j.queued_at, (SELECT schedule_now())) WHEN c.status = 'retrying' THEN j.queued_at END
			FROM unnest($1::bigint[], $2::date[], $3::text[], $4::text[], $5::boolean[], $6::boolean[], $7::boolean[],
			            $8::boolean[], $9::integer[], $10::timestamptz[], $11::boolean[], $12::boolean[])
			     c (id, day, status, reason, ready, early, unseen, final, watch_task_id, watch_at, inherited, soon)
			WHERE j.id = c.id AND j.day = c.day
			RETURNING j.task_id, j.scheduled_at, j.status, c.final
		)`+wakeChildren,
		k.ids, k.days,
		column(changes, func(c job.Change) string { return string(c.Status) }),
		column(changes, func(c job.Change) string { return c.Reason }),
		column(changes, func(c job.Change) bool { return c.Ready }),
		column(changes, func(c job.Change) bool { return c.Early }),
		column(changes, func(c job.Change) bool { return c.Unseen }),
		column(changes, func(c job.Change) bool { return c.Status.Final() }),
		watchTasks, watchTimes,
		column(changes, func(c job.Change) bool { return c.Inherited }),
		column(changes, func(c job.Change) bool { return c.Soon }))
}
