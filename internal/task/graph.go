package task

import (
	"taierd/internal/cycle"
)

// graph is every task that will exist once a Set is applied: the Set's own, in
// order, then the stored ones that it leaves alone.
type graph struct {
	tasks       []*Spec
	sources     []string // of the tasks
	index       map[string]int
	calendars   map[string]*cycle.Calendar
	schedules   *scheduleTable
	scheduleIDs map[int]scheduleID // of the tasks that have been asked about
}

func newGraph(set, stored *Set) *graph {
	g := &graph{
		index:       map[string]int{},
		calendars:   map[string]*cycle.Calendar{},
		schedules:   newScheduleTable(),
		scheduleIDs: map[int]scheduleID{},
	}
	// Even a duplicate is added, so that each of the Set's tasks keeps its position.
	for i := range set.Tasks {
		g.addTask(&set.Tasks[i])
	}
	for i := range stored.Tasks {
		if _, replaced := g.index[stored.Tasks[i].Name]; !replaced {
			g.addTask(&stored.Tasks[i])
		}
	}
	g.addCalendars(set.Calendars)
	g.addCalendars(stored.Calendars)
	return g
}

func (g *graph) addTask(t *Task) {
	if _, known := g.index[t.Name]; !known {
		g.index[t.Name] = len(g.tasks)
	}
	g.tasks = append(g.tasks, &t.Spec)
	g.sources = append(g.sources, t.Source)
}

func (g *graph) addCalendars(calendars []Calendar) {
	for i, c := range calendars {
		if g.calendars[c.Name] == nil {
			g.calendars[c.Name] = &calendars[i].Calendar
		}
	}
}

func (g *graph) scheduleOf(i int) scheduleID {
	id, known := g.scheduleIDs[i]
	if !known {
		id = g.schedules.add(g.tasks[i].Fires(), g.calendars[g.tasks[i].Calendar])
		g.scheduleIDs[i] = id
	}
	return id
}

func (g *graph) mostPerDay(i int) int { return g.schedules.all[g.scheduleOf(i)].mostPerDay }

// timeline takes task i to have always existed.
func (g *graph) timeline(i int) cycle.Timeline { return g.schedules.timeline(g.scheduleOf(i)) }

// upstreams returns the dependencies of task i, which must all exist.
func (g *graph) upstreams(i int) []cycle.Upstream {
	upstreams := make([]cycle.Upstream, len(g.tasks[i].Depends))
	for j, d := range g.tasks[i].Depends {
		upstreams[j] = d.On(g.timeline(g.index[d.Task]))
	}
	return upstreams
}
