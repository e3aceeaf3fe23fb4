package dealer

import (
	"context"

	"github.com/cenkalti/backoff/v5"

	"taierd/internal/store"
)

// retryWhileUnavailable repeats a call of the store for as long as the database is away, or until ctx ends.
func retryWhileUnavailable(ctx context.Context, call func() error) error {
	try := func() (struct{}, error) {
		err := call()
		if err != nil && !store.Unavailable(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}
	const noTimeLimit = 0
	_, err := backoff.Retry(ctx, try, backoff.WithBackOff(backoff.NewConstantBackOff(retryPause)), backoff.WithMaxElapsedTime(noTimeLimit))
	return err
}
