package dolphin

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"taierd/internal/importer/workflow"
	"taierd/internal/task/dateexpr"
)

var (
	dateExpression = regexp.MustCompile(`\$\[([^$\]]+)]`)
	functionCall   = regexp.MustCompile(`^(\w+)\(([^,()]+)(?:,([^,()]+))?\)$`)
	// An offset starts at the last +, or else at the last -, if a digit follows.
	plusOffset  = regexp.MustCompile(`^(.*)(\+\d[^+]*)$`)
	minusOffset = regexp.MustCompile(`^([^+]*)(-\d[^+-]*)$`)
)

func (v *values) fillDates(text string) string {
	return dateExpression.ReplaceAllStringFunc(text, func(found string) string { return v.date(found[len("$[") : len(found)-1]) })
}

// date returns the text of what stands within $[ ].
func (v *values) date(expression string) string {
	at, format, isKnown := v.readDate(expression)
	if !isKnown {
		v.fail(errDate.With("$[" + expression + "]"))
		return ""
	}
	return v.step.task.Date(at, format)
}

func (v *values) readDate(expression string) (_ workflow.Time, _ workflow.Format, isKnown bool) {
	call := functionCall.FindStringSubmatch(expression)
	if call != nil && call[1] == "timestamp" {
		pattern, seconds, isKnown := splitOffset(call[2])
		isKnown = isKnown && pattern == "yyyyMMddHHmmss" && call[3] == ""
		return workflow.Time{}.MovedBySeconds(seconds, false), workflow.Format{{Field: "UnixTimestamp10"}}, isKnown
	}
	at, isSteady, hasClock := v.serverClock()
	if !hasClock {
		return at, nil, false
	}
	if call != nil {
		return callFunction(at, call[1], call[2], call[3])
	}
	pattern, seconds, hasOffset := splitOffset(expression)
	format, hasFormat := readFormat(pattern)
	return at.MovedBySeconds(seconds, isSteady), format, hasOffset && hasFormat
}

// serverClock returns a job's time as the servers read it, and whether all of their days have 24 hours.
func (v *values) serverClock() (at workflow.Time, isSteady, isKnown bool) {
	own := v.step.in.workflow.Timing.Timezone
	server := v.serverZone(v.step.in.workflow)
	isSteady = len(workflow.ClockChanges(server, v.Now)) == 0
	_, ownOffset := own.In(v.Now).Zone()
	_, offset := server.In(v.Now).Zone()
	if server.String() == own.String() || isSteady && offset == ownOffset && len(workflow.ClockChanges(own, v.Now)) == 0 {
		return at, isSteady, true
	}
	at = at.Then(string(dateexpr.UTC)).MovedBySeconds(offset, false)
	return workflow.Time{Base: at.Steps}, isSteady, isSteady
}

// splitOffset reads an offset in days of 24 hours, whatever the format: -1/24 is an hour. It counts whole minutes.
func splitOffset(expression string) (pattern string, seconds int, isKnown bool) {
	const minutesPerDay = 24 * 60
	for _, form := range []*regexp.Regexp{plusOffset, minusOffset} {
		if found := form.FindStringSubmatch(expression); found != nil {
			count, isKnown := product(minutesPerDay, found[2])
			return found[1], count * 60, isKnown
		}
	}
	return expression, 0, true
}

var (
	arithmetic = regexp.MustCompile(`^[+-]?\d{1,6}(?:[*/]\d{1,6}){0,3}$`)
	factor     = regexp.MustCompile(`([*/]?)([+-]?\d+)`)
)

// product multiplies and divides a number, from left to right and in whole numbers.
func product(result int, factors string) (_ int, isKnown bool) {
	const most = 1 << 31
	factors = strings.ReplaceAll(factors, " ", "")
	for _, found := range factor.FindAllStringSubmatch(factors, -1) {
		number, _ := strconv.Atoi(found[2])
		switch {
		case max(result, -result) >= most, found[1] == "/" && number == 0:
			return 0, false
		case found[1] == "/":
			result /= number
		default:
			result *= number
		}
	}
	return result, arithmetic.MatchString(factors) && max(result, -result) < most
}

// function is one of DolphinScheduler's: it moves to an end of a period, and by a count of some unit.
type function struct {
	step string
	unit string
	// movesFirst says that the count moves the time before the step does, and that it may be left out.
	movesFirst bool
}

var functions = map[string]function{
	"add_months":      {unit: "M"},
	"month_begin":     {step: "start_of_month", unit: "d"},
	"month_end":       {step: "end_of_month", unit: "d"},
	"week_begin":      {step: "start_of_week", unit: "d"},
	"week_end":        {step: "end_of_week", unit: "d"},
	"month_first_day": {step: "start_of_month", unit: "M", movesFirst: true},
	"month_last_day":  {step: "end_of_month", unit: "M", movesFirst: true},
	"week_first_day":  {step: "start_of_week", unit: "w", movesFirst: true},
	"week_last_day":   {step: "end_of_week", unit: "w", movesFirst: true},
}

func callFunction(at workflow.Time, name, pattern, argument string) (_ workflow.Time, _ workflow.Format, isKnown bool) {
	format, isKnown := readFormat(pattern)
	// Versions differ on what an offset within a call means.
	isKnown = isKnown && !plusOffset.MatchString(pattern) && !minusOffset.MatchString(pattern)
	switch name {
	case "this_day":
		return at, format, isKnown && argument == ""
	case "last_day": // which is yesterday
		return at.Moved(-1, "d"), format, isKnown && argument == ""
	case "year_week": // the year of the calendar, even in a week that belongs to another
		format = workflow.Format{{Field: "yyyy"}, {Field: "ww"}}
		if strings.Contains(pattern, "-") {
			format = slices.Insert(format, 1, workflow.Piece{Literal: "-"})
		}
		return at, format, isKnown && (argument == "" || strings.TrimSpace(argument) == "1")
	}
	f, isFunction := functions[name]
	if argument == "" && f.movesFirst {
		argument = "0"
	}
	count, hasCount := product(1, argument)
	switch {
	case f.step == "":
		at = at.Moved(count, f.unit)
	case f.movesFirst:
		at = at.Moved(count, f.unit).Then(f.step)
	default:
		at = at.Then(f.step).Moved(count, f.unit)
	}
	keepsTimeOfDay := f.step == "" || !format.HasTimeOfDay() // our steps do not
	return at, format, isKnown && isFunction && hasCount && keepsTimeOfDay
}

var (
	formatPart = regexp.MustCompile(`'[^']*'|y+|M+|d+|D+|H+|h+|m+|s+|S+|(?s:.)`)
	// sameFields mean the same in Java's patterns as in ours, and in any locale.
	sameFields = []string{"yyyy", "yy", "MM", "M", "dd", "d", "DDD", "D", "HH", "H", "hh", "h", "mm", "m", "ss", "s", "SSS"}
	reserved   = regexp.MustCompile(`^[A-Za-z'\[\]{}#()]`)
)

func readFormat(pattern string) (format workflow.Format, isKnown bool) {
	for _, part := range formatPart.FindAllString(pattern, -1) {
		switch {
		case slices.Contains(sameFields, part):
			format = append(format, workflow.Piece{Field: part})
			isKnown = true
		case len(part) > len("''") && part[0] == '\'':
			format = append(format, workflow.Piece{Literal: strings.Trim(part, "'")})
		case reserved.MatchString(part):
			return nil, false
		default:
			format = append(format, workflow.Piece{Literal: part})
		}
	}
	return format, isKnown
}
