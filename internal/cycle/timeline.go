package cycle

import "time"

// Era is a stretch of a task's life under one schedule. It lasts until the next era.
type Era struct {
	From     time.Time
	Schedule *Schedule
	Removed  bool // the task did not exist; Schedule is the last one that it had
}

// Timeline is a task's eras, oldest first, and is never empty.
//
// A scheduled time is a fire time of the schedule that was in force at that time. The first schedule also reaches
// back before the task existed, so that a child always has a time to match. Only a scheduled time inside the task's
// life becomes a job.
type Timeline []Era

// Always is the timeline of a task that has always existed, with one schedule.
func Always(s *Schedule) Timeline { return Timeline{{Schedule: s}} }

// clip narrows [from, to) to era i.
func (tl Timeline) clip(i int, from, to time.Time) (_, _ time.Time, ok bool) {
	if i > 0 && tl[i].From.After(from) {
		from = tl[i].From
	}
	if i+1 < len(tl) && tl[i+1].From.Before(to) {
		to = tl[i+1].From
	}
	return from, to, from.Before(to)
}

// ScheduledTimes returns those in [from, to), in order.
func (tl Timeline) ScheduledTimes(from, to time.Time) []time.Time {
	var times []time.Time
	for i, era := range tl {
		if from, to, ok := tl.clip(i, from, to); ok {
			times = append(times, era.Schedule.Fires(from, to)...)
		}
	}
	return times
}

// Before returns the last scheduled time earlier than t.
func (tl Timeline) Before(t time.Time) (time.Time, bool) {
	for i := len(tl) - 1; i >= 0; i-- {
		if from, to, ok := tl.clip(i, time.Time{}, t); ok {
			if last, found := tl[i].Schedule.Last(from, to); found {
				return last, true
			}
		}
	}
	return time.Time{}, false
}

// Exists reports whether the task existed at t.
func (tl Timeline) Exists(t time.Time) bool {
	era := tl.at(t)
	return !era.Removed && !t.Before(era.From)
}

func (tl Timeline) at(t time.Time) Era {
	i := len(tl) - 1
	for i > 0 && t.Before(tl[i].From) {
		i--
	}
	return tl[i]
}
