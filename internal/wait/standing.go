package wait

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

// ErrorsForAlert is how many errors in a row raise an alert.
const ErrorsForAlert = 3

// maxNamesBytes keeps TAIER_FILES within Linux's limit on one variable.
const maxNamesBytes = 127 << 10

// Standing is how a wait stands after a pass.
type Standing struct {
	Verdict  job.Verdict
	Reason   string
	Progress []Progress
	// Waited says that the first pass did not end it.
	Waited bool

	// These are for a wait that goes on.

	NextCheck time.Time
	Awaited   string          // what is missing
	Notice    time.Duration   // how long the wait may still last once that has come
	Event     *task.Condition // the first that is missing
	Failing   bool            // some check has had too many errors in a row

	// These are for one that is met.

	Files  []string
	Events []task.Condition
	// Basis changes with what the job's input is made of.
	Basis string
}

// GiveUp returns the standing of a wait that can never be met.
func GiveUp(reason string) Standing {
	return Standing{Verdict: job.VerdictFail, Reason: words.Line(reason)}
}

// Judge ends a pass.
func (w *Wait) Judge() Standing {
	var missing []int
	for i := range w.Progress {
		if w.Progress[i].Outcome != Holds {
			missing = append(missing, i)
		}
	}
	var s Standing
	if w.Skipped || missing == nil {
		s = w.met()
	} else if s = w.timedOut(missing); s.Verdict == "" {
		s = w.goingOn(missing)
	}
	s.Progress = w.Progress
	s.Waited = w.waited
	return s
}

func (w *Wait) met() Standing {
	s := Standing{Verdict: job.VerdictMet}
	for i, c := range w.Conditions {
		check := w.checked[i]
		s.Files = append(s.Files, check.Files...)
		s.Basis += check.Fingerprint + " "
		if c.Kind() == task.OnEvent && check.Outcome == Holds {
			s.Events = append(s.Events, c)
		}
	}
	s.Files = withoutRepeats(s.Files)
	if len(strings.Join(s.Files, "\n")) > maxNamesBytes {
		return GiveUp(fmt.Sprintf("the names of its %d files are over 127 KiB, which is the limit of %s; wait for a marker file instead",
			len(s.Files), task.VarFiles))
	}
	return s
}

func withoutRepeats(names []string) []string {
	seen := make(map[string]bool, len(names))
	return slices.DeleteFunc(names, func(name string) bool {
		isRepeat := seen[name]
		seen[name] = true
		return isRepeat
	})
}

// timedOut has no verdict unless some condition has. One whose check errs fails the job whatever on_timeout says,
// since nobody knows that the data is absent.
func (w *Wait) timedOut(missing []int) (s Standing) {
	for _, i := range missing {
		p := &w.Progress[i]
		if p.Overtime || p.CheckedAt.Before(w.timeoutAt(i)) {
			continue
		}
		s.Reason = fmt.Sprintf("timed out after %s waiting for %s; %s", w.Conditions[i].Timeout, p.Condition, p.lastCheck())
		s.Verdict = job.VerdictSkip
		if w.Conditions[i].OnTimeout == task.OnTimeoutFail || p.Outcome == Errored {
			s.Verdict = job.VerdictFail
			return s
		}
	}
	return s
}

func (w *Wait) goingOn(missing []int) (s Standing) {
	shown := -1
	for _, i := range missing {
		p := &w.Progress[i]
		if p.Outcome == "" { // it needs the values of an event that is missing
			continue
		}
		if shown < 0 || p.Errors > w.Progress[shown].Errors {
			shown = i
		}
		if next := w.nextCheckAt(i); s.NextCheck.IsZero() || next.Before(s.NextCheck) {
			s.NextCheck = next
		}
		if s.Event == nil && w.Conditions[i].Kind() == task.OnEvent {
			s.Event = &w.Conditions[i]
		}
		s.Notice = max(s.Notice, notice(&w.Conditions[i]))
	}
	p := &w.Progress[shown]
	s.Awaited = p.Condition
	s.Failing = p.Errors >= ErrorsForAlert
	since := w.Zone.In(w.Began).Format("2006-01-02 15:04:05 MST")
	s.Reason = fmt.Sprintf("waiting for %s since %s; %s", p.Condition, since, p.lastCheck())
	if others := len(missing) - 1; others > 0 {
		s.Reason += "; it also waits for " + words.Count(others, "other condition")
	}
	return s
}

// notice is how long it may take to see that a condition has come to hold.
func notice(c *task.Condition) time.Duration {
	switch c.Kind() {
	case task.OnEvent:
		return 0
	case task.OnFile:
		return time.Duration(*c.Every + *c.Stable)
	}
	return time.Duration(*c.Every)
}

func (p *Progress) lastCheck() string {
	if p.Outcome == Errored {
		return "the last check failed: " + p.Found
	}
	return "the last check found " + p.Found
}
