package job

import (
	"fmt"
	"time"

	"taierd/internal/cycle"
)

// Absence says why a parent's scheduled time has no job.
type Absence string

// The absences.
const (
	Unbuilt    Absence = "unbuilt"     // the day is still to be built for it
	Assumed    Absence = "assumed"     // a person has said that its work was done
	ChainStart Absence = "chain_start" // a loop leads back to it, and its task has no earlier job
	Forgotten  Absence = "forgotten"   // it was purged so long ago that its result is not kept

	// These count as failed, until the scheduled time has a success.

	Missing     Absence = "missing"     // the task did not exist then, or had other times
	Missed      Absence = "missed"      // the day will not be built
	PastEnd     Absence = "past_end"    // it lies after the task's end
	Unscheduled Absence = "unscheduled" // the task has no schedule
)

// Explain says, after the parent's name, why it has no job.
func (a Absence) Explain() string {
	switch a {
	case Unbuilt:
		return "lies in a day that is not built yet, so it is waited for"
	case Assumed:
		return "has no job, and counts as succeeded"
	case ChainStart:
		return "lies before the first job of its loop, so it holds nobody back"
	case Forgotten:
		return "is so old that its result is no longer kept"
	case Missing:
		return "has no job"
	case Missed:
		return "has no job, since its day was missed"
	case PastEnd:
		return "has no job, since its task is past its end"
	case Unscheduled:
		return "has no job, since its task has no schedule"
	}
	return ""
}

// NeverRan reports whether the scheduled time has had no job, and gets none unless a person acts.
func (a Absence) NeverRan() bool { return a.CanBeBackfilled() || a == PastEnd || a == Unscheduled }

// CanBeBackfilled reports whether it has had no job, and a backfill can give it one.
func (a Absence) CanBeBackfilled() bool { return a == Missing || a == Missed }

// Parent is what is known of one scheduled time that a job depends on.
type Parent struct {
	TaskTime
	TaskName string
	Zone     cycle.Zone
	Match    cycle.Match
	Twin     int16 // tells apart the dependencies that differ only in their offsets
	Rule     Rule
	Job      Key     // the one that gives its result; the id is 0 if there is none, or if that has been purged
	Status   Status  // empty if it has no result
	Absence  Absence // empty if it has, or had, a job
}

// Name writes the parent as commands take it.
func (p *Parent) Name() string { return Name(p.TaskName, p.Zone, p.At) }

// NoteEnd takes the last day of the parent's task, which may be why it has no job.
func (p *Parent) NoteEnd(last cycle.Day) {
	if (p.Absence.CanBeBackfilled() || p.Absence == Unbuilt) && p.Zone.Day(p.At) > last {
		p.Absence = PastEnd
	}
}

// countsAs returns the parent's status, or the one that stands in for a job that is absent.
func (p *Parent) countsAs() Status {
	switch {
	case p.Absence == Unbuilt:
		return Waiting
	case p.Absence == ChainStart:
		return Succeeded
	case p.Absence.NeverRan():
		return Failed
	}
	return p.Status
}

// Effect says what the parent means for its child.
func (p *Parent) Effect() Effect {
	if p.Rule == RuleFailed && (p.Absence.NeverRan() || p.Absence == Forgotten) { // no failure is known, to clean up after
		return Skips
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

// Remedy names the commands that mend a parent which never ran. through is the last of its task's times that the
// child lacks.
func (p *Parent) Remedy(through time.Time) string {
	times := fmt.Sprintf("%s --from %s --to %s", p.TaskName, cycle.TimeAsRef(p.Zone, p.At), cycle.TimeAsRef(p.Zone, through))
	mark := fmt.Sprintf("`taierd mark-success %s` counts it as done", times)
	if p.Absence.CanBeBackfilled() {
		return fmt.Sprintf("`taierd backfill %s --missing` runs it, or %s", times, mark)
	}
	return fmt.Sprintf("remove the edge to %s from depends and rerun this job, or %s", p.TaskName, mark)
}

// FirstJobs holds the scheduled time of the earliest job of each of some tasks. A task that has none has no entry.
type FirstJobs map[TaskID]time.Time

// StartsChain reports whether a time with no job, to which a loop leads back, lies before its task's first job.
func (f FirstJobs) StartsChain(parent TaskTime) bool {
	first, hasJob := f[parent.Task]
	return !hasJob || parent.At.Before(first)
}
