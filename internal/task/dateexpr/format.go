package dateexpr

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// dateFormat writes a time.
type dateFormat func(time.Time) string

func layout(goLayout string) dateFormat {
	return func(t time.Time) string { return t.Format(goLayout) }
}

var namedFormats = map[string]dateFormat{
	"UnixTimestamp10": func(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) },
	"UnixTimestamp13": func(t time.Time) string { return strconv.FormatInt(t.UnixMilli(), 10) },
	// Taier writes the local time, and a Z all the same.
	"ISODate": func(t time.Time) string { return t.Format("2006-01-02T15:04:05") + "Z" },
}

// fieldFormats are the runs of letters of Joda's patterns that are known.
var fieldFormats = map[string]dateFormat{
	"yyyy": layout("2006"), "YYYY": layout("2006"), "yy": layout("06"),
	"MMMM": layout("January"), "MMM": layout("Jan"), "MM": layout("01"), "M": layout("1"),
	"dd": layout("02"), "d": layout("2"), "DDD": layout("002"),
	"EEEE": layout("Monday"), "EEE": layout("Mon"), "E": layout("Mon"),
	"HH": layout("15"), "hh": layout("03"), "h": layout("3"), "a": layout("PM"),
	"mm": layout("04"), "m": layout("4"), "ss": layout("05"), "s": layout("5"),
	"Z": layout("-0700"), "ZZ": layout("-07:00"),
	"H":    func(t time.Time) string { return strconv.Itoa(t.Hour()) },
	"D":    func(t time.Time) string { return strconv.Itoa(t.YearDay()) },
	"e":    func(t time.Time) string { return strconv.Itoa(daysSinceMonday(t) + 1) },
	"SSS":  func(t time.Time) string { return t.Format(".000")[1:] },
	"ww":   func(t time.Time) string { return fmt.Sprintf("%02d", isoWeek(t)) },
	"w":    func(t time.Time) string { return strconv.Itoa(isoWeek(t)) },
	"xxxx": func(t time.Time) string { return strconv.Itoa(isoYear(t)) },
}

func daysSinceMonday(t time.Time) int { return (int(t.Weekday()) + 6) % 7 }

func isoWeek(t time.Time) int {
	_, week := t.ISOWeek()
	return week
}

func isoYear(t time.Time) int {
	year, _ := t.ISOWeek()
	return year
}

const usualFields = "the year is yyyy, the month MM, the day dd, the hour HH, the minute mm and the second ss"

// parseFormat reads a Joda pattern. sep goes between fields that touch.
func parseFormat(pattern, sep string) (_ dateFormat, used fields, _ error) {
	if named, ok := namedFormats[pattern]; ok {
		return named, nil, nil
	}
	var parts []dateFormat
	literal := func(text string) { parts = append(parts, func(time.Time) string { return text }) }
	followsField := false
	for rest := pattern; rest != ""; {
		first, _ := utf8.DecodeRuneInString(rest)
		after := strings.TrimLeft(rest, string(first))
		run := rest[:len(rest)-len(after)]
		field, isField := fieldFormats[run]
		switch {
		case isField:
			if followsField {
				literal(sep)
			}
			parts = append(parts, field)
			used = append(used, run)
		case first < unicode.MaxASCII && unicode.IsLetter(first):
			return nil, nil, fmt.Errorf("%q is not a field of a date format; %s", run, usualFields)
		default:
			literal(run)
		}
		rest = after
		followsField = isField
	}
	return func(t time.Time) string {
		var text strings.Builder
		for _, part := range parts {
			text.WriteString(part(t))
		}
		return text.String()
	}, used, nil
}
