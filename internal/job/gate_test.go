package job

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"taierd/internal/cycle"
)

// parentJob returns the job at noon of the task pN, which its child needs to succeed.
func parentJob(task TaskID, status Status) Parent {
	return Parent{
		TaskTime: TaskTime{Task: task, At: noon}, TaskName: fmt.Sprint("p", task),
		Match: cycle.SameDay, Rule: RuleSuccess, Status: status,
	}
}

func absentParent(task TaskID, absence Absence) Parent {
	parent := parentJob(task, "")
	parent.Absence = absence
	return parent
}

func underRuleEnded(parent Parent) Parent {
	parent.Rule = RuleEnded
	return parent
}

func under(rule Rule, parents ...Parent) []Parent {
	for i := range parents {
		parents[i].Rule = rule
	}
	return parents
}

func anHourEarlier(parent Parent) Parent {
	parent.At = parent.At.Add(-time.Hour)
	return parent
}

func TestParentsDecideWhatBecomesOfADueJob(t *testing.T) {
	skippedByAnotherMatch := parentJob(1, Skipped)
	skippedByAnotherMatch.Match = cycle.PreviousDay

	for name, c := range map[string]struct {
		parents []Parent
		status  Status
		code    ReasonCode
		culprit string
	}{
		"a job with no parents runs": {status: Running},
		"skipped jobs are ignored if another of their dependency succeeded": {
			parents: []Parent{parentJob(1, Skipped), parentJob(1, Succeeded), parentJob(1, Skipped)},
			status:  Running,
		},
		"a dependency whose jobs were all skipped skips the child": {
			parents: []Parent{parentJob(1, Succeeded), parentJob(2, Skipped)},
			status:  Skipped, code: ReasonParentSkipped, culprit: "p2@2027-03-01T12:00",
		},
		"two matches on one task are two dependencies": {
			parents: []Parent{parentJob(1, Succeeded), skippedByAnotherMatch},
			status:  Skipped, code: ReasonParentSkipped, culprit: "p1@2027-03-01T12:00",
		},
		"of two skipped dependencies the earlier is named": {
			parents: []Parent{parentJob(1, Skipped), anHourEarlier(parentJob(2, Skipped))},
			status:  Skipped, code: ReasonParentSkipped, culprit: "p2@2027-03-01T11:00",
		},
		"a skip counts only when all parents have ended": {
			parents: []Parent{parentJob(1, Skipped), parentJob(2, Retrying)},
			status:  Waiting, code: ReasonParentUnfinished, culprit: "p2@2027-03-01T12:00",
		},
		"a broken parent counts at once": {
			parents: []Parent{parentJob(1, Running), parentJob(2, Killed)},
			status:  UpstreamFailed, code: ReasonParentFailed, culprit: "p2@2027-03-01T12:00",
		},
		"a broken parent outranks a skipped one": {
			parents: []Parent{parentJob(1, Skipped), parentJob(2, Frozen)},
			status:  UpstreamFailed, code: ReasonParentFailed, culprit: "p2@2027-03-01T12:00",
		},
		"of two broken parents the earlier is named": {
			parents: []Parent{parentJob(1, Failed), anHourEarlier(parentJob(2, Failed))},
			status:  UpstreamFailed, code: ReasonParentFailed, culprit: "p2@2027-03-01T11:00",
		},
		"of two broken parents of one time the older task is named": {
			parents: []Parent{parentJob(1, Failed), parentJob(2, Failed)},
			status:  UpstreamFailed, code: ReasonParentFailed, culprit: "p1@2027-03-01T12:00",
		},
		"of two unfinished parents the later is waited for": {
			parents: []Parent{parentJob(1, Queued), anHourEarlier(parentJob(2, Queued))},
			status:  Waiting, code: ReasonParentUnfinished, culprit: "p1@2027-03-01T12:00",
		},
		"the rule ended takes any end": {
			parents: []Parent{
				underRuleEnded(parentJob(1, Failed)), underRuleEnded(parentJob(2, Skipped)),
				underRuleEnded(absentParent(3, Missed)),
			},
			status: Running,
		},
		"the rule ended still waits for the end": {
			parents: []Parent{underRuleEnded(parentJob(1, Queued))},
			status:  Waiting, code: ReasonParentUnfinished, culprit: "p1@2027-03-01T12:00",
		},
		"a parent with no job blocks": {
			parents: []Parent{parentJob(1, Succeeded), absentParent(2, Missing)},
			status:  UpstreamFailed, code: ReasonParentMissing, culprit: "p2@2027-03-01T12:00",
		},
		"so does one past its task's end": {
			parents: []Parent{absentParent(1, PastEnd)}, status: UpstreamFailed, code: ReasonParentMissing,
		},
		"the start of a chain is not waited for": {parents: []Parent{absentParent(1, ChainStart)}, status: Running},
		"the start of a chain does not make up for a skipped parent": {
			parents: []Parent{anHourEarlier(absentParent(1, ChainStart)), parentJob(1, Skipped)},
			status:  Skipped, code: ReasonParentSkipped, culprit: "p1@2027-03-01T12:00",
		},
		"a parent whose day is not built is waited for": {
			parents: []Parent{absentParent(1, Unbuilt)},
			status:  Waiting, code: ReasonParentNotBuilt, culprit: "p1@2027-03-01T12:00",
		},
		"a join runs after a branch that was skipped": {
			parents: under(RuleNotFailed, parentJob(1, Succeeded), parentJob(2, Skipped)), status: Running,
		},
		"a join does not run after one that failed": {
			parents: under(RuleNotFailed, parentJob(1, Skipped), parentJob(2, Failed)), status: UpstreamFailed, code: ReasonParentFailed,
		},
		"a clean-up runs if one of its parents failed": {
			parents: under(RuleFailed, parentJob(1, Succeeded), parentJob(2, UpstreamFailed)), status: Running,
		},
		"a clean-up waits for the others to end": {
			parents: under(RuleFailed, parentJob(1, Killed), parentJob(2, Running)), status: Waiting, code: ReasonParentUnfinished,
		},
		"a clean-up is skipped if none failed": {
			parents: under(RuleFailed, parentJob(1, Succeeded), parentJob(2, Frozen), absentParent(3, Missing), absentParent(4, ChainStart)),
			status:  Skipped, code: ReasonNoParentFailed,
		},
		"a clean-up still needs its other parents": {
			parents: append(under(RuleFailed, parentJob(1, Failed)), parentJob(2, Failed)),
			status:  UpstreamFailed, code: ReasonParentFailed, culprit: "p2@2027-03-01T12:00",
		},
		"a parent in a missed day blocks": {
			parents: []Parent{absentParent(1, Missed)},
			status:  UpstreamFailed, code: ReasonDayMissed, culprit: "p1@2027-03-01T12:00",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for range 2 { // in both orders, which must make no difference
				child := due(9)
				for _, parent := range c.parents {
					child.Gate.Add(parent)
				}
				slices.Reverse(c.parents)

				got := round(1, child).Decide()[0]
				if got.Status != c.status || got.Reason.Code != c.code {
					t.Fatalf("got %s (%s), want %s (%s)", got.Status, got.Reason.Code, c.status, c.code)
				}
				if c.culprit != "" && got.Reason.Parent.Name() != c.culprit {
					t.Errorf("it names %s, want %s", got.Reason.Parent.Name(), c.culprit)
				}
				if got.Inherited != c.status.Final() {
					t.Errorf("inherited is %t", got.Inherited)
				}
				if c.status == Waiting && *got.Watch != got.Reason.Parent.TaskTime {
					t.Errorf("it watches %v, and not the parent that it names", *got.Watch)
				}
			}
		})
	}
}

