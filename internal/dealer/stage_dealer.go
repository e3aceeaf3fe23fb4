package dealer

import (
	"context"
	"maps"
	"slices"
	"time"

	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/runner"
	"taierd/internal/stage"
	"taierd/internal/store"
)

// stageDealer drives this node's staged jobs, and runs its share of all jobs' stage tasks.
// Like the rest of the dealer's state, its own is touched only by the dealer's loop.
type stageDealer struct {
	dealer  *JobDealer
	news    chan func() // changes, for the loop to make
	drivers map[job.ID]*driver
	tries   map[stage.TryID]*try // until its end is recorded
	sets    map[store.SetKey]*taskSet
	endings []store.TryCompletion // not yet recorded
	shares  stage.Shares

	due     time.Time // of the next round
	heeded  time.Time // for tries to kill, and those of dead nodes
	offered bool      // the last round saw tasks that nobody had taken
	doubt   bool      // a round failed, and may have committed all the same
}

type try struct {
	job  job.ID
	stop context.CancelCauseFunc
}

// taskSet is what the tasks of one set have in common.
type taskSet struct {
	claim store.Claim
	task  executor.Task
}

func newStageDealer(d *JobDealer) *stageDealer {
	return &stageDealer{
		dealer: d, news: make(chan func(), 1024),
		drivers: map[job.ID]*driver{}, tries: map[stage.TryID]*try{}, sets: map[store.SetKey]*taskSet{},
	}
}

// tell has the loop make a change, and then run a round.
func (s *stageDealer) tell(life Life, change func()) {
	select {
	case s.news <- change:
	case <-life.Record.Done():
	}
}

func (s *stageDealer) hear(change func()) {
	change()
	s.due = time.Time{}
}

// adopt frees the slot that the job was admitted with. Its first task has the first call on it.
func (s *stageDealer) adopt(d *driver) {
	s.drivers[d.claim.ID] = d
	s.dealer.release(d.claim.Attempt)
}

// step runs a round if one is due.
func (s *stageDealer) step(life Life) error {
	for len(s.news) > 0 {
		s.hear(<-s.news)
	}
	if time.Now().Before(s.due) {
		return nil
	}
	if len(s.drivers)+len(s.tries) == 0 && !s.doubt {
		if found, err := s.dealer.Store.HasStageWork(life.Record); err != nil || !found {
			s.due, s.offered = time.Now().Add(pollInterval), false
			clear(s.sets)
			return err
		}
		s.heeded = time.Time{}
	}
	var taken []store.Taken
	err := s.dealer.Store.StageRound(life.Record, s.dealer.Session, func(round *store.StageRound) (err error) {
		taken, err = s.round(life, round)
		return err
	})
	if s.doubt = err != nil; s.doubt {
		for _, d := range s.drivers {
			d.run, d.scheduler = nil, nil
		}
		return err
	}
	s.commit(life, taken)
	return nil
}

// round records what ended, lets the drivers plan, and takes tasks for the free slots.
func (s *stageDealer) round(life Life, round *store.StageRound) (taken []store.Taken, err error) {
	if round.Record(s.endings); s.doubt {
		round.Disown(slices.Collect(maps.Keys(s.tries)))
	}
	heed := time.Since(s.heeded) >= stage.Tick
	if heed {
		s.heeded = time.Now()
		round.Reap()
	}
	var runs []*store.Run
	for _, d := range s.drivers {
		if d.run != nil {
			runs = append(runs, d.run)
		}
	}
	round.Events(runs, func(id job.ID, t stage.Try) { s.drivers[id].scheduler.Observe(t) })
	if err := round.Look(); err != nil {
		return nil, err
	}
	news := slices.ContainsFunc(s.endings, func(e store.TryCompletion) bool { return e.Races || s.drivers[e.Key.ID] == nil })
	for _, id := range slices.Sorted(maps.Keys(s.drivers)) {
		d := s.drivers[id]
		if d.run == nil {
			if err := d.load(round); err != nil {
				return nil, err
			}
		}
		news = d.plan(round) || news
	}
	if heed || news {
		round.Stops(func(id stage.TryID, cause string) {
			if t := s.tries[id]; t != nil {
				t.stop(runner.Stop{Outcome: job.OutcomeKilled, Cause: cause})
			}
		})
	}
	taken, left, err := s.take(life, round)
	if news || left && len(taken) > 0 {
		round.Nudge()
	}
	return taken, err
}

