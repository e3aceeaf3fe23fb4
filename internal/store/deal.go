package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
)

// RoundInput is what a node brings to a round of dealing.
type RoundInput struct {
	Session      Session
	FreeSlots    int
	CatchupGrace time.Duration
	QueueTurns   *job.QueueTurns
	// TakeAll leaves nothing for other nodes.
	TakeAll bool
	// CrowdedQueues are those of the last round's result.
	CrowdedQueues []job.QueueID
	// Completions are recorded first, which saves a commit between a parent and its child.
	Completions []Completion
}

// RoundResult is what a round has done.
type RoundResult struct {
	Claims []Claim
	// Passed counts the jobs with nothing to run, which have succeeded with no claim.
	Passed int
	// SetAside says that some jobs await LookAtJobsSetAside.
	SetAside bool
	// Next is how long until another round has something to do, unless a job ends first.
	Next time.Duration
	// Moved says that some job changed.
	Moved bool
	// Sensing says that some jobs now wait for checks of their conditions.
	Sensing bool
	// LeftForPeer says that some jobs were left for other nodes to start.
	LeftForPeer bool
	// LaneLackingSlot is the first lane with a job that lacks only a free worker slot on this node, if any has.
	LaneLackingSlot *job.Lane
	// CrowdedQueues are those whose heads had jobs of a team at its limit. The next round reads further into them.
	CrowdedQueues []job.QueueID
}

// roundSize bounds how many due jobs one round looks at.
const roundSize = 1000

// Deal runs one round: it wakes the jobs whose parents ended, reads those that are due or in line, has job.Round
// decide, and claims for the node those that may start.
func (s *Store) Deal(ctx context.Context, input RoundInput) (result RoundResult, err error) {
	locks := lockCompletions.shared() + lockDeal.exclusive()
	err = s.transactInBatches(ctx, locks, func(locked Tx, first *pgx.Batch) (*pgx.Batch, error) {
		tx := DealTx{locked}
		round := &job.Round{Moment: job.Moment{Grace: input.CatchupGrace}, QueueTurns: input.QueueTurns}
		read, err := tx.loadRound(ctx, input, round, first)
		if err != nil {
			return nil, wrap("reading a round", err)
		}
		changes := round.Decide()
		result = RoundResult{
			Moved: len(changes) > 0, SetAside: read.setAside, LeftForPeer: round.LeftForPeer, LaneLackingSlot: round.LaneLackingSlot,
		}

		batch := &pgx.Batch{}
		onlyStarts := tx.queueDecisions(batch, input.Session, changes, &result)
		result.CrowdedQueues = queueNewTeamLines(batch, changes)
		result.Sensing = tx.queueWaitSteps(batch, changes)
		// What moved may have let more move, unless all that happened is that jobs took worker slots.
		if !read.moreToDo && (!result.Moved || onlyStarts && round.StartsOnlyUseRoom()) {
			batch.Queue(selectNextDue).QueryRow(into(&result.Next))
		}
		startsRerun := slices.ContainsFunc(changes, func(c job.Change) bool { return c.Status == job.Running && c.Candidate.Rerun })
		if len(changes) <= changesWithCommit && !startsRerun {
			return batch, nil
		}
		if err := tx.send(ctx, batch); err != nil {
			return nil, wrap("writing a round", err)
		}
		return &pgx.Batch{}, tx.dropOutdatedPartitions(ctx, result.Claims)
	})
	return result, err
}

// changesWithCommit is how many changes are few enough to be sent together with their COMMIT.
const changesWithCommit = 100

const selectNextDue = `
	SELECT CASE WHEN (SELECT min(id) FROM schedule_deferred_wakeup) IS NOT NULL THEN interval '0'
	            ELSE COALESCE(min(due_at) - schedule_now(), interval '24 hours') END
	FROM schedule_awake_job WHERE due_at IS NOT NULL`

// queueDecisions writes a round's changes, and reports whether they all start attempts.
func (tx DealTx) queueDecisions(batch *pgx.Batch, session Session, changes []job.Change, result *RoundResult) (onlyStarts bool) {
	var starts, passes []*job.Candidate
	var restarts []job.Key
	var others []job.Change
	var leftLines []job.TaskID
	for _, change := range changes {
		if change.Status != job.Running {
			others = append(others, change)
			if change.LeavesLine() {
				leftLines = append(leftLines, change.Candidate.Task)
			}
			continue
		}
		if change.Candidate.NeedsSlot || tx.Shadow() { // a shadow's node says why it ran nothing
			starts = append(starts, change.Candidate)
		} else {
			passes = append(passes, change.Candidate)
		}
		if change.Candidate.Attempted {
			restarts = append(restarts, change.Key)
		}
	}

	if others != nil {
		tx.queueChanges(batch, others)
	}
	if leftLines != nil {
		tx.queueReleaseNext(batch, leftLines)
	}
	if restarts != nil {
		tx.queueArchive(batch, restarts)
	}
	if starts != nil {
		tx.queueStarts(batch, session, starts, &result.Claims)
	}
	if passes != nil {
		tx.queuePasses(batch, session, passes)
		result.Passed = len(passes)
	}
	return others == nil
}
