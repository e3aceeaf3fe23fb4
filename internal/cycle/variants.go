package cycle

import (
	"slices"
	"time"
)

// This file derives one schedule from another.

// In returns the schedule in another zone.
func (s *Schedule) In(zone Zone) *Schedule {
	if zone == s.Zone() {
		return s
	}
	timing := s.timing
	timing.Timezone = zone
	return NewSchedule(timing, s.calendar)
}

// endless returns the schedule without its end.
func (s *Schedule) endless() *Schedule {
	if s.timing.End == nil {
		return s
	}
	if s.withoutEnd.Load() == nil {
		timing := s.timing
		timing.End = nil
		s.withoutEnd.Store(NewSchedule(timing, s.calendar))
	}
	return s.withoutEnd.Load()
}

// lastIgnoringStart returns the last time before t at which the schedule would have fired, had it started sooner.
func (s *Schedule) lastIgnoringStart(t time.Time) (time.Time, bool) {
	if c := s.timing.Schedule; len(c) == 1 && c[0].every > 0 { // an interval counts from the start
		if c[0].everyDays > 0 {
			return s.Zone().Start(s.Zone().Day(t) - c[0].everyDays), true
		}
		return t.Add(-c[0].every), true
	}
	timing := s.timing
	timing.Start = nil
	return NewSchedule(timing, s.calendar).Last(time.Time{}, t)
}

// atTimesOf returns the schedule with the times of day and the zone of an older one, if that fired as often in a day.
func (s *Schedule) atTimesOf(old *Schedule) *Schedule {
	if old == s || len(old.timing.Schedule) != len(s.timing.Schedule) {
		return s
	}
	timing := s.timing
	timing.Schedule = slices.Clone(timing.Schedule)
	timing.Timezone = old.timing.Timezone
	timing.Between = old.timing.Between
	for i, was := range old.timing.Schedule {
		c := &timing.Schedule[i]
		if c.every != was.every || c.usualPerDay(s.timing.Between) != was.usualPerDay(old.timing.Between) {
			return s
		}
		c.seconds, c.minutes, c.hours = was.seconds, was.minutes, was.hours
	}
	return NewSchedule(timing, s.calendar)
}
