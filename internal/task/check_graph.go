package task

import (
	"cmp"
	"maps"
	"slices"
)

// task returns the item for task i of a graph.
func (k *checker) task(g *graph, i int) item {
	it := k.item("tasks", i, g.tasks[i].Name)
	if !k.inSet(i) {
		it.location = ""
		it.storedName = g.tasks[i].Name
	}
	return it
}

// inSet tells a graph's tasks that the Set defines from the stored ones.
func (k *checker) inSet(task int) bool { return task < len(k.set.Tasks) }

// checkGraph checks what tasks say of each other, and of queues and calendars.
func (k *checker) checkGraph(g *graph) {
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
	lacksParents := k.Partial
	for i, t := range g.tasks {
		if k.problems.overflowed() {
			return
		}
		it := k.task(g, i)
		if !queues[t.Queue] && !k.mayBeElsewhere(t.Queue) {
			it.refuse("queue", "queue %.128q is not defined%s", t.Queue, k.suggest(t.Queue, maps.Keys(queues)))
		}
		if t.Calendar != "" && g.calendars[t.Calendar] == nil && !k.mayBeElsewhere(t.Calendar) {
			hint := k.suggest(t.Calendar, maps.Keys(g.calendars))
			it.refuse("calendar", "calendar %.128q is not defined%s", t.Calendar, hint)
		}
		it.checkDefaultKeys(t)
		k.checkResultSources(g, i)
		for j, d := range t.Depends {
			field := t.dependsField(j)
			parent, exists := g.index[d.Task]
			switch {
			case exists:
				if k.inSet(i) || k.inSet(parent) {
					k.checkParent(g, i, parent, j)
				}
			case removed[d.Task]:
				it.refuse(field, "it depends on %q, which would be removed", d.Task)
			case k.mayBeElsewhere(d.Task):
				lacksParents = true
			case d.Task != "":
				hint := cmp.Or(k.suggest(d.Task, maps.Keys(g.index)), k.externalHint())
				it.refuse(field, "it depends on %.128q, which does not exist%s", d.Task, hint)
			}
		}
	}
	k.checkLoops(g)
	if k.problems.count == 0 && len(k.Misread) == 0 && !lacksParents {
		k.checkEdges(g)
	}
}

// externalHint is for a name that a check with no server does not know.
func (k *checker) externalHint() string {
	if !k.FromFiles {
		return ""
	}
	return "; if other files define it, give those too, or name it with --external"
}
