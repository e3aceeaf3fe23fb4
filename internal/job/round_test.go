package job

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"taierd/internal/cycle"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

func due(id ID, edits ...func(*Candidate)) *Candidate {
	c := &Candidate{
		Key: Key{ID: id}, TaskTime: TaskTime{Task: TaskID(id), At: noon}, Kind: Cycle, Status: Waiting,
		Lane: LaneUsual, Queue: 1, Catchup: CatchupAll, Overlap: OverlapAllow, NeedsSlot: true,
	}
	for _, edit := range edits {
		edit(c)
	}
	return c
}

func round(free int, candidates ...*Candidate) *Round {
	return &Round{
		Moment: Moment{Now: noon, Grace: time.Minute}, Partitioner: Partitioner{Self: Worker{Slots: free, Free: free}},
		QueueTurns: &QueueTurns{}, Candidates: candidates,
		Queues:   map[QueueID]*Queue{1: {Name: "default"}, 2: {Name: "warehouse", Limit: new(2)}},
		Siblings: map[TaskID]Siblings{},
	}
}

func expect(t *testing.T, r *Round, want string) {
	t.Helper()
	var got []string
	for _, c := range r.Decide() {
		got = append(got, fmt.Sprintf("%d:%s", c.ID, c.Status))
	}
	slices.Sort(got)
	if strings.Join(got, " ") != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestGate(t *testing.T) {
	of := func(task TaskID, rule Rule, status Status, absence Absence) Parent {
		return Parent{TaskTime: TaskTime{task, noon}, TaskName: fmt.Sprint("p", task), Match: cycle.SameDay, Rule: rule, Status: status, Absence: absence}
	}
	job := func(task TaskID, status Status) Parent { return of(task, RuleSuccess, status, "") }
	for name, c := range map[string]struct {
		parents []Parent
		want    Status
		reason  string
	}{
		"no parents":               {nil, Running, ""},
		"skips among successes":    {[]Parent{job(1, Skipped), job(1, Succeeded), job(1, Skipped)}, Running, ""},
		"one dependency all skips": {[]Parent{job(1, Succeeded), job(2, Skipped)}, Skipped, "its input was never made: parent p2@2027-03-01T12:00 was skipped"},
		"a skip waits for the end": {[]Parent{job(1, Skipped), job(2, Retrying)}, Waiting, "waiting for parent p2@2027-03-01T12:00"},
		"a failure does not":       {[]Parent{job(1, Running), job(2, Killed)}, UpstreamFailed, "parent p2@2027-03-01T12:00 was killed"},
		"ended takes any end":      {[]Parent{of(1, RuleEnded, Failed, ""), of(2, RuleEnded, Skipped, ""), of(3, RuleEnded, "", Missed)}, Running, ""},
		"ended waits":              {[]Parent{of(1, RuleEnded, Queued, "")}, Waiting, "waiting for parent p1@2027-03-01T12:00"},
		"never holds nobody":       {[]Parent{of(1, RuleSuccess, "", Never)}, Running, ""},
		"unbuilt waits":            {[]Parent{of(1, RuleSuccess, "", Unbuilt)}, Waiting, "waiting for parent p1@2027-03-01T12:00, whose day is not built yet"},
		"missed is skipped":        {[]Parent{of(1, RuleSuccess, "", Missed)}, Skipped, "its input was never made: parent p1@2027-03-01T12:00 lies in a missed day"},
	} {
		child := due(9)
		for _, p := range c.parents {
			child.Gate.Add(p)
		}
		if got := round(1, child).Decide()[0]; got.Status != c.want || got.Reason.String() != c.reason {
			t.Errorf("%s: got %s (%s), want %s (%s)", name, got.Status, got.Reason, c.want, c.reason)
		}
	}
}

func TestChildOfAFailedParentWaitsUntilDue(t *testing.T) {
	child := due(1, func(c *Candidate) { c.At = noon.Add(time.Hour) })
	child.Gate.Add(Parent{TaskTime: TaskTime{2, noon}, TaskName: "p", Rule: RuleSuccess, Status: Failed})
	if got := round(1, child).Decide()[0]; got.Status != Waiting || got.NextLook != WhenDue || got.Reason.String() != "parent p@2027-03-01T12:00 failed" {
		t.Errorf("got %+v", got)
	}
}

func TestCatchupJudgesOnlyTheFirstLookAtACycleJob(t *testing.T) {
	late := func(by time.Duration, how Catchup) func(*Candidate) {
		return func(c *Candidate) { c.At, c.Catchup = noon.Add(-by), how }
	}
	expect(t, round(9,
		due(1, late(time.Minute, CatchupNone)),
		due(2, late(time.Minute+time.Second, CatchupNone)),
		due(3, late(time.Hour, CatchupNone), func(c *Candidate) { c.Looked = true }),
		due(4, late(time.Hour, CatchupNone), func(c *Candidate) { c.Kind = Manual }),
		due(5, late(time.Hour, CatchupLatest)),
		due(6, late(time.Hour, CatchupLatest), func(c *Candidate) { c.Superseded = true }),
		due(7, late(time.Hour, CatchupAll)),
	), "1:running 2:skipped 3:running 4:running 5:running 6:skipped 7:running")
}

func TestPriorityOrdersAQueueAndVirtualJobsNeedNoSlot(t *testing.T) {
	expect(t, round(1,
		due(1),
		due(2, func(c *Candidate) { c.Priority = 5 }),
		due(3, func(c *Candidate) { c.NeedsSlot = false }),
	), "1:queued 2:running 3:running")
}

func TestAFullQueueStarvesNoOther(t *testing.T) {
	urgent := func(c *Candidate) { c.Queue, c.Priority = 2, 100 }
	expect(t, round(9, due(1, urgent), due(2, urgent), due(3, urgent), due(4)), "1:running 2:running 3:queued 4:running")
	expect(t, round(2, due(1, urgent), due(2, urgent), due(3)), "1:running 2:queued 3:running")
}

func TestOverlap(t *testing.T) {
	of := func(how Overlap, kind Kind) func(*Candidate) {
		return func(c *Candidate) {
			c.Task, c.Overlap, c.Kind, c.At = 1, how, kind, noon.Add(-time.Duration(c.ID)*time.Second)
		}
	}
	expect(t, round(9, due(1, of(OverlapWait, Cycle)), due(2, of(OverlapWait, Cycle))), "1:queued 2:running")
	expect(t, round(9, due(1, of(OverlapSkip, Cycle)), due(2, of(OverlapSkip, Cycle))), "1:skipped 2:running")
	expect(t, round(9, due(1, of(OverlapSkip, Manual)), due(2, of(OverlapSkip, Cycle))), "1:queued 2:running")
	expect(t, round(9, due(1, of(OverlapSkip, Cycle)), due(2, of(OverlapSkip, Manual))), "1:queued 2:running")

	behind := round(9, due(1, of(OverlapWait, Cycle)))
	behind.Siblings[1] = Siblings{FirstQueued: &Position{Lane: LaneUsual, Seniority: Seniority(noon.Add(-time.Hour), false)}}
	expect(t, behind, "1:queued")

	retry := round(9, due(1, of(OverlapWait, Cycle), func(c *Candidate) { c.Status = Retrying }))
	retry.Siblings[1] = Siblings{Active: true, ActiveCycle: true}
	expect(t, retry, "1:running")
}

func TestOnlyFailuresSpendRetries(t *testing.T) {
	retry := Retry{Retries: 1, Delay: time.Minute, OnLost: OnLostRetry}
	var tally RetryCounts
	for i, step := range []struct {
		outcome Outcome
		want    Status
		delay   time.Duration
	}{
		{OutcomeLost, Retrying, 0}, {OutcomeInterrupted, Retrying, 0},
		{OutcomeTimedOut, Retrying, time.Minute}, {OutcomeFailed, Failed, 0},
	} {
		next := retry.After(Result{Outcome: step.outcome}, tally)
		if tally = next.Counts; next.Status != step.want || next.Delay != step.delay {
			t.Errorf("step %d: got %+v", i, next)
		}
	}
	if next := retry.After(Result{Outcome: OutcomeLost}, RetryCounts{Losses: MaxLosses - 1}); next.Status != Failed {
		t.Errorf("the last loss left the job %s", next.Status)
	}
	if next := (Retry{Retries: 3, OnLost: OnLostFail}).After(Result{Outcome: OutcomeLost}, RetryCounts{}); next.Status != Failed {
		t.Errorf("on_lost: fail left the job %s", next.Status)
	}
}

func TestAChildOfManyParentsIsWokenSeldomWhateverTheirOrder(t *testing.T) {
	const count = 1000
	for name, nth := range map[string]func(int) TaskTime{
		"by task":           func(n int) TaskTime { return TaskTime{TaskID(n), noon} },
		"by task, reversed": func(n int) TaskTime { return TaskTime{TaskID(count - n), noon} },
		"newest first":      func(n int) TaskTime { return TaskTime{1, noon.Add(-time.Duration(n) * time.Minute)} },
	} {
		wakeUps := 0
		for ended := 0; ended < count; wakeUps++ {
			var g Gate
			for n := ended; n < count; n++ {
				g.Add(Parent{TaskTime: nth(n), Status: Queued})
			}
			change, _ := g.verdict()
			for nth(ended) != *change.Watch {
				ended++
			}
			ended++
		}
		if wakeUps > 30 {
			t.Errorf("%s: %d wake-ups", name, wakeUps)
		}
	}
}
