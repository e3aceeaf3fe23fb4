package dateexpr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"taierd/internal/cycle"
)

// zonedFormat writes a time, or one shifted from it, as a zone's clocks show it.
type zonedFormat func(cycle.Zone, time.Time) string

// shift moves by calendar months and days, or by real time.
type shift struct {
	months, days int
	elapsed      time.Duration
}

// shiftOf takes an unknown unit for seconds, as Taier does.
func shiftOf(n int, unit string) shift {
	by, ok := map[string]shift{
		"y": {months: 12 * n}, "M": {months: n}, "w": {days: 7 * n}, "d": {days: n},
		"H": {elapsed: time.Duration(n) * time.Hour}, "m": {elapsed: time.Duration(n) * time.Minute},
	}[unit]
	if !ok {
		by.elapsed = time.Duration(n) * time.Second
	}
	return by
}

func (s shift) apply(zone cycle.Zone, t time.Time) time.Time {
	t = zone.In(t)
	if s.months == 0 && s.days == 0 {
		return t.Add(s.elapsed)
	}
	first := cycle.Date(t.Year(), t.Month()+time.Month(s.months), 1)
	last := cycle.Date(t.Year(), t.Month()+time.Month(s.months)+1, 0)
	day := min(first+cycle.Day(t.Day()-1), last) + cycle.Day(s.days)
	year, month, date := day.UTC().Date()
	moved := time.Date(year, month, date, t.Hour(), t.Minute(), t.Second(), 0, zone.Location())
	if cycle.DayOf(moved) != day { // a clock change skipped that midnight
		return zone.In(zone.Start(day))
	}
	return moved
}

func (s shift) then(format dateFormat) zonedFormat {
	return func(zone cycle.Zone, t time.Time) string { return format(s.apply(zone, t)) }
}

const (
	bareFormat = `yyyy(?:[-/]?MM(?:[-/]?dd?(?: ?(?:HH|hh24)(?::?mm(?::?ss)?)?)?)?)?|HH:?mm(?::?ss)?|MM|dd|HH|hh24|hh|mm|ss`
	product    = `(\d{1,5})(?:\s*\*\s*(\d{1,5}))?`
	separator  = `(?:\s*,\s*(.+?))?\s*`
)

var (
	plainExpr     = regexp.MustCompile(`^(` + bareFormat + `)(?:\s*([+-])\s*` + product + `)?` + separator + `$`)
	hoursExpr     = regexp.MustCompile(`^hh24miss\s*([+-])\s*(\d{1,6})\s*/\s*\d+(\s*/\s*\d+)?` + separator + `$`)
	addMonthsExpr = regexp.MustCompile(`^add_months\(\s*(yyyy(?:[-/]?MM(?:[-/]?dd)?)?)\s*,\s*([+-]?)\s*` + product + separator + `\)$`)
	formatExpr    = regexp.MustCompile(`^format\(\s*[A-Za-z][^,]*?(?:([+-])\s*(\d{1,6})\s*([A-Za-z]?))?\s*,\s*(.+?)\s*\)$`)
)

func parseTaierForm(text string) (zonedFormat, error) {
	if m := plainExpr.FindStringSubmatch(text); m != nil {
		return parsePlain(m[1], m[2], m[3], m[4], m[5])
	}
	if m := hoursExpr.FindStringSubmatch(text); m != nil {
		unit := time.Hour
		if m[3] != "" {
			unit = time.Minute
		}
		format, err := parseFormat("yyyyMMddHHmmss", unquote(m[4]))
		return shift{elapsed: time.Duration(signed(m[1], m[2])) * unit}.then(format), err
	}
	if m := addMonthsExpr.FindStringSubmatch(text); m != nil {
		months, err := multiple(m[2], m[3], m[4], 12)
		if err != nil {
			return nil, err
		}
		if m[1] == "yyyy" { // Taier counts years here, and of A*B only A
			months = 12 * signed(m[2], m[3])
		}
		format, err := parseFormat(m[1], unquote(m[5]))
		return shift{months: months}.then(format), err
	}
	if m := formatExpr.FindStringSubmatch(text); m != nil {
		format, err := parseFormat(unquote(m[4]), "")
		return shiftOf(signed(m[1], m[2]), m[3]).then(format), err
	}
	return nil, errors.New("write one such as yyyyMMdd-1, hh24miss-1/24, add_months(yyyyMM,-1), format(yyyyMMdd-1d,'yyyy/MM/dd') or yyyyMMdd | -1M | end_of_month; MM is the month and mm the minute")
}

// parsePlain reads FORMAT±N, where N counts the format's smallest unit.
func parsePlain(layout, sign, a, b, sep string) (zonedFormat, error) {
	format, err := parseFormat(strings.Replace(layout, "hh24", "HH", 1), unquote(sep))
	if err != nil {
		return nil, err
	}
	var by shift
	switch {
	case sign == "":
	case strings.HasSuffix(layout, "d"):
		by.days, err = multiple(sign, a, b, 7)
	case strings.HasSuffix(layout, "MM"):
		by.months, err = multiple(sign, a, b, 12)
	case layout == "yyyy" && b == "":
		by.months = 12 * signed(sign, a)
	default:
		err = errors.New("the offset has no clear unit; give one, as in format(yyyyMMdd-1H,'yyyyMMddHH')")
	}
	return by.then(format), err
}

// multiple reads N or A*B, where Taier wants one factor to be the usual one.
func multiple(sign, a, b string, usual int) (int, error) {
	if b == "" {
		return signed(sign, a), nil
	}
	if signed("", a) != usual && signed("", b) != usual {
		return 0, fmt.Errorf("one factor of %s*%s must be %d", a, b, usual)
	}
	return signed(sign, a) * signed("", b), nil
}

// signed reads digits that a pattern has matched. None is zero.
func signed(sign, digits string) int {
	n, _ := strconv.Atoi(sign + digits)
	return n
}

func unquote(text string) string { return strings.Trim(text, `'"`) }
