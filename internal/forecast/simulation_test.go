package forecast

import (
	"slices"
	"strings"
	"testing"

	"taierd/internal/job"
)

// queuedJob is a job that takes a minute. The first letter of its name is its queue.
type queuedJob struct {
	name       string
	minutesOld Seconds
	priority   int32
	deadline   Seconds
	front      bool
	running    bool // and takes all night
}

// The cases are the rules of docs/queues.md, with one worker slot free.
func TestTheForecastStartsJobsInTheDealersOrder(t *testing.T) {
	for name, c := range map[string]struct {
		jobs []queuedJob
		want string
	}{
		"within a queue: the lane, the priority, the deadline, the age and the id": {
			jobs: []queuedJob{
				{name: "a5"}, {name: "a6"}, {name: "a4", minutesOld: 9}, {name: "a3", deadline: at(9, 0)},
				{name: "a2", priority: 1}, {name: "a1", front: true},
			},
			want: "a1 a2 a3 a4 a5 a6",
		},
		"the queue whose first job is in the earlier lane goes first, though it has more running": {
			jobs: []queuedJob{{name: "a1", minutesOld: 9}, {name: "b0", running: true}, {name: "b1", front: true}},
			want: "b1 a1",
		},
		"the queue with the fewest running jobs goes first, though it was just served": {
			jobs: []queuedJob{{name: "a0", running: true}, {name: "a1", minutesOld: 9}, {name: "b1"}, {name: "b2"}},
			want: "b1 b2 a1",
		},
		"queues take turns, though one has an older backlog": {
			jobs: []queuedJob{{name: "a1", minutesOld: 9}, {name: "a2", minutesOld: 8}, {name: "b1"}, {name: "b2"}},
			want: "a1 b1 a2 b2",
		},
		"the queue whose first job is older goes first": {
			jobs: []queuedJob{{name: "a1"}, {name: "b1", minutesOld: 9}},
			want: "b1 a1",
		},
		"priority and deadlines do not count between queues": {
			jobs: []queuedJob{{name: "a1", priority: 9, deadline: at(9, 0)}, {name: "b1", minutesOld: 9}},
			want: "b1 a1",
		},
	} {
		if got := startOrder(c.jobs); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// startOrder names the jobs that are not running yet, in the order in which a forecast starts them.
func startOrder(jobs []queuedJob) string {
	g := newTestGraph()
	g.Slots = 1
	queues := map[byte]*Queue{'a': {Limit: 9}, 'b': {Limit: 9}}
	var toStart []*Job
	for _, given := range jobs {
		j := g.add(given.name, minute)
		j.Queue = queues[given.name[0]]
		j.At -= given.minutesOld * minute
		j.Priority = given.priority
		if given.deadline != 0 {
			j.SetDeadline(given.deadline)
		}
		if given.front {
			j.Lane = job.LaneFront
		}
		if given.running {
			j.Status = job.Running
			j.Since = g.Now
			j.Task.Recent = []Seconds{9 * hour}
			g.Slots++
		} else {
			toStart = append(toStart, j)
		}
	}

	f := g.forecast()
	slices.SortFunc(toStart, func(a, b *Job) int { return f.Estimate(a.ID).StartAt.Compare(*f.Estimate(b.ID).StartAt) })
	var names []string
	for _, j := range toStart {
		names = append(names, j.Task.Name)
	}
	return strings.Join(names, " ")
}

func TestWhatKeepsASecondJobFromStartingBesideTheFirst(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(g *testGraph, first, second *Job)
		want Seconds
	}{
		"with room, nothing does": {edit: func(*testGraph, *Job, *Job) {}, want: at(3, 0)},
		"its queue's limit":       {edit: func(g *testGraph, _, _ *Job) { g.queue.Limit = 1 }, want: at(4, 0)},
		"the nodes' worker slots": {edit: func(g *testGraph, _, _ *Job) { g.Slots = 1 }, want: at(4, 0)},
		"its scheduled time":      {edit: func(_ *testGraph, _, second *Job) { second.At = at(3, 30) }, want: at(3, 30)},
		"the delay of its retry": {
			edit: func(_ *testGraph, _, second *Job) {
				second.Status = job.Retrying
				second.Since = at(3, 5)
			},
			want: at(3, 5),
		},
		"a task whose jobs wait for each other": {
			edit: func(_ *testGraph, first, second *Job) {
				first.Task.Serial = true
				second.Task = first.Task
			},
			want: at(4, 0),
		},
	} {
		g := newTestGraph()
		first := g.add("first", hour)
		second := g.add("second", hour)
		c.edit(g, first, second)
		if got := g.forecast().Estimate(second.ID).StartAt; !got.Equal(c.want.Time()) {
			t.Errorf("%s: it starts at %s, want %s", name, got, c.want.Time())
		}
	}
}
