package dealer

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/store"
	"taierd/internal/task"
)

// The tests of this package run under testing/synctest. Its clock is fake, so time.Sleep returns as soon as every
// goroutine is blocked, and synctest.Wait waits for just that.

const ownSession store.Session = 7

var (
	// errAway counts as an outage of the database, and errRefused does not.
	errAway    = io.ErrUnexpectedEOF
	errRefused = errors.New("the database refuses")

	succeeded = job.Result{Outcome: job.OutcomeSucceeded}
)

func attemptOf(id job.ID) store.Attempt { return store.Attempt{Key: job.Key{ID: id}, Number: 1} }

func commandClaim(id job.ID) store.Claim {
	return store.Claim{Attempt: attemptOf(id), Session: ownSession, NeedsSlot: true}
}

func virtualClaim(id job.ID) store.Claim {
	return store.Claim{Attempt: attemptOf(id), Session: ownSession}
}

// successes returns the completions of so many jobs, numbered from first.
func successes(first job.ID, count int) []store.Completion {
	completions := make([]store.Completion, count)
	for i := range completions {
		completions[i] = store.Completion{Attempt: attemptOf(first + job.ID(i)), Result: succeeded}
	}
	return completions
}

func plainSpec(*store.Claim) (*task.Spec, error) {
	return &task.Spec{Name: "t", Retries: 1, RetryDelay: new(cycle.Duration(0)), Body: task.Body{Shell: "true"}}, nil
}

// advance lets time pass, and waits for all that happens in it.
func advance(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// fakeLock guards the fields of a fake that goroutines call on their own timers. The fake's methods take it,
// and the test holds it whenever it is not waiting, so that it can read and set those fields freely.
type fakeLock struct{ mu sync.Mutex }

func (l *fakeLock) holdDuring(t *testing.T) {
	l.mu.Lock()
	t.Cleanup(l.mu.Unlock)
}

func (l *fakeLock) advance(duration time.Duration) {
	l.mu.Unlock()
	defer l.mu.Lock()
	advance(duration)
}

// settle lets the goroutines run until all are blocked, with no time passing.
func (l *fakeLock) settle() { l.advance(0) }

type fakeLease struct{ lapsed atomic.Bool }

func (l *fakeLease) Lapsed() bool { return l.lapsed.Load() }

// testLifetime is a Lifetime with the means to end each part of it.
type testLifetime struct {
	Lifetime
	stopClaiming  context.CancelFunc
	stopRunning   context.CancelCauseFunc
	stopRecording context.CancelCauseFunc
}

func newTestLifetime(t *testing.T) *testLifetime {
	l := &testLifetime{}
	l.Claiming, l.stopClaiming = context.WithCancel(t.Context())
	l.Running, l.stopRunning = context.WithCancelCause(t.Context())
	l.Recording, l.stopRecording = context.WithCancelCause(t.Context())
	return l
}

// logLines collects what is written to it.
type logLines struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logLines) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logLines) logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *logLines) count(message string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.text.String(), message)
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}
