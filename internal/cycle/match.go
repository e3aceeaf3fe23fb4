package cycle

import (
	"iter"
	"sort"
	"time"

	"taierd/internal/words"
)

// Match says which of a parent's scheduled times a child depends on.
type Match string

// The matches, for a child at time T. Days, weeks and months are those of the child's zone.
const (
	Latest        Match = "latest"         // the last at or before T
	Previous      Match = "previous"       // the one before that
	SameDay       Match = "same_day"       // all within T's day
	PreviousDay   Match = "previous_day"   // all within the day before
	SincePrevious Match = "since_previous" // all after the child's previous time, up to T
	SameWeek      Match = "same_week"
	PreviousWeek  Match = "previous_week"
	SameMonth     Match = "same_month"
	PreviousMonth Match = "previous_month"
)

// Matches lists them all, in the order of the SQL type edge_match.
var Matches = []Match{Latest, Previous, SameDay, PreviousDay, SincePrevious, SameWeek, PreviousWeek, SameMonth, PreviousMonth}

// UnmarshalText reads a match in any letter case.
func (m *Match) UnmarshalText(text []byte) error { return words.OneOf(m, text, Matches...) }

// Period returns the period of which the match takes all times, or nil if it has none.
func (m Match) Period() Period {
	switch m {
	case SameDay, PreviousDay:
		return OneDay
	case SameWeek, PreviousWeek:
		return Week
	case SameMonth, PreviousMonth:
		return Months(1)
	}
	return nil
}

// LeadsBack reports whether the match takes only times before the child's own.
func (m Match) LeadsBack() bool {
	return m == Previous || m == PreviousDay || m == PreviousWeek || m == PreviousMonth
}

// Upstream is one dependency of a task.
type Upstream struct {
	Timeline Timeline // the parent's
	Match    Match
	Offset   Offset
}

// Parents returns the parent's scheduled times that one job of the child depends on, in order.
func (u Upstream) Parents(child Timeline, at time.Time) []time.Time {
	if u.lacksSchedule(at) {
		return []time.Time{at}
	}
	u.Timeline = u.Timeline.Endless()
	window := u.Window(child, at)
	if !window.IsEmpty() && (u.Match == Latest || u.Match == Previous) {
		return []time.Time{window.From}
	}
	return u.Timeline.ScheduledTimes(window.From, window.To)
}

// lacksSchedule reports whether the parent has stopped having times at all. The child then names its own time,
// at which the parent has no job, so that it does not run without it.
func (u Upstream) lacksSchedule(at time.Time) bool { return !u.Timeline.at(at).schedule.HasTimes() }

// Window returns the span in which the parents of one job lie. Both of its ends rise with the child's time.
func (u Upstream) Window(child Timeline, at time.Time) Span {
	if period := u.Match.Period(); period != nil {
		first, next := period(child.DayOf(at))
		if u.Match.LeadsBack() {
			first, next = period(first - 1)
		}
		zone := child.ZoneAt(at)
		start := func(d Day) time.Time { return u.Timeline.startOf(zone, d+u.Offset.days).Add(u.Offset.rest) }
		return Span{From: start(first), To: start(next)}
	}
	justAfter := func(t time.Time) time.Time { return u.Timeline.keptPast(u.Offset.after(child, t)).Add(time.Second) }
	if u.Match == SincePrevious {
		// The first job has no previous one, and matches the latest.
		if previous, found := child.Before(at); found {
			return Span{From: justAfter(previous), To: justAfter(at)}
		}
	}
	parent := u.Timeline.Endless()
	matched, found := parent.Before(justAfter(at))
	if found && u.Match == Previous {
		matched, found = parent.Before(matched)
	}
	if !found {
		return Span{}
	}
	return Through(matched, matched)
}

// Dependants yields the child's scheduled times before a limit that depend on one of some times of the parent.
// Those must be in order, and there must be at least one.
func (u Upstream) Dependants(child Timeline, parents []time.Time, limit time.Time) iter.Seq[time.Time] {
	first, last := parents[0], parents[len(parents)-1]
	u.Timeline = u.Timeline.Endless()
	return func(yield func(time.Time) bool) {
		from := Earliest(first.Add(-u.Offset.roughly()), limit)
		for {
			earlier, found := child.Before(from)
			if !found || !u.Window(child, earlier).To.After(first) {
				break
			}
			from = earlier
		}
		for at := range child.Each(Span{From: from, To: limit}) {
			window := u.Window(child, at)
			if window.From.After(last) {
				return
			}
			i := sort.Search(len(parents), func(i int) bool { return !parents[i].Before(window.From) })
			if i < len(parents) && window.Holds(parents[i]) && !yield(at) {
				return
			}
		}
	}
}
