package body

import (
	"context"
	"errors"

	"taierd/internal/job"
)

// Stop is a cause for cancelling the context of some work. It becomes the result of that work.
type Stop struct {
	Outcome job.Outcome
	Cause   string
}

func (s Stop) Error() string { return s.Cause }

// Result returns the result of work that was stopped for this cause.
func (s Stop) Result() job.Result { return job.Result{Outcome: s.Outcome, Cause: s.Cause} }

// LeaseLapsed stops the work of a node that has lost its lease.
var LeaseLapsed = Stop{Outcome: job.OutcomeLost, Cause: "its node could not renew its lease, and killed it"}

// Stopped returns the result of work whose context has ended. If the cause is not a Stop, the node's session has ended.
func Stopped(ctx context.Context) job.Result {
	if stop, ok := errors.AsType[Stop](context.Cause(ctx)); ok {
		return stop.Result()
	}
	return job.Result{Outcome: job.OutcomeLost, Cause: "its node was taken for dead while it ran"}
}

// CouldNotStart returns the result of work that an error kept from starting.
func CouldNotStart(err error) job.Result {
	return job.Result{Outcome: job.OutcomeFailed, Cause: "it could not start: " + err.Error()}
}
