package job

import (
	"testing"
	"time"

	"taierd/internal/cycle"
)

func notDueYet(c *Candidate)    { c.At = noon.Add(time.Hour) }
func anHourLate(c *Candidate)   { c.At = noon.Add(-time.Hour) }
func stale(c *Candidate)        { c.Stale = true }
func parked(c *Candidate)       { c.Parked = true }
func queued(c *Candidate)       { c.Status = Queued }
func manual(c *Candidate)       { c.Kind = Manual }
func taskRemoved(c *Candidate)  { c.TaskRemoved = true }
func frozenAtDue(c *Candidate)  { c.FrozenWhenDue = true }
func parentFailed(c *Candidate) { c.Gate.Add(parentJob(1, Failed)) }

func TestWhatKeepsAJobFromItsQueue(t *testing.T) {
	parentRuns := func(c *Candidate) { c.Gate.Add(parentJob(1, Running)) }
	edgesBusy := func(c *Candidate) { c.EdgesBusy = true }
	frozenNow := func(c *Candidate) { c.FrozenNow = true }

	for name, c := range map[string]struct {
		job      *Candidate
		status   Status
		reason   string
		nextLook NextLook
		unseen   bool
	}{
		"a job waits for its time": {job: due(9, notDueYet), status: Waiting, nextLook: WhenDue, unseen: true},
		"before its time it shows a parent that will block it": {
			job:    due(9, notDueYet, parentFailed),
			status: Waiting, reason: "parent p1@2027-03-01T12:00 failed", nextLook: WhenDue, unseen: true,
		},
		"before its time it shows no parent that may yet succeed": {
			job: due(9, notDueYet, parentRuns), status: Waiting, nextLook: WhenDue, unseen: true,
		},
		"a job that a wrong clock queued waits again": {
			job: due(9, notDueYet, queued), status: Waiting, nextLook: WhenDue, unseen: true,
		},
		"a queued manual job has no time to wait for": {job: due(9, notDueYet, queued, manual), status: Running},
		"a queued job has passed its parents already": {job: due(9, queued, parentFailed), status: Running},
		"a stale job waits for the builder": {
			job: due(9, stale, taskRemoved), status: Waiting, reason: "its task was edited, and its day is being built again",
		},
		"a stale job that was missed stays missed": {
			job:    due(9, stale, anHourLate),
			status: Waiting, reason: "its task was edited, and its day is being built again", unseen: true,
		},
		"a stale job whose edges are busy is soon looked at again": {
			job:    due(9, stale, edgesBusy),
			status: Waiting, reason: "its task was edited, and its day is being built again", nextLook: InASecond,
		},
		"a removal outranks a freeze": {
			job: due(9, taskRemoved, frozenAtDue), status: Killed, reason: "its task was removed",
		},
		"a freeze outranks a failed parent": {
			job: due(9, frozenAtDue, parentFailed), status: Frozen, reason: "its task was frozen when it fell due",
		},
		"a later freeze stops it as it would start": {
			job: due(9, frozenNow), status: Frozen, reason: "its task was frozen when it would have started",
		},
		"a backfill's job waits for its day": {job: due(9, parked, parentFailed), status: Waiting},
	} {
		got := round(1, c.job).Decide()[0]
		if got.Status != c.status || got.Reason.String() != c.reason {
			t.Errorf("%s: got %s (%s), want %s (%s)", name, got.Status, got.Reason, c.status, c.reason)
		}
		if got.NextLook != c.nextLook || got.KeepsFirstLook != c.unseen {
			t.Errorf("%s: the next look is %d, and unseen is %t", name, got.NextLook, got.KeepsFirstLook)
		}
	}
}

func TestParentsAreReadOnlyWhenTheyMatter(t *testing.T) {
	for name, c := range map[string]struct {
		job  *Candidate
		want bool
	}{
		"a due job needs them":                    {job: due(1), want: true},
		"an early job needs them, even if frozen": {job: due(1, notDueYet, frozenAtDue), want: true},
		"a queued job has passed them":            {job: due(1, queued)},
		"a manual job has none":                   {job: due(1, manual)},
		"a stale job's may change":                {job: due(1, stale)},
		"a job whose backfill holds it":           {job: due(1, parked)},
		"a job of a removed task":                 {job: due(1, taskRemoved)},
	} {
		if got := round(1).NeedsParents(c.job); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestCatchupLatestKeepsOnlyTheNewestMissedJob(t *testing.T) {
	cron, err := cycle.ParseCron("@hourly")
	if err != nil {
		t.Fatal(err)
	}
	hourly := cycle.Always(cycle.NewSchedule(cycle.Timing{Schedule: []cycle.Cron{cron}}, nil))
	moment := Moment{Now: noon, Grace: time.Minute}

	for name, c := range map[string]struct {
		late       time.Duration
		catchup    Catchup
		superseded bool
	}{
		"an older missed job is superseded": {
			late: 2 * time.Hour, catchup: CatchupLatest, superseded: true,
		},
		"a job that is on time supersedes none":             {late: time.Hour, catchup: CatchupLatest},
		"no job is superseded when all are to be caught up": {late: 2 * time.Hour, catchup: CatchupAll},
	} {
		job := &Candidate{Kind: Cycle, TaskTime: TaskTime{At: noon.Add(-c.late)}, Catchup: c.catchup}
		if got := moment.MayBeSuperseded(job) && moment.IsSuperseded(job, hourly); got != c.superseded {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOneScheduledTimeRunsOneJobAtOnce(t *testing.T) {
	sameTime := func(c *Candidate) { c.Task = 1 }
	r := round(9, due(1, sameTime), due(2, sameTime), due(3, sameTime, manual))
	r.Busy = map[TaskTime]bool{}
	expect(t, r, "1:running 2:waiting 3:running")
}

func TestAJobThatWaitsAgainMakesWayForTheNextOfItsTask(t *testing.T) {
	for name, c := range map[string]struct {
		from, to Status
		overlap  Overlap
		want     bool
	}{
		"a queued job of a task that limits overlap does": {from: Queued, to: Waiting, overlap: OverlapWait, want: true},
		"none is behind it if overlap is allowed":         {from: Queued, to: Waiting, overlap: OverlapAllow},
		"a waiting job was not in line":                   {from: Waiting, to: Waiting, overlap: OverlapWait},
		"a job that starts is still in the way":           {from: Queued, to: Running, overlap: OverlapWait},
	} {
		change := Change{Candidate: &Candidate{Status: c.from, Overlap: c.overlap}, Status: c.to}
		if got := change.LeavesLine(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
