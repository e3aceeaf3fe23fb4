package plan

import (
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
)

// reportAfterExtract returns a blueprint whose job at 03:00 has one edge, to 02:00.
func reportAfterExtract() *Blueprint {
	return childOf(blueprint(1, "extract", "0 2 * * *"), cycle.Latest)
}

func edgesTo(rule job.Rule, hours ...int) (digest EdgeDigest) {
	for _, hour := range hours {
		digest.Add(Dependency{Parent: 1, Match: cycle.Latest, Rule: rule}, at(today, hour))
	}
	return digest
}

func reconcile(t *testing.T, b *Blueprint, built ...BuiltJob) [][]JobEdit {
	t.Helper()
	return NewDayWrite([]TaskDay{plannedToday(t, b)}, map[job.TaskID]apitypes.Revision{b.Task: 1}).Reconcile(built)
}

func TestTheOrderOfEdgesMakesNoDifference(t *testing.T) {
	checkEqual(t, "digest", edgesTo(job.RuleSuccess, 1, 2), edgesTo(job.RuleSuccess, 2, 1))
}

func TestWhatABuiltJobNeedsAfterAnEdit(t *testing.T) {
	otherTime := func(j *BuiltJob) { j.At = at(today, 4) }
	otherParent := func(j *BuiltJob) { j.Edges = edgesTo(job.RuleSuccess, 1) }
	otherRule := func(j *BuiltJob) { j.Edges = edgesTo(job.RuleEnded, 2) }
	otherQueue := func(j *BuiltJob) { j.Queue = 2 }
	otherPriority := func(j *BuiltJob) { j.Priority = 9 }
	rewired := JobEdit{Rewire: true, Recheck: true, EdgeWrites: 2}

	for name, c := range map[string]struct {
		status                   job.Status
		differs                  func(*BuiltJob)
		started, manual, removed bool
		want                     JobEdit
	}{
		"one that follows its plan needs nothing": {status: job.Waiting, differs: func(*BuiltJob) {}},
		"one whose time is gone is dropped": {
			status: job.Queued, differs: otherTime, want: JobEdit{Drop: true, EdgeWrites: 1},
		},
		"one that has ended is not dropped":         {status: job.Skipped, differs: otherTime},
		"one that waits for a rerun is not dropped": {status: job.Waiting, started: true, differs: otherTime},
		"a manual one is not dropped":               {status: job.Queued, manual: true, differs: otherTime},
		"another parent rewires it":                 {status: job.Queued, differs: otherParent, want: rewired},
		"another rule rewires it":                   {status: job.Waiting, differs: otherRule, want: rewired},
		"one that ended without starting is rewired, for a rerun": {
			status: job.UpstreamFailed, differs: otherParent, want: JobEdit{Rewire: true, EdgeWrites: 2},
		},
		"one that has run keeps its parents":   {status: job.Waiting, started: true, differs: otherParent},
		"a waiting one moves to its new queue": {status: job.Waiting, differs: otherQueue, want: JobEdit{Move: true}},
		"a queued one is also looked at afresh": {
			status: job.Queued, differs: otherQueue, want: JobEdit{Move: true, Recheck: true},
		},
		"a new priority leaves it in line": {status: job.Queued, differs: otherPriority, want: JobEdit{Move: true}},
		"a running one stays in its queue": {status: job.Running, started: true, differs: otherQueue},
		"a removed task's manual job is looked at afresh": {
			status: job.Queued, manual: true, removed: true, differs: otherTime, want: JobEdit{Recheck: true},
		},
	} {
		built := BuiltJob{
			ID: 7, TaskTime: job.TaskTime{Task: 2, At: at(today, 3)}, Queue: 1, Edges: edgesTo(job.RuleSuccess, 2),
			Status: c.status, Attempted: c.started, Started: c.started, Manual: c.manual,
		}
		c.differs(&built)
		report := reportAfterExtract()
		report.Removed = c.removed

		var got JobEdit
		if steps := reconcile(t, report, built); steps != nil {
			got = steps[0][0]
			checkEqual(t, name, got.ID, 7)
			got.Job = Job{}
		}
		checkEqual(t, name, got, c.want)
	}
}

