package taier

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"taierd/internal/cycle"
)

// conf is the column schedule_conf.
type conf struct {
	PeriodType, BeginDate, EndDate                        trimmedScalar
	BeginHour, BeginMin, EndHour, EndMin, GapMin, GapHour trimmedScalar
	Hour, Min, WeekDay, Day, Corn                         trimmedScalar
	SelfReliance, IsFailRetry, MaxRetryNum                trimmedScalar
	RetryIntervalTime                                     trimmedScalar

	err error // of the first value that could not be read
}

func (c *conf) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

var booleansAsDigits = strings.NewReplacer("true", "1", "false", "0")

// number reads a value from 0 to most. An absent one gives the fallback, unless that is required.
func (c *conf) number(key string, value trimmedScalar, most, fallback int) int {
	if value == "" && fallback == required {
		c.fail("it has no %s", key)
		return 0
	}
	if value == "" {
		return fallback
	}
	n, err := strconv.Atoi(booleansAsDigits.Replace(string(value)))
	if err != nil || n < 0 || n > most {
		c.fail("%s is %.40q, and not a number from 0 to %d", key, value, most)
	}
	return n
}

var listPunctuation = strings.NewReplacer(" ", "", "[", "", "]", "", `"`, "")

// list reads one value, several with commas between, or a JSON array, as a field of a cron.
func (c *conf) list(key string, value trimmedScalar) string {
	if value == "" {
		c.fail("it has no %s", key)
	}
	return listPunctuation.Replace(string(value))
}

// minutes reads an hour and a minute of the window, whose keys start with begin or end.
func (c *conf) minutes(prefix string, hour, minute trimmedScalar, fallback int) int {
	hours := c.number(prefix+"Hour", hour, 23, fallback/60)
	return 60*hours + c.number(prefix+"Min", minute, 59, fallback%60)
}

const required = -1

// The values of periodType.
const (
	byMinute = iota
	byHour
	byDay
	byWeek
	byMonth
	byCron
)

// scheduling is what a schedule_conf says.
type scheduling struct {
	cycle.Timing
	period       int
	selfReliance int
	retries      int
	retryDelay   time.Duration
	whyUnbuilt   string // why Taier builds no job from it, though we can
	neverFires   bool   // its window or its dates leave out every time
}

const lastMinute = 24*60 - 1

func readScheduling(text string, zone cycle.Zone) (s scheduling, _ error) {
	var c conf
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		return s, errors.New("it is not a JSON object")
	}
	s.Timezone = zone
	s.period = c.number("periodType", c.PeriodType, byCron, required)
	s.selfReliance = c.number("selfReliance", c.SelfReliance, reliesOnParentsEnd, reliesOnNone)
	if c.number("isFailRetry", c.IsFailRetry, 1, 0) == 1 {
		s.retries = cmp.Or(c.number("maxRetryNum", c.MaxRetryNum, 10_000, 0), 3)
		s.retryDelay = time.Duration(c.number("retryIntervalTime", c.RetryIntervalTime, 100_000, 2)) * time.Minute
	}
	// The window applies to every period type, even where it is left over from another.
	from := c.minutes("begin", c.BeginHour, c.BeginMin, 0)
	to := c.minutes("end", c.EndHour, c.EndMin, lastMinute)
	expression := c.expression(&s, from, to)
	if c.err != nil {
		return s, c.err
	}
	cron, err := cycle.ParseCron(expression)
	if err != nil {
		return s, err
	}
	s.Schedule = []cycle.Cron{cron}
	if from != 0 || to != lastMinute {
		window := fmt.Sprint(cycle.Clock(from), "-", cycle.Clock(to))
		s.Between = new(cycle.Window)
		if err := s.Between.UnmarshalText([]byte(window)); err != nil {
			return s, err
		}
	}
	s.Start = c.day("beginDate", c.BeginDate)
	s.End = c.day("endDate", c.EndDate)
	if c.BeginDate == "" || c.EndDate == "" {
		s.whyUnbuilt = "it lacks beginDate or endDate"
	}
	if s.Start != nil && from == 0 { // Taier then leaves out beginDate itself
		*s.Start++
	}
	endsBeforeStart := s.Start != nil && s.End != nil && *s.End < *s.Start
	s.neverFires = to < from || s.ClipsAll() || endsBeforeStart
	if s.neverFires {
		s.Timing = cycle.Timing{Timezone: zone}
	}
	return s, c.err
}

// day takes a date past our last year for no end, and one before our first for its first day.
func (c *conf) day(key string, value trimmedScalar) *cycle.Day {
	date := value[:min(len(value), len(time.DateOnly))] // a time may follow
	at, err := time.Parse(time.DateOnly, string(date))
	if value != "" && err != nil {
		c.fail("%s is %.40q, and not a date", key, value)
	}
	if err == nil && at.Unix() < 0 {
		at = time.Unix(0, 0).UTC()
	}
	day, err := cycle.ParseDay(at.Format(time.DateOnly))
	if err != nil {
		return nil
	}
	return &day
}

// timeOfDay returns the first three fields of a Quartz cron.
func (c *conf) timeOfDay() string {
	minute := c.number("min", c.Min, 59, required)
	hour := c.number("hour", c.Hour, 23, required)
	return fmt.Sprintf("0 %d %d", minute, hour)
}

// expression returns the Quartz cron. from and to are the window, in minutes.
func (c *conf) expression(s *scheduling, from, to int) string {
	hours := fmt.Sprint(from/60, "-", max(to, from)/60)
	switch s.period {
	case byMinute:
		gap := c.number("gapMin", c.GapMin, 60, required)
		if gap == 60 {
			s.whyUnbuilt = "gapMin is 60"
			return fmt.Sprintf("0 0 %s * * ?", hours)
		}
		return fmt.Sprintf("0 0/%d %s * * ?", gap, hours)
	case byHour:
		gap := c.number("gapHour", c.GapHour, 24, required)
		if c.EndMin == "" {
			s.whyUnbuilt = "it has no endMin"
		}
		if gap == 24 {
			s.whyUnbuilt = "gapHour is 24"
			return fmt.Sprintf("0 %d %d * * ?", from%60, from/60)
		}
		return fmt.Sprintf("0 %d %s/%d * * ?", from%60, hours, gap)
	case byDay:
		return c.timeOfDay() + " * * ?"
	case byWeek:
		return c.timeOfDay() + " ? * " + c.list("weekDay", c.WeekDay)
	case byMonth:
		return c.timeOfDay() + " " + c.list("day", c.Day) + " * ?"
	}
	if len(strings.Fields(string(c.Corn))) < 6 {
		c.fail("corn is %.100q, and Taier takes only 6 or 7 fields", c.Corn)
	}
	return string(c.Corn)
}
