package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/refusal"
	"taierd/internal/store"
)

func TestAStepOfTheStartIsRetriedAFewTimesAndOnlyInAnOutage(t *testing.T) {
	for stepErr, wantTries := range map[error]int{nil: 1, refusal.Conflict("no"): 1, io.ErrUnexpectedEOF: 5} {
		synctest.Test(t, func(t *testing.T) {
			n := &node{Daemon: &Daemon{Log: slog.New(slog.DiscardHandler)}, identity: store.Node{Lease: time.Minute}}
			tries := 0
			err := n.retryStartStep(t.Context(), func() error {
				tries++
				return stepErr
			})
			if !errors.Is(err, stepErr) || tries != wantTries {
				t.Errorf("%v: got %v after %d tries", stepErr, err, tries)
			}
		})
	}
}

func TestRetryGoesOnUntilADrainWhichIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, drain := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Hour, func() { drain(errDrainRequested) })
		err := retry(ctx, time.Second, func() error { return io.ErrUnexpectedEOF }, store.Unavailable)
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}
