package cycle

import "time"

// Fill says which scheduled times a backfill has to choose from.
type Fill struct {
	// At is when it was asked for. It takes only earlier times, and no later edit changes them.
	At time.Time
	// AsScheduled takes the times that the task had, which are those that its children wait for.
	AsScheduled bool
}

// Choices returns the times that the backfill can make jobs for. They follow the schedule that the task had at At.
// But a day that once had as many keeps the times that it had, so that the backfill replaces its results.
func (f Fill) Choices(task Timeline) Timeline {
	task = task.asOf(f.At)
	present := task.Newest()
	if f.AsScheduled {
		return task.Endless().within(Span{To: present.startOf(present.last + 1)})
	}
	if len(task.eras) == 1 {
		return task
	}
	choices := task.withSchedules(present.atTimesOf)
	for i := 1; i < len(choices.stretches); i++ {
		earlier, later := &choices.stretches[i-1], &choices.stretches[i]
		day := later.schedule.Zone().Day(later.From)
		if earlier.schedule.addsDayTo(task.stretches[i-1].schedule, day) || later.schedule.addsDayTo(task.stretches[i].schedule, day) {
			earlier.To, later.From = join(task, earlier.schedule, later.schedule, later.From)
		}
	}
	return choices
}

// addsDayTo reports whether the schedule fires on a day, around a given one, on which another does not.
func (s *Schedule) addsDayTo(other *Schedule, around Day) bool {
	for d := around - handoverDays; d <= around+handoverDays; d++ {
		if s.firesOn(d) > 0 && other.firesOn(d) == 0 {
			return true
		}
	}
	return false
}

// join returns where one schedule should end and the next begin, for an edit at some time. Two that fire at most once
// a day meet between two days, so that the day of the edit has one time.
func join(task Timeline, earlier, later *Schedule, edit time.Time) (end, start time.Time) {
	day := later.Zone().Day(edit)
	if !earlier.isDailyAtMost(day) || !later.isDailyAtMost(day) {
		return edit, edit
	}
	if last, found := task.Before(edit); found {
		day = max(day, task.DayOf(last)+1)
	}
	return earlier.startOf(day), later.startOf(day)
}

// within returns the part of the timeline that lies in a span.
func (tl Timeline) within(span Span) Timeline {
	whole := tl.stretches
	tl.stretches = make([]stretch, len(whole))
	for i, s := range whole {
		s.Span = s.Within(span)
		tl.stretches[i] = s
	}
	return tl
}

// Timeline returns a task's timeline as the backfill's jobs see it, given the spans that it covers of the task.
func (f Fill) Timeline(task Timeline, spans Spans) Timeline {
	if len(spans) == 0 {
		return task
	}
	hull := spans.Hull()
	choices := f.Choices(task)
	if task.WasEdited() { // its last time stands in for the old ones up to its next
		hull.To = choices.firstFrom(hull.To)
	}
	covered := choices.within(hull).stretches
	after := task.within(Span{From: hull.To, To: forever}).stretches
	task = task.within(Span{To: hull.From})
	for _, s := range covered {
		s.absent = false
		task.stretches = append(task.stretches, s)
	}
	task.stretches = append(task.stretches, after...)
	return task
}
