// Package wait holds the rules of a sensor: which of a job's conditions is checked when, what follows from the checks,
// and how that is put into words. It does no I/O and never reads the clock.
package wait

import (
	"time"

	"taierd/internal/cycle"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Outcome is how a check has ended.
type Outcome string

// The outcomes.
const (
	Holds   Outcome = "holds"
	NotYet  Outcome = "not_yet"
	Errored Outcome = "error"
)

// Check is what one check of a condition has found.
type Check struct {
	Outcome Outcome
	// Found follows "the last check found", or is the error.
	Found string
	// Fingerprint changes with what the condition holds by: the sizes and times of files, or the sending of an event.
	Fingerprint string
	// Files are those that fit. They hold only once they are stable.
	Files []string
	// Changed is when the last of them was written, moved or touched.
	Changed time.Time
}

// Failed returns the check that an error has ended.
func Failed(err error) Check { return Check{Outcome: Errored, Found: err.Error()} }

// Progress is how one condition stands. Its JSON is its stored form.
type Progress struct {
	Condition string    `json:"condition"` // in words
	Outcome   Outcome   `json:"outcome,omitempty"`
	Found     string    `json:"found,omitempty"`
	CheckedAt time.Time `json:"checked_at,omitzero"`
	Errors    int       `json:"errors,omitempty"` // in a row
	Answered  bool      `json:"answered,omitempty"`

	Fingerprint string    `json:"fingerprint,omitempty"`
	StableAt    time.Time `json:"stable_at,omitzero"` // set while files are there, and not yet stable
	// Changed is set once files have proved stable: it is when the last of them changed, by its file system's clock.
	Changed time.Time `json:"changed,omitzero"`
	// Overtime says that files were there at the timeout, and get one chance to prove stable.
	Overtime bool `json:"overtime,omitempty"`
}

// Wait is one job's, during one pass over its conditions.
type Wait struct {
	Conditions []task.Condition // filled in for the job
	Progress   []Progress
	Began      time.Time
	Zone       cycle.Zone
	// Skipped says that a person has asked not to wait. One look then finds the files and the events that are there.
	Skipped bool

	checked map[int]Check // in this pass
	waited  bool          // an earlier pass has found something missing
}

// New takes up a wait where the last pass has left it. stored is empty before the first.
func New(conditions []task.Condition, stored []Progress, began time.Time, zone cycle.Zone) *Wait {
	w := &Wait{Conditions: conditions, Progress: stored, Began: began, Zone: zone, checked: map[int]Check{}, waited: len(stored) > 0}
	if len(stored) != len(conditions) {
		w.Progress = make([]Progress, len(conditions))
	}
	return w
}

func (w *Wait) timeoutAt(i int) time.Time {
	return w.Began.Add(time.Duration(*w.Conditions[i].Timeout))
}

// nextCheckAt is for a condition that does not hold. The last check is made at the timeout.
func (w *Wait) nextCheckAt(i int) time.Time {
	p := &w.Progress[i]
	next := w.timeoutAt(i)
	if p.Overtime {
		return p.StableAt
	}
	if w.Conditions[i].Kind() == task.OnEvent && p.Outcome != Errored { // the event itself wakes the job
		return next
	}
	next = cycle.Earliest(next, p.CheckedAt.Add(time.Duration(*w.Conditions[i].Every)))
	if !p.StableAt.IsZero() {
		next = cycle.Earliest(next, p.StableAt)
	}
	return next
}

// ToCheck returns the conditions that this pass has yet to check, of those that are no events. The caller notes
// their checks, and asks again. All must hold together, so those that held earlier are checked once more at the end.
func (w *Wait) ToCheck(now time.Time) (due []int) {
	allHold := w.allHold()
	for i := range w.Conditions {
		kind := w.Conditions[i].Kind()
		_, isChecked := w.checked[i]
		p := &w.Progress[i]
		switch {
		case isChecked || kind == task.OnEvent:
		case w.Skipped:
			if kind == task.OnFile {
				due = append(due, i)
			}
		case allHold, p.Outcome == "", p.Outcome != Holds && !now.Before(w.nextCheckAt(i)):
			due = append(due, i)
		}
	}
	return due
}

func (w *Wait) allHold() bool {
	for i := range w.Progress {
		if w.Progress[i].Outcome != Holds {
			return false
		}
	}
	return true
}

// Limit returns how long a check that starts now may take.
func (w *Wait) Limit(i int, now time.Time) time.Duration {
	limit := min(max(time.Duration(*w.Conditions[i].Every), 30*time.Second), 10*time.Minute)
	if w.Progress[i].Answered {
		return limit
	}
	// One that has only ever hung does not keep its job long past the timeout.
	return min(limit, max(w.timeoutAt(i).Sub(now).Round(time.Second), 5*time.Second))
}

// Note takes the check of a condition, which has ended now.
func (w *Wait) Note(i int, check Check, now time.Time) {
	w.checked[i] = check
	p := &w.Progress[i]
	wasLate := !p.CheckedAt.Before(w.timeoutAt(i))
	p.CheckedAt = now
	p.Found = words.Line(check.Found)
	p.Overtime = false
	p.Changed = time.Time{}
	if check.Outcome == Errored {
		p.Outcome = Errored
		p.Errors++
		p.StableAt = time.Time{}
		p.Fingerprint = ""
		return
	}
	p.Errors = 0
	p.Answered = true
	if check.Files == nil {
		p.Outcome = check.Outcome
		p.StableAt = time.Time{}
	} else {
		p.noteFiles(check, *w.Conditions[i].Stable, now)
		p.Overtime = p.Outcome != Holds && !wasLate && !now.Before(w.timeoutAt(i))
	}
	p.Fingerprint = check.Fingerprint
}

// clockMargin is how far a file server's clock may be behind.
const clockMargin = 5 * time.Minute

// noteFiles takes files for stable once they have been seen unchanged for long enough, or were last changed long ago.
func (p *Progress) noteFiles(check Check, stable cycle.Duration, now time.Time) {
	if check.Fingerprint != p.Fingerprint {
		p.StableAt = cycle.Earliest(now, check.Changed.Add(clockMargin)).Add(time.Duration(stable))
	}
	p.Found = words.Count(len(check.Files), "file")
	if now.Before(p.StableAt) {
		p.Outcome = NotYet
		p.Found += ", not yet unchanged for " + stable.String()
		return
	}
	p.Outcome = Holds
	p.StableAt = time.Time{}
	if stable > 0 {
		p.Changed = check.Changed
	}
}

// LastChange returns when the files of a wait that was met had last changed. Any that has changed since is no longer
// what the job waited for. It returns false if some of them were never seen to be stable.
func LastChange(conditions []task.Condition, progress []Progress) (last time.Time, known bool) {
	for i, p := range progress[:min(len(progress), len(conditions))] {
		if conditions[i].Kind() != task.OnFile {
			continue
		}
		if p.Changed.IsZero() {
			return last, false
		}
		if p.Changed.After(last) {
			last = p.Changed
		}
	}
	return last, !last.IsZero()
}
