package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"taierd/internal/engine"
	"taierd/internal/job"
	"taierd/internal/task"
)

// call makes a body that is not a shell's ready to run.
func (r *Runner) call(w Work) (*engine.Call, error) {
	c := &engine.Call{Body: w.Spec.RenderBody(w.Body, w.Times), Variables: w.Variables, Log: w.Log, Identity: w.Identity, IdempotencyKey: w.IdempotencyKey}
	if w.Body.Connection == "" {
		return c, nil
	}
	var known bool
	if c.Connection, known = r.Connections[w.Body.Connection]; !known {
		return nil, fmt.Errorf("connection %s is not in this node's configuration", w.Body.Connection)
	}
	if name := c.Connection.PasswordSecret; name != "" {
		secrets, err := r.Secrets.Read([]string{name})
		if err != nil {
			return nil, err
		}
		c.Password = secrets[name]
	}
	return c, c.Body.Suits(c.Connection.Engine)
}

// remote runs a body within the daemon, so it keeps the lease's limit itself.
func (r *Runner) remote(ctx context.Context, c *engine.Call, env map[string]string, ledger engine.Ledger) job.Result {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	lapse := func() {
		if r.Lapsed() {
			cancel(lapsed)
		}
	}
	lapse()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(50 * time.Millisecond):
				lapse()
			}
		}
	}()
	var err error
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case c.Body.HTTP != nil:
		err = c.HTTP(ctx)
	case c.Connection.Engine == task.SparkCluster:
		err = c.SparkCluster(ctx, env, ledger, func() bool { return Stopped(ctx).Outcome.Loss() })
	default:
		err = c.SQL(ctx)
	}
	switch _, unknown := errors.AsType[engine.Unknown](err); {
	case err == nil:
		return job.Result{Outcome: job.OutcomeSucceeded}
	case ctx.Err() != nil && (!unknown || Stopped(ctx).Outcome.Loss()):
		return Stopped(ctx)
	case unknown:
		fmt.Fprintln(c.Log, err)
		return job.Result{Outcome: job.OutcomeUnknown, Cause: err.Error()}
	}
	fmt.Fprintln(c.Log, err)
	return job.Result{Outcome: job.OutcomeFailed, Cause: engine.Summary(err)}
}
