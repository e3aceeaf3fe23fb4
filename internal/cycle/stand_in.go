package cycle

import (
	"iter"
	"time"
)

// StandIn is a time of a backfill that does the work of other times, which its task had before an edit.
// Jobs that were built then have those other times as their parents.
type StandIn struct {
	At  time.Time
	For Span
}

// StandIns yields those among a backfill's times of a task. choices are the backfill's.
func (tl Timeline) StandIns(choices Timeline, spans Spans) iter.Seq[StandIn] {
	return func(yield func(StandIn) bool) {
		if !tl.WasEdited() {
			return
		}
		for _, span := range spans {
			for at := range choices.Each(span) {
				if s, standsIn := tl.standIn(choices, at); standsIn && !yield(s) {
					return
				}
			}
		}
	}
}

// standIn has a time stand for the old ones up to the next, and for the old one whose work it takes a part of.
func (tl Timeline) standIn(choices Timeline, at time.Time) (_ StandIn, standsIn bool) {
	s := StandIn{At: at, For: Span{From: at, To: choices.firstFrom(at.Add(time.Second))}}
	if last, found := tl.Before(s.For.To); found && last.After(at) {
		standsIn = true
	}
	if earlier, found := tl.Before(at); found && !tl.Has(at) && (tl.DayOf(earlier) == choices.DayOf(at) || !choices.Has(earlier)) {
		s.For.From = earlier
		standsIn = true
	}
	return s, standsIn
}

// firstFrom returns the first scheduled time from t on, or t if there is none within a year.
func (tl Timeline) firstFrom(t time.Time) time.Time {
	for at := range tl.Each(Span{From: t, To: t.AddDate(1, 0, 1)}) {
		return at
	}
	return t
}
