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

// Past returns the days that a backfill covers, given its choices and its spans of the task.
// found is false if they hold no time.
func (f Fill) Past(choices Timeline, spans Spans) (past PastFill, found bool) {
	hull := spans.Hull()
	var days []Day
	// Each stretch counts by itself, since after a move across the date line a later time may be of an earlier day.
	for _, s := range choices.stretches {
		part := s.Within(hull)
		if part.IsEmpty() {
			continue
		}
		if last, fires := s.schedule.Last(part.From, part.To); fires {
			first := append(s.schedule.Next(part.From, 1), last)[0]
			days = append(days, s.schedule.DayOf(first), s.schedule.DayOf(last))
		}
	}
	if days == nil {
		return past, false
	}
	return PastFill{At: f.At, First: slices.Min(days), Last: slices.Max(days)}, true
}

func (f PastFill) covers(d Day) bool { return f.First <= d && d <= f.Last }

// reachBack gives the task scheduled times before its first job. They follow its newest schedule, except on the days
// that have been backfilled. Those keep the times that they got then, so that those jobs still count.
func (tl *Timeline) reachBack() {
	for i := 1; i < len(tl.eras); i++ {
		if tl.stretches[0].hasJobs() || tl.tookFirstDay(tl.stretches[0], tl.eras[i:]) {
			break
		}
		tl.stretches = tl.stretches[1:]
	}
	first := tl.stretches[0]
	firstDay := first.schedule.Zone().Day(first.From)
	if len(tl.eras) == 1 {
		tl.stretches = []stretch{{Span: Span{To: first.From}, schedule: first.schedule, absent: true}, first}
		return
	}

	// Schedules that fire at most once a day meet between two days, so that each day has one time in any zones.
	byDay := first.schedule.isDailyAtMost(firstDay) && tl.scheduleBefore(firstDay, first.schedule).isDailyAtMost(firstDay)
	lastDay := firstDay
	if byDay {
		lastDay = tl.firstOwnDay(first) - 1
	}
	var past []stretch
	days := tl.turningDays(lastDay)
	for i, day := range days {
		schedule := tl.scheduleBefore(day, first.schedule)
		s := stretch{Span: Span{To: schedule.startOf(lastDay + 1)}, schedule: schedule, absent: true}
		if i+1 < len(days) {
			s.To = schedule.startOf(days[i+1])
		}
		if i > 0 {
			s.From = schedule.startOf(day)
		}
		if !byDay {
			s.To = Earliest(s.To, first.From)
		}
		past = append(past, s)
	}
	if byDay {
		restOfDay := Span{From: first.schedule.startOf(lastDay + 1), To: first.From}
		past = append(past, stretch{Span: restOfDay, schedule: first.schedule, absent: true})
	} else {
		past[len(past)-1].To = first.From
	}
	tl.stretches = append(joinAlike(past), tl.stretches...)
}

// firstOwnDay returns the first day that has the time of a task's first stretch. That is the day on which the stretch
// begins, unless a backfill had taken that day before the stretch was applied.
func (tl Timeline) firstOwnDay(first stretch) Day {
	day := first.schedule.Zone().Day(first.From)
	for _, fill := range fillsBefore(tl.fills, first.applied) {
		day = max(day, fill.Last+1)
	}
	return day
}

// joinAlike makes one stretch of neighbours that have one schedule.
func joinAlike(stretches []stretch) (joined []stretch) {
	for _, s := range stretches {
		if last := len(joined) - 1; last >= 0 && joined[last].schedule == s.schedule {
			joined[last].To = s.To
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func (s stretch) hasJobs() bool {
	if s.absent || s.IsEmpty() {
		return false
	}
	_, fires := s.schedule.Last(s.From, s.To)
	return fires
}

// tookFirstDay reports whether a backfill ran a stretch's first day while the stretch still had a job to come.
// A later edit may have dropped that job, but the backfill's job keeps the stretch's time.
func (tl Timeline) tookFirstDay(s stretch, later []Era) bool {
	return slices.ContainsFunc(tl.fills, func(f PastFill) bool {
		if f.At.Before(later[0].Applied) || !f.covers(s.schedule.Zone().Day(s.From)) {
			return false
		}
		s.To = forever
		for _, era := range erasUpTo(later, f.At) {
			s.To = Earliest(s.To, era.bounds().OldUntil)
		}
		return s.hasJobs()
	})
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

// anyTook reports whether one of some backfills took the day of a scheduled time after that time had come.
func anyTook(fills []PastFill, at time.Time, day Day) bool {
	return slices.ContainsFunc(fills, func(f PastFill) bool { return f.covers(day) && f.At.After(at) })
}

func fillsBefore(fills []PastFill, t time.Time) []PastFill {
	if later := slices.IndexFunc(fills, func(f PastFill) bool { return !f.At.Before(t) }); later >= 0 {
		return fills[:later]
	}
	return fills
}

// erasUpTo leaves out the eras that were applied after a time, but never the first.
func erasUpTo(eras []Era, t time.Time) []Era {
	if later := slices.IndexFunc(eras, func(era Era) bool { return era.Applied.After(t) }); later >= 0 {
		return eras[:max(later, 1)]
	}
	return eras
}
