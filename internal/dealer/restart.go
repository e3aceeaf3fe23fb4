package dealer

import (
	"context"
	"fmt"
	"time"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/worker"
)

// A restart hands running work from one dealer to the next. The worker process holds each plain attempt and each try.
// The driver of a staged job needs only its stored tries. The next session takes all of those over when it joins
// (store.CarriedWork). An attempt that was claimed, and had not reached the worker, is lost.

// handoverLimit is how long a restart waits for claimed attempts to reach the worker.
const handoverLimit = 10 * time.Second

// canHandOver reports whether the next dealer would find all that is open here.
func (l *loop) canHandOver() bool {
	open := l.attempts.count() + l.stages.tasks.count()
	return open == len(l.workers.pool.Held())+len(l.stages.drivers)
}

func (l *loop) handOver() {
	l.workers.handedOver.Store(true)
	l.workers.pool.Detach()
}

// takeOver goes on with what the last dealer left.
func (l *loop) takeOver() {
	tickets := map[worker.ID]worker.Ticket{}
	for _, ticket := range l.workers.pool.Held() {
		tickets[ticket.ID] = ticket
		if ticket.ID.Try == 0 {
			continue
		}
		resume := func(ctx context.Context) stage.Report {
			return l.workers.pool.Resume(ctx, ticket.ID, l.workers.servicesOf(ticket))
		}
		l.stages.tasks.follow(ticket.ID, ticket.Races, resume, l.stages.onTryEnd)
	}
	for _, claim := range l.Carried.Claims {
		l.workers.startWorker(claim, func(ctx context.Context, claim store.Claim) job.Result {
			return l.workers.resumeAttempt(ctx, claim, tickets[workID(claim.Attempt, 0)], l.Carried.Age(claim))
		})
	}
}

// resumeAttempt is runAttempt for one that has run for some time already. A staged job has no ticket.
func (w *workers) resumeAttempt(ctx context.Context, claim store.Claim, ticket worker.Ticket, age time.Duration) job.Result {
	spec, specErr := w.readSpec(&claim)
	ctx, cancel := executor.WithTimeout(ctx, spec.Timeout, age)
	defer cancel()
	if !claim.Staged {
		return w.pool.Resume(ctx, ticket.ID, w.servicesOf(ticket)).Result
	}
	if specErr != nil {
		return unreadableTask(specErr)
	}
	if _, failure := w.resolveValues(ctx, &claim, spec); failure != nil {
		return *failure
	}
	var logSize int64
	err := retryWhileUnavailable(w.lifetime.Recording, func() (err error) {
		logSize, err = w.logs.store.LogSize(w.lifetime.Recording, store.Log{Attempt: claim.Attempt})
		return err
	})
	if err != nil {
		return body.CouldNotStart(fmt.Errorf("going on after a restart: %w", err))
	}
	return w.driveWithLog(ctx, claim, spec, logSize)
}
