package daemon

import (
	"context"
	"errors"
	"time"

	"taierd/internal/body"
	"taierd/internal/dealer"
	"taierd/internal/job"
)

var errDrainRequested = errors.New("a person asked the node to drain")

// shutdown is what steers the end of a node that has stopped claiming jobs.
type shutdown struct {
	cause         error
	signal        <-chan struct{} // closed at the first SIGTERM or SIGINT
	stopNow       <-chan struct{} // closed at the second
	interruptJobs context.CancelCauseFunc
}

// shutDown gives the running jobs time to end, interrupts those that are left, and waits for their results.
// alive ends, and cuts each wait short, as soon as the dealer has recorded its last result.
func (n *node) shutDown(alive context.Context, s shutdown) {
	n.wakeLease.send() // which tells the other nodes that this one is draining
	if errors.Is(s.cause, dealer.ErrRestart) {
		<-alive.Done()
		return
	}
	drainTime := time.Duration(n.DrainTimeout)
	graceTime := time.Duration(n.KillGrace) + 10*time.Second

	drained := false
	if errors.Is(s.cause, errDrainRequested) {
		drained = n.awaitRequestedDrain(alive, s.signal)
	}
	if drained {
		drainTime = 0
	} else {
		n.Log.Info("draining; a second signal interrupts running jobs at once", "drain_timeout", drainTime)
	}
	notifyStopping(drainTime + graceTime)
	pause(alive, drainTime, s.stopNow)
	s.interruptJobs(body.Stop{Outcome: job.OutcomeInterrupted, Cause: "its node was shut down while it ran"})
	n.awaitResults(alive, graceTime, s.stopNow)
}

// awaitRequestedDrain waits until the jobs have ended, or the timeout of the request has passed.
// It returns false if a signal came first.
func (n *node) awaitRequestedDrain(alive context.Context, signal <-chan struct{}) (drained bool) {
	n.Log.Info("draining, as asked; the node stops when its jobs have ended")
	select {
	case <-alive.Done():
	case <-n.drainOverdue:
	case <-signal:
		return false
	}
	return true
}

// awaitResults gives interrupted jobs time to end and be recorded. After a second signal,
// it does not wait for a database that has stopped answering, or whose clock is in doubt.
func (n *node) awaitResults(alive context.Context, graceTime time.Duration, stopNow <-chan struct{}) {
	const maxSilence = 2 * time.Second
	waiting, cancel := context.WithTimeout(alive, graceTime)
	defer cancel()
	pause(waiting, graceTime, stopNow)
	for waiting.Err() == nil {
		pause(waiting, maxSilence, nil)
		if n.renewals.silence() > maxSilence || n.db.ClockJump() != nil {
			return
		}
	}
}
