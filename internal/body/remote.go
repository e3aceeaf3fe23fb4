package body

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"taierd/internal/job"
	"taierd/internal/retryafter"
)

// CancelTimeout is how long a server gets to confirm that it has stopped some work.
const CancelTimeout = 10 * time.Second

const leaseCheckInterval = 50 * time.Millisecond

// RunRemote is for the kinds whose work another server does, with no command on this node. It turns the error of
// call into a result. No supervisor watches such work, so it also cancels call when the node's lease lapses.
//
// call must return only once the server has stopped working, or has been asked to and did not answer.
func (w *Work) RunRemote(ctx context.Context, call func(context.Context) error) job.Result {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if w.lease.Lapsed() {
		cancel(LeaseLapsed)
	}
	if ctx.Err() != nil {
		return Stopped(ctx)
	}
	go cancelOnLapse(ctx, w.lease, cancel)

	err := call(ctx)
	if err == nil {
		result := job.Result{Outcome: job.OutcomeSucceeded}
		if w.Body.Image != "" {
			result.ExitCode = new(0)
		}
		return result
	}
	_, unknown := errors.AsType[UnknownOutcome](err)
	// An unknown outcome is reported even after a kill or a timeout. After a loss, the next attempt looks for itself.
	if ctx.Err() != nil && (!unknown || Stopped(ctx).Outcome.Loss()) {
		return Stopped(ctx)
	}
	if exit, exited := errors.AsType[ExitError](err); exited {
		return job.Result{Outcome: job.OutcomeFailed, ExitCode: &exit.Code, Cause: exit.Error()}
	}
	w.Logf("%v", err)
	if unknown {
		return job.Result{Outcome: job.OutcomeUnknown, Cause: err.Error()}
	}
	return job.Result{Outcome: job.OutcomeFailed, Cause: withoutData(err), RetryAfter: retryafter.Wait(err)}
}

func cancelOnLapse(ctx context.Context, lease Lease, cancel context.CancelCauseFunc) {
	ticker := time.NewTicker(leaseCheckInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if lease.Lapsed() {
				cancel(LeaseLapsed)
			}
		}
	}
}

// Pause returns after a duration, or sooner if ctx ends.
func Pause(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

// UnknownOutcome is the error for work that may have succeeded, may have failed, or may still be running.
type UnknownOutcome string

func (e UnknownOutcome) Error() string { return "its outcome cannot be known: " + string(e) }

// ExitError is the end of a program in a container that has failed.
type ExitError struct {
	Code int
	// OutOfMemory says that the engine has confirmed that.
	OutOfMemory bool
}

func (e ExitError) Error() string {
	const killed = 137
	switch {
	case e.OutOfMemory:
		return fmt.Sprintf("exit code %d: it ran out of memory; raise memory in its resources", e.Code)
	case e.Code == killed:
		return "exit code 137: it was killed by SIGKILL"
	}
	return fmt.Sprint("exit code ", e.Code)
}

// DataError is an error whose text may quote a table's rows. That text goes only to the log.
type DataError struct {
	Err error
	// Summary stands in for it in a job's reason, which leaves the system in alerts.
	Summary string
}

func (e DataError) Error() string { return e.Err.Error() }

func (e DataError) Unwrap() error { return e.Err }

// withoutData returns the text of an error, with the summary of a DataError in place of that error's own text.
func withoutData(err error) string {
	if quoting, found := errors.AsType[DataError](err); found {
		return strings.Replace(err.Error(), quoting.Error(), quoting.Summary, 1)
	}
	return err.Error()
}
