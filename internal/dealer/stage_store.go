package dealer

import (
	"context"
	"time"

	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
)

type stageStore interface {
	HasStageWork(context.Context) (bool, error)
	// inStageRound runs do in one transaction, under the lock of all stage tasks.
	inStageRound(ctx context.Context, session store.Session, do func(stageRound) error) error
}

// stageRound is that transaction. store.StageRound documents its methods.
type stageRound interface {
	driverRound
	taskRound
	Record([]store.TryCompletion)
	EndUnknownTries(known []stage.TryID)
	Reap()
	Events(runs []*store.Run, observe func(job.ID, stage.Try))
	PollKills(stop func(id stage.TryID, cause string))
	NotifyNodes()
	// readCluster sends all that is queued, and then reads the time and the nodes.
	readCluster() (clusterState, error)
}

// driverRound is what a stageDriver needs of a round.
type driverRound interface {
	Drive(store.Claim) (*store.Run, []stage.Try, error)
	EarlierVersions(store.Claim, []stage.Try) (map[int]*task.Spec, error)
	SaveOrders(*store.Run, []*stage.Stage, stage.Orders)
}

// taskRound is what stageTasks needs of a round.
type taskRound interface {
	Offers() ([]store.Offer, error)
	Set(store.SetKey) (stage.Set, store.Claim, error)
	Take([]store.Offer) ([]store.Taken, error)
}

// clusterState is the cluster as one round sees it.
type clusterState struct {
	now   time.Time
	nodes []*stage.Node // the live ones, this one first
}

func (c clusterState) self() *stage.Node { return c.nodes[0] }

// database is the store, with its stage rounds behind an interface.
type database struct{ *store.Store }

func (d database) inStageRound(ctx context.Context, session store.Session, do func(stageRound) error) error {
	return d.StageRound(ctx, session, func(round *store.StageRound) error { return do(databaseRound{StageRound: round}) })
}

type databaseRound struct{ *store.StageRound }

func (r databaseRound) readCluster() (clusterState, error) {
	err := r.ReadNodes()
	return clusterState{now: r.Now, nodes: r.Nodes}, err
}
