package dealer

import (
	"context"
	"sync"

	"taierd/internal/store"
)

const (
	// maxWithRound is how many completions go with a round. More are recorded beside the next one, on another core.
	maxWithRound = 200
	// maxPending completions make the loop wait until the batch before them is recorded.
	maxPending = 1500
)

type completionStore interface {
	Finish(context.Context, []store.Completion) error
}

// completer holds the completions of attempts until they are recorded. That happens in one of three ways:
//
//   - A few go with the next round of jobs, which saves a commit between a parent and its child.
//   - A large batch is recorded in the background, while the loop goes on dealing.
//   - All are recorded at once when the loop cannot wait for a round.
//
// After a failure they stay pending. The store ignores one that it has recorded already, so a repeat is safe.
type completer struct {
	store      completionStore
	goroutines *sync.WaitGroup
	// onRecorded is called on the loop, once for each batch that is known to be stored.
	onRecorded func([]store.Completion)

	incoming chan store.Completion // from the workers
	pending  []store.Completion

	background     []store.Completion // the batch that is being recorded in the background, or nil
	backgroundErr  chan error         // its result
	backgroundDone chan struct{}      // wakes the loop when that result is there
}

func newCompleter(db completionStore, goroutines *sync.WaitGroup, onRecorded func([]store.Completion)) *completer {
	return &completer{
		store:          db,
		goroutines:     goroutines,
		onRecorded:     onRecorded,
		incoming:       make(chan store.Completion, maxPending),
		backgroundErr:  make(chan error, 1),
		backgroundDone: make(chan struct{}, 1),
	}
}

// submit hands a completion to the loop, unless ctx ends first. It is the only method that workers may call.
func (c *completer) submit(ctx context.Context, completion store.Completion) {
	select {
	case c.incoming <- completion:
	case <-ctx.Done():
	}
}

func (c *completer) add(completion store.Completion) { c.pending = append(c.pending, completion) }

// forRound returns the completions that the next round should record: all that are pending, or none if they are many.
func (c *completer) forRound() []store.Completion {
	if len(c.pending) > maxWithRound {
		return nil
	}
	return c.pending
}

func (c *completer) markPendingRecorded() {
	batch := c.pending
	c.pending = nil
	c.onRecorded(batch)
}

// record stores all completions if all is set. Otherwise it only starts to store those that are too many for a round.
// It reports whether any completion has been stored since it last ran.
func (c *completer) record(ctx context.Context, all bool) (recorded bool, _ error) {
	mustWait := all || len(c.pending) > maxPending
	if c.background != nil && (mustWait || len(c.backgroundErr) > 0) {
		if err := c.awaitBackground(); err != nil {
			return false, err
		}
		recorded = true
	}
	for len(c.incoming) > 0 {
		c.add(<-c.incoming)
	}
	if all && len(c.pending) > 0 {
		if err := c.store.Finish(ctx, c.pending); err != nil {
			return recorded, err
		}
		c.markPendingRecorded()
		return true, nil
	}
	if len(c.pending) > maxWithRound && c.background == nil {
		c.recordInBackground(ctx)
	}
	return recorded, nil
}

func (c *completer) recordInBackground(ctx context.Context) {
	batch := c.pending
	c.pending = nil
	c.background = batch
	c.goroutines.Go(func() {
		c.backgroundErr <- c.store.Finish(ctx, batch)
		notify(c.backgroundDone)
	})
}

// awaitBackground waits for the batch in the background. If that has failed, it is pending again.
func (c *completer) awaitBackground() error {
	err := <-c.backgroundErr
	batch := c.background
	c.background = nil
	if err != nil {
		c.pending = append(batch, c.pending...)
		return err
	}
	c.onRecorded(batch)
	return nil
}

// notify leaves a wake-up in a channel with room for one, unless one is there already.
func notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
