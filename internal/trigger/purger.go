package trigger

import (
	"context"
	"log/slog"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/ops"
	"taierd/internal/store"
)

// Purger removes old history. Only the master runs it, beside the trigger, so that it holds up no build.
type Purger struct {
	Ops      *ops.Ops
	Interval time.Duration
	Log      *slog.Logger
}

// Run purges at every interval until ctx ends. What fails is tried again the next time.
func (p *Purger) Run(ctx context.Context, epoch store.Epoch) {
	told := map[cycle.Day]string{}
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(p.Interval):
		}
		done, err := p.Ops.PurgeAsMaster(ctx, epoch)
		if err != nil && ctx.Err() == nil {
			p.Log.Error("purging failed, and will be tried again", "error", err)
		}
		for _, day := range done.Days {
			if day.Held == "" {
				p.Log.Info("purged", "day", day.Day, "what", day.What, "jobs", day.Jobs)
			} else if day.What == apitypes.JobHistory && told[day.Day] != day.Held {
				p.Log.Warn("an old day is not purged yet", "day", day.Day, "because", day.Held)
				told[day.Day] = day.Held
			}
		}
	}
}
