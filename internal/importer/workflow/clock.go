package workflow

import (
	"cmp"
	"time"

	"taierd/internal/cycle"
)

const (
	// DiffersOneRun is for a workflow of several tasks whose runs came one after the other.
	DiffersOneRun  Difference = "its jobs run one at a time, but a run may begin before all of the last one has ended"
	differsEdgeDay Difference = "it has a few more jobs on its first or its last day, since start and end are whole days"
)

// LimitRuns gives a scheduled workflow the days of its first and its last run. Either is zero if there is no such limit.
func (w *Workflow) LimitRuns(first, last time.Time) {
	times := Endless(w.Timing)
	today := w.Timing.Timezone.Day(w.in.Matcher.Now)
	hasMore := false
	if !first.IsZero() {
		w.Timing.Start = cmp.Or(w.Timing.Start, new(times.DayOf(first)))
		before, found := times.Before(first)
		hasMore = found && times.DayOf(before) >= max(*w.Timing.Start, today)
	}
	if !last.IsZero() {
		end := times.DayOf(last)
		w.Timing.End = &end
		after := times.Next(last.Add(time.Second), 1)
		hasMore = hasMore || len(after) > 0 && times.DayOf(after[0]) == end && end >= today
	}
	if hasMore {
		w.Differs(differsEdgeDay)
	}
}

// ClockChanges returns when a zone's clocks change in the year from now.
func ClockChanges(zone cycle.Zone, now time.Time) (changes []time.Time) {
	for at := zone.In(now); ; {
		_, at = at.ZoneBounds()
		if at.IsZero() || at.After(now.AddDate(1, 0, 0)) {
			return changes
		}
		changes = append(changes, at)
	}
}

// MeetsClockChange reports whether a time of day that the timing names is repeated, or skipped, in the coming year.
// The time at which the clocks jump does not count, since every scheduler takes that for the end of the jump.
func MeetsClockChange(timing cycle.Timing, now time.Time) bool {
	if timing.FiresInRepeatedHour() { // it follows real time
		return false
	}
	walls := Endless(cycle.Timing{Schedule: timing.Schedule, Timezone: cycle.UTC})
	for _, change := range ClockChanges(timing.Timezone, now) {
		_, before := change.Add(-time.Second).Zone()
		_, after := change.Zone()
		wall := func(offset int) time.Time { return change.Add(time.Duration(offset) * time.Second).UTC() }
		from, to := wall(after), wall(before)
		if after > before {
			from, to = wall(before+1), wall(after)
		}
		if len(walls.ScheduledTimes(from, to)) > 0 {
			return true
		}
	}
	return false
}
