package wait

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

var began = time.Date(2027, 3, 1, 1, 0, 0, 0, time.UTC)

// condition is checked each minute for an hour. Files must be stable for 30 s.
func condition(c task.Condition) task.Condition {
	c.Every = new(cycle.Duration(time.Minute))
	c.Timeout = new(cycle.Duration(time.Hour))
	c.Stable = new(cycle.Duration(30 * time.Second))
	if c.OnTimeout == "" {
		c.OnTimeout = task.OnTimeoutFail
	}
	return c
}

var (
	onFile  = condition(task.Condition{File: "/landing/*.csv"})
	onQuery = condition(task.Condition{SQL: "select 1"})
	onEvent = condition(task.Condition{Event: "exported", Key: "2027-03-01"})

	holds  = Check{Outcome: Holds}
	notYet = Check{Outcome: NotYet, Found: "nothing"}
	broken = Failed(errors.New("no route"))
)

// written is the check of a file that was last changed some time after the wait began.
func written(after time.Duration) Check {
	return Check{Files: []string{"/landing/a.csv"}, Fingerprint: after.String(), Changed: began.Add(after)}
}

// sensor makes passes as a node does, and keeps only what is stored between them.
type sensor struct {
	t          *testing.T
	conditions []task.Condition
	skipped    bool
	stored     []Progress
	checked    []int // by the last pass
}

// pass takes what a check of each condition would find.
func (s *sensor) pass(after time.Duration, checks ...Check) Standing {
	now := began.Add(after)
	w := New(s.conditions, s.stored, began, cycle.UTC)
	w.Skipped = s.skipped
	for i, c := range s.conditions {
		w.Progress[i].Condition = string(c.Kind())
		if c.Kind() == task.OnEvent {
			w.Note(i, checks[i], now)
		}
	}
	s.checked = nil
	for due := w.ToCheck(now); due != nil; due = w.ToCheck(now) {
		for _, i := range due {
			w.Note(i, checks[i], now)
		}
		s.checked = append(s.checked, due...)
	}
	standing := w.Judge()
	s.stored = standing.Progress
	return standing
}

func (s *sensor) goesOn(got Standing, until time.Duration) {
	s.t.Helper()
	if got.Verdict != "" || got.NextCheck.Sub(began) != until {
		s.t.Errorf("got the verdict %q and a next check after %s, want none and %s", got.Verdict, got.NextCheck.Sub(began), until)
	}
}

func (s *sensor) ends(got Standing, verdict job.Verdict, reason string) {
	s.t.Helper()
	if got.Verdict != verdict || got.Reason != reason {
		s.t.Errorf("got %q (%s), want %q (%s)", got.Verdict, got.Reason, verdict, reason)
	}
}

func TestAWaitSaysForWhatSinceWhenAndWhatItFound(t *testing.T) {
	s := &sensor{t: t, conditions: []task.Condition{onQuery, onFile}}
	got := s.pass(0, notYet, notYet)
	s.ends(got, "", "waiting for sql since 2027-03-01 01:00:00 UTC; the last check found nothing; it also waits for 1 other condition")
	if got.Awaited != "sql" || got.Notice != 90*time.Second {
		t.Errorf("it awaits %q, with a notice of %s", got.Awaited, got.Notice)
	}
	got = s.pass(time.Minute, notYet, broken)
	if !strings.Contains(got.Reason, "waiting for file since 2027-03-01 01:00:00 UTC; the last check failed: no route") {
		t.Errorf("an error does not go first: %s", got.Reason)
	}
}

func TestAFileHoldsOnceItHasStoppedChanging(t *testing.T) {
	s := &sensor{t: t, conditions: []task.Condition{onFile}}
	s.goesOn(s.pass(0, notYet), time.Minute)
	s.goesOn(s.pass(time.Minute, written(50*time.Second)), 90*time.Second)
	s.goesOn(s.pass(90*time.Second, written(85*time.Second)), 2*time.Minute)
	got := s.pass(2*time.Minute, written(85*time.Second))
	s.ends(got, job.VerdictMet, "")
	if !slices.Equal(got.Files, []string{"/landing/a.csv"}) || !got.Waited {
		t.Errorf("got %+v", got)
	}
}

func TestAFileFromLongAgoHoldsAtTheFirstCheck(t *testing.T) {
	recent := &sensor{t: t, conditions: []task.Condition{onFile}}
	recent.goesOn(recent.pass(0, written(-time.Minute)), 30*time.Second)

	old := &sensor{t: t, conditions: []task.Condition{onFile}}
	got := old.pass(0, written(-6*time.Minute))
	old.ends(got, job.VerdictMet, "")
	if got.Waited {
		t.Error("it has waited")
	}
}

