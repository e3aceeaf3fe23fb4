package dealer

import (
	"context"
	"maps"
	"slices"
	"time"

	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
)

// fakeStageStore holds the stage rows of one job, in a cluster of one node.
type fakeStageStore struct {
	rows   stageRows
	rounds int
	// nextErr fails the next round. That round commits all the same if commitAnyway is set.
	nextErr      error
	commitAnyway bool
}

func (s *fakeStageStore) HasStageWork(context.Context) (bool, error) {
	return len(s.rows.offers) > 0, nil
}

func (s *fakeStageStore) inStageRound(_ context.Context, _ store.Session, do func(stageRound) error) error {
	s.rounds++
	changed := s.rows.clone()
	if err := do(&changed); err != nil {
		return err
	}
	err := s.nextErr
	s.nextErr = nil
	if err == nil || s.commitAnyway {
		s.rows = changed
	}
	return err
}

// stageRows is a stageRound that works on its own fields.
type stageRows struct {
	run     store.RunID
	claim   store.Claim
	stages  []*stage.Stage
	sets    map[stage.SetID]stage.Set
	offers  []stage.Offer // of one task each
	listed  map[*stage.Open]stage.Offer
	tries   []stage.Try
	unheard []stage.Try
	kill    string
}

func (r *stageRows) clone() stageRows {
	clone := *r
	clone.sets = maps.Clone(r.sets)
	clone.offers = slices.Clone(r.offers)
	clone.tries = slices.Clone(r.tries)
	clone.unheard = slices.Clone(r.unheard)
	return clone
}

func (r *stageRows) endTry(id stage.TryID, report stage.Report) {
	try := &r.tries[id-1]
	if try.Outcome == job.OutcomeRunning {
		try.Report = report
		try.Ended = time.Now()
		r.unheard = append(r.unheard, *try)
	}
}

func (r *stageRows) Record(completions []store.TryCompletion) {
	for _, completion := range completions {
		r.endTry(completion.ID, completion.Report)
	}
}

func (r *stageRows) EndUnknownTries(known []stage.TryID) {
	for _, try := range r.tries {
		if !slices.Contains(known, try.ID) {
			r.endTry(try.ID, stage.Report{Result: job.Result{Outcome: job.OutcomeKilled}})
		}
	}
}

// Reap and NotifyNodes concern only other nodes.
func (r *stageRows) Reap()        {}
func (r *stageRows) NotifyNodes() {}

func (r *stageRows) Events(runs []*store.Run, observe func(job.ID, stage.Try)) {
	if len(runs) == 0 {
		return
	}
	for _, try := range r.unheard {
		observe(r.claim.ID, try)
	}
	r.unheard = nil
}

func (r *stageRows) PollKills(stop func(stage.TryID, string)) {
	for _, try := range r.tries {
		if r.kill != "" && try.Outcome == job.OutcomeRunning {
			stop(try.ID, r.kill)
		}
	}
}

func (r *stageRows) readCluster() (clusterState, error) {
	self := &stage.Node{Name: "n1", Site: "n1", Worker: job.Worker{Slots: 2, Free: 2}}
	return clusterState{now: time.Now(), nodes: []*stage.Node{self}}, nil
}

func (r *stageRows) Drive(claim store.Claim) (*store.Run, []stage.Try, error) {
	*r = stageRows{run: r.run + 1, claim: claim, sets: map[stage.SetID]stage.Set{}, tries: r.tries}
	for i := range r.tries {
		r.tries[i].Set = 0
	}
	return &store.Run{ID: r.run, Attempt: claim.Attempt}, slices.Clone(r.tries), nil
}

func (r *stageRows) EarlierVersions(store.Claim, []stage.Try) (map[int]*task.Spec, error) {
	return nil, nil
}

func (r *stageRows) SaveOrders(_ *store.Run, stages []*stage.Stage, orders stage.Orders) {
	r.stages = stages
	r.offers = slices.DeleteFunc(r.offers, func(offer stage.Offer) bool { return slices.Contains(orders.Withdraw, offer.Set) })
	if orders.Kill != "" {
		r.kill = orders.Kill
	}
	for _, set := range orders.Sets {
		r.sets[set.ID] = set
	}
	for _, offer := range orders.Offers {
		for _, one := range offer.Tasks {
			r.offers = append(r.offers, stage.Offer{Set: offer.Set, Tasks: []stage.Task{one}, Where: offer.Where})
		}
	}
}

func (r *stageRows) Offers() ([]store.Offer, error) {
	var offers []store.Offer
	r.listed = map[*stage.Open]stage.Offer{}
	for _, offer := range r.offers {
		open := &stage.Open{Job: r.claim.ID, Driver: "n1", Where: offer.Where, Left: 1}
		r.listed[open] = offer
		offers = append(offers, store.Offer{Open: open, SetKey: store.SetKey{Run: r.run, Set: offer.Set}})
	}
	return offers, nil
}

func (r *stageRows) Set(key store.SetKey) (stage.Set, store.Claim, error) {
	return r.sets[key.Set], r.claim, nil
}

func (r *stageRows) Take(picked []store.Offer) ([]store.Taken, error) {
	var taken []store.Taken
	for _, pick := range picked {
		offer := r.listed[pick.Open]
		r.offers = slices.DeleteFunc(r.offers, func(other stage.Offer) bool {
			return other.Set == offer.Set && other.Tasks[0] == offer.Tasks[0]
		})
		try := stage.Try{
			ID: stage.TryID(len(r.tries) + 1), Task: offer.Tasks[0], Steps: r.stages[r.sets[offer.Set].Stage].Names(),
			JobAttempt: r.claim.Number, Set: offer.Set, Node: "n1", Site: "n1", Started: time.Now(),
		}
		try.Outcome = job.OutcomeRunning
		r.tries = append(r.tries, try)
		r.unheard = append(r.unheard, try)
		taken = append(taken, store.Taken{SetKey: pick.SetKey, ID: try.ID, Task: try.Task})
	}
	return taken, nil
}
