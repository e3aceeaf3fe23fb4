package plan

import (
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
)

// OldestKept is the first day that stays, of each kind of history.
type OldestKept struct{ Jobs, Logs, Audit, Results, Files cycle.Day }

// NewOldestKept counts only the days on which the cluster ran.
func NewOldestKept(past cycle.Past, keep apitypes.Retention) OldestKept {
	return OldestKept{
		Jobs:    past.OldestKept(keep.Jobs),
		Logs:    past.OldestKept(keep.Logs),
		Audit:   past.OldestKept(keep.Audit),
		Results: past.OldestKept(keep.Results),
		Files:   past.OldestKept(keep.Files),
	}
}

// OldDay is what decides whether a day that is old enough may be purged now.
type OldDay struct {
	Jobs        int64
	LastEndedAt *time.Time
	Exists      bool // no other purge has taken it
	Backfilling bool // a backfill with jobs in it has not ended
	Busy        bool // it has unfinished jobs, or is not wholly built
}

// HeldByLongQuery is why a day stays when its tables cannot be locked. It stops a purge, since the same query
// would keep writers waiting at every other day.
const HeldByLongQuery = "a long query is reading its tables, so later days were not tried"

// HeldBecause says why a day must stay for now, or nothing if it may go. A day is as old as the last of its jobs to end.
func (d OldDay) HeldBecause(zone cycle.Zone, oldestKept cycle.Day) string {
	switch {
	case !d.Exists:
		return "another purge has taken it"
	case d.Backfilling:
		return "a backfill of it has not ended"
	case d.Busy:
		return "it has unfinished jobs, or is not wholly built"
	case d.LastEndedAt != nil && zone.Day(*d.LastEndedAt) >= oldestKept:
		return "its last job ended on " + zone.Day(*d.LastEndedAt).String()
	}
	return ""
}
