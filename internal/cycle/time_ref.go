package cycle

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// TimeRef is one end of a range as people type it: a day, or a day and a time, with or without a UTC offset.
type TimeRef struct {
	Day DayRef

	hasClock bool
	second   int32     // of the day
	exact    time.Time // set if it has a UTC offset
}

var dayAndClock = regexp.MustCompile(`(?s)^(.*?)(?:[Tt ](\d.*))?$`)

// UnmarshalText reads what DayRef does, 2027-03-01T02:00, 2027-03-01T02:00:30 or 2027-03-01T02:00+01:00.
func (r *TimeRef) UnmarshalText(text []byte) error {
	parts := dayAndClock.FindStringSubmatch(strings.TrimSpace(string(text)))
	*r = TimeRef{}
	if err := r.Day.UnmarshalText([]byte(parts[1])); err != nil || parts[2] == "" {
		return err
	}
	for _, layout := range []string{"15:04", "15:04:05", "15:04Z07:00", "15:04:05Z07:00"} {
		t, err := time.Parse(layout, strings.ToUpper(parts[2]))
		hasOffset := strings.Contains(layout, "Z")
		if err != nil || hasOffset && r.Day.word != "" {
			continue
		}
		r.hasClock = true
		r.second = int32(ClockOf(t))*60 + int32(t.Second())
		if hasOffset {
			_, offset := t.Zone()
			r.exact = instant(r.wall(0) - int64(offset)).In(time.FixedZone("", offset))
		}
		return nil
	}
	return fmt.Errorf("%q is not a time of day such as 02:00 or 02:00:30", parts[2])
}

// IsDay reports whether it names a whole day.
func (r TimeRef) IsDay() bool { return !r.hasClock }

// DayAsRef returns the reference to a whole day.
func DayAsRef(d Day) TimeRef { return TimeRef{Day: DayRef{date: d}} }

// TimeAsRef returns the reference to an instant, as a zone shows it. It has a UTC offset only if the clocks change then.
func TimeAsRef(zone Zone, t time.Time) TimeRef {
	r := ExactRef(zone.In(t))
	if !zone.ChangesNear(t) {
		r.exact = time.Time{}
	}
	return r
}

// ExactRef returns the reference to an instant, with the UTC offset that it is shown in.
func ExactRef(t time.Time) TimeRef {
	second := int32(ClockOf(t))*60 + int32(t.Second())
	return TimeRef{Day: DayRef{date: DayOf(t)}, hasClock: true, second: second, exact: t}
}

func (r TimeRef) String() string {
	if !r.hasClock {
		return r.Day.String()
	}
	text := r.Day.String() + "T" + Clock(r.second/60).String()
	if r.second%60 != 0 {
		text += fmt.Sprintf(":%02d", r.second%60)
	}
	if !r.exact.IsZero() {
		text += r.exact.Format("Z07:00")
	}
	return text
}

// MarshalText writes what String does.
func (r TimeRef) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// wall counts what the clocks show as if it were Unix time.
func (r TimeRef) wall(today Day) int64 { return int64(r.Day.On(today))*secondsPerDay + int64(r.second) }

// Range is the times from one reference to another, with both. A day as its end means all of that day.
type Range struct {
	From, To TimeRef
	// Today is the day that words such as yesterday count from.
	Today Day
}

// OpenRange returns a range of which either end may be nil, for no limit.
func OpenRange(from, to *TimeRef, today Day) Range {
	first, last := DayAsRef(Date(firstYear, time.January, 1)), DayAsRef(Date(lastYear, time.December, 31))
	return Range{From: *cmp.Or(from, &first), To: *cmp.Or(to, &last), Today: today}
}

// Check refuses a range that ends before it starts.
func (r Range) Check() error {
	if r.In(UTC).IsEmpty() && r.From.exact.IsZero() == r.To.exact.IsZero() {
		return fmt.Errorf("the range ends on %s, before it starts on %s", r.To.On(r.Today), r.From.On(r.Today))
	}
	return nil
}

// On returns the reference with a date in place of a word such as yesterday.
func (r TimeRef) On(today Day) TimeRef {
	r.Day = DayRef{date: r.Day.On(today)}
	return r
}

// In returns the range as a zone's clocks show it. A time that they repeat counts both times.
func (r Range) In(zone Zone) Span {
	span := Span{From: r.From.exact, To: r.To.exact.Add(time.Second)}
	if r.From.exact.IsZero() {
		span.From = instant(zone.around(r.From.Day.On(r.Today)).once(r.From.wall(r.Today)))
	}
	switch lastDay := r.To.Day.On(r.Today); {
	case !r.To.hasClock:
		span.To = zone.Start(lastDay + 1)
	case r.To.exact.IsZero():
		offsets, wall := zone.around(lastDay), r.To.wall(r.Today)
		span.To = instant(slices.Max(offsets.appendAll([]int64{offsets.once(wall)}, wall)) + 1)
	}
	return span
}

// Of returns the spans that hold a task's scheduled times in the range. Each time is read in the zone that it has.
func (r Range) Of(task Timeline) (spans Spans) {
	for i, s := range task.stretches {
		part := r.In(s.schedule.Zone())
		if !r.From.hasClock {
			part.From = s.schedule.startOf(r.From.Day.On(r.Today))
		}
		if !r.To.hasClock {
			part.To = s.schedule.startOf(r.To.Day.On(r.Today) + 1)
		}
		part = part.Within(s.Span)
		switch {
		case part.IsEmpty():
		case task.overlapsOther(i, part): // the span would hold times of the other stretch's days too
			for _, at := range s.schedule.Fires(part.From, part.To) {
				spans = append(spans, Through(at, at))
			}
		default:
			spans = append(spans, part)
		}
	}
	return spans.merged()
}

// overlapsOther reports whether a part of stretch i holds a time of another stretch.
func (tl Timeline) overlapsOther(i int, part Span) bool {
	for j, other := range tl.stretches {
		if shared := other.Within(part); j != i && !shared.IsEmpty() && len(other.schedule.Fires(shared.From, shared.To)) > 0 {
			return true
		}
	}
	return false
}

// merged sorts spans that may touch or overlap, and joins those that do.
func (spans Spans) merged() (joined Spans) {
	slices.SortFunc(spans, func(a, b Span) int { return a.From.Compare(b.From) })
	for _, span := range spans {
		if last := len(joined) - 1; last >= 0 && !span.From.After(joined[last].To) {
			joined[last].To = latest(joined[last].To, span.To)
		} else {
			joined = append(joined, span)
		}
	}
	return joined
}
