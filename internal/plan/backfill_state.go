package plan

import (
	"fmt"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

// BackfillState is a backfill as an action on it finds it.
type BackfillState struct {
	// Stored is what people last asked for: running, paused or killed.
	Stored apitypes.BackfillStatus
	// Finished says that all of its jobs are built, and have ended.
	Finished bool
}

// CheckChange refuses to pause, resume or kill a backfill that is over, or that is so already.
func (s BackfillState) CheckChange(to apitypes.BackfillStatus) error {
	switch {
	case s.Stored == apitypes.BackfillKilled:
		return refusal.Conflict("the backfill was killed; retry runs what it left")
	case s.Finished:
		return refusal.Conflict("the backfill has ended")
	case s.Stored == to:
		return refusal.Conflict(fmt.Sprintf("the backfill is %s already", to))
	}
	return nil
}

// CheckRetry refuses a retry that has nothing to run. A killed backfill may have no broken job, but days still to build.
func (s BackfillState) CheckRetry(retried []job.Target) error {
	hasDaysLeft := s.Stored == apitypes.BackfillKilled && !s.Finished
	if len(retried) == 0 && !hasDaysLeft {
		return refusal.Conflict("the backfill has no failed or killed job to retry, unless it has been purged")
	}
	return nil
}

// RetriedJobs returns those of a backfill's broken jobs that a retry reruns.
func RetriedJobs(broken []job.Target) ([]job.Target, error) {
	if len(broken) == 0 {
		return nil, nil
	}
	retried := slices.DeleteFunc(slices.Clone(broken), func(t job.Target) bool { return t.TaskRemoved })
	if len(retried) == 0 {
		return nil, refusal.Conflict("the tasks of its failed and killed jobs were removed")
	}
	mayStart := func(t job.Target) bool { return !t.TaskFrozen || t.Was != job.Frozen }
	if !slices.ContainsFunc(retried, mayStart) {
		return nil, refusal.Conflict("these jobs would be frozen again, so unfreeze their tasks first: " + job.Names(retried))
	}
	return retried, nil
}

// BackfillStatus returns the status that people see of a backfill, from the stored one and its jobs.
func BackfillStatus(stored apitypes.BackfillStatus, building bool, counts job.Counts) apitypes.BackfillStatus {
	switch {
	case stored == apitypes.BackfillKilled && counts[job.Running] > 0: // they are being killed
		return apitypes.BackfillRunning
	case stored == apitypes.BackfillRunning && building:
		return apitypes.BackfillBuilding
	case stored == apitypes.BackfillKilled || building || counts.Of(job.Finals...) < counts.Of(job.Statuses...):
		return stored
	case counts.Of(job.BrokenStatuses...) > 0:
		return apitypes.BackfillFailed
	}
	return apitypes.BackfillSucceeded
}

// BackfillDays is how far the days of a backfill that is built have come. Only the jobs of its open days may start.
type BackfillDays struct {
	Parallel   int
	Paused     bool
	Open       int
	HasPending bool // some day's turn has not come
	Stalled    bool // every unfinished job of the open days waits, and none is due
}

// BackfillStep is what a round does next with a backfill.
type BackfillStep int

// The steps.
const (
	LeaveBackfill BackfillStep = iota
	EndBackfill
	// OpenNextDays opens pending days, in the backfill's order, until Parallel are open.
	OpenNextDays
	// OpenAwaitedDay opens one day more than Parallel, but only if the open days all wait for that day.
	// That happens when same_day reaches across zones, or when an edit adds an edge.
	OpenAwaitedDay
)

// NextStep says what to do once the days whose jobs have all ended are closed.
func (d BackfillDays) NextStep() BackfillStep {
	switch {
	case d.Open == 0 && !d.HasPending:
		return EndBackfill
	case d.Paused || !d.HasPending:
		return LeaveBackfill
	case d.Open < d.Parallel:
		return OpenNextDays
	case d.Stalled:
		return OpenAwaitedDay
	}
	return LeaveBackfill
}
