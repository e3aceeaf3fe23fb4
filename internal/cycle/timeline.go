package cycle

import (
	"iter"
	"slices"
	"time"
)

// Era is a schedule that a task was given. It lasts until the next era.
type Era struct {
	Applied  time.Time
	Schedule *Schedule
	Removed  bool // the task did not exist; Schedule is the last one that it had
	// Handover is set if the era did not take over at the moment that it was applied.
	Handover *Handover
}

// bounds returns when the eras before it end, and when its own times begin.
func (e Era) bounds() Handover {
	if e.Handover != nil {
		return *e.Handover
	}
	return Handover{OldUntil: e.Applied, NewFrom: e.Applied}
}

// Timeline is the scheduled times of a task over its whole life. The zero Timeline is that of a task that never was.
//
// A scheduled time is a fire time of the schedule that was in force at that time. A schedule also reaches back before
// the task existed, so that a child always has a time to match. Only a scheduled time inside the task's life gets a cycle job.
type Timeline struct {
	eras      []Era
	fills     []PastFill
	stretches []stretch // oldest first
}

// stretch is a span of time under one schedule. Two of them overlap only after an edit that moves a daily time
// earlier by more than a day.
type stretch struct {
	Span
	schedule *Schedule
	applied  time.Time // of its era
	absent   bool      // the task did not exist, or had no schedule
}

// Always is the timeline of a task that has always existed, with one schedule.
func Always(s *Schedule) Timeline { return NewTimeline([]Era{{Schedule: s}}) }

// NewTimeline takes a task's eras and the backfills that it has had, each oldest first.
func NewTimeline(eras []Era, fills ...PastFill) Timeline {
	tl := Timeline{eras: eras, fills: fills}
	end := forever
	for _, era := range slices.Backward(eras) {
		bounds := era.bounds()
		s := stretch{Span: Span{From: bounds.NewFrom, To: end}, schedule: era.Schedule, applied: era.Applied, absent: era.Removed}
		if later := len(tl.stretches) - 1; later >= 0 && !s.schedule.HasTimes() {
			// A task that ran only by hand lacks the jobs of the schedule that it got later.
			s.schedule = tl.stretches[later].schedule.In(s.schedule.Zone())
			s.absent = true
		}
		tl.stretches = append(tl.stretches, s)
		end = Earliest(end, bounds.OldUntil)
	}
	slices.Reverse(tl.stretches)
	tl.reachBack()
	return tl
}

// IsZero reports whether the task has no era.
func (tl Timeline) IsZero() bool { return tl.eras == nil }

// WasEdited reports whether the task has had more than one era.
func (tl Timeline) WasEdited() bool { return len(tl.eras) > 1 }

// Newest returns the schedule that the task was last given.
func (tl Timeline) Newest() *Schedule { return tl.eras[len(tl.eras)-1].Schedule }

// With returns the timeline after an edit.
func (tl Timeline) With(era Era) Timeline {
	return NewTimeline(append(slices.Clone(tl.eras), era), tl.fills...)
}

// asOf returns the timeline without the edits that came after a time, and without the backfills from that time on.
func (tl Timeline) asOf(t time.Time) Timeline {
	eras, fills := erasUpTo(tl.eras, t), fillsBefore(tl.fills, t)
	if len(eras) < len(tl.eras) || len(eras) > 1 && len(fills) < len(tl.fills) {
		return NewTimeline(eras, fills...)
	}
	return tl
}

// withSchedules returns the timeline with another schedule in place of each.
func (tl Timeline) withSchedules(replace func(*Schedule) *Schedule) Timeline {
	tl.stretches = slices.Clone(tl.stretches)
	for i, s := range tl.stretches {
		tl.stretches[i].schedule = replace(s.schedule)
	}
	return tl
}

// Endless returns the timeline as a child sees it. A parent's times go on past its end, where they have no jobs,
// or the child would run for ever on the last one.
func (tl Timeline) Endless() Timeline {
	hasEnd := func(s stretch) bool { return s.schedule.timing.End != nil }
	if !slices.ContainsFunc(tl.stretches, hasEnd) {
		return tl
	}
	return tl.withSchedules((*Schedule).endless)
}

