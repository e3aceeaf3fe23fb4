package cycle

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// maxOffsetDays is ten years.
const maxOffsetDays = 3660

// Offset says how long after its data a parent fires. It may be negative. Its whole days follow the calendar.
type Offset struct {
	days Day
	rest time.Duration
}

// UnmarshalText reads 1h, -1d or +2d12h. The sign is that of the whole.
func (o *Offset) UnmarshalText(text []byte) error {
	compact := strings.Join(strings.Fields(string(text)), "")
	unsigned, negative := strings.CutPrefix(strings.TrimPrefix(compact, "+"), "-")
	var whole Duration
	if err := whole.UnmarshalText([]byte(unsigned)); err != nil {
		return fmt.Errorf("%q is not an offset; give a unit, as in 30m, 1h or -1d", text)
	}
	length := time.Duration(whole)
	if length%time.Second != 0 || length > maxOffsetDays*24*time.Hour {
		return fmt.Errorf("%q is not a whole number of seconds within 3,660 days", text)
	}
	days := wholeDays(unsigned)
	*o = Offset{days: days, rest: length - time.Duration(days)*24*time.Hour}
	if negative {
		*o = Offset{days: -o.days, rest: -o.rest}
	}
	return nil
}

// wholeDays returns the 2 of "2d12h", and 0 for a duration that names no days.
func wholeDays(duration string) Day {
	days, _ := strconv.Atoi(strings.TrimSuffix(leadingDays.FindString(duration), "d"))
	return Day(days)
}

// String returns nothing for no offset.
func (o Offset) String() string {
	if o.IsNegative() {
		return "-" + Offset{days: -o.days, rest: -o.rest}.String()
	}
	text := ""
	if o.days > 0 {
		text = fmt.Sprint(int(o.days), "d")
	}
	if o.rest > 0 {
		text += Duration(o.rest).String()
	}
	return text
}

// MarshalText writes what String does, and 0s for no offset.
func (o Offset) MarshalText() ([]byte, error) { return []byte(cmp.Or(o.String(), "0s")), nil }

// IsZero reports whether there is no offset.
func (o Offset) IsZero() bool { return o == Offset{} }

// IsPositive reports whether the offset looks ahead.
func (o Offset) IsPositive() bool { return o.days > 0 || o.rest > 0 }

// IsNegative reports whether the offset looks back.
func (o Offset) IsNegative() bool { return o.days < 0 || o.rest < 0 }

// IsADayBack reports whether the offset looks back by at least one day of the calendar.
func (o Offset) IsADayBack() bool { return o.days < 0 }

// roughly is right to within a clock change.
func (o Offset) roughly() time.Duration { return time.Duration(o.days)*24*time.Hour + o.rest }

// after moves one of a task's scheduled times by the offset.
func (o Offset) after(task Timeline, at time.Time) time.Time {
	if o.days == 0 {
		return at.Add(o.rest)
	}
	wall := task.Wall(at)
	day := DayOf(wall) + o.days
	second := int64(ClockOf(wall))*60 + int64(wall.Second())
	return instant(task.ZoneAt(at).around(day).once(int64(day)*secondsPerDay + second)).Add(o.rest)
}
