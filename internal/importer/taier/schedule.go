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

// verbatim is a JSON scalar, which Taier writes as a number, a string or a boolean as it pleases.
type verbatim string

func (v *verbatim) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, (*string)(v)) != nil { // null gives ""
		*v = verbatim(text)
	}
	return nil
}

// loose is the same without the spaces around it.
type loose string

func (l *loose) UnmarshalJSON(text []byte) error {
	var v verbatim
	err := v.UnmarshalJSON(text)
	*l = loose(strings.TrimSpace(string(v)))
	return err
}

// conf is the column schedule_conf.
type conf struct {
	PeriodType, BeginDate, EndDate                        loose
	BeginHour, BeginMin, EndHour, EndMin, GapMin, GapHour loose
	Hour, Min, WeekDay, Day, Corn                         loose
	SelfReliance, IsFailRetry, MaxRetryNum                loose
	RetryIntervalTime                                     loose

	err error // of the first value that could not be read
}

// number reads a value from 0 to most. An absent one gives the fallback or, if that is negative, an error.
func (c *conf) number(key string, value loose, most, fallback int) int {
	if value == "" && fallback >= 0 {
		return fallback
	}
	n, err := strconv.Atoi(strings.NewReplacer("true", "1", "false", "0").Replace(string(value)))
	if value == "" {
		c.err = cmp.Or(c.err, fmt.Errorf("it has no %s", key))
	} else if err != nil || n < 0 || n > most {
		c.err = cmp.Or(c.err, fmt.Errorf("%s is %.40q, and not a number from 0 to %d", key, value, most))
	}
	return n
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

// plan is what a schedule_conf says.
type plan struct {
	cycle.Timing
	period       int
	selfReliance int
	retries      int
	retryDelay   time.Duration
	unbuilt      string // why Taier builds no job from it, though we can
	silent       bool   // its window leaves out every time
}

func readPlan(text string, zone cycle.Zone) (p plan, _ error) {
	var c conf
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		return p, errors.New("it is not a JSON object")
	}
	p.Timezone, p.period, p.selfReliance = zone, c.number("periodType", c.PeriodType, byCron, required), c.number("selfReliance", c.SelfReliance, 4, 0)
	if c.number("isFailRetry", c.IsFailRetry, 1, 0) == 1 {
		p.retries = cmp.Or(c.number("maxRetryNum", c.MaxRetryNum, 10_000, 0), 3)
		p.retryDelay = time.Duration(c.number("retryIntervalTime", c.RetryIntervalTime, 100_000, 2)) * time.Minute
	}
	// The window applies to every period type, even where it is left over from another.
	from := cycle.Clock(60*c.number("beginHour", c.BeginHour, 23, 0) + c.number("beginMin", c.BeginMin, 59, 0))
	to := cycle.Clock(60*c.number("endHour", c.EndHour, 23, 23) + c.number("endMin", c.EndMin, 59, 59))
	expression := c.expression(&p, int(from), int(to))
	if c.err != nil {
		return p, c.err
	}
	cron, err := cycle.ParseCron(expression)
	if err != nil {
		return p, err
	}
	if p.Schedule = []cycle.Cron{cron}; from != 0 || to != 24*60-1 {
		p.Between = new(cycle.Window)
		err = p.Between.UnmarshalText(fmt.Append(nil, from, "-", to))
	}
	p.Start, p.End = c.day("beginDate", c.BeginDate), c.day("endDate", c.EndDate)
	if c.BeginDate == "" || c.EndDate == "" {
		p.unbuilt = "it lacks beginDate or endDate"
	}
	if p.Start != nil && from == 0 { // Taier then leaves out beginDate itself
		*p.Start++
	}
	if p.silent = to < from || p.ClipsAll() || p.Start != nil && p.End != nil && *p.End < *p.Start; p.silent {
		p.Timing = cycle.Timing{Timezone: zone}
	}
	return p, cmp.Or(err, c.err)
}

// day takes a date past our last year for no end, and one before our first for its first day.
func (c *conf) day(key string, value loose) *cycle.Day {
	at, err := time.Parse(time.DateOnly, string(value[:min(len(value), len(time.DateOnly))]))
	if value != "" && err != nil {
		c.err = cmp.Or(c.err, fmt.Errorf("%s is %.40q, and not a date", key, value))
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

// expression returns the Quartz cron. from and to are the window, in minutes.
func (c *conf) expression(p *plan, from, to int) string {
	hours := fmt.Sprint(from/60, "-", max(to, from)/60)
	at := func() string {
		return fmt.Sprint("0 ", c.number("min", c.Min, 59, required), " ", c.number("hour", c.Hour, 23, required))
	}
	list := func(key string, value loose) string {
		if value == "" {
			c.err = cmp.Or(c.err, fmt.Errorf("it has no %s", key))
		}
		return strings.NewReplacer(" ", "", "[", "", "]", "", `"`, "").Replace(string(value))
	}
	switch p.period {
	case byMinute:
		gap := c.number("gapMin", c.GapMin, 60, required)
		if gap == 60 {
			p.unbuilt = "gapMin is 60"
			return fmt.Sprintf("0 0 %s * * ?", hours)
		}
		return fmt.Sprintf("0 0/%d %s * * ?", gap, hours)
	case byHour:
		gap := c.number("gapHour", c.GapHour, 24, required)
		if c.EndMin == "" {
			p.unbuilt = "it has no endMin"
		}
		if gap == 24 {
			p.unbuilt = "gapHour is 24"
			return fmt.Sprintf("0 %d %d * * ?", from%60, from/60)
		}
		return fmt.Sprintf("0 %d %s/%d * * ?", from%60, hours, gap)
	case byDay:
		return at() + " * * ?"
	case byWeek:
		return at() + " ? * " + list("weekDay", c.WeekDay)
	case byMonth:
		return at() + " " + list("day", c.Day) + " * ?"
	}
	if len(strings.Fields(string(c.Corn))) < 6 {
		c.err = cmp.Or(c.err, fmt.Errorf("corn is %.100q, and Taier takes only 6 or 7 fields", c.Corn))
	}
	return string(c.Corn)
}
