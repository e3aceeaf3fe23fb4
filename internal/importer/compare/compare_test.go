package compare

import (
	"fmt"
	"testing"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
	"taierd/internal/job"
)

var night = time.Date(2027, 3, 1, 2, 0, 0, 0, time.UTC)

func ran(from, to int, succeeded bool) Try {
	return Try{Started: night.Add(time.Duration(from) * time.Minute), Ended: night.Add(time.Duration(to) * time.Minute), Succeeded: succeeded}
}

// chain is parent, then a join that the import has added, and then child.
type chain struct {
	im     *workflow.Import
	tasks  map[string]*workflow.Task
	ours   Shadow
	theirs Runs
}

func newChain(rule job.Rule) chain {
	c := chain{im: workflow.New("Airflow", "DAG", night), tasks: map[string]*workflow.Task{}, theirs: Runs{}}
	c.ours = Shadow{Jobs: map[Slot]job.Status{}, Tasks: map[string]ShadowTask{}, Edges: map[Slot][]Edge{
		SlotOf("w.join", night):  {{Parent: SlotOf("w.parent", night), Rule: job.RuleSuccess}},
		SlotOf("w.child", night): {{Parent: SlotOf("w.join", night), Rule: rule}},
	}}
	w := c.im.AddWorkflow("w")
	for _, name := range []string{"parent", "join", "child"} {
		c.tasks[name] = w.AddTask(name)
		c.ours.Jobs[SlotOf("w."+name, night)] = job.Succeeded
		if name != "join" {
			c.tasks[name].Key = workflow.Key{Workflow: "w", Task: name}
		}
	}
	return c
}

func (c chain) compare() string {
	result := Compare(c.im, c.ours, c.theirs, Scope{Span: cycle.UTC.Span(cycle.DayOf(night))})
	return fmt.Sprint(result.InBoth, len(result.OnlyTheirs), len(result.OnlyOurs), len(result.OutOfOrder))
}

func TestAnOrderIsForbiddenOnlyIfTheParentHadNotPassed(t *testing.T) {
	for name, c := range map[string]struct {
		rule          job.Rule
		waits         bool
		parent, child []Try
		disorders     int
	}{
		"in order":                 {parent: []Try{ran(0, 5, true)}, child: []Try{ran(5, 9, true)}},
		"overlapping":              {parent: []Try{ran(0, 5, true)}, child: []Try{ran(4, 9, true)}, disorders: 1},
		"a later rerun":            {parent: []Try{ran(60, 65, true), ran(0, 5, true)}, child: []Try{ran(6, 9, true)}},
		"before a retry":           {parent: []Try{ran(0, 1, false), ran(7, 8, true)}, child: []Try{ran(2, 3, true)}, disorders: 1},
		"after a failure":          {parent: []Try{ran(0, 1, false)}, child: []Try{ran(2, 3, true)}, disorders: 1},
		"clean-up after a failure": {rule: job.RuleEnded, parent: []Try{ran(0, 1, false), ran(7, 8, true)}, child: []Try{ran(2, 3, true)}},
		"a rescue":                 {rule: job.RuleFailed, parent: []Try{ran(0, 1, false)}, child: []Try{ran(2, 3, true)}},
		"a needless rescue":        {rule: job.RuleFailed, parent: []Try{ran(0, 1, true)}, child: []Try{ran(2, 3, true)}, disorders: 1},
		"blocked":                  {parent: []Try{ran(0, 1, false)}, child: []Try{{Ended: night}}},
		"a sensor":                 {waits: true, parent: []Try{ran(0, 5, true)}, child: []Try{ran(0, 1, false), ran(1, 6, true)}},
		"a sensor that ends early": {waits: true, parent: []Try{ran(0, 5, true)}, child: []Try{ran(0, 3, true)}, disorders: 1},
	} {
		chain := newChain(c.rule)
		chain.tasks["child"].Waits = c.waits
		chain.theirs.Add(chain.tasks["parent"].Key, night, c.parent...)
		chain.theirs.Add(chain.tasks["child"].Key, night, c.child...)
		if got, want := chain.compare(), fmt.Sprint("2 0 0 ", c.disorders); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestRunsThatOnlyOneHas(t *testing.T) {
	c := newChain(job.RuleSuccess)
	c.theirs.Add(c.tasks["parent"].Key, night.Add(time.Hour))
	c.theirs.Add(c.tasks["parent"].Key, night.AddDate(0, 0, 1))
	if got := c.compare(); got != "0 1 2 0" {
		t.Error(got)
	}
	c.im.Workflows[0].IsPaused = true
	c.ours.Tasks["w.child"] = ShadowTask{IsFrozen: true}
	if got := c.compare(); got != "0 1 1 0" {
		t.Error("with one task paused in both:", got)
	}
}
