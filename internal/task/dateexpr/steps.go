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

// StepName is a step as it is written.
type StepName string

// The steps that other packages ask about.
const (
	PreviousFire StepName = "previous_fire"
	UTC          StepName = "utc"
	OnPurpose    StepName = "on_purpose" // it moves nothing
)

// WorkdaySteps are those that go by the task's calendar.
var WorkdaySteps = []StepName{"previous_workday", "next_workday"}

// step is one move of FORMAT | STEP | STEP.
type step struct {
	name StepName
	move move
	by   shift // if it is an offset
}

type move func(Job, moment) moment

// moment is the time that an expression has come to. Its two forms differ only for a scheduled time that a clock
// change skipped, whose job fires at the end of the gap.
type moment struct {
	wall    time.Time // in the zone that it is read in
	instant time.Time
}

func momentOf(t time.Time) moment { return moment{wall: t, instant: t} }

func (m moment) zone() cycle.Zone { return cycle.ZoneOf(m.wall) }

func (m moment) shifted(by shift) moment { return momentOf(by.apply(m.zone(), m.wall)) }

var periods = map[string]cycle.Period{
	"day": cycle.OneDay, "week": cycle.Week, "month": cycle.Months(1), "quarter": cycle.Months(3), "year": cycle.Months(12),
}

var namedMoves = func() map[string]move {
	moves := map[string]move{
		"previous_workday":   workday(-1),
		"next_workday":       workday(1),
		string(PreviousFire): previousFire,
		string(UTC):          inUTC,
		string(OnPurpose):    stay,
	}
	for name, of := range periods {
		moves["start_of_"+name] = func(_ Job, m moment) moment {
			first, _ := of(cycle.DayOf(m.wall))
			return momentOf(m.zone().In(m.zone().Start(first)))
		}
		moves["end_of_"+name] = func(_ Job, m moment) moment {
			_, next := of(cycle.DayOf(m.wall))
			return momentOf(m.zone().In(m.zone().Start(next).Add(-time.Second)))
		}
	}
	return moves
}()

func stay(_ Job, m moment) moment { return m }

func inUTC(_ Job, m moment) moment { return momentOf(m.instant.UTC()) }

// previousFire moves to the time that the job before had, as that job saw it. After utc, it stays in UTC.
func previousFire(job Job, m moment) moment {
	if job.Timeline.IsZero() {
		return m
	}
	previous, found := job.Timeline.FireBefore(m.instant)
	switch {
	case !found:
		return m
	case m.zone() == cycle.UTC && job.Zone != cycle.UTC:
		return momentOf(previous.UTC())
	}
	return moment{wall: job.Timeline.Wall(previous), instant: previous}
}

var mondayToFriday = &cycle.Calendar{Weekdays: []cycle.Weekday{1, 2, 3, 4, 5}}

// workday moves to the next workday for a direction of 1, and to the one before for -1.
// It falls back on Monday to Friday where a calendar has no day within ten years.
func workday(direction int) move {
	const tenYears = 3660
	return func(job Job, m moment) moment {
		for _, calendar := range []*cycle.Calendar{cmp.Or(job.Workdays, mondayToFriday), mondayToFriday} {
			for days := direction; days*direction <= tenYears; days += direction {
				if calendar.Allows(cycle.DayOf(m.wall) + cycle.Day(days)) {
					return m.shifted(shift{days: days})
				}
			}
		}
		return m
	}
}

var (
	offsetStep     = regexp.MustCompile(`^([+-])\s*(\d{1,6})\s*([yqMwdHms])$`)
	trailingOffset = regexp.MustCompile(`[+-]\s*\d+[A-Za-z]?$`)
)

// parseSteps reads FORMAT | STEP | STEP.
func parseSteps(text string) (*Expr, error) {
	parts := strings.Split(text, "|")
	pattern := strings.TrimSpace(parts[0])
	if trailingOffset.MatchString(pattern) {
		return nil, errors.New("an offset is a step of its own, as in yyyyMMdd | -1d | end_of_month; " +
			"a format that ends in a number needs quotes, as in 'yyyy-MM-01' | -1M")
	}
	if _, err := parseStep(pattern); err == nil || pattern == "" {
		return nil, errors.New("the format comes first, as in yyyyMMdd | -1M | end_of_month")
	}
	expr, err := form{pattern: unquote(pattern)}.expr()
	if err != nil {
		return nil, err
	}
	for _, part := range parts[1:] {
		next, err := parseStep(strings.TrimSpace(part))
		if err != nil {
			return nil, err
		}
		expr.steps = append(expr.steps, next)
		expr.minutes = cmp.Or(expr.minutes, next.by.minutes)
	}
	return expr, nil
}

func parseStep(text string) (step, error) {
	name := strings.ToLower(text)
	if named, known := namedMoves[name]; known {
		return step{name: StepName(name), move: named}, nil
	}
	m := offsetStep.FindStringSubmatch(text)
	if m == nil {
		hint := words.Suggest(text, maps.Keys(namedMoves))
		return step{}, fmt.Errorf("%q is not a step such as -1d, start_of_week or previous_workday%s", text, hint)
	}
	count, unit := signed(m[1], m[2]), m[3]
	by := shiftOf(count, unit)
	if unit == "q" { // Taier's forms have no quarters
		by = shift{months: 3 * count}
	}
	return step{name: StepName(text), by: by, move: func(_ Job, m moment) moment { return m.shifted(by) }}, nil
}
