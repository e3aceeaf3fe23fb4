package task

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Preview is a job that a Set would make.
type Preview struct {
	Task        string            `json:"task"`
	ScheduledAt time.Time         `json:"scheduled_at"`
	Params      map[string]string `json:"params"`
	Parents     []PreviewParent   `json:"parents"`
	External    []string          `json:"external_parents,omitempty"` // the parent tasks that the Set lacks
	Wait        []string          `json:"wait,omitempty"`
	Zone        cycle.Zone        `json:"-"`
}

// PreviewParent is a job that a previewed job depends on.
type PreviewParent struct {
	Task        string     `json:"task"`
	ScheduledAt time.Time  `json:"scheduled_at"`
	Rule        job.Rule   `json:"rule"`
	Zone        cycle.Zone `json:"-"`
}

// Preview returns the jobs of a checked Set from one of each task's own days to
// another, task by task. It takes every task to have always existed. Times are in UTC.
func (s *Set) Preview(from, to cycle.Day) (iter.Seq2[Preview, error], error) {
	if to < from {
		return nil, fmt.Errorf("the range ends on %s, before it starts on %s", to, from)
	}
	g := newGraph(s, &Set{})
	days, err := g.firingDays(from, to)
	if err != nil {
		return nil, err
	}
	return func(yield func(Preview, error) bool) {
		for i := range g.tasks {
			if !g.previewTask(i, days[g.scheduleOf(i)], yield) {
				return
			}
		}
	}, nil
}

// maxScheduleDays bounds the search for a preview's jobs, which takes time even where it finds none.
const maxScheduleDays = 100_000_000

// firingDays returns the days of the range on which each schedule has jobs, unless the range is too large.
func (g *graph) firingDays(from, to cycle.Day) (map[scheduleID][]cycle.Day, error) {
	tasks := map[scheduleID]int{}
	for i := range g.tasks {
		tasks[g.scheduleOf(i)]++
	}
	crons := 0
	for _, s := range g.schedules.all {
		crons += len(s.timing.Schedule)
	}
	if crons*int(to-from+1) > maxScheduleDays {
		return nil, fmt.Errorf("%d different schedules times %d days is more than 100,000,000, which is the limit; "+
			"give a shorter range", crons, to-from+1)
	}
	days := map[scheduleID][]cycle.Day{}
	jobs := 0
	for id, count := range tasks {
		timing := g.schedules.all[id].timing
		if len(timing.Schedule) == 0 {
			continue
		}
		for batch := range g.schedules.fires(id, timing.Timezone.Start(from), timing.Timezone.Start(to+1)) {
			jobs += count * len(batch)
			if jobs > MaxJobs {
				return nil, errors.New("that range has more than 5,000,000 jobs, which is the limit")
			}
			days[id] = appendDays(days[id], batch, timing.Timezone)
		}
	}
	return days, nil
}

// appendDays adds to days, in order and once each, those of fires.
func appendDays(days []cycle.Day, fires []time.Time, zone cycle.Zone) []cycle.Day {
	for len(fires) > 0 {
		day := zone.Day(fires[0])
		if !fires[0].Before(zone.Start(day + 1)) { // the clocks went back across midnight
			day++
		}
		if len(days) == 0 || day > days[len(days)-1] {
			days = append(days, day)
		}
		later, _ := slices.BinarySearchFunc(fires, zone.Start(day+1), time.Time.Compare)
		fires = fires[max(later, 1):]
	}
	return days
}

// previewTask yields the jobs of task i, and reports whether the preview goes on.
func (g *graph) previewTask(i int, days []cycle.Day, yield func(Preview, error) bool) bool {
	if len(days) == 0 {
		return true
	}
	t, external := g.withoutUnknownParents(i)
	params := t.allParams()
	timeline := g.timeline(i)
	upstreams := g.upstreams(i)
	// Expand lists all the parents of a job before it counts them, and they can be millions.
	countFirst := slices.ContainsFunc(t.Depends, Dependency.spansManyDays) && g.mostEdges(i) > cycle.MaxEdges
	for _, day := range days {
		var instances []cycle.Instance
		var err error
		if countFirst && newEdgeCounter(g, t.Timezone).exceeds(i, day) {
			err = cycle.ErrTooManyEdges
		} else {
			instances, err = cycle.Expand(timeline, upstreams, t.Timezone.Span(day))
		}
		if err != nil {
			yield(Preview{}, fmt.Errorf("task %q on %s: %w", t.Name, day, err))
			return false
		}
		for _, instance := range instances {
			preview := g.preview(t, timeline, params, instance)
			preview.External = external
			if !yield(preview, nil) {
				return false
			}
		}
	}
	return true
}

// withoutUnknownParents puts a copy in place of task i that depends only on tasks of the graph. It names the others.
func (g *graph) withoutUnknownParents(i int) (_ *Spec, unknown []string) {
	t := *g.tasks[i]
	t.Depends = nil
	for _, d := range g.tasks[i].Depends {
		if _, exists := g.index[d.Task]; exists {
			t.Depends = append(t.Depends, d)
		} else if !slices.Contains(unknown, d.Task) {
			unknown = append(unknown, d.Task)
		}
	}
	g.tasks[i] = &t
	return &t, unknown
}

func (g *graph) preview(t *Spec, timeline cycle.Timeline, params map[string]Param, instance cycle.Instance) Preview {
	times := Times{Scheduled: instance.At, Started: instance.At, Workdays: g.calendars[t.Calendar], Timeline: timeline}
	p := Preview{
		Task:        t.Name,
		ScheduledAt: instance.At,
		Zone:        t.Timezone,
		Params:      valuesAt(params, t.Timezone, times),
		Wait:        t.DescribeWait(times),
		Parents:     make([]PreviewParent, 0, len(instance.Edges)),
	}
	seen := map[PreviewParent]bool{} // two dependencies may match one job
	for _, edge := range instance.Edges {
		d := t.Depends[edge.Upstream]
		zone := g.tasks[g.index[d.Task]].Timezone
		parent := PreviewParent{Task: d.Task, ScheduledAt: edge.At, Rule: d.Rule, Zone: zone}
		if !seen[parent] {
			seen[parent] = true
			p.Parents = append(p.Parents, parent)
		}
	}
	return p
}
