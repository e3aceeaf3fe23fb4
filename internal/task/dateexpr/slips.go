package dateexpr

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/words"
)

// A slip is an expression that has a value, but hardly the one that its author meant. Parse takes such an expression,
// since stored tasks may hold it. Slip is for the checks of new ones.

// Use is where an expression stands.
type Use struct {
	Name       string  // the parameter's
	Others     []*Expr // the task's other expressions
	FiresOften bool    // the task can fire more than once a day
}

// Slip says what is likely wrong with the expression, and what to write. It finds nothing after the step on_purpose.
func (e *Expr) Slip(use Use) error {
	if e.Has(OnPurpose) {
		return nil
	}
	return cmp.Or(e.slip, e.loneFieldSlip(use), e.minutesSlip(use))
}

// MarkOnPurpose returns the text of an expression with the step on_purpose added.
func MarkOnPurpose(text string) string {
	text = strings.TrimSpace(text)
	last := len(text) - 1
	return text[:last] + " | " + string(OnPurpose) + text[last:]
}

// fields are those of a pattern, in order.
type fields []string

// The fields, by what they write.
var (
	yearFields       = fields{"yyyy", "YYYY", "yy"}
	monthNumbers     = fields{"MM", "M"}
	monthFields      = fields{"MM", "M", "MMM", "MMMM"}
	dayFields        = fields{"dd", "d"}
	dayOfYearFields  = fields{"DDD", "D"}
	weekFields       = fields{"ww", "w"}
	twelveHourFields = fields{"hh", "h"}
	hourFields       = fields{"HH", "H", "hh", "h"}
	minuteFields     = fields{"mm", "m"}
	secondFields     = fields{"ss", "s"}
	dateFields       = slices.Concat(yearFields, monthFields, dayFields)
	timeFields       = slices.Concat(hourFields, minuteFields, secondFields)
)

func (f fields) has(field string) bool { return slices.Contains(f, field) }

func (f fields) hasAny(of fields) bool { return slices.ContainsFunc(f, of.has) }

// at returns nothing for an index past either end.
func (f fields) at(i int) string {
	if i < 0 || i >= len(f) {
		return ""
	}
	return f[i]
}

var (
	errMinuteForMonth = errors.New("mm is the minute; write MM for the month")
	errMonthForMinute = errors.New("MM is the month; write mm for the minute")
	errTwelveHours    = errors.New("hh counts the hours from 1 to 12; write HH for 0 to 23")
)

// slip finds a field that does not go with the others.
func (f fields) slip() error {
	for i, field := range f {
		before, after := f.at(i-1), f.at(i+1)
		inDate := !hourFields.has(before) && (dateFields.has(before) || dateFields.has(after))
		startsDate := dayFields.has(after) && !f[i+1:].hasAny(monthFields)
		inTime := (hourFields.has(before) || secondFields.has(after)) && !startsDate
		switch {
		case minuteFields.has(field) && inDate:
			return errMinuteForMonth
		case monthNumbers.has(field) && inTime:
			return errMonthForMinute
		}
	}
	switch {
	case len(f) > 1 && f.hasAny(twelveHourFields) && !f.has("a"):
		return errTwelveHours
	case f.hasAny(dayOfYearFields) && f.hasAny(monthFields) && !f.hasAny(dayFields):
		return errors.New("the field D is the day of the year; write dd for the day of the month")
	case f.hasAny(weekFields) && f.hasAny(yearFields) && !f.hasAny(monthFields):
		return errors.New("around New Year, yyyy is not the year that the week ww belongs to; write xxxx")
	case f.has("xxxx") && f.hasAny(monthFields) && !f.hasAny(weekFields):
		return errors.New("xxxx is the year that a week belongs to; write yyyy for the year of a date")
	}
	return nil
}

var (
	namesMonth  = regexp.MustCompile(`(?i)month|^(mon|mth)$`)
	namesMinute = regexp.MustCompile(`(?i)minute|^mins?$`)
	namesHour   = regexp.MustCompile(`(?i)hour$|^hr$`)
)

