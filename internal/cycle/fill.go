package cycle

import (
	"slices"
	"time"
)

// Fill is the scheduled times of a backfill. They lie in a range of each task's own days, follow the schedule
// that the task had at At, when the backfill was asked for, and are earlier than At.
type Fill struct {
	From, To Day
	At       time.Time
}

// Schedule returns the schedule that a task is backfilled by.
func (f Fill) Schedule(tl Timeline) *Schedule { return tl.at(f.At).Schedule }

// Span returns the times [from, to) that the backfill covers of a task.
func (f Fill) Span(tl Timeline) (from, to time.Time) {
	zone := f.Schedule(tl).Zone()
	return zone.Start(f.From), earliest(zone.Start(f.To+1), f.At)
}

// Timeline returns a backfilled task's history as the backfill rewrites it.
func (f Fill) Timeline(tl Timeline) Timeline {
	from, _ := f.Span(tl)
	earlier := slices.DeleteFunc(slices.Clone(tl), func(era Era) bool { return !era.From.Before(from) })
	return append(earlier, Era{From: from, Schedule: f.Schedule(tl)})
}

// Expand returns the backfill's jobs of a task for one day of zone, in order.
func (f Fill) Expand(task Timeline, upstreams []Upstream, zone Zone, day Day) ([]Instance, error) {
	_, end := f.Span(task)
	end = earliest(zone.Start(day+1), end)
	return expand(f.Timeline(task), upstreams, zone.Start(day), end)
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
