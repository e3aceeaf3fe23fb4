package task

import "taierd/internal/cycle"

// checkParent checks that a child and its parent have times that fit each other. nth is the parent's place in Depends.
func (k *checker) checkParent(g *graph, childIndex, parentIndex, nth int) {
	child, parent := g.tasks[childIndex], g.tasks[parentIndex]
	field := child.dependsField(nth)
	it := k.task(g, childIndex)
	it.suffix = child.patternNote(nth)
	if it.misread() || k.task(g, parentIndex).misread() {
		return
	}
	if len(child.Schedule) == 0 && parent.IsScheduled() {
		report := it.refuse
		if !k.inSet(childIndex) { // it is for whoever wrote the child to say
			report = it.warn
		}
		report(field, "it depends on the scheduled task %q, and has no schedule, so it would never run; "+
			`write schedule: "@parent" to run with that, or schedule: manual to run only by hand`, parent.Name)
	}
	switch {
	case !child.IsScheduled():
	case parent.FollowsParent() && !parent.IsScheduled() && (k.Partial || g.followsUnknown(parent)): // its schedule is elsewhere
	case !parent.IsScheduled():
		it.refuse(field, "its parent %q has no schedule, so it would never have that input; "+
			"give the parent a schedule, or remove it from depends", parent.Name)
	case !k.everFires(g, parentIndex) && k.everFires(g, childIndex):
		it.refuse(field, "its parent %q never fires, by its schedule, between, start, end and calendar; "+
			"mend those, or remove it from depends", parent.Name)
	case parent.End != nil && (child.End == nil || *parent.End < *child.End):
		it.warn(field, "its parent %q ends on %s, and after that this task is blocked", parent.Name, parent.End)
	case parent.Start != nil && *parent.Start > k.Today && (child.Start == nil || *child.Start < *parent.Start):
		it.warn(field, "its parent %q starts on %s, and before that this task does not wait for it", parent.Name, parent.Start)
	}
}

// maxDaysTried bounds everFires to some seconds.
const maxDaysTried = 20_000_000

// everFires reports whether a task has any time at all. Past maxDaysTried, it takes the rest to have one.
func (k *checker) everFires(g *graph, i int) bool {
	id := g.scheduleOf(i)
	if _, known := k.firing[id]; !known {
		k.firing[id] = true
		if k.daysTried < maxDaysTried {
			k.firing[id] = k.searchFiring(g.schedules.all[id], g.schedules.schedule(id))
		}
	}
	return k.firing[id]
}

func (k *checker) searchFiring(shared sharedSchedule, schedule *cycle.Schedule) bool {
	_, found, tried := schedule.FiringDay(k.Today)
	k.daysTried += tried*len(shared.timing.Schedule) + shared.mostPerDay
	return found
}
