package cycle

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time, never negative, that reads and writes as
// "1h30m". A leading "2d" is two days of 24 hours.
type Duration time.Duration

var leadingDays = regexp.MustCompile(`^\d{1,5}d`)

// UnmarshalText reads 90s, 1h30m or 2d12h.
func (d *Duration) UnmarshalText(text []byte) error {
	compact := strings.Join(strings.Fields(string(text)), "")
	inHours := leadingDays.ReplaceAllStringFunc(compact, func(days string) string {
		n, _ := strconv.Atoi(strings.TrimSuffix(days, "d"))
		return strconv.Itoa(n*24) + "h"
	})
	parsed, err := time.ParseDuration(inHours)
	if err != nil {
		return fmt.Errorf("%q is not a duration; give a unit, as in 30s, 15m, 1h30m or 2d", text)
	}
	if parsed < 0 {
		return fmt.Errorf("%q is negative", text)
	}
	*d = Duration(parsed)
	return nil
}

// String leaves out the zero minutes and seconds of "1h0m0s".
func (d Duration) String() string {
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText writes what String does.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }
