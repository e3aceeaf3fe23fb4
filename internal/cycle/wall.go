package cycle

import (
	"slices"
	"time"
)

// Wall returns a fire time as the schedule asked for it. That is what the zone's clocks show, except for a time that
// a clock change skipped. Such a time fires at the end of the gap, and is returned in the offset from before the change.
func (s *Schedule) Wall(at time.Time) time.Time {
	zone := s.Zone()
	if !zone.SkipsTo(at) {
		return zone.In(at)
	}
	unix := at.Unix()
	before, after := zone.offset(unix-1), zone.offset(unix)
	if s.asksFor(unix+after, true) {
		return zone.In(at)
	}
	for wall := unix + before; wall < unix+after; wall++ {
		if s.asksFor(wall, false) {
			return instant(wall - before).In(time.FixedZone(zone.String(), int(before)))
		}
	}
	return zone.In(at)
}

// asksFor reports whether a cron names a wall time. One that follows real time counts only if the clocks show that.
func (s *Schedule) asksFor(wall int64, shown bool) bool {
	day, second := Day(wall/secondsPerDay), int32(wall%secondsPerDay)
	for i, c := range s.timing.Schedule {
		_, named := slices.BinarySearch(s.seconds()[i], second)
		if named && (shown || !c.followsRealTime()) && c.dates.matches(day) {
			return s.first <= day && day <= s.last && s.calendar.Allows(day)
		}
	}
	return false
}

// DayOf returns the day that a fire time belongs to.
func (s *Schedule) DayOf(at time.Time) Day { return DayOf(s.Wall(at)) }

// startOf returns the first instant at which a fire time of a day can lie.
func (s *Schedule) startOf(d Day) time.Time {
	start := s.Zone().Start(d)
	if s.DayOf(start) < d {
		return start.Add(time.Second)
	}
	return start
}

// SkipsTo reports whether the zone's clocks go forward at t.
func (z Zone) SkipsTo(t time.Time) bool { return z.offset(t.Unix()-1) < z.offset(t.Unix()) }

// ChangesNear reports whether the zone's clocks change within a day of t.
func (z Zone) ChangesNear(t time.Time) bool { return !z.around(z.Day(t)).steady() }

// NextRepeat returns when the zone's clocks next go back, if they do within a year.
func (z Zone) NextRepeat(from Day) (time.Time, bool) {
	for d := from; d <= from+366; d++ {
		if o := z.around(d); o.after < o.before {
			return instant(o.change), true
		}
	}
	return time.Time{}, false
}

// ZoneOf returns the zone that t is shown in.
func ZoneOf(t time.Time) Zone { return Zone{location: t.Location()} }
