package dealer

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/worker"
)

// stageTasks takes stage tasks from the offers of any node's drivers, and runs them on this node.
type stageTasks struct {
	readSpec   specReader
	execute    func(context.Context, store.Claim, executor.Task) stage.Report
	forget     func(worker.ID) // is told of each try whose completion is recorded
	lease      body.Lease
	lifetime   Lifetime
	goroutines *sync.WaitGroup
	slots      *workerSlots
	shares     *stage.Shares

	tries       map[stage.TryID]*openTry // each until its completion is recorded
	completions []store.TryCompletion    // not recorded yet
	sets        map[store.SetKey]*taskSet
	runs        map[store.RunID]*stagedTask // those that the sets are of
	untaken     bool                        // the last round saw tasks that no node had taken
}

type openTry struct {
	id        worker.ID
	stop      context.CancelCauseFunc
	holdsSlot bool
	// shareReleased keeps a round that is repeated from releasing its share of the worker slots twice.
	shareReleased bool
}

// taskSet is what the tasks of one set have in common. It is kept for as long as the set is on offer.
type taskSet struct {
	claim    store.Claim
	template executor.Task
	refusal  error
}

// stagedTask is what the sets of one attempt have in common. It is read once, since a task may have a thousand stages.
type stagedTask struct {
	claim  store.Claim
	bound  *task.Spec
	stages []*stage.Stage
	// refusal is why its team no longer lets the task run, if it does not.
	refusal error
}

func (t *stageTasks) count() int { return len(t.tries) }

func (t *stageTasks) ids() []stage.TryID { return slices.Collect(maps.Keys(t.tries)) }

// kill stops a try, if it runs here.
func (t *stageTasks) kill(id stage.TryID, cause string) {
	if try := t.tries[id]; try != nil {
		try.stop(body.Stop{Outcome: job.OutcomeKilled, Cause: cause})
	}
}

func (t *stageTasks) forgetOffers() {
	t.untaken = false
	t.sets = nil
	t.runs = nil
}

// take opens tries for this node's share of what is on offer, and reports whether it left any task for another node.
func (t *stageTasks) take(round taskRound, cluster clusterState, waitingLane *job.Lane) (_ []store.Taken, left bool, _ error) {
	offers, err := round.Offers()
	if err != nil {
		return nil, false, err
	}
	t.releaseShares()
	t.describeSelf(cluster.self())
	open := make([]*stage.Open, len(offers))
	for i, offer := range offers {
		open[i] = offer.Open
	}
	left = t.shares.Pick(open, cluster.nodes, waitingLane)
	t.untaken = left || slices.ContainsFunc(offers, func(offer store.Offer) bool { return offer.Left > 0 })

	if err := t.refreshSets(round, offers); err != nil {
		return nil, false, err
	}
	picked := slices.DeleteFunc(offers, func(offer store.Offer) bool { return offer.Taken == 0 })
	if len(picked) == 0 {
		return nil, left, nil
	}
	taken, err := round.Take(picked)
	return taken, left, err
}

// releaseShares stops counting the tries that have ended towards their jobs' shares of the worker slots.
func (t *stageTasks) releaseShares() {
	for _, completion := range t.completions {
		if try := t.tries[completion.ID]; !try.shareReleased {
			try.shareReleased = true
			t.shares.Release(try.id.Job.ID)
		}
	}
}

// describeSelf corrects the database's view of this node by what only this node knows.
func (t *stageTasks) describeSelf(self *stage.Node) {
	after := *t.slots
	for _, completion := range t.completions { // this round records those
		if t.tries[completion.ID].holdsSlot {
			after.release()
		}
	}
	self.Free = after.free()
	if t.lifetime.Running.Err() != nil || t.lifetime.restarting() || t.lease.Lapsed() {
		self.Free = 0
	}
	if t.lifetime.Claiming.Err() != nil {
		self.Draining = true
	}
}

