package dolphin

import (
	"slices"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer/workflow"
	"taierd/internal/task"
)

// dateValue names the hours or the days in each of which a DEPENDENT task needs a run of its parent.
type dateValue string

const (
	today     dateValue = "today"
	thisWeek  dateValue = "thisWeek"
	thisMonth dateValue = "thisMonth"
)

var (
	hoursBack = map[dateValue]int{"last1Hour": 1, "last2Hours": 2, "last3Hours": 3}
	daysBack  = map[dateValue]cycle.Day{"last1Days": 1, "last2Days": 2, "last3Days": 3, "last7Days": 7}
	weekdays  = []string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"}
)

// buckets returns none for a value that is not known.
func (v dateValue) buckets(zone cycle.Zone, at time.Time) (spans []cycle.Span) {
	wall := zone.In(at)
	thisHour := at.Add(-time.Duration(wall.Minute())*time.Minute - time.Duration(wall.Second())*time.Second)
	hours := func(first time.Time, count int) []cycle.Span {
		for i := range time.Duration(count) {
			spans = append(spans, cycle.Span{From: first.Add(i * time.Hour), To: first.Add((i + 1) * time.Hour)})
		}
		return spans
	}
	switch count := hoursBack[v]; {
	case v == "currentHour":
		return hours(thisHour, 1)
	case v == "last24Hours": // whatever the time, from 01:00 yesterday through 00:59 today
		return hours(zone.Start(zone.Day(at)-1).Add(time.Hour), 24)
	case count > 0:
		return hours(thisHour.Add(-time.Duration(count)*time.Hour), count)
	}
	for day, next := v.days(zone.Day(at)); day < next; day++ {
		spans = append(spans, zone.Span(day))
	}
	return spans
}

func (v dateValue) days(day cycle.Day) (first, next cycle.Day) {
	monday, _ := cycle.Week(day)
	firstOfMonth, _ := cycle.Months(1)(day)
	firstOfLastMonth, _ := cycle.Months(1)(firstOfMonth - 1)
	switch v {
	case today:
		return cycle.OneDay(day)
	case thisWeek:
		return monday, day + 1
	case "lastWeek":
		return monday - 7, monday
	case thisMonth:
		return firstOfMonth, day + 1
	case "thisMonthBegin", "thisMonthEnd": // the second is the first day too
		return cycle.OneDay(firstOfMonth)
	case "lastMonth":
		return firstOfLastMonth, firstOfMonth
	case "lastMonthBegin":
		return cycle.OneDay(firstOfLastMonth)
	case "lastMonthEnd":
		return cycle.OneDay(firstOfMonth - 1)
	}
	if weekday := slices.Index(weekdays, strings.TrimPrefix(string(v), "last")); weekday >= 0 {
		return cycle.OneDay(monday - 7 + cycle.Day(weekday))
	}
	return day - daysBack[v], day
}

// likely are the dependencies that a person would write for each value.
var likely = map[dateValue][][]task.Dependency{
	today:            {{{Match: cycle.SameDay}}},
	"last1Days":      {{{Match: cycle.PreviousDay}}},
	"last24Hours":    {{{Match: cycle.PreviousDay, Offset: workflow.Offset(time.Hour)}}},
	"lastWeek":       {{{Match: cycle.PreviousWeek}}},
	"lastMonth":      {{{Match: cycle.PreviousMonth}}},
	"lastMonthBegin": {{{Match: cycle.PreviousMonth}}},
	"lastMonthEnd":   {{{Match: cycle.PreviousMonth}}},
	"thisMonthBegin": {{{Match: cycle.SameMonth}}},
}

// rule picks one run in each bucket, since only the one that has ended last counts. Where none is due yet, the task
// goes on after the first.
func (v dateValue) rule(zone cycle.Zone) workflow.Rule {
	candidates := likely[v]
	if slices.Contains(weekdays, strings.TrimPrefix(string(v), "last")) {
		candidates = likely["lastWeek"]
	}
	parents := func(_, parent cycle.Timeline, at time.Time) (times []time.Time, isWhole bool) {
		buckets := v.buckets(zone, at)
		for _, bucket := range buckets {
			if last, found := parent.Before(cycle.Earliest(bucket.To, at.Add(time.Second))); found && bucket.Holds(last) {
				times = append(times, last)
			} else if next := parent.Next(bucket.From, 1); len(next) > 0 && bucket.Holds(next[0]) {
				times = append(times, next[0])
			}
		}
		return times, len(times) == len(buckets)
	}
	return workflow.Rule{Name: string(v) + " " + zone.String(), Parents: parents, Likely: candidates}
}
