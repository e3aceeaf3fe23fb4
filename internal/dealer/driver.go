package dealer

import (
	"context"
	"io"

	"taierd/internal/job"
	"taierd/internal/runner"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
)

// driver is an attempt at a staged job, on the node that claimed it. It holds no slot.
type driver struct {
	work   context.Context
	claim  store.Claim
	spec   *task.Spec
	stages []*stage.Stage
	log    io.Writer
	result chan job.Result

	// Both are nil until a round has loaded them, and again after a round has failed.
	run       *store.Run
	scheduler *stage.Scheduler
	orders    stage.Orders // of the last round
}

// drive hands an attempt to the rounds, and waits for its result.
func (s *stageDealer) drive(life Life, claim store.Claim, spec *task.Spec, log io.Writer) job.Result {
	d := &driver{work: life.Work, claim: claim, spec: spec, stages: stage.Cut(spec), log: log, result: make(chan job.Result, 1)}
	s.tell(life, func() { s.adopt(d) })
	defer context.AfterFunc(life.Work, func() { s.tell(life, func() {}) })()
	select {
	case result := <-d.result:
		return result
	case <-life.Record.Done():
		return runner.Stopped(life.Record)
	}
}

func (d *driver) load(round *store.StageRound) error {
	run, history, err := round.Drive(d.claim)
	if err != nil {
		return err
	}
	earlier, err := round.EarlierVersions(d.claim, history)
	if err != nil {
		return err
	}
	d.run, d.scheduler = run, stage.New(stage.Job{
		Spec: d.spec, Version: d.claim.Version, Earlier: earlier,
		Attempt: d.claim.Number, CountedFrom: d.claim.CountedFrom, Node: round.Nodes[0].Name,
	}, history)
	return nil
}

// plan queues the Scheduler's orders, and reports whether other nodes should hear of them.
func (d *driver) plan(round *store.StageRound) (news bool) {
	if d.work.Err() != nil {
		d.scheduler.Stop(runner.Stopped(d.work))
	}
	self := round.Nodes[0]
	nodes := []stage.Node{*self}
	for _, n := range round.Nodes[1:] {
		if n.Accepts(d.claim.Queue, self.Name) {
			nodes = append(nodes, *n)
		}
	}
	d.orders = d.scheduler.Plan(round.Now, nodes)
	round.Obey(d.run, d.stages, d.orders)
	return d.orders.Offers != nil || d.orders.Discard != nil || d.orders.Kill != ""
}
