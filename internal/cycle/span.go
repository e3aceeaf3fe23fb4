package cycle

import (
	"slices"
	"sort"
	"time"
)

// forever is later than any scheduled time.
var forever = time.Date(lastYear+2, time.January, 1, 0, 0, 0, 0, time.UTC)

// Span is the times [From, To).
type Span struct{ From, To time.Time }

// Through returns the span from one scheduled time to another, with both.
func Through(first, last time.Time) Span { return Span{From: first, To: last.Add(time.Second)} }

// IsEmpty reports whether the span holds no time.
func (s Span) IsEmpty() bool { return !s.From.Before(s.To) }

// Holds reports whether t lies in the span.
func (s Span) Holds(t time.Time) bool { return !t.Before(s.From) && t.Before(s.To) }

// Within returns the part of the span that lies in another.
func (s Span) Within(other Span) Span {
	return Span{From: latest(s.From, other.From), To: Earliest(s.To, other.To)}
}

// Spans are in order, and do not overlap.
type Spans []Span

// Holds reports whether t lies in one of them.
func (spans Spans) Holds(t time.Time) bool {
	later := spans.endingAfter(t)
	return len(later) > 0 && later[0].Holds(t)
}

func (spans Spans) endingAfter(t time.Time) Spans {
	return spans[sort.Search(len(spans), func(i int) bool { return spans[i].To.After(t) }):]
}

// Within returns the parts of them that lie in a span.
func (spans Spans) Within(limit Span) (parts Spans) {
	for _, span := range spans.endingAfter(limit.From) {
		if !span.From.Before(limit.To) {
			break
		}
		parts = append(parts, span.Within(limit))
	}
	return parts
}

// Hull returns the one span that holds them all.
func (spans Spans) Hull() Span {
	if len(spans) == 0 {
		return Span{}
	}
	return Span{From: spans[0].From, To: spans[len(spans)-1].To}
}

// SpansOf returns the fewest spans that hold some of the task's scheduled times, and no other. It sorts times.
func (tl Timeline) SpansOf(times []time.Time) (spans Spans) {
	slices.SortFunc(times, time.Time.Compare)
	for i, at := range times {
		if previous, found := tl.Before(at); i > 0 && found && previous.Equal(times[i-1]) {
			spans[len(spans)-1].To = at.Add(time.Second)
		} else {
			spans = append(spans, Through(at, at))
		}
	}
	return spans
}

// Earliest returns the earlier of two times.
func Earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
