package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"taierd/internal/store"
)

// wakeup wakes a loop. Many sends while that loop is busy wake it once.
type wakeup chan struct{}

func newWakeup() wakeup { return make(wakeup, 1) }

func (w wakeup) send() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// pause returns after a duration, or sooner if ctx ends or wake delivers. wake may be nil.
func pause(ctx context.Context, duration time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(duration):
	}
}

// retry repeats a step at an interval for as long as its error is transient, or until ctx ends.
func retry(ctx context.Context, interval time.Duration, step func() error, transient func(error) bool, more ...backoff.RetryOption) error {
	try := func() (struct{}, error) {
		err := step()
		if err != nil && !transient(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}
	const noTimeLimit = 0
	options := []backoff.RetryOption{backoff.WithBackOff(backoff.NewConstantBackOff(interval)), backoff.WithMaxElapsedTime(noTimeLimit)}
	_, err := backoff.Retry(ctx, try, append(options, more...)...)
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return ctx.Err() // a cause such as errDrainRequested is no failure of the daemon
	}
	return err
}

// retryStartStep repeats a step of the start a few times, since the other nodes end the transactions of one that stalls.
func (n *node) retryStartStep(ctx context.Context, step func() error) error {
	const maxTries = 5
	warn := func(err error, _ time.Duration) {
		n.Log.Warn("the start is held up, and is being retried", "error", err)
	}
	return retry(ctx, n.renewInterval(), step, store.Unavailable, backoff.WithMaxTries(maxTries), backoff.WithNotify(warn))
}
