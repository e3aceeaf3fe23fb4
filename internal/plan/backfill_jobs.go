package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
	"taierd/internal/words"
)

// CountJobs works out the jobs and edges of the times that were chosen. That can take long, so it stops when ctx ends.
func (p *BackfillPlanner) CountJobs(ctx context.Context) error {
	p.settleSpans()
	p.noteLeftOutTasks()
	counts, err := p.countTimes(ctx)
	if err != nil {
		return err
	}
	if err := p.listTasks(counts); err != nil {
		return err
	}
	if err := p.followEdges(ctx); err != nil {
		return err
	}
	p.noteCarriedTasks()
	p.noteSerialTasks()
	return nil
}

// countTimes counts each task's times, and notes the cluster's days that have any. It is quick to refuse, since it
// expands no edge, and tasks that share their one schedule and their span only once.
func (p *BackfillPlanner) countTimes(ctx context.Context) (map[job.TaskID]int, error) {
	type shared struct {
		schedule *cycle.Schedule
		span     cycle.Span
	}
	known := map[shared]int{}
	counts := map[job.TaskID]int{}
	total := 0
	clear(p.days)
	for _, id := range p.Tasks {
		t := p.tasks[id]
		for _, span := range p.Spans[id] {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			key := shared{schedule: t.choices.Newest(), span: span}
			count, isKnown := known[key]
			if !isKnown || t.choices.WasEdited() {
				count = p.countDays(t.choices, span)
			}
			if !t.choices.WasEdited() {
				known[key] = count
			}
			counts[id] += count
			if total += count; total > task.MaxJobs {
				return nil, errTooManyJobs
			}
		}
	}
	return counts, nil
}

// countDays notes the cluster's days on which a task fires in a span, and returns how often it does. It stops past the limit.
func (p *BackfillPlanner) countDays(choices cycle.Timeline, span cycle.Span) (count int) {
	for day := p.zone.Day(span.From); day <= p.zone.Day(span.To) && count <= task.MaxJobs; day++ {
		part := span.Within(p.zone.Span(day))
		if fires := len(choices.ScheduledTimes(part.From, part.To)); fires > 0 {
			count += fires
			p.days[day] = true
		}
	}
	return count
}

// listTasks puts each task's jobs in the plan, and refuses a backfill that has none.
func (p *BackfillPlanner) listTasks(counts map[job.TaskID]int) error {
	var idle []string
	for _, id := range p.Tasks {
		t := p.tasks[id]
		p.Plan.Tasks[t.Name] = counts[id]
		p.Plan.Jobs += counts[id]
		first, last, found := p.firstAndLast(id)
		if !found {
			idle = append(idle, t.Name)
			continue
		}
		p.Plan.Ranges = append(p.Plan.Ranges,
			apitypes.TaskRange{Task: t.Name, Timezone: t.choices.ZoneAt(last), Jobs: counts[id], First: first, Last: last})
	}
	slices.SortFunc(p.Plan.Ranges, func(a, b apitypes.TaskRange) int { return strings.Compare(a.Task, b.Task) })
	p.Plan.Days = len(p.days)

	from, to := p.Request.From.On(p.Range.Today), p.Request.To.On(p.Range.Today)
	whyIdle := fmt.Sprintf("no slot from %s to %s has come for %s, by its schedule, start, end and calendar", from, to, words.List(idle, 5))
	switch {
	case p.Plan.Jobs == 0 && p.Request.Missing:
		whyNone := fmt.Sprintf("no slot from %s to %s, and no parent of one, lacks a job that it may run", from, to)
		return refusal.Conflict(strings.Join(append([]string{"there is nothing to backfill: " + whyNone}, p.Plan.Notes...), "; "))
	case p.Plan.Jobs == 0:
		return refusal.Conflict("there is nothing to backfill: " + whyIdle)
	case idle != nil:
		p.note(whyIdle)
	}
	for _, fill := range p.Fills() {
		p.Plan.From = min(p.Plan.From, fill.First)
		p.Plan.To = max(p.Plan.To, fill.Last)
	}
	return nil
}

// eachJob visits the jobs of the tasks that have parents, each task's in order.
func (p *BackfillPlanner) eachJob(ctx context.Context, visit func(*Blueprint, cycle.Day, cycle.Instance) error) error {
	days := p.Days()
	for _, id := range p.Tasks {
		b := p.tasks[id].Blueprint
		if len(b.Depends) == 0 {
			continue
		}
		for _, day := range days {
			planned, err := b.Day(p.zone, day, &p.BackfillScope)
			if err != nil {
				return refusal.Invalid(fmt.Sprintf("task %q on %s: %v", b.Name, day, err))
			}
			for _, instance := range planned.Instances {
				if err := cmp.Or(ctx.Err(), visit(planned.Blueprint, day, instance)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// followEdges finds the parents outside the backfill, and makes it go oldest first if one of its days needs another.
func (p *BackfillPlanner) followEdges(ctx context.Context) error {
	chained := map[string]bool{}
	err := p.eachJob(ctx, func(b *Blueprint, day cycle.Day, instance cycle.Instance) error {
		for _, edge := range instance.Edges {
			parent := b.Depends[edge.Upstream].Parent
			if !p.Spans[parent].Holds(edge.At) {
				p.outside[job.TaskTime{Task: parent, At: edge.At}] = true
			} else if p.zone.Day(edge.At) < day {
				chained[b.Name] = true
			}
		}
		if len(p.outside) > task.MaxJobs {
			return refusal.Invalid("its jobs have more than 5,000,000 parents outside it, which is the limit")
		}
		return nil
	})
	if len(chained) > 0 {
		p.Plan.NewestFirst = false
		p.note("it goes oldest first, since jobs of these tasks need an earlier day of it: " +
			words.List(slices.Sorted(maps.Keys(chained)), 5))
	}
	return err
}

// noteCarriedTasks says why the backfill reaches far past its range.
func (p *BackfillPlanner) noteCarriedTasks() {
	var carried []string
	for _, id := range p.Tasks {
		if p.tasks[id].carried {
			carried = append(carried, p.tasks[id].Name)
		}
	}
	slices.Sort(carried)
	if carried != nil && p.until == nil {
		p.note("these tasks depend on their own earlier jobs, which carries it on to today unless you give --until: " +
			words.List(carried, 5))
	}
}

// noteSerialTasks says why days that are open at once may still run one after another.
func (p *BackfillPlanner) noteSerialTasks() {
	if p.Request.Overlap || p.Plan.Parallel == 1 || p.Plan.Days == 1 {
		return
	}
	var serial []string
	for _, id := range p.Tasks {
		if t := p.tasks[id]; t.Overlap != job.OverlapAllow {
			serial = append(serial, t.Name)
		}
	}
	if serial != nil {
		slices.Sort(serial)
		p.note("each of these tasks runs one job at a time, unless you give --overlap: " + words.List(serial, 5))
	}
}
