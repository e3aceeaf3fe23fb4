package plan

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
)

// This file chooses the scheduled times of a backfill.

const errTooManyJobs = refusal.Invalid("that range has more than 5,000,000 jobs, which is the limit")

// ChooseTimes takes the blueprints of the backfill's tasks, and of all that it may come to from those: the tasks below
// them for downstream, and the tasks above them for what is missing. firsts must cover their ChainTasks.
// It can take long, so it stops when ctx ends.
func (p *BackfillPlanner) ChooseTimes(ctx context.Context, blueprints []*Blueprint, firsts job.FirstJobs) error {
	p.firsts = firsts
	for _, b := range blueprints {
		if b.Err != nil {
			return fmt.Errorf("task %q: %w", b.Name, b.Err)
		}
		p.tasks[b.Task] = &backfillTask{Blueprint: b, choices: p.Choices(b.Timeline)}
	}
	asked := map[job.TaskID]cycle.Spans{}
	for _, id := range p.Tasks {
		asked[id] = p.Range.Of(p.tasks[id].choices)
		if !p.Request.Missing { // for that, a later job's parents count
			asked[id] = asked[id].Within(cycle.Span{To: p.At})
		}
	}
	p.Spans = asked
	if _, err := p.countTimes(ctx); err != nil {
		return err
	}
	switch {
	case p.Request.Missing:
		return p.checkRange(ctx, asked)
	case p.Request.Downstream:
		return p.followDownstream(ctx, asked)
	}
	return nil
}

func (t *backfillTask) timesIn(spans cycle.Spans) (times []time.Time) {
	for _, span := range spans {
		times = append(times, t.choices.ScheduledTimes(span.From, span.To)...)
	}
	return times
}

// visit notes that one of a task's times has been looked at, and reports whether that is the first time.
func (p *BackfillPlanner) visit(t *backfillTask, at time.Time, taken bool) bool {
	if _, seen := t.times[at.Unix()]; seen {
		return false
	}
	if t.times == nil {
		t.times = map[int64]bool{}
	}
	t.times[at.Unix()] = taken
	p.chosen++
	return true
}

// childLink is one dependency of a child on some task.
type childLink struct {
	child *backfillTask
	nth   int
}

// followDownstream takes every time that has come, and that depends on one that is taken.
func (p *BackfillPlanner) followDownstream(ctx context.Context, asked map[job.TaskID]cycle.Spans) error {
	children := map[job.TaskID][]childLink{}
	for _, id := range slices.Sorted(maps.Keys(p.tasks)) {
		for nth, on := range p.tasks[id].Depends {
			children[on.Parent] = append(children[on.Parent], childLink{child: p.tasks[id], nth: nth})
		}
	}

	// fresh holds the times that are taken, and whose own dependants are still to be found.
	fresh := map[job.TaskID][]time.Time{}
	var line []job.TaskID
	take := func(t *backfillTask, at time.Time) bool {
		if !p.visit(t, at, true) {
			return false
		}
		if fresh[t.Task] == nil {
			line = append(line, t.Task)
		}
		fresh[t.Task] = append(fresh[t.Task], at)
		return true
	}
	for _, id := range p.Tasks {
		for _, at := range p.tasks[id].timesIn(asked[id]) {
			take(p.tasks[id], at)
		}
	}
	for ; len(line) > 0; line = line[1:] {
		parent := p.tasks[line[0]]
		times := slices.SortedFunc(slices.Values(fresh[parent.Task]), time.Time.Compare)
		delete(fresh, parent.Task)
		for _, link := range children[parent.Task] {
			if err := ctx.Err(); err != nil {
				return err
			}
			for at := range p.dependants(link, parent, times) {
				if take(link.child, at) && link.child.LeadsBack[link.nth] {
					link.child.carried = true
				}
				if p.chosen > task.MaxJobs {
					return refusal.Invalid("with all that depends on it, " + errTooManyJobs.Error() + "; give until, or exclude some tasks")
				}
			}
		}
	}
	return nil
}

// dependants yields the times of a child that the backfill may take for the sake of some times of its parent.
func (p *BackfillPlanner) dependants(link childLink, parent *backfillTask, times []time.Time) iter.Seq[time.Time] {
	child := link.child
	up := child.Upstreams[link.nth]
	up.Timeline = parent.choices
	return func(yield func(time.Time) bool) {
		for at := range up.Dependants(child.choices, times, p.At) {
			pastUntil := p.until != nil && child.choices.DayOf(at) > *p.until
			if pastUntil || !p.mayTake(child.Task, child.Name, child.Frozen, child.Redoable) || !yield(at) {
				return
			}
		}
	}
}

// checkRange has the times that were asked for checked, and their parents.
func (p *BackfillPlanner) checkRange(ctx context.Context, asked map[job.TaskID]cycle.Spans) error {
	for _, id := range p.Tasks {
		t := p.tasks[id]
		for _, at := range t.timesIn(asked[id]) {
			if err := ctx.Err(); err != nil {
				return err
			}
			p.check(t, at)
			if p.checkParents(t, at); p.chosen > task.MaxJobs {
				return errTooManyJobs
			}
		}
	}
	return nil
}

func (p *BackfillPlanner) check(t *backfillTask, at time.Time) {
	if at.Before(p.At) && p.visit(t, at, false) {
		p.unchecked = append(p.unchecked, job.TaskTime{Task: t.Task, At: at})
	}
}

// checkParents has those parents of a time checked that would block it if they have no job.
func (p *BackfillPlanner) checkParents(t *backfillTask, at time.Time) {
	for nth, on := range t.Depends {
		if on.Rule.Effect(job.Failed) != job.Blocks {
			continue
		}
		for _, parentAt := range t.Upstreams[nth].Parents(t.choices, at) {
			startsChain := t.LeadsBack[nth] && p.firsts.StartsChain(job.TaskTime{Task: on.Parent, At: parentAt})
			if !startsChain {
				p.check(p.tasks[on.Parent], parentAt)
			}
		}
	}
}

// NextToCheck returns the times of which the backfill must know next whether they have a job.
func (p *BackfillPlanner) NextToCheck() ([]job.TaskTime, error) {
	if p.chosen > task.MaxJobs {
		return nil, errTooManyJobs
	}
	next := p.unchecked
	p.unchecked = nil
	return next, nil
}

// AddIfMissing takes one of NextToCheck that has no success.
func (p *BackfillPlanner) AddIfMissing(found job.Parent) {
	t := p.tasks[found.Task]
	if found.Status == "" && found.Absence.CanBeBackfilled() && p.mayTake(t.Task, t.Name, t.Frozen, t.Redoable) {
		t.times[found.At.Unix()] = true
		p.checkParents(t, found.At)
	}
}

// settleSpans turns the times that were taken one by one into the backfill's spans.
func (p *BackfillPlanner) settleSpans() {
	if !p.Request.Missing && !p.Request.Downstream {
		return
	}
	p.Spans = map[job.TaskID]cycle.Spans{}
	for id, t := range p.tasks {
		var taken []time.Time
		for unix, isTaken := range t.times {
			if isTaken {
				taken = append(taken, time.Unix(unix, 0).UTC())
			}
		}
		if taken != nil || p.named[id] && !p.excluded[id] && !p.Request.Missing {
			p.Spans[id] = t.choices.SpansOf(taken)
		}
		t.times = nil
	}
	p.Tasks = slices.Sorted(maps.Keys(p.Spans))
}
