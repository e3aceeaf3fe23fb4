package job

import (
	"cmp"
	"math/rand/v2"

	"taierd/internal/cycle"
)

// Absence says why a parent's slot has no job.
type Absence string

// The absences.
const (
	Never   Absence = "never"   // the task did not exist then
	Unbuilt Absence = "unbuilt" // the day is still to be built for it
	Missed  Absence = "missed"  // the day will not be built
)

// Explain says, after the slot's name, what an absence means for a child.
func (a Absence) Explain() string {
	return map[Absence]string{
		Never:   "has no job, being from before its task was applied or after it was removed, so it holds nobody back",
		Unbuilt: "lies in a day that is not built yet, so it is waited for",
		Missed:  "lies in a missed day, so it counts as skipped",
	}[a]
}

// Parent is what is known of one slot that a job depends on.
type Parent struct {
	Slot
	TaskName string
	Zone     cycle.Zone
	Match    cycle.Match
	Rule     Rule
	Job      Key     // zero if there is none
	Status   Status  // empty if there is no job
	Absence  Absence // empty if there is one
	// Forgotten is set if it was purged so long ago that its result is not kept. It then counts as failed.
	Forgotten bool
}

// NotKept says, after its name, why a forgotten slot blocks its children.
const NotKept = "is so old that its result is no longer kept"

// Name writes the slot as commands take it.
func (p *Parent) Name() string { return Name(p.TaskName, p.Zone, p.At) }

// Transparent reports whether a task's edge to itself looks through p to the
// job before it.
func (p *Parent) Transparent() bool {
	return p.Status == Skipped || p.Status == Frozen || p.Absence == Missed
}

// dependency tells the entries of a task's depends apart.
type dependency struct {
	task  TaskID
	match cycle.Match
}

// Gate judges a job by its parents. They are added one by one, so that a job
// with a million of them takes no more memory than one with a few. The zero
// Gate is open.
type Gate struct {
	failed, unfinished *Parent
	drawn              *Parent // an unfinished one, picked as if by lot
	open               int     // how many are unfinished
	// inputs holds a skipped parent of each dependency, or nil once one of its
	// jobs has succeeded.
	inputs map[dependency]*Parent
}

// Add takes one parent into account.
func (g *Gate) Add(p Parent) {
	switch {
	case p.Absence == Never:
	case p.Absence == Unbuilt, p.Absence == "" && !p.Status.Final():
		// The latest tends to end last, so watching it saves wake-ups.
		if g.unfinished == nil || g.unfinished.before(&p) {
			g.unfinished = &p
		}
		if g.open++; g.drawn == nil || p.lot() < g.drawn.lot() {
			g.drawn = &p
		}
	case p.Rule == RuleEnded:
	case p.Status.Blocks():
		if g.failed == nil || p.before(g.failed) {
			g.failed = &p
		}
	default:
		if g.inputs == nil {
			g.inputs = map[dependency]*Parent{}
		}
		d := dependency{p.Task, p.Match}
		if p.Status == Succeeded {
			g.inputs[d] = nil
		} else if _, seen := g.inputs[d]; !seen {
			g.inputs[d] = &p
		}
	}
}

func (p *Parent) before(q *Parent) bool {
	return p.At.Before(q.At) || p.At.Equal(q.At) && p.Task < q.Task
}

// lot orders parents in a way that has nothing to do with when they run.
func (p *Parent) lot() uint64 { return rand.NewPCG(uint64(p.Task), uint64(p.At.Unix())).Uint64() }

// watched returns the unfinished parent whose end should wake the job. Each wake-up reads
// all parents again, so among many it is drawn: whatever their order, about half are left each time.
func (g *Gate) watched() *Parent {
	if g.open > 16 {
		return g.drawn
	}
	return g.unfinished
}

// Culprit returns the parent that the job is held by or owes its status to, or nil.
func (g *Gate) Culprit() *Parent {
	if p := cmp.Or(g.failed, g.watched()); p != nil {
		return p
	}
	var skipped *Parent
	for _, p := range g.inputs {
		if p != nil && (skipped == nil || p.before(skipped)) {
			skipped = p
		}
	}
	return skipped
}

// verdict returns the status that the parents give a due job, and false if they
// let it pass. A failure counts at once; a skip only when all have ended, since
// a failure would outrank it.
func (g *Gate) verdict() (Change, bool) {
	if p := g.failed; p != nil {
		verb := map[Status]string{
			Failed: "failed", UpstreamFailed: "is upstream_failed", Killed: "was killed", Frozen: "is frozen",
		}[p.Status]
		if p.Forgotten {
			verb = NotKept
		}
		return Change{Status: UpstreamFailed, Inherited: true, Reason: "parent " + p.Name() + " " + verb}, true
	}
	if p := g.watched(); p != nil {
		reason := "waiting for parent " + p.Name()
		if p.Absence == Unbuilt {
			reason += ", whose day is not built yet"
		}
		return Change{Status: Waiting, Reason: reason, Watch: &p.Slot}, true
	}
	skipped := g.Culprit()
	if skipped == nil {
		return Change{}, false
	}
	why := " was skipped"
	if skipped.Absence == Missed {
		why = " lies in a missed day"
	}
	return Change{Status: Skipped, Inherited: true, Reason: "its input was never made: parent " + skipped.Name() + why}, true
}