// loneFieldSlip judges a pattern of one field by its parameter's name, and by the task's other parameters.
func (e *Expr) loneFieldSlip(use Use) error {
	if len(e.fields) != 1 {
		return nil
	}
	othersHave := func(of fields) bool {
		return slices.ContainsFunc(use.Others, func(other *Expr) bool { return other.fields.hasAny(of) })
	}
	switch field := e.fields[0]; {
	case monthNumbers.has(field) && namesMinute.MatchString(use.Name):
		return errMonthForMinute
	case minuteFields.has(field) && !namesMinute.MatchString(use.Name):
		completesDate := othersHave(yearFields) && !othersHave(monthFields) && !othersHave(hourFields)
		if completesDate || namesMonth.MatchString(use.Name) {
			return errMinuteForMonth
		}
	case twelveHourFields.has(field) && !othersHave(fields{"a"}):
		if use.FiresOften || namesHour.MatchString(use.Name) {
			return errTwelveHours
		}
	}
	return nil
}

// minutesSlip finds -1m in place of -1M. A task that fires often may well ask for the day of five minutes ago.
func (e *Expr) minutesSlip(use Use) error {
	const monthsInTwoYears = 24
	isDateAlone := len(e.fields) > 0 && !e.fields.hasAny(timeFields)
	if e.minutes == 0 || max(e.minutes, -e.minutes) > monthsInTwoYears || !isDateAlone {
		return nil
	}
	namesThatDay := func(x *Expr) bool { return x.minutes == e.minutes && x.fields.hasAny(dayFields) }
	if use.FiresOften && (namesThatDay(e) || slices.ContainsFunc(use.Others, namesThatDay)) {
		return nil
	}
	return fmt.Errorf("%+dm counts minutes; write %+[1]dM for months", e.minutes)
}

// literalNumberSlip finds the 01 of yyyy-MM-01, which is read as an offset.
// Whole years of months are taken for the offsets that they mostly are.
func literalNumberSlip(text, pattern string, o offset) error {
	number := signed("", o.number)
	if !strings.HasPrefix(text, pattern+"-"+o.number) || o.factor != "" || len(o.number) != 2 {
		return nil
	}
	isPadded := o.number[0] == '0'
	isLateDay := pattern == "yyyy-MM" && number <= 31 && number%12 != 0
	var unit string
	switch {
	case pattern == "yyyy" && (isPadded || number == 12):
		unit = "y"
	case strings.HasSuffix(pattern, "MM") && (isPadded || isLateDay):
		unit = "M"
	case pattern == "yyyy-MM-dd" && isPadded:
		unit = "d"
	default:
		return nil
	}
	return fmt.Errorf("-%s is read as an offset, and not as text; for that text write format(yyyyMMdd,'%s-%[1]s'), "+
		"and for the offset %[2]s | -%[3]d%[4]s", o.number, pattern, number, unit)
}

// divisorSlip finds 30/1440, which is 30 minutes to Oracle, and 30 hours to Taier.
func divisorSlip(first, second string) error {
	if signed("", first) <= 24 && (second == "" || second == "60") {
		return nil
	}
	return errors.New("nothing is divided here; write N/24 for hours, or N/24/60 for minutes")
}

// droppedOffsetSlip takes the part of format()'s first argument that is ignored.
func droppedOffsetSlip(ignored string) error {
	if !strings.ContainsAny(strings.Replace(ignored, "hh24", "", 1), "0123456789") {
		return nil
	}
	return errors.New("format() reads one offset, such as -1d, and would drop the rest; " +
		"write several as steps, as in yyyyMMdd | -1d | -2H")
}

// textSlip finds what would be printed, although it was meant to be read.
func (f form) textSlip() error {
	char, hasLookalike := words.FirstLookalike(f.pattern + f.separator)
	switch {
	case hasLookalike:
		return fmt.Errorf("it would print %s", char.Describe())
	case strings.ContainsAny(f.separator, "0123456789"):
		return errors.New("what follows the comma is printed between the fields; write an offset as in yyyyMMdd-1")
	case strings.Contains(f.pattern, "H:M"):
		return errMonthForMinute
	case strings.Contains(f.pattern, "'"):
		return errors.New("a quote inside a format is printed, and keeps no letter from being a field; put that text in the body")
	}
	return nil
}
