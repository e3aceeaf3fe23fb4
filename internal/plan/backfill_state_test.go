package plan

import (
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

func TestWhenABackfillCanBePaused(t *testing.T) {
	for name, c := range map[string]struct {
		state BackfillState
		want  error
	}{
		"a running one can": {state: BackfillState{Stored: "running"}},
		"a paused one cannot": {
			state: BackfillState{Stored: "paused"}, want: refusal.Conflict("the backfill is paused already"),
		},
		"one that has ended cannot": {
			state: BackfillState{Stored: "paused", Finished: true}, want: refusal.Conflict("the backfill has ended"),
		},
		"a killed one needs a retry": {
			state: BackfillState{Stored: "killed", Finished: true},
			want:  refusal.Conflict("the backfill was killed; retry runs what it left"),
		},
	} {
		checkError(t, name, c.state.CheckChange(apitypes.BackfillPaused), c.want)
	}
}

func TestWhenABackfillHasSomethingToRetry(t *testing.T) {
	const nothing = refusal.Conflict("the backfill has no failed or killed job to retry, unless it has been purged")
	for name, c := range map[string]struct {
		state   BackfillState
		retried []job.Target
		want    error
	}{
		"a broken job is enough": {
			state: BackfillState{Stored: "running"}, retried: []job.Target{target(1, job.Failed)},
		},
		"the days that a kill left are enough":     {state: BackfillState{Stored: "killed"}},
		"a running one with no broken job has not": {state: BackfillState{Stored: "running"}, want: nothing},
		"a killed one with no day left has not": {
			state: BackfillState{Stored: "killed", Finished: true}, want: nothing,
		},
	} {
		checkError(t, name, c.state.CheckRetry(c.retried), c.want)
	}
}

func TestWhichJobsABackfillsRetryReruns(t *testing.T) {
	for name, c := range map[string]struct {
		broken []job.Target
		want   []job.ID
		err    error
	}{
		"none if none is broken": {},
		"not those of removed tasks": {
			broken: []job.Target{target(1, job.Failed, taskRemoved), target(2, job.Killed)}, want: []job.ID{2},
		},
		"it is refused if that leaves none": {
			broken: []job.Target{target(1, job.Failed, taskRemoved)},
			err:    refusal.Conflict("the tasks of its failed and killed jobs were removed"),
		},
		"a frozen job whose task is unfrozen": {broken: []job.Target{target(1, job.Frozen)}, want: []job.ID{1}},
		"a failed job whose task is frozen": {
			broken: []job.Target{target(1, job.Failed, taskFrozen)}, want: []job.ID{1},
		},
		"it is refused if all would be frozen again": {
			broken: []job.Target{target(1, job.Frozen, taskFrozen)},
			err:    refusal.Conflict("these jobs would be frozen again, so unfreeze their tasks first: t1@2027-03-01T12:00"),
		},
	} {
		retried, err := RetriedJobs(c.broken)
		checkError(t, name, err, c.err)
		checkEqual(t, name, idsOf(retried), c.want)
	}
}

func TestTheStatusOfABackfill(t *testing.T) {
	for name, c := range map[string]struct {
		stored, want apitypes.BackfillStatus
		building     bool
		counts       job.Counts
	}{
		"it is building until all its days are built": {stored: "running", building: true, want: "building"},
		"a pause shows while it is built":             {stored: "paused", building: true, want: "paused"},
		"it runs on after a failure": {
			stored: "running", counts: job.Counts{job.Failed: 1, job.Queued: 1}, want: "running",
		},
		"a skip is no failure": {
			stored: "running", counts: job.Counts{job.Succeeded: 1, job.Skipped: 1}, want: "succeeded",
		},
		"a frozen job is a failure": {
			stored: "running", counts: job.Counts{job.Succeeded: 1, job.Frozen: 1}, want: "failed",
		},
		"a paused one can end": {
			stored: "paused", counts: job.Counts{job.Succeeded: 2}, want: "succeeded",
		},
		"a killed one runs until its jobs have stopped": {
			stored: "killed", counts: job.Counts{job.Killed: 1, job.Running: 1}, want: "running",
		},
		"then it is killed, and not failed": {stored: "killed", counts: job.Counts{job.Killed: 2}, want: "killed"},
	} {
		checkEqual(t, name, BackfillStatus(c.stored, c.building, c.counts), c.want)
	}
}

func TestWhatARoundDoesNextWithABackfill(t *testing.T) {
	for name, c := range map[string]struct {
		days BackfillDays
		want BackfillStep
	}{
		"with no day left it ends, even if paused": {days: BackfillDays{Parallel: 2, Paused: true}, want: EndBackfill},
		"its last day needs nothing":               {days: BackfillDays{Parallel: 2, Open: 1}, want: LeaveBackfill},
		"a paused one opens no day": {
			days: BackfillDays{Parallel: 2, Paused: true, HasPending: true}, want: LeaveBackfill,
		},
		"days open up to --parallel": {
			days: BackfillDays{Parallel: 2, Open: 1, HasPending: true}, want: OpenNextDays,
		},
		"past that, only an awaited day": {
			days: BackfillDays{Parallel: 2, Open: 2, HasPending: true, Stalled: true}, want: OpenAwaitedDay,
		},
		"and none while a job can move": {
			days: BackfillDays{Parallel: 2, Open: 2, HasPending: true}, want: LeaveBackfill,
		},
	} {
		checkEqual(t, name, c.days.NextStep(), c.want)
	}
}
