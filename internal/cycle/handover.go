package cycle

import (
	"slices"
	"time"
)

// Handover says how an edited schedule takes over from the old one.
type Handover struct {
	// OldUntil ends the old schedule's times, and NewFrom begins the new one's.
	OldUntil, NewFrom time.Time
}

// handoverDays is how far around today an edit can double or drop a day. Two zones are at most 26 hours apart.
const handoverDays = 3

// HandOver works out when a new schedule takes over, so that a task that fires at most once a day keeps exactly one
// job on each day. A day that has had its time does not get the new one too. A day whose new time is past keeps the old.
// It returns nil if the schedule can take over at once. The answer holds until the time that it also returns.
func (tl Timeline) HandOver(next *Schedule, now time.Time) (_ *Handover, validUntil time.Time) {
	today := next.Zone().Day(now)
	if tl.IsZero() || !next.isDailyAtMost(today) || !tl.at(now).schedule.isDailyAtMost(today) {
		return nil, forever
	}
	const reach = handoverDays * 24 * time.Hour
	oldTimes := slices.DeleteFunc(tl.ScheduledTimes(now, now.Add(reach)), func(at time.Time) bool { return !tl.Exists(at) })
	newTimes := next.Fires(now, now.Add(reach))
	validUntil = slices.MinFunc(slices.Concat(oldTimes, newTimes, []time.Time{now.Add(reach)}), time.Time.Compare)

	h := Handover{OldUntil: now, NewFrom: now}
	lastDone := tl.lastDayIn(Span{From: now.Add(-reach), To: now})
	for _, old := range oldTimes {
		day := tl.DayOf(old)
		_, isPast := next.Last(next.startOf(day), Earliest(now, next.startOf(day+1)))
		if isPast || day <= lastDone {
			h.OldUntil = old.Add(time.Second)
		}
	}
	lastOld := tl.lastDayIn(Span{From: now.Add(-reach), To: h.OldUntil})
	for len(newTimes) > 0 && next.DayOf(newTimes[0]) <= lastOld {
		h.NewFrom = newTimes[0].Add(time.Second)
		newTimes = newTimes[1:]
	}
	if h.OldUntil.Equal(now) && h.NewFrom.Equal(now) {
		return nil, validUntil
	}
	h.NewFrom = latest(h.NewFrom, h.OldUntil)
	if len(newTimes) > 0 {
		h.NewFrom = Earliest(h.NewFrom, newTimes[0])
	}
	return &h, validUntil
}

// lastDayIn returns the latest day that has a job at a time in the span, or zero. After a move across the date line,
// that need not be the day of the latest time.
func (tl Timeline) lastDayIn(span Span) (last Day) {
	for _, at := range tl.ScheduledTimes(span.From, span.To) {
		if day := tl.DayOf(at); tl.Exists(at) || anyTook(tl.fills, at, day) {
			last = max(last, day)
		}
	}
	return last
}

// isDailyAtMost reports whether the schedule fires at most once on each of the days around one.
func (s *Schedule) isDailyAtMost(around Day) bool {
	for d := around - handoverDays; d <= around+handoverDays; d++ {
		if s.firesOn(d) > 1 {
			return false
		}
	}
	return true
}

// firesOn counts twice a time that two crons name.
func (s *Schedule) firesOn(d Day) (fires int) {
	for _, cron := range s.on(d) {
		fires += len(cron.seconds)
	}
	return fires
}

// keptPast returns t, unless the task's new time on that day is at or before t, and a later old one was kept in its
// place. It then returns the old one, so that a child which follows the new time waits for that day's job.
func (tl Timeline) keptPast(t time.Time) time.Time {
	for _, era := range tl.eras {
		if era.Handover == nil || !(Span{From: era.Applied, To: era.Handover.OldUntil}).Holds(t) || tl.Has(t) {
			continue
		}
		replaced, found := era.Schedule.Last(time.Time{}, t.Add(time.Second))
		for _, kept := range tl.ScheduledTimes(t, era.Handover.OldUntil) {
			if found && tl.DayOf(kept) == era.Schedule.DayOf(replaced) {
				return kept
			}
		}
	}
	return t
}
