// Package compare holds the jobs of a shadow against the real runs of the scheduler that their tasks came from.
package compare

import (
	"cmp"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
	"taierd/internal/job"
)

// Slot is a task at one scheduled time.
type Slot struct {
	Task        string    `json:"task"`
	ScheduledAt time.Time `json:"scheduled_at"`
}

// SlotOf returns one that is equal to any other of the same instant.
func SlotOf(task string, at time.Time) Slot {
	return Slot{Task: task, ScheduledAt: time.Unix(at.Unix(), 0).UTC()}
}

func (s Slot) compare(other Slot) int {
	return cmp.Or(s.ScheduledAt.Compare(other.ScheduledAt), cmp.Compare(s.Task, other.Task))
}

// Edge leads to a parent.
type Edge struct {
	Parent Slot
	Rule   job.Rule
}

// Shadow is what taierd has built for some days.
type Shadow struct {
	Jobs  map[Slot]job.Status
	Edges map[Slot][]Edge
	Tasks map[string]ShadowTask
}

// ShadowTask is a task as it is applied there.
type ShadowTask struct {
	Tags     []string
	IsFrozen bool
}

// Reach returns the times of a span, and those of all the parents that its jobs have.
func (s Shadow) Reach(span cycle.Span) cycle.Span {
	for _, edges := range s.Edges {
		for _, edge := range edges {
			at := edge.Parent.ScheduledAt
			span.From = cycle.Earliest(span.From, at)
			if !at.Before(span.To) {
				span.To = at.Add(time.Second)
			}
		}
	}
	return span
}

// Scope says which slots are compared.
type Scope struct {
	Span cycle.Span
	Tag  string // empty for all tasks
}

// Result lists the differences, the earliest first.
type Result struct {
	// InBoth counts the slots that both have, and Edges those of their edges that were checked.
	InBoth     int        `json:"in_both"`
	Edges      int        `json:"edges"`
	OnlyTheirs []Slot     `json:"only_theirs"`
	OnlyOurs   []Slot     `json:"only_ours"`
	OutOfOrder []Disorder `json:"out_of_order"`
}

// Differences counts all of them.
func (r Result) Differences() int { return len(r.OnlyTheirs) + len(r.OnlyOurs) + len(r.OutOfOrder) }

// Disorder is a run that began while taierd would still have had it wait.
type Disorder struct {
	Slot
	BeganAt time.Time `json:"began_at"`
	Parent  Slot      `json:"parent"`
	// ParentPassedAt is nil if the parent has not ended as the rule demands, even now.
	ParentPassedAt *time.Time `json:"parent_passed_at"`
}

type comparison struct {
	Shadow
	Scope
	theirs   Runs
	imported map[string]*workflow.Task
	result   Result
}

// Compare tells which task is which by a fresh import.
func Compare(im *workflow.Import, ours Shadow, theirs Runs, scope Scope) Result {
	c := &comparison{Shadow: ours, Scope: scope, theirs: theirs, imported: map[string]*workflow.Task{}}
	c.result = Result{OnlyTheirs: []Slot{}, OnlyOurs: []Slot{}, OutOfOrder: []Disorder{}}
	names := map[workflow.Key]string{}
	for _, w := range im.Workflows {
		for _, t := range w.Tasks {
			c.imported[t.Name] = t
			names[t.Key] = t.Name
		}
	}
	for run := range theirs {
		slot := SlotOf(names[run.task], time.Unix(run.at, 0))
		if _, isOurs := ours.Jobs[slot]; !isOurs && slot.Task != "" && c.covers(slot) {
			c.result.OnlyTheirs = append(c.result.OnlyTheirs, slot)
		}
	}
	for slot := range ours.Jobs {
		if c.covers(slot) && !c.isAdded(slot.Task) {
			c.check(slot)
		}
	}
	slices.SortFunc(c.result.OnlyTheirs, Slot.compare)
	slices.SortFunc(c.result.OnlyOurs, Slot.compare)
	slices.SortFunc(c.result.OutOfOrder, func(a, b Disorder) int { return cmp.Or(a.compare(b.Slot), a.Parent.compare(b.Parent)) })
	return c.result
}

