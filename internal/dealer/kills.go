package dealer

import (
	"context"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/store"
)

// killPollGap is the least time between two polls, however busy the loop is.
const killPollGap = pollInterval / 2

type killStore interface {
	AttemptsToKill(context.Context, store.Session) ([]store.AttemptToKill, error)
}

// killPoller stops the attempts that people have asked to kill. Such a request may have gone to any node,
// so it is stored on the job's row, and the node that runs the job looks for it.
type killPoller struct {
	store    killStore
	session  store.Session
	attempts *openAttempts
	lastPoll time.Time
}

// requestPoll has the next poll ask the store, however recent the last one is.
func (k *killPoller) requestPoll() { k.lastPoll = time.Time{} }

func (k *killPoller) poll(ctx context.Context) error {
	if k.attempts.count() == 0 || time.Since(k.lastPoll) < killPollGap {
		return nil
	}
	k.lastPoll = time.Now()
	kills, err := k.store.AttemptsToKill(ctx, k.session)
	if err != nil {
		return err
	}
	for _, kill := range kills {
		k.attempts.stop(kill.Attempt, body.Stop{Outcome: job.OutcomeKilled, Cause: kill.Cause})
	}
	return nil
}
