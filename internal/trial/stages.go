package trial

import (
	"cmp"
	"context"
	"slices"
	"time"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/stage"
)

const nodeName = "this machine"

// Generation names the folder of a trial's outputs.
var Generation = executor.Generation{From: 1}

// stageRun carries out a stage scheduler's orders. It does in memory what the store and the dealer do for a cluster.
type stageRun struct {
	*attempt
	scheduler *stage.Scheduler
	stages    []*stage.Stage

	sets    map[stage.SetID]*executor.Set
	offers  []stage.Offer // in the order of their ranks
	running map[stage.TryID]*openTry
	lastTry stage.TryID
	ended   chan endedTry
}

type openTry struct {
	stage.Try
	stop context.CancelCauseFunc
}

type endedTry struct {
	id     stage.TryID
	report stage.Report
}

func newStageRun(a *attempt) *stageRun {
	return &stageRun{
		attempt:   a,
		scheduler: stage.New(stage.Job{Spec: a.Spec, Version: 1, Attempt: 1, CountedFrom: 1, Node: nodeName}, nil),
		stages:    stage.Cut(a.Spec),
		sets:      map[stage.SetID]*executor.Set{},
		running:   map[stage.TryID]*openTry{},
		ended:     make(chan endedTry),
	}
}

func (r *stageRun) run(ctx context.Context) job.Result {
	nodes := []stage.Node{{Name: nodeName, Site: stage.SharedSite, Worker: job.Worker{Slots: r.Slots}}}
	stopping := ctx.Done()
	for {
		orders := r.scheduler.Plan(time.Now(), nodes)
		r.obey(orders)
		if orders.Result != nil {
			return *orders.Result
		}
		r.startTries(context.WithoutCancel(ctx)) // the scheduler says when they are to stop
		select {
		case <-stopping:
			stopping = nil
			r.scheduler.Stop(body.Stopped(ctx))
		case ended := <-r.ended:
			r.observeEnd(ended)
		}
	}
}

func (r *stageRun) obey(orders stage.Orders) {
	_, _ = r.log.Write(orders.Log)
	r.offers = slices.DeleteFunc(r.offers, func(offer stage.Offer) bool { return slices.Contains(orders.Withdraw, offer.Set) })
	for _, try := range r.running {
		if slices.ContainsFunc(try.Steps, func(step string) bool { return slices.Contains(orders.Discard, step) }) {
			try.Void = true
			try.stop(body.Stop{Outcome: job.OutcomeKilled, Cause: job.CauseStageRunAgain})
		}
		if orders.Kill != "" {
			try.stop(body.Stop{Outcome: job.OutcomeKilled, Cause: orders.Kill})
		}
	}
	for _, set := range orders.Sets {
		r.sets[set.ID] = &executor.Set{Set: set, Generation: Generation}
	}
	for _, offer := range orders.Offers {
		if offer.Rank != stage.RankCopy && len(offer.Tasks) > 0 { // a speculative copy gains nothing on one machine
			r.offers = append(r.offers, offer)
		}
	}
	slices.SortStableFunc(r.offers, func(a, b stage.Offer) int { return cmp.Compare(a.Rank, b.Rank) })
}

func (r *stageRun) startTries(ctx context.Context) {
	for len(r.offers) > 0 && len(r.running) < r.Slots {
		offer := &r.offers[0]
		r.start(ctx, r.sets[offer.Set], offer.Tasks[0])
		if offer.Tasks = offer.Tasks[1:]; len(offer.Tasks) == 0 {
			r.offers = r.offers[1:]
		}
	}
}

func (r *stageRun) start(ctx context.Context, set *executor.Set, partition stage.Task) {
	r.lastTry++
	current := r.stages[set.Stage]
	ctx, stop := context.WithCancelCause(ctx)
	try := stage.Try{
		ID: r.lastTry, Task: partition, Steps: current.Names(), Version: 1, JobAttempt: 1, Set: set.ID,
		Node: nodeName, Site: stage.SharedSite, Started: time.Now(),
	}
	try.Outcome = job.OutcomeRunning
	r.running[try.ID] = &openTry{Try: try, stop: stop}
	r.scheduler.Observe(try)

	go func() {
		defer stop(nil)
		log := &labelledLog{log: r.log, label: try.Label()}
		report := r.execute(ctx, executor.Task{Stage: current, Task: partition, Try: try.ID, Set: set, Log: log})
		log.flush()
		r.ended <- endedTry{id: try.ID, report: report}
	}()
}

func (r *stageRun) observeEnd(ended endedTry) {
	try := r.running[ended.id].Try
	delete(r.running, ended.id)
	try.Ended = time.Now()
	try.Report = ended.report
	try.Tail = nil // all of its output has been shown
	r.scheduler.Observe(try)
}
