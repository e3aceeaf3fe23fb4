package client

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"

	"taierd/internal/apitypes"
)

var errNotDone = errors.New("not done yet")

// Poll calls check until it reports that it is done, however long that takes. It waits through a restart of the server
// or its database, for up to a minute each time. Any other error from check ends it at once.
func (c *Client) Poll(ctx context.Context, check func() (done bool, err error)) error {
	requireDone := func() (bool, error) {
		done, err := c.retryDuringOutage(ctx, check)
		if err != nil {
			return false, backoff.Permanent(err)
		}
		if !done {
			return false, errNotDone
		}
		return true, nil
	}
	const noLimit = 0
	_, err := backoff.Retry(ctx, requireDone, growingPauses(), backoff.WithMaxElapsedTime(noLimit))
	return err
}

// retryDuringOutage calls check until the server answers it, or has been away for too long.
func (c *Client) retryDuringOutage(ctx context.Context, check func() (bool, error)) (bool, error) {
	try := func() (bool, error) {
		done, err := check()
		if err != nil && !isOutage(err) {
			return false, backoff.Permanent(err)
		}
		return done, err
	}
	return backoff.Retry(ctx, try, growingPauses(), backoff.WithMaxElapsedTime(c.outageLimit))
}

func isOutage(err error) bool {
	if problem, ok := errors.AsType[*apitypes.ProblemDetails](err); ok {
		return problem.Status == http.StatusServiceUnavailable
	}
	return IsUnreachable(err)
}

// growingPauses starts short, so that a quick job is seen to end at once.
func growingPauses() backoff.RetryOption {
	return backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval: 20 * time.Millisecond,
		Multiplier:      2,
		MaxInterval:     500 * time.Millisecond,
	})
}
