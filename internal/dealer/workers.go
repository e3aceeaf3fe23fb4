package dealer

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"taierd/internal/body"
	"taierd/internal/cycle"
	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/joblog"
	"taierd/internal/secret"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/worker"
)

type workerStore interface {
	handleStore
	valueStore
	Shadow() bool
	Files(context.Context, []task.FileHash) (store.Contents, error)
	ExplainRunning(ctx context.Context, attempt store.Attempt, reason string) error
	TimelineOfClaim(context.Context, store.Claim) (cycle.Timeline, error)
}

// workerPool is a worker.Pool, which documents its methods.
type workerPool interface {
	Run(context.Context, worker.Ticket, executor.Task, worker.Services) stage.Report
	Resume(context.Context, worker.ID, worker.Services) stage.Report
	Held() []worker.Ticket
	Forget(worker.ID)
	Detach()
}

func workID(attempt store.Attempt, try stage.TryID) worker.ID {
	return worker.ID{Job: attempt.Key, Attempt: attempt.Number, Try: try}
}

// workers runs each claimed attempt on a goroutine of its own, and hands its completion to the completer.
type workers struct {
	store      workerStore
	readSpec   specReader
	pool       workerPool
	files      awaitedFiles
	secrets    *secret.Vault
	logs       *logService
	log        *slog.Logger
	lifetime   Lifetime
	goroutines *sync.WaitGroup
	// drive runs an attempt at a staged job to its end.
	drive func(ctx context.Context, claim store.Claim, spec *task.Spec, log io.Writer) job.Result
	// offNode takes the attempts and tries that need no worker slot any more.
	offNode    chan<- worker.ID
	handedOver atomic.Bool

	// These are the loop's state. Only start and complete run on the loop.
	attempts    *openAttempts
	completions *completer
	shares      *stage.Shares
}

// start begins an attempt. One with nothing to run is complete at once, and costs no goroutine.
func (w *workers) start(claim store.Claim) {
	if shadow := w.store.Shadow(); shadow || !claim.NeedsSlot {
		result := job.Result{Outcome: job.OutcomeSucceeded}
		if shadow {
			result.Cause = job.ShadowReason
		}
		w.attempts.add(claim.Attempt, openAttempt{})
		w.complete(claim, result)
		return
	}
	w.startWorker(claim, w.runAttempt)
}

// startWorker is apart from start so that only a claim that runs is moved to the heap.
func (w *workers) startWorker(claim store.Claim, run func(context.Context, store.Claim) job.Result) {
	ctx, stop := context.WithCancelCause(w.lifetime.Running)
	w.attempts.add(claim.Attempt, openAttempt{holdsSlot: true, staged: claim.Staged, stop: stop})
	w.shares.ServeLine()
	w.goroutines.Go(func() {
		defer stop(nil)
		result := run(ctx, claim)
		if w.handedOver.Load() { // its result is for the next dealer to find
			return
		}
		w.completions.submit(w.lifetime.Recording, w.completionOf(claim, result))
	})
}

// complete ends an attempt that no worker runs.
func (w *workers) complete(claim store.Claim, result job.Result) {
	w.completions.add(w.completionOf(claim, result))
}

// runAttempt runs a claim within its timeout. Its log is whole in the database before it returns.
func (w *workers) runAttempt(ctx context.Context, claim store.Claim) job.Result {
	spec, err := w.readSpec(&claim)
	if err != nil {
		return unreadableTask(err)
	}
	bound, err := claim.Bind(spec)
	if err != nil {
		return body.CouldNotStart(err)
	}
	ctx, cancel := executor.WithTimeout(ctx, spec.Timeout, 0)
	defer cancel()
	values, failure := w.resolveValues(ctx, &claim, bound)
	if failure != nil {
		return *failure
	}
	if claim.Staged { // its driver compares the task, as it was written, with earlier versions
		return w.driveWithLog(ctx, claim, spec, 0)
	}
	return w.execute(ctx, claim, executor.Task{Spec: bound, Stage: stage.Cut(bound)[0], Values: values}).Result
}

func unreadableTask(err error) job.Result {
	return body.CouldNotStart(fmt.Errorf("this node cannot read its stored task: %w", err))
}

// driveWithLog runs an attempt at a staged job, whose own log has some size so far.
func (w *workers) driveWithLog(ctx context.Context, claim store.Claim, spec *task.Spec, logSize int64) job.Result {
	// The log outlasts the dealer by a moment, so that a restart loses none of its lines.
	storing, stopStoring := context.WithCancel(context.WithoutCancel(ctx))
	defer stopStoring()
	defer context.AfterFunc(w.lifetime.Recording, func() { time.AfterFunc(time.Second, stopStoring) })()

	log := joblog.NewWriter(w.logs.storageOf(storing, spec.Name, store.Log{Attempt: claim.Attempt}), w.logs.keep, logSize)
	defer log.Close()
	masked := w.secrets.Masker().Writer(log)
	defer masked.Close()
	return w.drive(ctx, claim, spec, masked)
}

// execute runs a plain body or one stage task on this node, and stores its log.
func (w *workers) execute(ctx context.Context, claim store.Claim, t executor.Task) stage.Report {
	t.Kind = claim.Kind
	t.Times = claim.Times
	if t.Spec.NeedsTimeline(claim.Scheduled) {
		err := retryWhileUnavailable(ctx, func() (err error) {
			t.Times.Timeline, err = w.store.TimelineOfClaim(ctx, claim)
			return err
		})
		if err != nil && ctx.Err() == nil { // if that has ended, the pool reports why
			return stage.Report{Result: body.CouldNotStart(fmt.Errorf("reading its task's scheduled times: %w", err))}
		}
	}
	if claim.Staged { // its driver, which may be another node, has resolved them
		var failure *job.Result
		if t.Values, failure = w.resolveValues(ctx, &claim, t.Spec); failure != nil {
			return stage.Report{Result: *failure}
		}
	}
	ticket := worker.Ticket{
		ID: workID(claim.Attempt, t.Try), Task: t.Spec.Name, RunAs: t.Spec.RunAs, Reruns: claim.Reruns,
		Partition: t.Key, Races: t.Stage.Speculates(),
	}
	return w.pool.Run(ctx, ticket, t, w.servicesOf(ticket))
}

// completionOf works out what a result makes of its job. A success or a skip needs no look at the task.
func (w *workers) completionOf(claim store.Claim, result job.Result) store.Completion {
	completion := store.Completion{Attempt: claim.Attempt, Result: result}
	if result.Outcome == job.OutcomeSucceeded || result.Outcome == job.OutcomeSkipped {
		completion.NextState = job.Retry{}.After(result, claim.Counts)
	} else {
		completion.NextState = w.afterFailure(claim, result)
	}
	return completion
}

// afterFailure applies the task's retries to an attempt that did not succeed, and logs it.
func (w *workers) afterFailure(claim store.Claim, result job.Result) job.NextState {
	var retry job.Retry
	spec, err := w.readSpec(&claim)
	if err == nil {
		retry = spec.Retry()
	}
	next := retry.After(result, claim.Counts)
	w.log.Warn("an attempt did not succeed",
		"task", spec.Name, "job", claim.ID, "name", job.Name(spec.Name, spec.Timezone, claim.Scheduled),
		"attempt", claim.Number, "outcome", result.Outcome, "status", next.Status)
	return next
}
