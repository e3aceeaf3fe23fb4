package crontab

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"taierd/internal/cycle"
)

// timeField is one of a crontab's five.
type timeField struct {
	name      string
	low, high int
	names     []string // of its values, from low on
}

var timeFields = []timeField{
	{name: "minute", high: 59},
	{name: "hour", high: 23},
	{name: "day of the month", low: 1, high: 31},
	{name: "month", low: 1, high: 12, names: namesOf(time.January, time.December)},
	{name: "weekday", high: 6, names: namesOf(time.Sunday, time.Saturday)},
}

func namesOf[T time.Month | time.Weekday](first, last T) (names []string) {
	for value := first; value <= last; value++ {
		names = append(names, strings.ToLower(fmt.Sprint(value)))
	}
	return names
}

const shortNameLength = 3

// value reads a number, or a name of three letters or more.
func (f timeField) value(text string) (_ int, known bool) {
	if number, err := strconv.Atoi(text); err == nil {
		return number, true
	}
	index := slices.IndexFunc(f.names, func(name string) bool { return strings.HasPrefix(name, strings.ToLower(text)) })
	return f.low + index, index >= 0 && len(text) >= shortNameLength
}

var (
	nameInField  = regexp.MustCompile(`[A-Za-z]+`)
	rangeInField = regexp.MustCompile(`(\w+)-(\w+)`)
	stepInField  = regexp.MustCompile(`/\d+`)
)

// withShortNames writes Sunday as Sun.
func (f timeField) withShortNames(text string) string {
	return nameInField.ReplaceAllStringFunc(text, func(name string) string {
		if _, known := f.value(name); known {
			return name[:shortNameLength]
		}
		return name
	})
}

// withShortSteps cuts a step to the length of the field. Either way, cron takes only the first value of the range.
func (f timeField) withShortSteps(text string) string {
	length := f.high - f.low + 1
	return stepInField.ReplaceAllStringFunc(text, func(found string) string {
		if step, err := strconv.Atoi(found[1:]); err == nil && step > length {
			return "/" + strconv.Itoa(length)
		}
		return found
	})
}

// checkRanges refuses a range that runs backwards. Debian's cron finds no value in one, and others wrap around.
func (f timeField) checkRanges(text string) error {
	for _, found := range rangeInField.FindAllStringSubmatch(text, -1) {
		from, knowsFrom := f.value(found[1])
		to, knowsTo := f.value(found[2])
		if knowsFrom && knowsTo && to < from && to >= f.low {
			return fmt.Errorf("the %s range %.40s runs backwards: Debian's cron never ran it, and other crons go around the end; "+
				"write %s, or remove it", f.name, found[0], f.aroundTheEnd(from, to))
		}
	}
	return nil
}

func (f timeField) aroundTheEnd(from, to int) string {
	span := func(from, to int) string {
		if from >= to {
			return strconv.Itoa(from)
		}
		return fmt.Sprintf("%d-%d", from, to)
	}
	return span(from, f.high) + "," + span(f.low, to)
}

// schedule is an entry's time, as a task can have it.
type schedule struct {
	cron        cycle.Cron
	hasLongStep bool // it had one such as */90
	neverFires  bool // it had a date such as February 30
}

func parseSchedule(text string) (s schedule, err error) {
	switch {
	case strings.EqualFold(text, "@reboot"):
		return s, errors.New("@reboot cannot be imported, since it names no time; make it a systemd unit")
	case strings.EqualFold(text, "@every"), strings.EqualFold(text, cycle.FollowsParent):
		return s, fmt.Errorf("cron has no %s; write that schedule in a task file", text)
	}
	fields := strings.Fields(text)
	if len(fields) == len(timeFields) {
		for i, field := range timeFields {
			if err := field.checkRanges(fields[i]); err != nil {
				return s, err
			}
			named := field.withShortNames(fields[i])
			fields[i] = field.withShortSteps(named)
			s.hasLongStep = s.hasLongStep || fields[i] != named
		}
	}
	s.cron, err = cycle.ParseCron(strings.Join(fields, " "))
	if errors.Is(err, cycle.ErrNoDate) {
		return schedule{cron: cycle.ManualCron(), neverFires: true}, nil
	}
	return s, err
}

var quartzField = regexp.MustCompile(`^[\d*?,/#L-]+$`)

// isTimeField reports whether a word could be the weekday or the year of a cron with six or seven fields.
func isTimeField(word string) bool {
	weekday := timeFields[len(timeFields)-1]
	withoutNames := nameInField.ReplaceAllStringFunc(word, func(name string) string {
		if _, known := weekday.value(name); known {
			return "0"
		}
		return name
	})
	return quartzField.MatchString(withoutNames)
}
