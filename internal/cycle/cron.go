package cycle

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Cron is one parsed schedule expression: Unix cron, Quartz cron, a descriptor
// such as @daily, or @every.
type Cron struct {
	text                    string
	every                   time.Duration // set only by @every, which uses no other field
	everyDays               Day           // set too if that is whole days, which follow the calendar
	seconds, minutes, hours mask
	dates                   dateRule
}

// mask holds bit n for each value n that a field matches.
type mask uint64

func (m mask) has(n int) bool { return m&(1<<n) != 0 }

func (m mask) count() int { return bits.OnesCount64(uint64(m)) }

func (m mask) values(yield func(int32) bool) {
	for ; m != 0; m &= m - 1 {
		if !yield(int32(bits.TrailingZeros64(uint64(m)))) {
			return
		}
	}
}

var descriptors = map[string]string{
	"@HOURLY": "0 * * * *", "@DAILY": "0 0 * * *", "@MIDNIGHT": "0 0 * * *", "@WEEKLY": "0 0 * * 0",
	"@MONTHLY": "0 0 1 * *", "@YEARLY": "0 0 1 1 *", "@ANNUALLY": "0 0 1 1 *",
}

// parsed remembers some megabytes of expressions. Most tasks share theirs with
// others, and parsing one costs more than all the rest of a task.
var (
	parsed      sync.Map
	parsedBytes atomic.Int64
)

const maxParsedBytes = 4 << 20

// The words that may stand in place of a task's schedule.
const (
	Manual        = "manual"
	FollowsParent = "@parent"
)

// ManualCron returns the schedule of a task that runs only by hand.
func ManualCron() Cron { return Cron{text: Manual} }

// IsWord reports whether the cron is Manual or FollowsParent. It then has no times of its own.
func (c Cron) IsWord() bool { return c.text == Manual || c.text == FollowsParent }

// ErrNoDate is the error for a schedule such as that of February 30.
var ErrNoDate = errors.New("no date ever matches it")

// ParseCron reads a schedule expression. Five fields are Unix cron; six or
// seven are Quartz.
func ParseCron(text string) (Cron, error) {
	if known, ok := parsed.Load(text); ok {
		return known.(Cron), nil
	}
	c := Cron{text: strings.Join(strings.Fields(text), " ")}
	if word := (Cron{text: strings.ToLower(c.text)}); word.IsWord() {
		return word, nil
	}
	if err := c.parse(strings.Fields(strings.ToUpper(text))); err != nil {
		return Cron{}, fmt.Errorf("%.200q: %w", c.text, err)
	}
	if parsedBytes.Add(int64(len(text))+cacheEntryBytes) > maxParsedBytes {
		parsed.Clear()
		parsedBytes.Store(0)
	}
	parsed.Store(text, c)
	return c, nil
}

func (c *Cron) parse(fields []string) (err error) {
	switch {
	case len(fields) == 0:
		return errors.New("it is empty")
	case strings.Contains(fields[0], "TZ="):
		return errors.New("a zone does not go in the schedule; use the task's timezone key")
	case fields[0] == "@EVERY":
		return c.parseEvery(strings.ToLower(strings.Join(fields[1:], "")))
	case fields[0][0] == '@':
		unix, ok := descriptors[strings.Join(fields, " ")]
		if !ok {
			return errors.New("the descriptors are @hourly, @daily, @midnight, @weekly, @monthly, @yearly, @annually, " +
				"@parent and @every DURATION")
		}
		return c.parse(strings.Fields(unix))
	case len(fields) == 5:
		fields = append([]string{"0"}, fields...) // the seconds
		c.dates, err = parseUnixDates(fields[3], fields[4], fields[5])
	case len(fields) == 6 || len(fields) == 7:
		c.dates, err = parseQuartzDates(fields[3], fields[4], fields[5], fields[6:])
	default:
		return fmt.Errorf("it has %d fields; Unix cron has 5, and Quartz 6 or 7", len(fields))
	}
	if err != nil {
		return err
	}
	if c.seconds, err = secondField.parse(fields[0]); err != nil {
		return err
	}
	if c.minutes, err = minuteField.parse(fields[1]); err != nil {
		return err
	}
	if c.hours, err = hourField.parse(fields[2]); err != nil {
		return err
	}
	if !c.dates.possible() {
		return ErrNoDate
	}
	return nil
}

func (c *Cron) parseEvery(text string) error {
	var d Duration
	if err := d.UnmarshalText([]byte(text)); err != nil {
		return err
	}
	c.every = time.Duration(d)
	if days := wholeDays(text); c.every == time.Duration(days)*24*time.Hour {
		c.everyDays = days
	}
	if c.every < time.Second || c.every%time.Second != 0 {
		return errors.New("@every takes a whole number of seconds, at least 1s")
	}
	return nil
}

// CountsDays reports whether the cron is an interval of whole days.
func (c Cron) CountsDays() bool { return c.everyDays > 0 }

// followsRealTime reports whether the cron has 23 or 25 hours on the day of a clock change.
func (c Cron) followsRealTime() bool { return c.hours.count() == 24 }

// secondsOfDay lists the times of day at which the cron fires inside w, in order.
func (c Cron) secondsOfDay(w *Window) []int32 {
	var all []int32
	for h := range c.hours.values {
		for m := range c.minutes.values {
			if !w.contains(h*3600 + m*60) {
				continue
			}
			for s := range c.seconds.values {
				all = append(all, h*3600+m*60+s)
			}
		}
	}
	return all
}

// mostPerDay is an upper bound on the cron's fires in a day of 25 hours.
func (c Cron) mostPerDay() int {
	if c.everyDays > 0 {
		return 1
	}
	if c.every > 0 {
		return int(25*time.Hour/c.every) + 1
	}
	return (c.hours.count() + 1) * c.minutes.count() * c.seconds.count()
}

func (c Cron) String() string { return c.text }

// MarshalText writes the expression as it was typed, with single spaces.
func (c Cron) MarshalText() ([]byte, error) { return []byte(c.text), nil }

// UnmarshalText reads what ParseCron does.
func (c *Cron) UnmarshalText(text []byte) (err error) {
	*c, err = ParseCron(string(text))
	return err
}
