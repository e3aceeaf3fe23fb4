package cycle

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Weekday is a day of the week that reads and writes as "mon".
type Weekday time.Weekday

// MarshalText writes the first three letters of the day's name.
func (w Weekday) MarshalText() ([]byte, error) {
	return []byte(strings.ToLower(time.Weekday(w).String()[:3])), nil
}

// UnmarshalText reads "mon" or "Monday", in any letter case.
func (w *Weekday) UnmarshalText(text []byte) error {
	typed := strings.TrimSpace(string(text))
	for day := time.Sunday; day <= time.Saturday; day++ {
		if name := day.String(); strings.EqualFold(typed, name) || strings.EqualFold(typed, name[:3]) {
			*w = Weekday(day)
			return nil
		}
	}
	return fmt.Errorf("%q is not one of mon, tue, wed, thu, fri, sat, sun", text)
}

// Calendar says on which days a task may fire.
type Calendar struct {
	// Weekdays is nil for every day, and empty for none but those of Include.
	Weekdays []Weekday `json:"weekdays,omitzero"`
	Exclude  []Day     `json:"exclude,omitempty"`
	Include  []Day     `json:"include,omitempty"`
}

// Allows reports whether d is in the calendar. A nil calendar holds every day.
func (c *Calendar) Allows(d Day) bool {
	switch {
	case c == nil, slices.Contains(c.Include, d):
		return true
	case slices.Contains(c.Exclude, d):
		return false
	}
	return c.Weekdays == nil || slices.Contains(c.Weekdays, Weekday(d.UTC().Weekday()))
}

// Test returns Allows for asking about many days, which takes no longer for a calendar of many dates.
func (c *Calendar) Test() func(Day) bool {
	named := map[Day]bool{}
	for _, d := range c.Exclude {
		named[d] = false
	}
	for _, d := range c.Include {
		named[d] = true
	}
	weekdays := Calendar{Weekdays: c.Weekdays}
	return func(d Day) bool {
		if allowed, isNamed := named[d]; isNamed {
			return allowed
		}
		return weekdays.Allows(d)
	}
}
