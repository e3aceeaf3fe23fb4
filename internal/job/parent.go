package job

import "taierd/internal/cycle"

// Absence says why a parent's scheduled time has no job.
type Absence string

// The absences.
const (
	Never   Absence = "never"   // the task did not exist then
	Unbuilt Absence = "unbuilt" // the day is still to be built for it
	Missed  Absence = "missed"  // the day will not be built
)

// Explain says, after the parent's name, what its absence means for a child.
func (a Absence) Explain() string {
	switch a {
	case Never:
		return "has no job, being from before its task was applied or after it was removed, so it holds nobody back"
	case Unbuilt:
		return "lies in a day that is not built yet, so it is waited for"
	case Missed:
		return "lies in a missed day, so it counts as skipped"
	}
	return ""
}

// NotKept says, after its name, why a forgotten parent blocks its children.
const NotKept = "is so old that its result is no longer kept"

// Parent is what is known of one scheduled time that a job depends on.
type Parent struct {
	TaskTime
	TaskName string
	Zone     cycle.Zone
	Match    cycle.Match
	Rule     Rule
	Job      Key     // its id is 0 if there is no job, or if that has been purged
	Status   Status  // empty if there is no job
	Absence  Absence // empty if there is one
	// Forgotten is set if it was purged so long ago that its result is not kept. It then counts as failed.
	Forgotten bool
}

// Name writes the parent as commands take it.
func (p *Parent) Name() string { return Name(p.TaskName, p.Zone, p.At) }

// countsAs returns the parent's status, or the one that stands in for a job that is absent.
func (p *Parent) countsAs() Status {
	switch p.Absence {
	case Unbuilt:
		return Waiting
	case Missed:
		return Skipped
	}
	return p.Status
}

// Effect says what the parent means for its child. One that never existed lets it pass.
func (p *Parent) Effect() Effect {
	if p.Absence == Never {
		return Passes
	}
	return p.Rule.Effect(p.countsAs())
}

// LookedPast reports whether a job of the same task waits for the job before p instead.
func (p *Parent) LookedPast() bool { return p.countsAs().LookedPast() }

func (p *Parent) before(other *Parent) bool {
	if p.At.Equal(other.At) {
		return p.Task < other.Task
	}
	return p.At.Before(other.At)
}
