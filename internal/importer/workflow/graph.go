package workflow

import (
	"slices"

	"taierd/internal/cycle"
	"taierd/internal/task"
)

const differsByHand Difference = "it has no schedule, so it waits for another workflow only within `taierd run --downstream`"

var errIdleParent = Obstacle{
	Cause:  "it waits for a task that has no schedule",
	Advice: "give that task a schedule, and add it to depends",
}

// isOfSameRun holds for a dependency on the parent's job of the child's own time, if they share a schedule.
func isOfSameRun(d task.Dependency) bool { return d.Match == "" && d.Offset.IsZero() }

func (w *Workflow) byName() map[string]*Task {
	tasks := make(map[string]*Task, len(w.Tasks))
	for _, t := range w.Tasks {
		tasks[t.Name] = t
	}
	return tasks
}

// AddGate puts one frozen task above a workflow whose schedule a person must write. The others keep their bodies.
func (w *Workflow) AddGate(why error) *Task {
	others := w.byName()
	isOwn := func(d task.Dependency) bool { return isOfSameRun(d) && others[d.Task] != nil }
	gate := w.AddTask("schedule")
	gate.Stop(why)
	for _, t := range others {
		if !slices.ContainsFunc(t.Depends, isOwn) {
			t.Depends = slices.Insert(t.Depends, 0, task.Dependency{Task: gate.Name})
		}
	}
	w.hasGate = true
	return gate
}

// sortParentsFirst keeps the order of the source where it can, so that a file reads from top to bottom.
func (w *Workflow) sortParentsFirst() {
	unseen := w.byName()
	sorted := make([]*Task, 0, len(w.Tasks))
	var visit func(name string)
	visit = func(name string) {
		t := unseen[name]
		if t == nil {
			return
		}
		delete(unseen, name)
		for _, d := range t.Depends {
			if isOfSameRun(d) {
				visit(d.Task)
			}
		}
		sorted = append(sorted, t)
	}
	for _, t := range w.Tasks {
		visit(t.Name)
	}
	w.Tasks = sorted
}

// settleUnscheduled deals with the dependencies between workflows of which one has no schedule.
func settleUnscheduled(all []*Task) {
	byName := (&Workflow{Tasks: all}).byName()
	followsScheduled := map[*Workflow]bool{}
	for _, t := range all {
		t.Depends = slices.DeleteFunc(t.Depends, func(d task.Dependency) bool {
			parent := byName[d.Task]
			lacksInput := t.IsScheduled() && !parent.IsScheduled()
			if lacksInput {
				t.Stop(errIdleParent.With(parent.Name))
			}
			if !t.IsScheduled() && parent.Workflow != t.Workflow {
				t.Differs(differsByHand)
				followsScheduled[t.Workflow] = followsScheduled[t.Workflow] || parent.IsScheduled()
			}
			return lacksInput
		})
	}
	for _, t := range all {
		if followsScheduled[t.Workflow] {
			t.Schedule = []cycle.Cron{cycle.ManualCron()}
		}
	}
}

// followParents writes @parent wherever that gives the same times.
func (w *Workflow) followParents() {
	if len(w.Timing.Schedule) == 0 && !w.hasGate {
		return
	}
	follow, _ := cycle.ParseCron(cycle.FollowsParent)
	above := map[string]bool{} // its parents come first, so no task follows one that follows it
	for _, t := range w.Tasks {
		if len(t.Depends) > 0 && (above[t.Depends[0].Task] || t.Depends[0].Task == w.Follows) {
			t.Timing = cycle.Timing{Schedule: []cycle.Cron{follow}}
		}
		above[t.Name] = true
	}
}
