package dealer

import (
	"context"
	"io"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
)

// stageDriver is an attempt at a staged job, on the node that claimed it. It keeps the job's stage.Scheduler,
// and stores that scheduler's orders. It runs no step itself, so it holds no worker slot.
type stageDriver struct {
	ctx    context.Context // ends when the attempt is to be stopped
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

func (d *stageDriver) loaded() bool { return d.run != nil }

// load builds the scheduler from the job's stored tries.
func (d *stageDriver) load(round driverRound, cluster clusterState) error {
	run, history, err := round.Drive(d.claim)
	if err != nil {
		return err
	}
	earlier, err := round.EarlierVersions(d.claim, history)
	if err != nil {
		return err
	}
	d.run = run
	d.scheduler = stage.New(stage.Job{
		Spec:        d.spec,
		Version:     d.claim.Version,
		Earlier:     earlier,
		Attempt:     d.claim.Number,
		CountedFrom: d.claim.CountedFrom,
		Node:        cluster.self().Name,
	}, history)
	return nil
}

// unload drops a scheduler that may be ahead of the database, since its last orders may not have been stored.
func (d *stageDriver) unload() {
	d.run = nil
	d.scheduler = nil
}

// plan queues the scheduler's orders, and reports whether other nodes should hear of them.
func (d *stageDriver) plan(round driverRound, cluster clusterState) (news bool) {
	if d.ctx.Err() != nil {
		d.scheduler.Stop(body.Stopped(d.ctx))
	}
	self := cluster.self()
	nodes := []stage.Node{*self}
	for _, other := range cluster.nodes[1:] {
		if other.Accepts(d.claim.Queue, self.Name) {
			nodes = append(nodes, *other)
		}
	}
	d.orders = d.scheduler.Plan(cluster.now, nodes)
	round.SaveOrders(d.run, d.stages, d.orders)
	return d.orders.Offers != nil || d.orders.Discard != nil || d.orders.Kill != ""
}
