// Package cluster elects the master through ZooKeeper.
//
// ZooKeeper only nominates. Two nodes can believe that they lead, after a pause
// or a wiped ensemble, and the fence in the store decides between them.
package cluster

import (
	"context"
	"log/slog"
	"net"
	"time"
)

// Election is one node's part in choosing the master.
type Election struct {
	Ensemble Ensemble
	// Cluster keeps clusters that share a root apart.
	Cluster string
	// Node is a name for people. ID stays the same over the node's restarts.
	Node, ID       string
	SessionTimeout time.Duration
	// Digest is USER:PASSWORD, or empty.
	Digest string
	// Lookup returns the addresses of a server's name, and Dial connects to one of them.
	Lookup func(ctx context.Context, name string) ([]string, error)
	Dial   func(ctx context.Context, name, address string) (net.Conn, error)
	// CheckHealth returns why the node should not lead, or nil.
	CheckHealth func() error
	// IsDown reports whether the node with an ID is known to be unable to lead. Its place is then
	// taken away, since ZooKeeper expires a session up to one and a half ticks late.
	IsDown func(ctx context.Context, id string) bool
	Log    *slog.Logger

	rotation rotation
}

// Run stands for election until ctx ends, and calls lead each time that it wins.
// lead's context ends at the first doubt. If lead returns, the node stands again, last in line.
func (e *Election) Run(ctx context.Context, lead func(context.Context) error) {
	var limiter logLimiter
	var pause time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = 250 * time.Millisecond
		if e.CheckHealth() != nil {
			continue
		}
		entered, cause := e.runCandidacy(ctx, lead)
		if ctx.Err() != nil {
			return
		}
		if entered {
			e.Log.Warn("left the election, and will stand again", "zookeeper", e.Ensemble.String(), "cause", cause)
			limiter = logLimiter{}
			continue
		}
		pause = min(e.SessionTimeout/4, time.Second)
		if limiter.allow(cause, time.Now()) {
			e.Log.Error("cannot use ZooKeeper, and will keep trying; jobs run on, but this node cannot become master",
				"zookeeper", e.Ensemble.String(), "error", cause)
		}
	}
}
