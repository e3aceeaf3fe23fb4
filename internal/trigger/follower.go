package trigger

import (
	"context"
	"log/slog"
	"time"

	"taierd/internal/ops"
	"taierd/internal/store"
)

// Follower has new results followed up: it revives the jobs that they unblock, and notes those that they leave stale.
// Every node runs one, so that this needs no master.
type Follower struct {
	Ops *ops.Ops
	// Revived is called when some jobs wait again.
	Revived func()
	Log     *slog.Logger
}

// Run looks each second, until ctx ends. What fails is tried again the next time.
func (f *Follower) Run(ctx context.Context) {
	var outage store.Outage
	for {
		revived, err := f.Ops.FollowUpResults(ctx)
		if len(revived) > 0 {
			f.Log.Info("new results have unblocked jobs", "jobs", len(revived))
			f.Revived()
		}
		if err == nil {
			outage.Succeed()
		} else if ctx.Err() == nil && !store.Unavailable(err) && outage.Fail(err) {
			f.Log.Error("following up new results failed, and is being retried", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}
