package policy

import (
	"fmt"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
)

// ClusterProblem is something that is wrong with the cluster, or was until now.
type ClusterProblem struct {
	Event   apitypes.Event
	Subject string // a day or a node
	Detail  string // why a disk is short, or one task that was not built and why
	Count   int    // of the tasks that were not built
	Since   time.Time
	Over    bool
}

// Due reports whether a problem should be told now. graces are how long each kind may last before it is.
func (p ClusterProblem) Due(now time.Time, graces map[apitypes.Event]time.Duration) bool {
	return p.Over || now.Sub(p.Since) >= graces[p.Event]
}

// MissedDays is the days that an outage has left with no jobs.
type MissedDays struct {
	First, Last cycle.Day
	Count       int
	OtherZones  bool // some task's days are not the cluster's
	// TaskChannels are those of all tasks, since any may have lost a job.
	TaskChannels  []string
	WithDeadlines []string // the tasks that have one
}

// Backfill returns the command that runs the jobs which those days lack. zone is the cluster's.
func (m MissedDays) Backfill(zone cycle.Zone) string {
	from, to := cycle.DayAsRef(m.First), cycle.DayAsRef(m.Last)
	if m.OtherZones {
		from = cycle.ExactRef(zone.In(zone.Start(m.First)))
		to = cycle.ExactRef(zone.In(zone.Start(m.Last + 1).Add(-time.Second)))
	}
	return fmt.Sprintf("taierd backfill '*' --from %s --to %s --missing", from, to)
}
