package forecast

import (
	"slices"
	"testing"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

const (
	minute Seconds = 60
	hour           = 60 * minute
)

// at returns a time of day on 2027-03-01.
func at(hours, minutes Seconds) Seconds {
	return Seconds(cycle.Date(2027, time.March, 1).UTC().Unix()) + hours*hour + minutes*minute
}

// testGraph builds a graph at 03:00, with room for every job unless a test takes it away.
type testGraph struct {
	Graph
	queue *Queue
}

func newTestGraph() *testGraph {
	return &testGraph{Graph: Graph{Now: at(3, 0), Slots: 100}, queue: &Queue{Name: "default", Limit: 100}}
}

// add adds a waiting job of 03:00, of a task that always takes the same time.
func (g *testGraph) add(task string, takes Seconds, parents ...*Job) *Job {
	j := &Job{
		Key: job.Key{ID: job.ID(len(g.Jobs) + 1)}, Task: &Task{Name: task, Recent: []Seconds{takes}}, Queue: g.queue,
		At: at(3, 0), Status: job.Waiting, Lane: job.LaneUsual, Deadline: Never, StoredStartBy: Never, Parents: parents,
	}
	g.Jobs = append(g.Jobs, j)
	return j
}

func (g *testGraph) forecast() *Forecast { return Make(&g.Graph) }

// Each case changes a graph in which extract takes an hour, and then report 30 minutes, with a deadline at 05:00.
func TestTheOutlookOfADeadline(t *testing.T) {
	for name, c := range map[string]struct {
		edit    func(g *testGraph, extract, report *Job)
		outlook Outlook
		text    string
		queue   string
	}{
		"with time to spare it is on time": {
			edit:    func(*testGraph, *Job, *Job) {},
			outlook: OnTime, text: "it should end at 04:30:00 UTC, with 30m to spare",
		},
		"a time on another day has its date": {
			edit:    func(_ *testGraph, extract, _ *Job) { extract.Task.Recent = []Seconds{24 * hour} },
			outlook: Late, text: "it should end at 03:30:00 UTC on 2027-03-02, 22h30m late",
		},
		"within the usual variation it is close": {
			edit: func(_ *testGraph, extract, _ *Job) {
				extract.Task.Recent = []Seconds{70 * minute, 100 * minute, 130 * minute}
			},
			outlook: Close, text: "it should end at 05:10:00 UTC, 10m late",
		},
		"after its time it is missed": {
			edit:    func(g *testGraph, _, _ *Job) { g.Now = at(6, 0) },
			outlook: Missed, text: "it should end at 07:30:00 UTC, 2h30m late",
		},
		"a running job has done some of its work": {
			edit: func(_ *testGraph, extract, _ *Job) {
				extract.Status = job.Running
				extract.Since = at(2, 20)
			},
			outlook: OnTime, text: "it should end at 03:50:00 UTC, with 1h10m to spare",
		},
		"a job that is far past its usual time needs 60% of what it has taken": {
			edit: func(_ *testGraph, extract, _ *Job) {
				extract.Status = job.Running
				extract.Since = at(1, 20)
			},
			outlook: OnTime, text: "it should end at 04:30:00 UTC, with 30m to spare",
		},
		"a failed parent has a latest time for its rerun": {
			edit:    func(_ *testGraph, extract, _ *Job) { extract.Status = job.Failed },
			outlook: Blocked, text: "extract@2027-03-01T03:00 failed, and must be rerun by 03:30:00 UTC",
		},
		"after that time it says how late a rerun would end": {
			edit: func(g *testGraph, extract, _ *Job) {
				extract.Status = job.Killed
				g.Now = at(4, 0)
			},
			outlook: Blocked,
			text:    "extract@2027-03-01T03:00 was killed; if that is rerun now, this one should end at 05:30:00 UTC, 30m late",
		},
		"a job that failed itself is not named": {
			edit: func(_ *testGraph, _, report *Job) {
				report.Status = job.Failed
				report.Parents = nil
			},
			outlook: Blocked, text: "it failed, and must be rerun by 04:30:00 UTC",
		},
		"a queue with a limit of 0 blocks it": {
			edit:    func(_ *testGraph, extract, _ *Job) { extract.Queue = &Queue{Name: "gpu"} },
			outlook: Blocked, queue: "gpu",
			text: "extract@2027-03-01T03:00 cannot start: queue gpu has a limit of 0, or no node",
		},
		"a wait in a queue that makes it late is named": {
			edit: func(g *testGraph, _, _ *Job) {
				g.queue.Limit = 1
				g.add("urgent", hour).Priority = 1
			},
			outlook: Late, queue: "default",
			text: "it should end at 05:30:00 UTC, 30m late; extract@2027-03-01T03:00 waits for room in queue default",
		},
		"a wait for room in its team is named": {
			edit: func(g *testGraph, extract, _ *Job) {
				extract.Task.Team = &Team{Name: "fin", Limit: 1}
				urgent := g.add("urgent", hour)
				urgent.Priority = 1
				urgent.Task.Team = extract.Task.Team
			},
			outlook: Late, queue: "default",
			text: "it should end at 05:30:00 UTC, 30m late; extract@2027-03-01T03:00 waits for room in queue default or in team fin",
		},
		"a team with a max_running of 0 blocks it": {
			edit:    func(_ *testGraph, extract, _ *Job) { extract.Task.Team = &Team{Name: "fin"} },
			outlook: Blocked, queue: "default",
			text: "extract@2027-03-01T03:00 cannot start: team fin has a max_running of 0",
		},
		"a task with no history makes it unknown": {
			edit:    func(_ *testGraph, extract, _ *Job) { extract.Task.Recent = nil },
			outlook: Unknown, text: "it has no estimate, since task extract has no history",
		},
		"it is late if it would be so even without that task": {
			edit: func(g *testGraph, extract, _ *Job) {
				extract.Task.Recent = nil
				g.Now = at(4, 45)
			},
			outlook: Late, text: "it cannot end before 05:15:00 UTC; task extract has no history",
		},
		"a virtual task needs no history, and takes no time": {
			edit:    func(_ *testGraph, extract, _ *Job) { extract.Task = &Task{Name: "extract", Virtual: true} },
			outlook: OnTime, text: "it should end at 03:30:00 UTC, with 1h30m to spare",
		},
		"a parent whose day is not built makes it unknown": {
			edit:    func(_ *testGraph, extract, _ *Job) { extract.Unbuilt = true },
			outlook: Unknown, text: "extract@2027-03-01T03:00 waits for a parent whose day is not built",
		},
	} {
		g := newTestGraph()
		extract := g.add("extract", hour)
		report := g.add("report", 30*minute, extract)
		report.SetDeadline(at(5, 0))
		c.edit(g, extract, report)

		f := g.forecast()
		got := f.Deadline(report.ID, 10)
		if got.Outlook != c.outlook || got.Text != c.text || got.Queue != c.queue {
			t.Errorf("%s:\n got %s (queue %q): %s\nwant %s (queue %q): %s",
				name, got.Outlook, got.Queue, got.Text, c.outlook, c.queue, c.text)
		}
		if f.OnTime(report.ID) != (c.outlook == OnTime) || f.Counts[c.outlook] != 1 {
			t.Errorf("%s: on time is %t, and the counts are %v", name, f.OnTime(report.ID), f.Counts)
		}
	}
}

func TestDeadlinesComeWorstFirstAndThenEarliest(t *testing.T) {
	g := newTestGraph()
	g.add("on time, later", hour).SetDeadline(at(9, 0))
	g.add("on time, earlier", hour).SetDeadline(at(8, 0))
	g.add("late", 8*hour).SetDeadline(at(10, 0))
	g.add("no deadline", hour)
	frozen := g.add("excused by a freeze", hour)
	frozen.ExpectFreeze()
	frozen.SetDeadline(at(3, 30))

	var got []job.ID
	for id := range g.forecast().Deadlines {
		got = append(got, id)
	}
	if want := []job.ID{3, 2, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAJobWithNoDeadlineTakesTheTightestBelowIt(t *testing.T) {
	g := newTestGraph()
	extract := g.add("extract", hour)
	g.add("earlier but quick", minute, extract).SetDeadline(at(6, 0))
	slow := g.add("later but slow", 2*hour, extract)
	slow.SetDeadline(at(7, 0))
	unrelated := g.add("unrelated", hour)
	f := g.forecast()

	if got := f.Tightest(extract.ID, 0); got.JobID != slow.ID {
		t.Errorf("it takes the deadline of %q", got.Task)
	}
	if got := f.StartBy(extract.ID); !got.Equal(at(4, 0).Time()) {
		t.Errorf("it must start by %s, want 04:00", got)
	}
	if f.Tightest(unrelated.ID, 0) != nil || f.StartBy(unrelated.ID) != nil {
		t.Error("a job with no deadline below it has one")
	}
}

func TestWhichEdgesHoldAJobBack(t *testing.T) {
	for name, c := range map[string]struct {
		parent         job.Status
		rule           job.Rule
		ownTask, holds bool
	}{
		"an unfinished parent does under any rule": {parent: job.Running, rule: job.RuleEnded, holds: true},
		"a failed parent does under success":       {parent: job.Failed, rule: job.RuleSuccess, holds: true},
		"a failed parent does not under ended":     {parent: job.Failed, rule: job.RuleEnded},
		"a frozen job of another task does":        {parent: job.Frozen, rule: job.RuleSuccess, holds: true},
		"a frozen job of its own task does not":    {parent: job.Frozen, rule: job.RuleSuccess, ownTask: true},
	} {
		child := &Job{Task: &Task{}}
		parent := &Job{Task: &Task{}, Status: c.parent}
		if c.ownTask {
			parent.Task = child.Task
		}
		child.AddParent(parent, c.rule)
		if got := len(child.Parents) == 1; got != c.holds {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTheDealerIsToldOnlyOfStartsThatHaveMovedEnough(t *testing.T) {
	for name, c := range map[string]struct {
		status job.Status
		stored Seconds
		told   bool
	}{
		"a first latest start is told":                   {status: job.Waiting, stored: Never, told: true},
		"a move of over a twentieth of the rest is told": {status: job.Queued, stored: at(13, 31), told: true},
		"a smaller move is not":                          {status: job.Queued, stored: at(13, 29)},
		"a job that has started needs none":              {status: job.Running, stored: Never},
	} {
		g := newTestGraph()
		j := g.add("report", hour)
		j.SetDeadline(at(14, 0)) // so it has ten hours to start
		j.Status = c.status
		j.StoredStartBy = c.stored
		if got := len(g.forecast().MovedStarts()) == 1; got != c.told {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
