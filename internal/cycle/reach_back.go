package cycle

import (
	"slices"
	"time"
)

// PastFill is the days of a task that a backfill was asked for.
type PastFill struct {
	At          time.Time
	First, Last Day
}

func (f PastFill) covers(d Day) bool { return f.First <= d && d <= f.Last }

// reachBack gives the task scheduled times before its first job. They follow its newest schedule, except on the days
// that have been backfilled. Those keep the times that they got then, so that those jobs still count.
func (tl *Timeline) reachBack() {
	for len(tl.stretches) > 1 && !tl.stretches[0].hasJobs() {
		tl.stretches = tl.stretches[1:]
	}
	first := tl.stretches[0]
	firstDay := first.schedule.Zone().Day(first.From)

	var past []stretch
	for _, day := range tl.turningDays(firstDay) {
		schedule := tl.scheduleBefore(day, first.schedule)
		if len(past) == 0 {
			past = append(past, stretch{schedule: schedule, absent: true})
		} else if last := &past[len(past)-1]; last.schedule != schedule {
			last.To = earliest(last.schedule.startOf(day), first.From)
			past = append(past, stretch{Span: Span{From: schedule.startOf(day)}, schedule: schedule, absent: true})
		}
	}
	last := &past[len(past)-1]
	last.To = first.From
	if last.schedule != first.schedule && last.schedule.isDailyAtMost(firstDay) && first.schedule.isDailyAtMost(firstDay) {
		// The first day must have one time, and not one of each schedule.
		if at, found := last.schedule.Last(time.Time{}, first.From); found && tl.wasBackfilled(at, last.schedule.DayOf(at)) {
			firstDay = max(firstDay, last.schedule.DayOf(at)+1)
		}
		last.To = last.schedule.startOf(firstDay)
		restOfDay := Span{From: first.schedule.startOf(firstDay), To: first.From}
		past = append(past, stretch{Span: restOfDay, schedule: first.schedule, absent: true})
	}
	tl.stretches = append(past, tl.stretches...)
}

func (s stretch) hasJobs() bool {
	if s.absent || s.IsEmpty() {
		return false
	}
	_, fires := s.schedule.Last(s.From, s.To)
	return fires
}

// turningDays returns, in order, the days up to a last one from which the past may follow another schedule.
func (tl Timeline) turningDays(last Day) []Day {
	days := []Day{-1}
	for _, fill := range tl.fills {
		days = append(days, fill.First, fill.Last+1)
	}
	slices.Sort(days)
	return slices.DeleteFunc(slices.Compact(days), func(d Day) bool { return d > last && d != -1 })
}

// scheduleBefore returns the schedule of a day before the task's first job. If that has no times, it returns fallback.
func (tl Timeline) scheduleBefore(d Day, fallback *Schedule) *Schedule {
	eras := tl.eras
	if i := slices.IndexFunc(tl.fills, func(f PastFill) bool { return f.covers(d) }); i >= 0 {
		eras = erasUpTo(eras, tl.fills[i].At)
	}
	if schedule := eras[len(eras)-1].Schedule; schedule.HasTimes() {
		return schedule
	}
	return fallback
}

// wasBackfilled reports whether a backfill took the day of a scheduled time after that time had come.
func (tl Timeline) wasBackfilled(at time.Time, day Day) bool {
	return slices.ContainsFunc(tl.fills, func(f PastFill) bool { return f.covers(day) && f.At.After(at) })
}

// erasUpTo leaves out the eras that were applied after a time, but never the first.
func erasUpTo(eras []Era, t time.Time) []Era {
	if later := slices.IndexFunc(eras, func(era Era) bool { return era.Applied.After(t) }); later >= 0 {
		return eras[:max(later, 1)]
	}
	return eras
}
