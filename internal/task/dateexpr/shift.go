package dateexpr

import (
	"time"

	"taierd/internal/cycle"
)

// shift moves a time by calendar months and days, or by real time.
type shift struct {
	months, days int
	elapsed      time.Duration
	minutes      int // as typed, if the unit was m
}

// shiftOf takes an unknown unit for seconds, as Taier does.
func shiftOf(n int, unit string) shift {
	switch unit {
	case "y":
		return shift{months: 12 * n}
	case "M":
		return shift{months: n}
	case "w":
		return shift{days: 7 * n}
	case "d":
		return shift{days: n}
	case "H":
		return shift{elapsed: time.Duration(n) * time.Hour}
	case "m":
		return shift{elapsed: time.Duration(n) * time.Minute, minutes: n}
	}
	return shift{elapsed: time.Duration(n) * time.Second}
}

// apply keeps the time of day when it moves by the calendar. A day that the new month lacks becomes its last.
func (s shift) apply(zone cycle.Zone, t time.Time) time.Time {
	t = zone.In(t)
	if s.months == 0 && s.days == 0 {
		return t.Add(s.elapsed)
	}
	newMonth := t.Month() + time.Month(s.months)
	sameDate := cycle.Date(t.Year(), newMonth, t.Day())
	endOfMonth := cycle.Date(t.Year(), newMonth+1, 0)
	day := min(sameDate, endOfMonth) + cycle.Day(s.days)
	year, month, date := day.UTC().Date()
	moved := time.Date(year, month, date, t.Hour(), t.Minute(), t.Second(), 0, zone.Location())
	if cycle.DayOf(moved) != day { // a clock change skipped that midnight
		return zone.In(zone.Start(day))
	}
	return moved
}

// zonedFormat writes a time, or one shifted from it, as a zone's clocks show it.
type zonedFormat func(cycle.Zone, time.Time) string

// then returns the format that shifts a time before it writes it.
func (s shift) then(format dateFormat) zonedFormat {
	return func(zone cycle.Zone, t time.Time) string { return format(s.apply(zone, t)) }
}
