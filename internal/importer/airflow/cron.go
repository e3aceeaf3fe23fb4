package airflow

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"taierd/internal/cycle"
)

// The fields of a cron expression.
const (
	minuteField = iota
	hourField
	dayField
	monthField
	weekdayField
	secondField // which croniter takes last
)

var (
	weekdayNames  = []string{"SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"}
	weekdayNumber = regexp.MustCompile(`(^|[,-])([0-7])\b`)
	lastWeekday   = regexp.MustCompile(`^L([0-7]|[A-Z]{3})$`)
	allDays       = map[int][]string{dayField: {"1-31", "*/1"}, weekdayField: {"0-6", "0-7", "1-7", "SUN-SAT", "MON-SUN", "*/1"}}
)

// readCron returns the schedules that fire when Airflow's croniter would.
func readCron(expression string) (crons []cycle.Cron, _ error) {
	for _, text := range translateCron(strings.TrimSpace(expression)) {
		cron, err := cycle.ParseCron(text)
		if err != nil {
			return nil, err
		}
		if cron.IsWord() || strings.HasPrefix(text, "@every") {
			return nil, errors.New("it is no cron expression")
		}
		crons = append(crons, cron)
	}
	return crons, nil
}

func translateCron(expression string) []string {
	if expression == "@quarterly" {
		return []string{"0 0 1 */3 *"}
	}
	fields := strings.Fields(strings.ReplaceAll(expression, "?", "*"))
	if len(fields) != 5 && len(fields) != 6 {
		return []string{expression}
	}
	// To croniter, a range of all days limits nothing if the other field has a star.
	for at, other := range map[int]int{dayField: weekdayField, weekdayField: dayField} {
		if slices.Contains(allDays[at], strings.ToUpper(fields[at])) && strings.Contains(fields[other], "*") {
			fields[at] = "*"
		}
	}
	days, weekdays := strings.ToUpper(fields[dayField]), strings.ToUpper(fields[weekdayField])
	if len(fields) == 6 || strings.ContainsAny(days, "LW") || strings.ContainsAny(weekdays, "L#") {
		return asQuartz(fields)
	}
	// To croniter, */2 limits the days, so that a day which fits either field fires. To cron it does not.
	if days != "*" && weekdays != "*" {
		for at, whole := range allDays {
			fields[at] = strings.Replace(fields[at], "*", whole[0], 1)
		}
	}
	return []string{strings.Join(fields, " ")}
}

// asQuartz returns one expression for each kind of day, since Quartz takes only one, and no list of its special ones.
func asQuartz(fields []string) (expressions []string) {
	second := "0"
	if len(fields) > secondField {
		second = fields[secondField]
	}
	add := func(days, weekdays string) {
		expressions = append(expressions,
			fmt.Sprint(second, " ", fields[minuteField], " ", fields[hourField], " ", days, " ", fields[monthField], " ", weekdays))
	}
	days, weekdays := strings.ToUpper(fields[dayField]), strings.ToUpper(fields[weekdayField])
	if days != "*" || weekdays == "*" {
		for part := range strings.SplitSeq(days, ",") {
			add(part, "?")
		}
	}
	if weekdays != "*" {
		for part := range strings.SplitSeq(weekdays, ",") {
			add("?", quartzWeekday(part))
		}
	}
	return expressions
}

// quartzWeekday writes names, since Quartz numbers the days otherwise.
func quartzWeekday(part string) string {
	part = lastWeekday.ReplaceAllString(part, "$1 L")
	part = weekdayNumber.ReplaceAllStringFunc(part, func(found string) string {
		number, _ := strconv.Atoi(found[len(found)-1:])
		return found[:len(found)-1] + weekdayNames[number]
	})
	if name, isLast := strings.CutSuffix(part, " L"); isLast {
		return fmt.Sprint(slices.Index(weekdayNames, name)+1, "L")
	}
	return strings.Replace(part, "SUN-SUN", "SUN-SAT", 1)
}
