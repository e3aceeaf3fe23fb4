package plan

import (
	"context"
	"fmt"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
	"taierd/internal/words"
)

// CountJobs works out the jobs and edges of the backfill's tasks. That can take long, so it stops when ctx ends.
func (p *BackfillPlanner) CountJobs(ctx context.Context, blueprints []*Blueprint) error {
	p.noteLeftOutTasks()
	if err := p.countFireTimes(ctx, blueprints); err != nil {
		return err
	}
	if err := p.followEdges(ctx, blueprints); err != nil {
		return err
	}
	p.noteSerialTasks(blueprints)
	return nil
}

// countFireTimes is quick to refuse, since it expands no edge and each schedule only once.
func (p *BackfillPlanner) countFireTimes(ctx context.Context, blueprints []*Blueprint) error {
	counts := map[*cycle.Schedule]int{}
	var idle []string
	for _, b := range blueprints {
		if err := ctx.Err(); err != nil {
			return err
		}
		if b.Err != nil {
			return fmt.Errorf("task %q: %w", b.Name, b.Err)
		}
		schedule := p.Schedule(b.Timeline)
		count, known := counts[schedule]
		if !known {
			count = p.countDays(b)
			counts[schedule] = count
		}
		p.Plan.Tasks[b.Name] = count
		p.Plan.Jobs += count
		if p.Plan.Jobs > task.MaxJobs {
			return refusal.Invalid("that range has more than 5,000,000 jobs, which is the limit")
		}
		if count == 0 {
			idle = append(idle, b.Name)
		}
	}

	p.Plan.Days = len(p.days)
	whyIdle := fmt.Sprintf("no slot from %s to %s has come for %s, by its schedule, start, end and calendar",
		p.From, p.To, words.List(idle, 5))
	if p.Plan.Jobs == 0 {
		return refusal.Conflict("there is nothing to backfill: " + whyIdle)
	}
	if idle != nil {
		p.note(whyIdle)
	}
	return nil
}

// countDays notes the cluster's days on which a task fires, and returns how often it does. It stops past the limit.
func (p *BackfillPlanner) countDays(b *Blueprint) (count int) {
	schedule := p.Schedule(b.Timeline)
	from, to := p.Span(b.Timeline)
	for day := p.zone.Day(from); day <= p.zone.Day(to) && count <= task.MaxJobs; day++ {
		start := slices.MaxFunc([]time.Time{from, p.zone.Start(day)}, time.Time.Compare)
		end := slices.MinFunc([]time.Time{to, p.zone.Start(day + 1)}, time.Time.Compare)
		if fires := len(schedule.Fires(start, end)); fires > 0 {
			count += fires
			p.days[day] = true
		}
	}
	return count
}

// span is the times [from, to) that a backfill covers of one task.
type span struct{ from, to time.Time }

func (s span) holds(at time.Time) bool { return !at.Before(s.from) && at.Before(s.to) }

// followEdges finds the parents outside the backfill, and makes it go oldest first if one of its days needs another.
func (p *BackfillPlanner) followEdges(ctx context.Context, blueprints []*Blueprint) error {
	spans := map[job.TaskID]span{}
	for _, b := range blueprints {
		from, to := p.Span(b.Timeline)
		spans[b.Task] = span{from: from, to: to}
	}
	var chained []string
	for _, b := range blueprints {
		if err := ctx.Err(); err != nil {
			return err
		}
		needsEarlierDay, err := p.followEdgesOf(b, spans)
		if err != nil {
			return err
		}
		if needsEarlierDay {
			chained = append(chained, b.Name)
		}
	}
	if chained != nil {
		p.Plan.NewestFirst = false
		p.note("it goes oldest first, since jobs of these tasks need an earlier day of it: " + words.List(chained, 5))
	}
	return nil
}

func (p *BackfillPlanner) followEdgesOf(b *Blueprint, spans map[job.TaskID]span) (needsEarlierDay bool, _ error) {
	if len(b.Depends) == 0 {
		return false, nil
	}
	for day := range p.days {
		planned, err := b.Day(p.zone, day, &p.BackfillScope)
		if err != nil {
			return false, refusal.Invalid(fmt.Sprintf("task %q on %s: %v", b.Name, day, err))
		}
		for _, instance := range planned.Instances {
			for _, edge := range instance.Edges {
				parent := b.Depends[edge.Upstream].Parent
				if !spans[parent].holds(edge.At) {
					p.outside[job.TaskTime{Task: parent, At: edge.At}] = true
				} else if p.zone.Day(edge.At) < day {
					needsEarlierDay = true
				}
			}
			if len(p.outside) > task.MaxJobs {
				return false, refusal.Invalid("its jobs have more than 5,000,000 parents outside it, which is the limit")
			}
		}
	}
	return needsEarlierDay, nil
}

// noteSerialTasks says why days that are open at once may still run one after another.
func (p *BackfillPlanner) noteSerialTasks(blueprints []*Blueprint) {
	if p.Overlap || p.Plan.Parallel == 1 || p.Plan.Days == 1 {
		return
	}
	var serial []string
	for _, b := range blueprints {
		if b.Overlap != job.OverlapAllow {
			serial = append(serial, b.Name)
		}
	}
	if serial != nil {
		slices.Sort(serial)
		p.note("each of these tasks runs one job at a time, unless you give --overlap: " + words.List(serial, 5))
	}
}
