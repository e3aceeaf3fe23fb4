package dateexpr

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/words"
)

// step is one move of FORMAT | STEP | STEP.
type step func(zone cycle.Zone, workdays *cycle.Calendar, t time.Time) time.Time

// period returns the first day of the period that holds a day, and of the next.
type period func(cycle.Day) (first, next cycle.Day)

func months(length time.Month) period {
	return func(d cycle.Day) (_, _ cycle.Day) {
		year, month, _ := d.UTC().Date()
		month -= (month - 1) % length
		return cycle.Date(year, month, 1), cycle.Date(year, month+length, 1)
	}
}

func week(d cycle.Day) (monday, next cycle.Day) {
	monday = d - cycle.Day(daysSinceMonday(d.UTC()))
	return monday, monday + 7
}

func oneDay(d cycle.Day) (first, next cycle.Day) { return d, d + 1 }

var periods = map[string]period{"day": oneDay, "week": week, "month": months(1), "quarter": months(3), "year": months(12)}

var namedSteps = func() map[string]step {
	steps := map[string]step{"previous_workday": workday(-1), "next_workday": workday(1)}
	for name, of := range periods {
		steps["start_of_"+name] = func(zone cycle.Zone, _ *cycle.Calendar, t time.Time) time.Time {
			first, _ := of(zone.Day(t))
			return zone.Start(first)
		}
		steps["end_of_"+name] = func(zone cycle.Zone, _ *cycle.Calendar, t time.Time) time.Time {
			_, next := of(zone.Day(t))
			return zone.Start(next).Add(-time.Second)
		}
	}
	return steps
}()

var mondayToFriday = &cycle.Calendar{Weekdays: []cycle.Weekday{1, 2, 3, 4, 5}}

// workday moves to the next workday for a direction of 1, and to the one before for -1.
// It falls back on Monday to Friday where a calendar has no day within ten years.
func workday(direction int) step {
	const tenYears = 3660
	return func(zone cycle.Zone, workdays *cycle.Calendar, t time.Time) time.Time {
		for _, calendar := range []*cycle.Calendar{cmp.Or(workdays, mondayToFriday), mondayToFriday} {
			for days := direction; days*direction <= tenYears; days += direction {
				if calendar.Allows(zone.Day(t) + cycle.Day(days)) {
					return shift{days: days}.apply(zone, t)
				}
			}
		}
		return t
	}
}

var (
	offsetStep     = regexp.MustCompile(`^([+-])\s*(\d{1,6})\s*([yqMwdHms])$`)
	trailingOffset = regexp.MustCompile(`[+-]\s*\d+[A-Za-z]?$`)
)

// parseSteps reads FORMAT | STEP | STEP.
func parseSteps(text string) ([]step, zonedFormat, error) {
	parts := strings.Split(text, "|")
	pattern := strings.TrimSpace(parts[0])
	if trailingOffset.MatchString(pattern) {
		return nil, nil, errors.New("an offset is a step of its own, as in yyyyMMdd | -1d | end_of_month")
	}
	format, err := shifted(shift{}, unquote(pattern), "")
	if err != nil || pattern == "" {
		return nil, nil, errors.New("the format comes first, as in yyyyMMdd | -1M | end_of_month")
	}
	var steps []step
	for _, part := range parts[1:] {
		next, err := parseStep(strings.TrimSpace(part))
		if err != nil {
			return nil, nil, err
		}
		steps = append(steps, next)
	}
	return steps, format, nil
}

func parseStep(text string) (step, error) {
	if named, known := namedSteps[strings.ToLower(text)]; known {
		return named, nil
	}
	m := offsetStep.FindStringSubmatch(text)
	if m == nil {
		hint := words.Suggest(text, maps.Keys(namedSteps))
		return nil, fmt.Errorf("%q is not a step such as -1d, start_of_week or previous_workday%s", text, hint)
	}
	count, unit := signed(m[1], m[2]), m[3]
	by := shiftOf(count, unit)
	if unit == "q" { // Taier's forms have no quarters
		by = shift{months: 3 * count}
	}
	return func(zone cycle.Zone, _ *cycle.Calendar, t time.Time) time.Time { return by.apply(zone, t) }, nil
}
