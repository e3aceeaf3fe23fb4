package task

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"taierd/internal/cycle"
)

// graph is every task that will exist once a Set is applied: the Set's own, in
// order, then the stored ones that it leaves alone.
type graph struct {
	tasks       []*Spec
	index       map[string]int
	calendars   map[string]*cycle.Calendar
	schedules   *scheduleTable
	scheduleIDs map[int]scheduleID // of the tasks that have been asked about
}

func newGraph(set, stored *Set) *graph {
	g := &graph{
		index: map[string]int{}, calendars: map[string]*cycle.Calendar{},
		schedules: newScheduleTable(), scheduleIDs: map[int]scheduleID{},
	}
	for _, s := range []*Set{set, stored} {
		for i := range s.Tasks {
			_, known := g.index[s.Tasks[i].Name]
			if !known {
				g.index[s.Tasks[i].Name] = len(g.tasks)
			}
			if !known || s == set {
				g.tasks = append(g.tasks, &s.Tasks[i].Spec)
			}
		}
		for i, c := range s.Calendars {
			if g.calendars[c.Name] == nil {
				g.calendars[c.Name] = &s.Calendars[i].Calendar
			}
		}
	}
	return g
}

func (g *graph) scheduleOf(i int) scheduleID {
	id, known := g.scheduleIDs[i]
	if !known {
		id = g.schedules.add(g.tasks[i].Timing, g.calendars[g.tasks[i].Calendar])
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
		upstreams[j] = cycle.Upstream{Timeline: g.timeline(g.index[d.Task]), Match: d.Match}
	}
	return upstreams
}

func (k *checker) task(g *graph, i int) item {
	it := item{checker: k, subject: fmt.Sprintf("task %.128q", g.tasks[i].Name)}
	if i < len(k.set.Tasks) {
		it.location = Locate("tasks", i)
	}
	return it
}

// checkGraph checks what tasks say of each other, and of queues and calendars.
func (k *checker) checkGraph() {
	g := newGraph(k.set, &k.Stored)
	if len(g.tasks) > MaxTasks {
		k.problems.add(TooManyTasks(len(g.tasks)))
		return
	}
	queues := map[string]bool{DefaultQueue: true}
	for _, q := range slices.Concat(k.set.Queues, k.Stored.Queues) {
		queues[q.Name] = true
	}
	removed := map[string]bool{}
	for _, name := range k.Removed {
		removed[name] = true
	}
	taskNames, queueNames, calendarNames := maps.Keys(g.index), maps.Keys(queues), maps.Keys(g.calendars)
	for i, t := range g.tasks {
		if k.problems.overflowed() {
			return
		}
		it := k.task(g, i)
		if !queues[t.Queue] && !k.Partial {
			it.refuse("queue", "queue %.128q is not defined%s", t.Queue, k.suggest(t.Queue, queueNames))
		}
		if t.Calendar != "" && g.calendars[t.Calendar] == nil && !k.Partial {
			it.refuse("calendar", "calendar %.128q is not defined%s", t.Calendar, k.suggest(t.Calendar, calendarNames))
		}
		for j, d := range t.Depends {
			field := "depends." + strconv.Itoa(j)
			switch parent, exists := g.index[d.Task]; {
			case exists:
				if i < len(k.set.Tasks) || parent < len(k.set.Tasks) {
					it.checkParent(field, t, g.tasks[parent])
				}
			case removed[d.Task]:
				it.refuse(field, "it depends on %q, which would be removed", d.Task)
			case !k.Partial && d.Task != "":
				it.refuse(field, "it depends on %.128q, which does not exist%s", d.Task, k.suggest(d.Task, taskNames))
			}
		}
	}
	k.checkLoops(g)
	if k.problems.count == 0 && len(k.Misread) == 0 && !k.Partial {
		k.checkEdges(g)
	}
}

func (it item) checkParent(field string, child, parent *Spec) {
	switch {
	case len(child.Schedule) == 0:
	case len(parent.Schedule) == 0:
		it.warn(field, "its parent %q has no schedule, so it never holds this task back", parent.Name)
	case parent.End != nil && (child.End == nil || *parent.End < *child.End):
		it.warn(field, "its parent %q ends on %s, and this task goes on without new input", parent.Name, parent.End)
	}
}