func TestWhatAParentsStatusMeansUnderEachRule(t *testing.T) {
	want := map[Status]struct{ success, ended Effect }{
		Waiting:        {success: Holds, ended: Holds},
		Queued:         {success: Holds, ended: Holds},
		Running:        {success: Holds, ended: Holds},
		Retrying:       {success: Holds, ended: Holds},
		Succeeded:      {success: Passes, ended: Passes},
		Failed:         {success: Blocks, ended: Passes},
		UpstreamFailed: {success: Blocks, ended: Passes},
		Killed:         {success: Blocks, ended: Passes},
		Frozen:         {success: Blocks, ended: Passes},
		Skipped:        {success: Skips, ended: Passes},
	}
	for _, status := range Statuses {
		if got := RuleSuccess.Effect(status); got != want[status].success {
			t.Errorf("under success, a parent that is %s %s, want %q", status, got, want[status].success)
		}
		if got := RuleEnded.Effect(status); got != want[status].ended {
			t.Errorf("under ended, a parent that is %s %s, want %q", status, got, want[status].ended)
		}
	}
}

func TestOnlyTheRuleSuccessPassesAStatusOnToAChild(t *testing.T) {
	if !RuleSuccess.CanBeInherited() || RuleEnded.CanBeInherited() {
		t.Errorf("success: %t, ended: %t", RuleSuccess.CanBeInherited(), RuleEnded.CanBeInherited())
	}
}

func TestATaskThatDependsOnItselfLooksPastJobsThatWereLeftOut(t *testing.T) {
	for name, c := range map[string]struct {
		previous Parent
		want     bool
	}{
		"a skipped job is looked past":       {previous: parentJob(1, Skipped), want: true},
		"a frozen job is looked past":        {previous: parentJob(1, Frozen), want: true},
		"a missed day is not looked past":    {previous: absentParent(1, Missed)},
		"a failed job is not":                {previous: parentJob(1, Failed)},
		"a killed job is not":                {previous: parentJob(1, Killed)},
		"a day that is not built yet is not": {previous: absentParent(1, Unbuilt)},
	} {
		if got := c.previous.LookedPast(); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAnAbsenceSaysWhatItMeansForTheChild(t *testing.T) {
	for absence, want := range map[Absence]string{
		Missing: "has no job",
		Unbuilt: "lies in a day that is not built yet, so it is waited for",
		Missed:  "has no job, since its day was missed",
		"":      "",
	} {
		if got := absence.Explain(); got != want {
			t.Errorf("%q: got %q, want %q", absence, got, want)
		}
	}
}

func TestAChildOfManyParentsIsWokenSeldomWhateverTheirOrder(t *testing.T) {
	const count = 1000
	for name, nth := range map[string]func(int) TaskTime{
		"by task":           func(n int) TaskTime { return TaskTime{Task: TaskID(n), At: noon} },
		"by task, reversed": func(n int) TaskTime { return TaskTime{Task: TaskID(count - n), At: noon} },
		"newest first":      func(n int) TaskTime { return TaskTime{Task: 1, At: noon.Add(-time.Duration(n) * time.Minute)} },
	} {
		wakeUps := 0
		for ended := 0; ended < count; wakeUps++ {
			var g Gate
			for n := ended; n < count; n++ {
				g.Add(Parent{TaskTime: nth(n), Status: Queued})
			}
			change, _ := g.verdict()
			for nth(ended) != *change.Watch {
				ended++
			}
			ended++
		}
		if wakeUps > 30 {
			t.Errorf("%s: %d wake-ups", name, wakeUps)
		}
	}
}