func TestEditsAreWrittenInStepsOfBoundedSize(t *testing.T) {
	for name, c := range map[string]struct {
		jobs, edgesEach int
		want            []int
	}{
		"a step ends at 500 jobs":     {jobs: 1001, want: []int{500, 500, 1}},
		"a step ends at 20,000 edges": {jobs: 5, edgesEach: 10_000, want: []int{2, 2, 1}},
	} {
		var built []BuiltJob
		for i := range c.jobs {
			dropped := job.TaskTime{Task: 2, At: noon.Add(time.Duration(i) * time.Second)}
			built = append(built, BuiltJob{TaskTime: dropped, Status: job.Waiting, Edges: EdgeDigest{count: c.edgesEach}})
		}
		var sizes []int
		for _, step := range reconcile(t, reportAfterExtract(), built...) {
			sizes = append(sizes, len(step))
		}
		checkEqual(t, name, sizes, c.want)
	}
}

func staleCandidate(id job.ID, scheduledAt time.Time) *job.Candidate {
	return &job.Candidate{
		Key: job.Key{ID: id, Day: cycle.DayOf(scheduledAt)}, TaskTime: job.TaskTime{Task: 2, At: scheduledAt},
		Status: job.Queued, Queue: 1, Ready: true, Stale: true,
	}
}

func TestARoundMendsAStaleJobItself(t *testing.T) {
	for name, c := range map[string]struct {
		stored EdgeDigest
		want   job.Status
	}{
		"with the same parents it stays in line": {stored: edgesTo(job.RuleSuccess, 2), want: job.Queued},
		"with other parents it waits again":      {stored: edgesTo(job.RuleSuccess, 1), want: job.Waiting},
	} {
		report := reportAfterExtract()
		report.Priority = 9
		candidate := staleCandidate(7, at(today, 3))
		byDay, _ := Replan([]*job.Candidate{candidate}, []*Blueprint{report}, nil)
		edit, fits := byDay[today][0].Edit(c.stored)
		byDay[today][0].Refresh(edit)

		want := staleCandidate(7, at(today, 3))
		want.Stale = false
		want.Priority = 9
		want.Status = c.want
		want.Ready = c.want == job.Queued
		checkEqual(t, name, fits, true)
		checkEqual(t, name, candidate, want)
	}
}

func TestARoundLeavesToTheBuilderAStaleJobThatIsDroppedOrTooLarge(t *testing.T) {
	stale := []*job.Candidate{staleCandidate(7, at(today, 3)), staleCandidate(8, at(today, 4))}
	byDay, later := Replan(stale, []*Blueprint{reportAfterExtract()}, nil)
	if len(byDay[today]) != 1 || byDay[today][0].Candidate.ID != 7 || len(later) > 0 {
		t.Fatalf("it took %v, and put off %v", byDay, later)
	}
	if _, fits := byDay[today][0].Edit(EdgeDigest{count: EdgesPerStep}); fits {
		t.Error("an edit of over 20,000 edges fits in a round")
	}
}

func TestARoundPutsOffTheStaleJobsAfterTwentyThousandEdges(t *testing.T) {
	report := childOf(blueprint(1, "extract", "*/5 * * * * ?"), cycle.SameDay) // 17,280 edges a day
	stale := []*job.Candidate{
		staleCandidate(7, at(today-2, 3)), staleCandidate(8, at(today-1, 3)), staleCandidate(9, at(today, 3)),
	}
	byDay, later := Replan(stale, []*Blueprint{report}, nil)
	checkEqual(t, "days that are mended", len(byDay), 2)
	checkEqual(t, "put off", later, map[job.ID]bool{9: true})
}