// ScheduledTimes returns those in [from, to), in order.
func (tl Timeline) ScheduledTimes(from, to time.Time) []time.Time {
	var times []time.Time
	for _, s := range tl.stretches {
		part := s.Within(Span{From: from, To: to})
		if part.IsEmpty() {
			continue
		}
		fires := s.schedule.Fires(part.From, part.To)
		overlaps := len(times) > 0 && len(fires) > 0 && !times[len(times)-1].Before(fires[0])
		times = append(times, fires...)
		if overlaps {
			slices.SortFunc(times, time.Time.Compare)
			times = slices.Compact(times)
		}
	}
	return times
}

// Each yields the scheduled times in a span, in order. It lists them in growing batches, so that stopping early is cheap.
func (tl Timeline) Each(span Span) iter.Seq[time.Time] {
	const longestBatch = 32 * 24 * time.Hour
	const largeBatch = 10_000
	return func(yield func(time.Time) bool) {
		length := time.Minute
		for from := span.From; from.Before(span.To); {
			to := Earliest(from.Add(length), span.To)
			batch := tl.ScheduledTimes(from, to)
			for _, at := range batch {
				if !yield(at) {
					return
				}
			}
			from = to
			if len(batch) < largeBatch {
				length = min(4*length, longestBatch)
			}
		}
	}
}

// Next returns the first scheduled times from now on, at most count of them. now must not be before the last edit.
func (tl Timeline) Next(now time.Time, count int) []time.Time {
	bounds := tl.eras[len(tl.eras)-1].bounds()
	settled := latest(now, latest(bounds.OldUntil, bounds.NewFrom))
	times := append(tl.ScheduledTimes(now, settled), tl.Newest().Next(settled, count)...)
	return times[:min(count, len(times))]
}

// Before returns the last scheduled time earlier than t.
func (tl Timeline) Before(t time.Time) (last time.Time, found bool) {
	for _, s := range slices.Backward(tl.stretches) {
		part := s.Within(Span{From: last, To: t})
		if part.IsEmpty() {
			continue
		}
		if at, fires := s.schedule.Last(part.From, part.To); fires {
			last = at
			found = true
		}
	}
	return last, found
}

// FireBefore is Before for a parameter. Before a task's start, it gives the time that the schedule would have had.
func (tl Timeline) FireBefore(t time.Time) (time.Time, bool) {
	if last, found := tl.Before(t); found {
		return last, true
	}
	return tl.stretches[0].schedule.lastIgnoringStart(t)
}

// Has reports whether t is a scheduled time.
func (tl Timeline) Has(t time.Time) bool { return tl.at(t).has(t) }

func (s stretch) has(t time.Time) bool {
	return s.Holds(t) && len(s.schedule.Fires(t, t.Add(time.Second))) > 0
}

// Exists reports whether the task existed at t, with a schedule.
func (tl Timeline) Exists(t time.Time) bool { return !tl.at(t).absent }

// LivesFrom reports whether the task has a schedule with no end at t and ever after.
func (tl Timeline) LivesFrom(t time.Time) bool {
	isGap := func(s stretch) bool {
		return !s.IsEmpty() && s.To.After(t) && (s.absent || !s.schedule.HasTimes() || s.schedule.timing.End != nil)
	}
	return !slices.ContainsFunc(tl.stretches, isGap)
}

// Wall returns a scheduled time as its schedule asked for it, in the zone that the task had then.
func (tl Timeline) Wall(t time.Time) time.Time { return tl.at(t).schedule.Wall(t) }

// DayOf returns the task's own day that a scheduled time belongs to.
func (tl Timeline) DayOf(t time.Time) Day { return DayOf(tl.Wall(t)) }

// ZoneAt returns the zone that the task had at t.
func (tl Timeline) ZoneAt(t time.Time) Zone { return tl.at(t).schedule.Zone() }

// at returns the stretch that holds t or, between two, the earlier.
func (tl Timeline) at(t time.Time) stretch {
	begun := -1
	for i, s := range slices.Backward(tl.stretches) {
		switch {
		case s.IsEmpty() || t.Before(s.From):
		case begun < 0:
			begun = i
		case s.has(t): // they overlap
			return s
		}
	}
	return tl.stretches[max(begun, 0)]
}

// startOf is Zone.Start for a scheduled time's day. It leaves to the day before a time that a clock change has
// pushed over midnight.
func (tl Timeline) startOf(zone Zone, d Day) time.Time {
	start := zone.Start(d)
	if zone.SkipsTo(start) && tl.DayOf(start) < d {
		return start.Add(time.Second)
	}
	return start
}
