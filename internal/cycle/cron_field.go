package cycle

import (
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/robfig/cron/v3"
)

// field describes one position of a cron. robfig/cron turns a field into a
// mask, but it accepts nonsense such as "*-5" and knows neither wrap-around
// ranges nor Quartz's weekday numbers. So each term is checked here, and
// handed to it as plain values.
type field struct {
	name     string
	min, max int
	period   int // how many values go by before the field starts again; 0 if it never does
	shift    int // what to take off a value to get robfig's number for it
	option   cron.ParseOption
}

var (
	secondField        = field{name: "second", max: 59, period: 60, option: cron.Second}
	minuteField        = field{name: "minute", max: 59, period: 60, option: cron.Minute}
	hourField          = field{name: "hour", max: 23, period: 24, option: cron.Hour}
	dayField           = field{name: "day of the month", min: 1, max: 31, period: 31, option: cron.Dom}
	monthField         = field{name: "month", min: 1, max: 12, period: 12, option: cron.Month}
	unixWeekdayField   = field{name: "weekday", max: 7, period: 7, option: cron.Dow}
	quartzWeekdayField = field{name: "weekday", min: 1, max: 7, period: 7, shift: 1, option: cron.Dow}
	yearField          = field{name: "year", min: firstYear, max: lastYear}
)

var termShape = regexp.MustCompile(`^(?:\*|(\d+|[A-Z]{3})(?:-(\d+|[A-Z]{3}))?)?(?:/(\d+))?$`)

func (f field) parse(text string) (mask, error) {
	values, err := f.expand(text)
	if err != nil {
		return 0, err
	}
	plain := make([]string, len(values))
	for i, v := range values {
		plain[i] = strconv.Itoa(v - f.shift)
	}
	return f.robfig(strings.Join(plain, ","))
}

// robfig has the library turn a list of numbers, or one name, into a mask.
func (f field) robfig(plain string) (mask, error) {
	parsed, err := cron.NewParser(f.option).Parse(plain)
	if err != nil {
		return 0, fmt.Errorf("%q is not a %s", plain, f.name)
	}
	spec := parsed.(*cron.SpecSchedule)
	switch f.option {
	case cron.Second:
		return mask(spec.Second), nil
	case cron.Minute:
		return mask(spec.Minute), nil
	case cron.Hour:
		return mask(spec.Hour), nil
	case cron.Dom:
		return mask(spec.Dom), nil
	case cron.Month:
		return mask(spec.Month), nil
	default:
		return mask(spec.Dow), nil
	}
}

// expand lists the values of a comma-separated field, each once.
func (f field) expand(text string) ([]int, error) {
	var values []int
	for term := range strings.SplitSeq(text, ",") {
		from, to, step, err := f.span(term)
		if err != nil {
			return nil, err
		}
		for v := from; v <= to; v += step {
			if f.period == 0 {
				values = append(values, v)
			} else {
				values = append(values, (v-f.min)%f.period+f.min)
			}
		}
	}
	slices.Sort(values)
	return slices.Clone(slices.Compact(values)), nil // a clone, so that repeats take no room
}

// span reads one term. For a wrap-around range, to lies past the field's end.
func (f field) span(term string) (from, to, step int, err error) {
	parts := termShape.FindStringSubmatch(term)
	if term == "" || parts == nil {
		return 0, 0, 0, fmt.Errorf("%.40q in the %s field is not a value, a range or a step%s", term, f.name, f.hintFor(term))
	}
	first, last, stride := parts[1], parts[2], parts[3]
	from = f.min
	to = f.max
	step = 1
	if first != "" {
		if from, err = f.value(first); err != nil {
			return 0, 0, 0, err
		}
		if stride == "" {
			to = from
		}
	}
	if last != "" {
		if to, err = f.value(last); err != nil {
			return 0, 0, 0, err
		}
	}
	if to < from {
		if f.period == 0 {
			return 0, 0, 0, fmt.Errorf("the %s range %s runs backwards", f.name, term)
		}
		to += f.period
	}
	if stride != "" {
		longest := max(f.max, f.period)
		step, err = strconv.Atoi(stride)
		if err != nil || step < 1 || step > longest {
			return 0, 0, 0, fmt.Errorf("a step in the %s field is from 1 to %d, not %s; for a longer interval use @every",
				f.name, longest, stride)
		}
	}
	return from, to, step, nil
}

var longName = regexp.MustCompile(`[A-Z]{4}`)

func (f field) hintFor(term string) string {
	if (f.option == cron.Month || f.option == cron.Dow) && longName.MatchString(term) {
		return "; write the first three letters of a name"
	}
	return ""
}

// value reads a number, or the name of a month or weekday.
func (f field) value(text string) (int, error) {
	if text[0] > '9' {
		if f.option != cron.Month && f.option != cron.Dow {
			return 0, fmt.Errorf("the %s field takes numbers, not %q", f.name, text)
		}
		named, err := f.robfig(text)
		if err != nil {
			return 0, err
		}
		return bits.TrailingZeros64(uint64(named)) + f.shift, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < f.min || n > f.max {
		return 0, fmt.Errorf("the %s is from %d to %d, not %s", f.name, f.min, f.max, text)
	}
	return n, nil
}
