package task

import (
	"cmp"
	"slices"
	"strconv"

	"taierd/internal/cycle"
)

// This file fills into tasks what they take from each other: a renamed parent's name, and a parent's schedule.
// It also changes the stored tasks of the checker's Context, since those follow an edited parent too.

// FollowsParent reports whether the task's schedule is @parent.
func (s *Spec) FollowsParent() bool {
	return len(s.Schedule) == 1 && s.Schedule[0].String() == cycle.FollowsParent
}

// Fires returns when the task fires, with the crons that @parent or manual stand for.
func (s *Spec) Fires() cycle.Timing {
	timing := s.Timing
	if slices.ContainsFunc(s.Schedule, cycle.Cron.IsWord) {
		timing.Schedule = s.ParentSchedule
	}
	return timing
}

// IsScheduled reports whether the task has times of its own or of a parent's.
func (s *Spec) IsScheduled() bool { return len(s.Fires().Schedule) > 0 }

// AsWritten returns the task with its patterns, and without what it has taken from its parent's schedule.
func (s Spec) AsWritten() Spec {
	s.restorePatterns()
	if s.FollowsParent() {
		s.Timing = cycle.Timing{Schedule: s.Schedule}
		s.Calendar = ""
	}
	s.ParentSchedule = nil
	return s
}

// resolveRenames has each dependency and variable with a former name mean the task that had it.
func (k *checker) resolveRenames(g *graph) {
	newNames := map[string]string{}
	for i, t := range g.tasks {
		if t.RenamedFrom == "" {
			continue
		}
		if other, taken := newNames[t.RenamedFrom]; taken && k.inSet(i) {
			k.task(g, i).refuse("renamed_from", "task %q is also renamed from %.128q; only one can be", other, t.RenamedFrom)
		}
		newNames[t.RenamedFrom] = cmp.Or(newNames[t.RenamedFrom], t.Name)
	}
	if len(newNames) == 0 {
		return
	}
	for i, t := range g.tasks {
		t.Vars = mapValues(t.Vars, func(_ string, v Var) Var {
			if _, exists := g.index[v.From]; !exists {
				v.From = cmp.Or(newNames[v.From], v.From)
			}
			return v
		})
		for j, d := range t.Depends {
			if _, exists := g.index[d.Task]; exists || newNames[d.Task] == "" {
				continue
			}
			t.Depends = slices.Clone(t.Depends) // a stored task shares them with its old version
			t.Depends[j].Task = newNames[d.Task]
			if k.inSet(i) {
				k.task(g, i).warn("depends."+strconv.Itoa(j), "its parent %q is now called %q; write that", d.Task, newNames[d.Task])
			}
		}
	}
}

// resolveSchedules gives each task with the schedule @parent the timing of its first parent.
func (k *checker) resolveSchedules(g *graph) {
	const underWay, done = 1, 2
	states := map[int]int{}
	var resolve func(i int)
	resolve = func(i int) {
		t := g.tasks[i]
		if !t.FollowsParent() || states[i] != 0 {
			return
		}
		states[i] = underWay
		if parent, exists := g.firstParent(t); exists {
			resolve(parent)
			if states[parent] == underWay {
				k.task(g, i).refuse("schedule", "its schedule is @parent, and its first parent leads back to itself; "+
					"put a task with a schedule first in depends")
			} else {
				k.follow(g, i, g.tasks[parent])
			}
		}
		t.Timezone = cmp.Or(t.Timezone, k.Zone)
		states[i] = done
	}
	for i := range g.tasks {
		resolve(i)
	}
	for i := range g.tasks {
		k.checkFollowedPattern(g, i)
	}
}

func (g *graph) firstParent(t *Spec) (_ int, exists bool) {
	if len(t.Depends) == 0 {
		return 0, false
	}
	parent, exists := g.index[t.Depends[0].Task]
	return parent, exists
}

// followsUnknown reports whether a task's schedule comes, through @parent, from a task that the graph lacks.
func (g *graph) followsUnknown(t *Spec) bool {
	for range g.tasks { // which bounds a loop
		if !t.FollowsParent() {
			return false
		}
		parent, exists := g.firstParent(t)
		if !exists {
			return true
		}
		t = g.tasks[parent]
	}
	return false
}

// follow copies a parent's timing into task i. A task may repeat those keys, as a stored one does, but not differ in them.
func (k *checker) follow(g *graph, i int, parent *Spec) {
	t := g.tasks[i]
	differences := []struct {
		key     string
		differs bool
	}{
		{"timezone", !t.Timezone.IsZero() && t.Timezone != parent.Timezone},
		{"between", isSetToOther(t.Between, parent.Between)},
		{"start", isSetToOther(t.Start, parent.Start)},
		{"end", isSetToOther(t.End, parent.End)},
		{"calendar", t.Calendar != "" && t.Calendar != parent.Calendar},
	}
	for _, d := range differences {
		if d.differs && k.inSet(i) {
			k.task(g, i).refuse(d.key, "with the schedule @parent it takes %s from %q; leave that out, or give it a schedule of its own",
				d.key, parent.Name)
		}
	}
	own := t.Schedule
	t.Timing = parent.Fires()
	t.ParentSchedule = t.Schedule
	t.Schedule = own
	t.Calendar = parent.Calendar
}

func isSetToOther[T comparable](own, parents *T) bool {
	return own != nil && (parents == nil || *own != *parents)
}