func TestAFileThatIsThereAtTheTimeoutGetsOneChanceToProveStable(t *testing.T) {
	whole := &sensor{t: t, conditions: []task.Condition{onFile}}
	whole.goesOn(whole.pass(time.Hour, written(time.Hour)), time.Hour+30*time.Second)
	whole.ends(whole.pass(time.Hour+30*time.Second, written(time.Hour)), job.VerdictMet, "")

	growing := &sensor{t: t, conditions: []task.Condition{onFile}}
	growing.pass(time.Hour, written(time.Hour))
	growing.ends(growing.pass(time.Hour+30*time.Second, written(time.Hour+time.Second)), job.VerdictFail,
		"timed out after 1h waiting for file; the last check found 1 file, not yet unchanged for 30s")
}

func TestTheLastCheckIsMadeAtTheTimeout(t *testing.T) {
	skips := condition(task.Condition{SQL: "select 1", OnTimeout: task.OnTimeoutSkip})
	for name, c := range map[string]struct {
		condition task.Condition
		last      Check
		verdict   job.Verdict
		reason    string
	}{
		"it may still hold": {onQuery, holds, job.VerdictMet, ""},
		"it fails":          {onQuery, notYet, job.VerdictFail, "timed out after 1h waiting for sql; the last check found nothing"},
		"it skips":          {skips, notYet, job.VerdictSkip, "timed out after 1h waiting for sql; the last check found nothing"},
		"an error is never taken for absent data": {
			skips, broken, job.VerdictFail, "timed out after 1h waiting for sql; the last check failed: no route",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := &sensor{t: t, conditions: []task.Condition{c.condition}}
			s.goesOn(s.pass(59*time.Minute+30*time.Second, notYet), time.Hour)
			s.ends(s.pass(time.Hour, c.last), c.verdict, c.reason)
		})
	}
}

func TestAllConditionsMustHoldTogether(t *testing.T) {
	s := &sensor{t: t, conditions: []task.Condition{onQuery, onQuery}}
	s.pass(0, holds, notYet)
	s.pass(time.Minute, holds, notYet)
	if !slices.Equal(s.checked, []int{1}) {
		t.Errorf("it checked %v while the first held", s.checked)
	}
	s.goesOn(s.pass(2*time.Minute, notYet, holds), 3*time.Minute)
	s.ends(s.pass(3*time.Minute, holds, holds), job.VerdictMet, "")
}

func TestAnEventIsNotPolledFor(t *testing.T) {
	s := &sensor{t: t, conditions: []task.Condition{onEvent}}
	got := s.pass(0, notYet)
	s.goesOn(got, time.Hour)
	if got.Event == nil || got.Event.Event != "exported" {
		t.Errorf("it lacks the event %v", got.Event)
	}
	got = s.pass(time.Second, holds)
	s.ends(got, job.VerdictMet, "")
	if len(got.Events) != 1 {
		t.Errorf("it used the events %v", got.Events)
	}
}

func TestTheThirdErrorInARowIsToldOf(t *testing.T) {
	s := &sensor{t: t, conditions: []task.Condition{onQuery}}
	var failing []bool
	for i, check := range []Check{broken, broken, notYet, broken, broken, broken, broken, notYet} {
		failing = append(failing, s.pass(time.Duration(i)*time.Minute, check).Failing)
	}
	if want := []bool{false, false, false, false, false, true, true, false}; !slices.Equal(failing, want) {
		t.Errorf("got %v, want %v", failing, want)
	}
}

func TestASkippedWaitOnlyLooksForFilesAndEvents(t *testing.T) {
	s := &sensor{t: t, conditions: []task.Condition{onFile, onQuery, onEvent}, skipped: true}
	got := s.pass(0, written(0), broken, notYet)
	s.ends(got, job.VerdictMet, "")
	if len(got.Files) != 1 || got.Events != nil || !slices.Equal(s.checked, []int{0}) {
		t.Errorf("it checked %v, and got %+v", s.checked, got)
	}
}

func TestNamesThatNoVariableCouldHoldFailTheJob(t *testing.T) {
	many := written(-time.Hour)
	many.Files = []string{strings.Repeat("a", 100<<10), strings.Repeat("b", 100<<10)}
	s := &sensor{t: t, conditions: []task.Condition{onFile}}
	s.ends(s.pass(0, many), job.VerdictFail,
		"the names of its 2 files are over 127 KiB, which is the limit of TAIER_FILES; wait for a marker file instead")
}

func TestHowLongACheckMayTake(t *testing.T) {
	for _, c := range []struct {
		every, after, want time.Duration
		answered           bool
	}{
		{every: time.Second, want: 30 * time.Second},
		{every: 2 * time.Minute, want: 2 * time.Minute},
		{every: time.Hour, want: 10 * time.Minute},
		{every: time.Minute, after: time.Hour - 20*time.Second, want: 20 * time.Second},
		{every: time.Minute, after: time.Hour, want: 5 * time.Second},
		{every: time.Minute, after: time.Hour, answered: true, want: time.Minute},
	} {
		slow := onQuery
		slow.Every = new(cycle.Duration(c.every))
		w := New([]task.Condition{slow}, []Progress{{Answered: c.answered}}, began, cycle.UTC)
		if got := w.Limit(0, began.Add(c.after)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
