package cycle

import (
	"fmt"
	"sort"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for machines with no zone database
)

// Zone is an IANA time zone. The zero Zone is unset, and behaves as UTC.
// Zones of the same name are equal under ==.
type Zone struct{ location *time.Location }

// UTC is the default zone.
var UTC = Zone{location: time.UTC}

// zones keeps one location for each name: loading reads a file, and == compares pointers.
var zones sync.Map

// LoadZone finds a zone by its IANA name.
func LoadZone(name string) (Zone, error) {
	name = strings.TrimSpace(name)
	if known, ok := zones.Load(name); ok {
		return known.(Zone), nil
	}
	if strings.EqualFold(name, "UTC") {
		return UTC, nil
	}
	location, err := time.LoadLocation(name)
	// These names load, but mean something different on every machine.
	if err != nil || name == "" || name == "Local" || name == "localtime" {
		return Zone{}, fmt.Errorf("unknown time zone %q; use an IANA name such as Asia/Shanghai or UTC", name)
	}
	known, _ := zones.LoadOrStore(name, Zone{location: location})
	return known.(Zone), nil
}

// Location returns the zone as the time package knows it.
func (z Zone) Location() *time.Location {
	if z.location == nil {
		return time.UTC
	}
	return z.location
}

func (z Zone) String() string { return z.Location().String() }

// IsZero reports whether the zone is unset.
func (z Zone) IsZero() bool { return z.location == nil }

// MarshalText writes the zone's name.
func (z Zone) MarshalText() ([]byte, error) { return []byte(z.String()), nil }

// UnmarshalText reads what LoadZone does.
func (z *Zone) UnmarshalText(text []byte) (err error) {
	*z, err = LoadZone(string(text))
	return err
}

// In returns t as the zone's clocks show it.
func (z Zone) In(t time.Time) time.Time { return t.In(z.Location()) }

// Day returns the zone's date at t.
func (z Zone) Day(t time.Time) Day { return DayOf(z.In(t)) }

// Start returns the first instant of d, which is not midnight where a clock
// change skips midnight.
func (z Zone) Start(d Day) time.Time {
	return z.at(d, 0)
}

// Span returns the times of d.
func (z Zone) Span(d Day) Span { return Span{From: z.Start(d), To: z.Start(d + 1)} }

// at returns the first instant of d at which the zone's clocks show c, or the end of the gap that skips it.
func (z Zone) at(d Day, c Clock) time.Time {
	wall := int64(d)*secondsPerDay + int64(c)*60
	return instant(z.around(d).once(wall))
}

// After returns the first instant after t at which the zone's clocks show c, or the end of the gap that skips it.
func (z Zone) After(t time.Time, c Clock) time.Time {
	for d := z.Day(t); ; d++ {
		if at := z.at(d, c); at.After(t) {
			return at
		}
	}
}

func instant(unix int64) time.Time { return time.Unix(unix, 0).UTC() }

func (z Zone) offset(unix int64) int64 {
	_, offset := z.In(instant(unix)).Zone()
	return int64(offset)
}

// offsets are a zone's UTC offsets around one day. time.Date resolves skipped
// and repeated times differently from zone to zone, so they are resolved here.
// A "wall" time is what the clocks show, counted as if it were Unix time.
type offsets struct {
	before, after int64
	change        int64 // the first instant at which after holds
}

func (z Zone) around(d Day) offsets {
	const widest = 15 * 60 * 60 // no zone is further from UTC
	from := int64(d)*secondsPerDay - widest
	to := int64(d+1)*secondsPerDay + widest
	o := offsets{before: z.offset(from), after: z.offset(to)}
	if !o.steady() {
		hasChanged := func(seconds int) bool { return z.offset(from+int64(seconds)) != o.before }
		o.change = from + int64(sort.Search(int(to-from), hasChanged))
	}
	return o
}

func (o offsets) steady() bool { return o.before == o.after }

// once returns the first instant that shows wall, or the end of the gap that skips it.
func (o offsets) once(wall int64) int64 {
	if o.steady() || wall-o.before < o.change {
		return wall - o.before
	}
	return max(wall-o.after, o.change)
}

// appendAll appends every instant that shows wall: none, one or two.
func (o offsets) appendAll(to []int64, wall int64) []int64 {
	if wall-o.before < o.change {
		to = append(to, wall-o.before)
	}
	if wall-o.after >= o.change {
		to = append(to, wall-o.after)
	}
	return to
}
