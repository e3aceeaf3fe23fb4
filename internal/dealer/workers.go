package dealer

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"taierd/internal/body"
	"taierd/internal/cycle"
	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
)

type workerStore interface {
	handleStore
	valueStore
	Shadow() bool
	ExplainRunning(ctx context.Context, attempt store.Attempt, reason string) error
	TimelineOfClaim(context.Context, store.Claim) (cycle.Timeline, error)
}

type taskExecutor interface {
	Run(context.Context, executor.Task) stage.Report
	ChangedFile(ctx context.Context, spec *task.Spec, files []string, since time.Time) string
}

// workers runs each claimed attempt on a goroutine of its own, and hands its completion to the completer.
type workers struct {
	store      workerStore
	readSpec   specReader
	executor   taskExecutor
	secrets    *secret.Vault
	logs       *logService
	log        *slog.Logger
	lifetime   Lifetime
	goroutines *sync.WaitGroup
	// drive runs an attempt at a staged job to its end.
	drive func(ctx context.Context, claim store.Claim, spec *task.Spec, log io.Writer) job.Result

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
	w.startWorker(claim)
}

// startWorker is apart from start so that only a claim that runs is moved to the heap.
func (w *workers) startWorker(claim store.Claim) {
	ctx, stop := context.WithCancelCause(w.lifetime.Running)
	w.attempts.add(claim.Attempt, openAttempt{holdsSlot: true, staged: claim.Staged, stop: stop})
	w.shares.ServeLine()
	w.goroutines.Go(func() {
		defer stop(nil)
		result := w.runAttempt(ctx, claim)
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
		return body.CouldNotStart(fmt.Errorf("this node cannot read its stored task: %w", err))
	}
	ctx, cancel := executor.WithTimeout(ctx, spec.Timeout)
	defer cancel()
	values, failure := w.resolveValues(ctx, &claim, spec)
	if failure != nil {
		return *failure
	}
	if !claim.Staged {
		report := w.execute(ctx, claim, executor.Task{Spec: spec, Stage: stage.Cut(spec)[0], Values: values})
		return report.Result
	}
	log := w.logs.open(w.lifetime.Recording, spec.Name, store.Log{Attempt: claim.Attempt})
	defer log.close()
	masked := w.secrets.Masker().Writer(log)
	defer masked.Close()
	return w.drive(ctx, claim, spec, masked)
}

// execute runs a plain body or one stage task on this node, and stores its log.
func (w *workers) execute(ctx context.Context, claim store.Claim, t executor.Task) stage.Report {
	log := w.logs.open(w.lifetime.Recording, t.Spec.Name, store.Log{Attempt: claim.Attempt, Try: t.Try})
	defer log.close()
	t.Log = log
	t.Job = claim.ID
	t.Attempt = claim.Number
	t.Reruns = claim.Reruns
	t.Kind = claim.Kind
	t.Times = claim.Times
	if t.Spec.NeedsTimeline(claim.Scheduled) {
		err := retryWhileUnavailable(ctx, func() (err error) {
			t.Times.Timeline, err = w.store.TimelineOfClaim(ctx, claim)
			return err
		})
		if err != nil && ctx.Err() == nil { // if that has ended, the executor reports why
			return stage.Report{Result: body.CouldNotStart(fmt.Errorf("reading its task's scheduled times: %w", err))}
		}
	}
	if claim.Staged { // its driver, which may be another node, has resolved them
		var failure *job.Result
		if t.Values, failure = w.resolveValues(ctx, &claim, t.Spec); failure != nil {
			return stage.Report{Result: *failure}
		}
	}
	t.Handles = func(step string) body.Handles {
		owner := store.Submitter{Attempt: claim.Attempt, Reruns: claim.Reruns, Try: t.Try, Step: step, Partition: t.Key}
		return storedHandles{ctx: w.lifetime.Recording, store: w.store, owner: owner}
	}
	t.OnWaiting = func(reason string) {
		err := w.store.ExplainRunning(ctx, claim.Attempt, reason)
		if err != nil && ctx.Err() == nil {
			w.log.Warn("a job's reason could not be stored", "job", claim.ID, "error", err)
		}
	}
	return w.executor.Run(ctx, t)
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
