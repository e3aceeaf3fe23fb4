package dateexpr

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The parts of Taier's expressions.
const (
	bareDate   = `yyyy(?:[-/]?MM(?:[-/]?dd?(?: ?(?:HH|hh24)(?::?mm(?::?ss)?)?)?)?)?`
	bareFormat = bareDate + `|HH:?mm(?::?ss)?|MM|dd|HH|hh24|hh|mm|ss`
	product    = `(\d{1,5})(?:\s*\*\s*(\d{1,5}))?` // N or A*B
	separator  = `(?:\s*,\s*(.+?))?\s*`            // to put between the fields
)

var (
	// plainForm is one such as yyyyMMdd-7*1,'-'.
	plainForm = regexp.MustCompile(`^(` + bareFormat + `)(?:\s*([+-])\s*` + product + `)?` + separator + `$`)
	// hoursForm is hh24miss-N/24 for hours, or hh24miss-N/24/60 for minutes.
	hoursForm = regexp.MustCompile(`^hh24miss\s*([+-])\s*(\d{1,6})\s*/\s*(\d+)(?:\s*/\s*(\d+))?` + separator + `$`)
	// addMonthsForm is one such as add_months(yyyyMM,-1).
	addMonthsForm = regexp.MustCompile(
		`^add_months\(\s*(yyyy(?:[-/]?MM(?:[-/]?dd)?)?)\s*,\s*([+-]?)\s*` + product + separator + `\)$`)
	// formatForm is one such as format(yyyyMMdd-1d,'yyyy/MM/dd').
	formatForm = regexp.MustCompile(
		`^format\(\s*([A-Za-z][^,]*?)(?:([+-])\s*(\d{1,6})\s*([A-Za-z]?))?\s*,\s*(.+?)\s*\)$`)
)

var errUnknownForm = errors.New("write one such as yyyyMMdd-1, hh24miss-1/24, add_months(yyyyMM,-1), " +
	"format(yyyyMMdd-1d,'yyyy/MM/dd') or yyyyMMdd | -1M | end_of_month; " + usualFields)

// parseTaierForm reads what stands between the brackets, if it has one of Taier's four forms.
func parseTaierForm(text string) (*Expr, error) {
	if m := plainForm.FindStringSubmatch(text); m != nil {
		return parsePlain(text, m[1], offset{sign: m[2], number: m[3], factor: m[4]}, m[5])
	}
	if m := hoursForm.FindStringSubmatch(text); m != nil {
		unit := "H"
		if m[4] != "" {
			unit = "m"
		}
		by := shiftOf(signed(m[1], m[2]), unit)
		return form{pattern: "yyyyMMddHHmmss", separator: unquote(m[5]), by: by, slip: divisorSlip(m[3], m[4])}.expr()
	}
	if m := addMonthsForm.FindStringSubmatch(text); m != nil {
		return parseAddMonths(m[1], offset{sign: m[2], number: m[3], factor: m[4]}, m[5])
	}
	if m := formatForm.FindStringSubmatch(text); m != nil {
		by := shiftOf(signed(m[2], m[3]), m[4])
		return form{pattern: unquote(m[5]), by: by, slip: droppedOffsetSlip(m[1])}.expr()
	}
	return nil, errUnknownForm
}

// form is what every kind of expression comes down to.
type form struct {
	pattern   string
	separator string // goes between the fields that touch
	by        shift
	slip      error // what was doubtful in the way that it was written
}

func (f form) expr() (*Expr, error) {
	format, used, err := parseFormat(f.pattern, f.separator)
	if err != nil {
		return nil, err
	}
	slip := cmp.Or(f.slip, f.textSlip(), used.slip())
	return &Expr{format: f.by.then(format), fields: used, minutes: f.by.minutes, slip: slip}, nil
}

// parsePlain reads FORMAT±N, where N counts the format's smallest unit.
func parsePlain(text, pattern string, o offset, quotedSeparator string) (*Expr, error) {
	var by shift
	var err error
	switch {
	case o.sign == "":
	case strings.HasSuffix(pattern, "d"):
		by.days, err = o.value(7)
	case strings.HasSuffix(pattern, "MM"):
		by.months, err = o.value(12)
	case pattern == "yyyy" && o.factor == "":
		by.months = 12 * signed(o.sign, o.number)
	default:
		err = errors.New("the offset has no clear unit; give one, as in format(yyyyMMdd-1H,'yyyyMMddHH')")
	}
	if err != nil {
		return nil, err
	}
	slip := literalNumberSlip(text, pattern, o)
	pattern = strings.Replace(pattern, "hh24", "HH", 1)
	return form{pattern: pattern, separator: unquote(quotedSeparator), by: by, slip: slip}.expr()
}

func parseAddMonths(pattern string, o offset, quotedSeparator string) (*Expr, error) {
	months, err := o.value(12)
	if err != nil {
		return nil, err
	}
	if pattern == "yyyy" { // Taier counts years here, and ignores the factor
		months = 12 * signed(o.sign, o.number)
	}
	return form{pattern: pattern, separator: unquote(quotedSeparator), by: shift{months: months}}.expr()
}

// offset is ±NUMBER or ±NUMBER*FACTOR, as it was typed.
type offset struct{ sign, number, factor string }

// value multiplies the offset out. Taier wants one side of a product to be the usual one: 7 for days, 12 for months.
func (o offset) value(usual int) (int, error) {
	if o.factor == "" {
		return signed(o.sign, o.number), nil
	}
	factor := signed("", o.factor)
	if signed("", o.number) != usual && factor != usual {
		return 0, fmt.Errorf("one factor of %s*%s must be %d", o.number, o.factor, usual)
	}
	return signed(o.sign, o.number) * factor, nil
}

// signed reads digits that a pattern has matched. None is zero.
func signed(sign, digits string) int {
	n, _ := strconv.Atoi(sign + digits)
	return n
}

func unquote(text string) string { return strings.Trim(text, `'"`) }