// refreshSets loads the sets that tasks were picked from, and forgets those that are no longer on offer.
func (t *stageTasks) refreshSets(round taskRound, offers []store.Offer) error {
	current := map[store.SetKey]*taskSet{}
	for _, offer := range offers {
		set := cmp.Or(current[offer.SetKey], t.sets[offer.SetKey])
		if set == nil && offer.Taken > 0 {
			var err error
			if set, err = t.loadSet(round, offer.SetKey); err != nil {
				return err
			}
		}
		current[offer.SetKey] = set
	}
	t.sets = current
	maps.DeleteFunc(t.runs, func(run store.RunID, staged *stagedTask) bool {
		onOffer := slices.ContainsFunc(offers, func(offer store.Offer) bool { return offer.Run == run })
		return !onOffer && !t.runsHere(staged.claim.ID)
	})
	return nil
}

func (t *stageTasks) loadSet(round taskRound, key store.SetKey) (*taskSet, error) {
	set, claim, err := round.Set(key)
	if err != nil {
		return nil, err
	}
	staged, err := t.stagedTaskOf(key.Run, claim)
	if err != nil {
		return nil, err
	}
	generation := executor.Generation{Job: claim.ID, From: claim.KeptFrom}
	template := executor.Task{
		Spec:  staged.bound,
		Stage: staged.stages[set.Stage],
		Set:   &executor.Set{Set: set, Generation: generation},
	}
	return &taskSet{claim: claim, template: template, refusal: staged.refusal}, nil
}

func (t *stageTasks) stagedTaskOf(run store.RunID, claim store.Claim) (*stagedTask, error) {
	if known := t.runs[run]; known != nil && known.claim.SameTeam(&claim) {
		return known, nil
	}
	spec, err := t.readSpec(&claim)
	if err != nil {
		return nil, err
	}
	staged := &stagedTask{claim: claim, stages: stage.Cut(spec)}
	staged.bound, staged.refusal = claim.Bind(spec)
	if t.runs == nil {
		t.runs = map[store.RunID]*stagedTask{}
	}
	t.runs[run] = staged
	return staged, nil
}

// runsHere reports whether a job has a try on this node.
func (t *stageTasks) runsHere(id job.ID) bool {
	for _, try := range t.tries {
		if try.id.Job.ID == id {
			return true
		}
	}
	return false
}

func (t *stageTasks) markCompletionsRecorded() {
	for _, completion := range t.completions {
		t.releaseSlot(completion.ID)
		t.forget(t.tries[completion.ID].id)
		delete(t.tries, completion.ID)
	}
	t.completions = nil
}

// releaseSlot frees a try's worker slot, if it holds one.
func (t *stageTasks) releaseSlot(id stage.TryID) {
	if try := t.tries[id]; try != nil && try.holdsSlot {
		try.holdsSlot = false
		t.slots.release()
	}
}

// startAll runs the tries that a round has opened, in the order of their ids. Each calls onEnd from its own goroutine.
func (t *stageTasks) startAll(taken []store.Taken, onEnd func(store.TryCompletion)) {
	slices.SortFunc(taken, func(a, b store.Taken) int { return cmp.Compare(a.ID, b.ID) })
	for _, try := range taken {
		t.start(try, onEnd)
	}
}

func (t *stageTasks) start(try store.Taken, onEnd func(store.TryCompletion)) {
	set := t.sets[try.SetKey]
	work := set.template
	work.Try = try.ID
	work.Task = try.Task
	run := func(ctx context.Context) stage.Report {
		if set.refusal != nil {
			return stage.Report{Result: body.CouldNotStart(set.refusal)}
		}
		return t.execute(ctx, set.claim, work)
	}
	t.follow(workID(set.claim.Attempt, try.ID), work.Stage.Speculates(), run, onEnd)
}

// follow opens a try, and runs it on a goroutine of its own. races says that it may have a twin.
func (t *stageTasks) follow(id worker.ID, races bool, run func(context.Context) stage.Report, onEnd func(store.TryCompletion)) {
	if t.tries == nil {
		t.tries = map[stage.TryID]*openTry{}
	}
	ctx, stop := context.WithCancelCause(t.lifetime.Running)
	t.tries[id.Try] = &openTry{id: id, stop: stop, holdsSlot: true}
	t.slots.take()
	t.shares.Serve(id.Job.ID)
	t.goroutines.Go(func() {
		defer stop(nil)
		onEnd(store.TryCompletion{Key: id.Job, ID: id.Try, Report: run(ctx), Races: races})
	})
}
