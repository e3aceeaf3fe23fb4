package dealer

import (
	"context"
	"log/slog"
	"sync"

	"taierd/internal/store"
)

type sidelineStore interface {
	TendDays(context.Context) (woke bool, err error)
	LookAtJobsSetAside(context.Context) (store.LongLook, error)
}

// sideline looks after what rounds leave out in order to stay short: the days that rest, and the jobs with many parents.
// It runs beside the loop.
type sideline struct {
	store     sidelineStore
	onSensing func()
	log       *slog.Logger

	wakeTending, wakeLooking chan struct{}
	// news asks the loop for a round.
	news chan struct{}
}

func newSideline(db sidelineStore, onSensing func(), log *slog.Logger) *sideline {
	return &sideline{
		store: db, onSensing: onSensing, log: log,
		wakeTending: make(chan struct{}, 1), wakeLooking: make(chan struct{}, 1), news: make(chan struct{}, 1),
	}
}

// run returns when ctx has ended.
func (s *sideline) run(ctx context.Context) {
	var parts sync.WaitGroup
	parts.Go(func() { repeat(ctx, pollInterval, s.wakeTending, s.logging("old days could not be tended", s.tend)) })
	parts.Go(func() {
		repeat(ctx, pollInterval, s.wakeLooking, s.logging("jobs with many parents could not be read", s.look))
	})
	parts.Wait()
}

func (s *sideline) requestTending() { notify(s.wakeTending) }
func (s *sideline) requestLook()    { notify(s.wakeLooking) }

// logging logs each new cause for which a step fails. The loop tells of a database that is away.
func (s *sideline) logging(message string, step func(context.Context) error) func(context.Context) {
	var outage store.Outage
	return func(ctx context.Context) {
		err := step(ctx)
		switch {
		case err == nil:
			outage.Succeed()
		case ctx.Err() == nil && !store.Unavailable(err) && outage.Fail(err):
			s.log.Error(message, "error", err)
		}
	}
}

func (s *sideline) tend(ctx context.Context) error {
	woke, err := s.store.TendDays(ctx)
	if woke {
		notify(s.news)
	}
	return err
}

func (s *sideline) look(ctx context.Context) error {
	for {
		look, err := s.store.LookAtJobsSetAside(ctx)
		if err != nil || !look.Looked {
			return err
		}
		notify(s.news)
		if look.Sensing {
			s.onSensing()
		}
	}
}