// take opens tries for this node's share of what is on offer.
func (s *stageDealer) take(life Life, round *store.StageRound) (taken []store.Taken, left bool, _ error) {
	offers, err := round.Offers()
	if err != nil {
		return nil, false, err
	}
	self := round.Nodes[0]
	self.Free, self.Draining = s.dealer.free()+len(s.endings), self.Draining || life.Claim.Err() != nil
	if life.Work.Err() != nil || s.dealer.Runner.Lapsed() {
		self.Free = 0
	}
	for _, e := range s.endings {
		if t := s.tries[e.ID]; t.job != 0 { // once, though a round may be repeated
			s.shares.Release(t.job)
			t.job = 0
		}
	}
	open, live := make([]*stage.Open, len(offers)), map[store.SetKey]bool{}
	for i, o := range offers {
		open[i], live[o.SetKey] = o.Open, true
	}
	maps.DeleteFunc(s.sets, func(key store.SetKey, _ *taskSet) bool { return !live[key] })
	left = s.shares.Pick(open, round.Nodes, s.dealer.wanting)
	s.offered = left || slices.ContainsFunc(offers, func(o store.Offer) bool { return o.Left > 0 })
	if offers = slices.DeleteFunc(offers, func(o store.Offer) bool { return o.Taken == 0 }); len(offers) == 0 {
		return nil, left, nil
	}
	for _, o := range offers {
		if s.sets[o.SetKey] == nil {
			if s.sets[o.SetKey], err = loadSet(round, o.SetKey); err != nil {
				return nil, false, err
			}
		}
	}
	taken, err = round.Take(offers)
	return taken, left, err
}

func loadSet(round *store.StageRound, key store.SetKey) (*taskSet, error) {
	set, claim, err := round.Set(key)
	if err != nil {
		return nil, err
	}
	spec, err := claim.Spec()
	if err != nil {
		return nil, err
	}
	return &taskSet{claim, executor.Task{
		Spec: spec, Stage: stage.Cut(spec)[set.Stage], Set: &executor.Set{Set: set, Generation: executor.Generation{Job: claim.ID, From: claim.KeptFrom}},
	}}, nil
}

// commit does what follows from a round, now that it is stored.
func (s *stageDealer) commit(life Life, taken []store.Taken) {
	for _, e := range s.endings {
		delete(s.tries, e.ID)
	}
	s.endings = nil
	rest := pollInterval / 2
	for id, d := range s.drivers {
		_, _ = d.log.Write(d.orders.Log)
		if d.orders.Result != nil {
			d.result <- *d.orders.Result
			delete(s.drivers, id)
		} else if d.orders.Timed {
			rest = stage.Tick
		}
	}
	s.due = time.Now().Add(rest)
	slices.SortFunc(taken, func(a, b store.Taken) int { return int(a.ID - b.ID) })
	for _, t := range taken {
		s.start(life, t)
	}
}

func (s *stageDealer) start(life Life, taken store.Taken) {
	set := s.sets[taken.SetKey]
	claim, t := set.claim, set.task
	t.Try, t.Task = taken.ID, taken.Task
	var stop context.CancelCauseFunc
	life.Work, stop = context.WithCancelCause(life.Work)
	s.tries[taken.ID] = &try{claim.ID, stop}
	s.shares.Serve(claim.ID)
	s.dealer.workers.Go(func() {
		defer stop(nil)
		ending := store.TryCompletion{Key: claim.Key, ID: t.Try, Report: s.dealer.execute(life, claim, t), Races: t.Stage.Speculates()}
		s.tell(life, func() { s.endings = append(s.endings, ending) })
	})
}
