package cycle

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// dateRule is the part of a cron that picks dates.
type dateRule struct {
	days, weekdays mask
	months         mask
	years          []int // nil for every year
	either         bool  // Unix: a date may match days or weekdays

	// Quartz's extras. With last or nearest, dayNumber stands in for days.
	last      bool // L, L-3: dayNumber counts back from the month's end
	nearest   bool // W: the nearest weekday in the same month
	dayNumber int
	nth       int // 6#3 is 3, and 6L is lastOfMonth
}

const lastOfMonth = -1

func parseUnixDates(days, months, weekdays string) (r dateRule, err error) {
	if days == "?" || weekdays == "?" || months == "?" {
		return r, errors.New(`"?" belongs to Quartz, which has 6 or 7 fields with the seconds first; ` +
			`Unix cron uses "*"`)
	}
	r.either = days[0] != '*' && weekdays[0] != '*'
	if r.days, err = dayField.parse(days); err != nil {
		return r, err
	}
	if r.months, err = monthField.parse(months); err != nil {
		return r, err
	}
	r.weekdays, err = unixWeekdayField.parse(weekdays)
	return r, err
}

var (
	lastDayShape      = regexp.MustCompile(`^L(?:-(\d{1,9}))?(W)?$`)
	nearestDayShape   = regexp.MustCompile(`^(\d+)W$`)
	nthWeekdayShape   = regexp.MustCompile(`^(\d+|[A-Z]{3})(?:L|#(\d{1,9}))$`)
	numberedWeekdayIn = regexp.MustCompile(`(^|[,-])\d|^\*?/|^L$`)
)

func parseQuartzDates(days, months, weekdays string, year []string) (r dateRule, err error) {
	isAny := func(text string) bool { return text == "?" || text == "*" }
	switch {
	case days == "?" && weekdays == "?":
		return r, errors.New(`only one of the two day fields may be "?"`)
	case !isAny(days) && !isAny(weekdays):
		return r, errors.New(`a Quartz cron picks days of the month or weekdays, not both; ` +
			`put "?" in one of the two fields`)
	case days != "?" && len(year) == 0 && numberedWeekdayIn.MatchString(weekdays):
		return r, errors.New(`the weekday is ambiguous: Quartz numbers Sunday 1 and Spring numbers Monday 1; ` +
			`write its name (MON), or put "?" in the day of the month to mean Quartz`)
	}
	if err = r.parseQuartzDays(days); err != nil {
		return r, err
	}
	if r.months, err = monthField.parse(months); err != nil {
		return r, err
	}
	if len(year) > 0 && year[0] != "*" {
		if r.years, err = yearField.expand(year[0]); err != nil {
			return r, err
		}
	}
	err = r.parseQuartzWeekdays(weekdays)
	return r, err
}

func (r *dateRule) parseQuartzDays(text string) (err error) {
	if parts := lastDayShape.FindStringSubmatch(text); parts != nil {
		r.last = true
		r.nearest = parts[2] != ""
		r.dayNumber, _ = strconv.Atoi(parts[1]) // 0 if there is none
		if r.dayNumber > 30 {
			return fmt.Errorf("%s is before the start of every month; the furthest is L-30", text)
		}
		return nil
	}
	if parts := nearestDayShape.FindStringSubmatch(text); parts != nil {
		r.nearest = true
		r.dayNumber, err = dayField.value(parts[1])
		return err
	}
	if text == "?" {
		text = "*"
	}
	r.days, err = dayField.parse(text)
	return err
}

func (r *dateRule) parseQuartzWeekdays(text string) (err error) {
	parts := nthWeekdayShape.FindStringSubmatch(text)
	switch {
	case text == "?":
		text = "*"
	case text == "L":
		text = "SAT"
	case parts != nil && strings.HasSuffix(text, "L"):
		text = parts[1]
		r.nth = lastOfMonth
	case parts != nil:
		r.nth, _ = strconv.Atoi(parts[2])
		if r.nth < 1 || r.nth > 5 {
			return fmt.Errorf(`the number after "#" is from 1 to 5, not %s`, parts[2])
		}
		text = parts[1]
	}
	r.weekdays, err = quartzWeekdayField.parse(text)
	return err
}

func (r *dateRule) matches(d Day) bool {
	date := d.UTC()
	year, month, day := date.Date()
	if !r.months.has(int(month)) || r.years != nil && !slices.Contains(r.years, year) {
		return false
	}
	first := d - Day(day-1)
	length := int(Date(year, month+1, 1) - first)
	byDay := r.days.has(day)
	if r.last || r.nearest {
		byDay = day == r.pickedDay(first, length)
	}
	byWeekday := r.weekdays.has(int(date.Weekday()))
	if r.nth == lastOfMonth {
		byWeekday = byWeekday && day+7 > length
	} else if r.nth > 0 {
		byWeekday = byWeekday && (day+6)/7 == r.nth
	}
	if r.either {
		return byDay || byWeekday
	}
	return byDay && byWeekday
}

// pickedDay returns the day that L or W picks in a month, or 0 if the month is too short.
func (r *dateRule) pickedDay(first Day, length int) int {
	day := r.dayNumber
	if r.last {
		day = length - day
	}
	if day < 1 || day > length {
		return 0
	}
	weekday := (first + Day(day-1)).UTC().Weekday()
	switch {
	case !r.nearest:
		return day
	case weekday == time.Saturday && day == 1:
		return day + 2
	case weekday == time.Saturday:
		return day - 1
	case weekday == time.Sunday && day == length:
		return day - 2
	case weekday == time.Sunday:
		return day + 1
	}
	return day
}

// possible reports whether any date matches. Every shape of year occurs in 28 years.
func (r *dateRule) possible() bool {
	years := r.years
	if years == nil {
		for year := 2000; year < 2028; year++ {
			years = append(years, year)
		}
	}
	for _, year := range years {
		end := Date(year+1, 1, 1)
		for d := Date(year, 1, 1); d < end; d++ {
			if r.matches(d) {
				return true
			}
		}
	}
	return false
}