func (c *comparison) covers(slot Slot) bool {
	tags := c.Tasks[slot.Task].Tags
	if t := c.imported[slot.Task]; t != nil {
		tags = slices.Concat(tags, t.Tags)
	}
	return c.Span.Holds(slot.ScheduledAt) && (c.Tag == "" || slices.Contains(tags, c.Tag))
}

// isAdded holds for a task that the import has made, such as a join.
func (c *comparison) isAdded(name string) bool {
	return c.imported[name] != nil && c.imported[name].Key == workflow.Key{}
}

func (c *comparison) triesOf(slot Slot) (_ []Try, hasRun bool) {
	t := c.imported[slot.Task]
	if t == nil {
		return nil, false
	}
	tries, hasRun := c.theirs[keyOf(t.Key, slot.ScheduledAt)]
	return tries, hasRun
}

func (c *comparison) check(slot Slot) {
	t := c.imported[slot.Task]
	tries, hasRun := c.triesOf(slot)
	if !hasRun {
		isPausedInBoth := t != nil && t.Workflow.IsPaused && c.Tasks[slot.Task].IsFrozen
		if !isPausedInBoth && c.Jobs[slot] != job.Skipped {
			c.result.OnlyOurs = append(c.result.OnlyOurs, slot)
		}
		return
	}
	c.result.InBoth++
	if began := beginOf(tries, t.Waits); !began.IsZero() {
		child := &childRun{Disorder: Disorder{Slot: slot, BeganAt: began}, seen: map[Slot]bool{}}
		c.checkParents(child, slot, "")
		if child.unfailed != nil && !child.mayHaveFailure {
			child.Parent = *child.unfailed
			c.result.OutOfOrder = append(c.result.OutOfOrder, child.Disorder)
		}
	}
}

// clockSlack allows for machines whose clocks differ, and for times that are stored in whole seconds.
const clockSlack = time.Second

// childRun is a run whose parents are being checked.
type childRun struct {
	Disorder
	seen map[Slot]bool
	// The rule failed demands that one of its parents has failed. unfailed is one that has not.
	mayHaveFailure bool
	unfailed       *Slot
}

// checkParents looks through a parent that has no try, at those above it. lenient is a rule on the way there that takes a failure.
func (c *comparison) checkParents(child *childRun, of Slot, lenient job.Rule) {
	for _, edge := range c.Edges[of] {
		if child.seen[edge.Parent] {
			continue
		}
		child.seen[edge.Parent] = true
		rule := cmp.Or(lenient, edge.Rule)
		tries, hasRun := c.triesOf(edge.Parent)
		switch {
		case len(tries) > 0:
			c.checkOrder(child.Disorder, edge.Parent, passOf(tries, rule))
			if rule == job.RuleFailed {
				child.noteResult(edge.Parent, tries)
			}
		case !hasRun && !c.isAdded(edge.Parent.Task): // it is listed by itself, if it is in the scope
			child.mayHaveFailure = true
		case takesFailure(rule):
			c.checkParents(child, edge.Parent, rule)
		default:
			c.checkParents(child, edge.Parent, "")
		}
	}
}

func (child *childRun) noteResult(parent Slot, tries []Try) {
	if slices.ContainsFunc(tries, func(try Try) bool { return !try.Succeeded }) {
		child.mayHaveFailure = true
	} else {
		child.unfailed = &parent
	}
}

func (c *comparison) checkOrder(child Disorder, parent Slot, passed time.Time) {
	c.result.Edges++
	child.Parent = parent
	if !passed.IsZero() {
		child.ParentPassedAt = &passed
	}
	if passed.IsZero() || passed.After(child.BeganAt.Add(clockSlack)) {
		c.result.OutOfOrder = append(c.result.OutOfOrder, child)
	}
}
