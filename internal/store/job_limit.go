package store

import (
	"fmt"
	"slices"

	"taierd/internal/cycle"
	"taierd/internal/task"
)

// scheduleKey tells schedules apart, so that the tasks that share one are counted together.
type scheduleKey struct{ timing, calendar string }

// sharedSchedules counts the tasks of each schedule.
type sharedSchedules map[scheduleKey]*sharedSchedule

type sharedSchedule struct {
	timing cycle.Timing
	tasks  int64
}

func (s sharedSchedules) add(t *task.Spec) {
	key := scheduleKey{asJSON(t.Timing), t.Calendar}
	if s[key] == nil {
		s[key] = &sharedSchedule{timing: t.Timing}
	}
	s[key].tasks++
}

func (s sharedSchedules) addTo(load *cycle.Load, calendars map[string]storedCalendar, sign int64) {
	for key, shared := range s {
		var days *cycle.Calendar
		if calendar, named := calendars[key.calendar]; named {
			days = &calendar.days
		}
		load.Add(cycle.NewSchedule(shared.timing, days), sign*shared.tasks)
	}
}

// checkJobsPerDay refuses an apply that raises some day's cycle jobs above a limit. 0 is no limit.
func (r *draft) checkJobsPerDay(limit int64, today cycle.Day, oldCalendars map[string]storedCalendar) error {
	retimed := slices.DeleteFunc(slices.Clone(r.edits), func(e edit) bool { return !e.retimed })
	if limit == 0 || len(retimed) == 0 {
		return nil
	}
	var bound int64 // cheap, and nearly always enough
	var busiest edit
	most := -1
	for _, t := range r.live {
		bound += int64(t.MostPerDay())
	}
	for _, e := range retimed {
		bound += int64(e.MostPerDay())
		if !e.removed && e.MostPerDay() > most {
			busiest, most = e, e.MostPerDay()
		}
	}
	if bound <= limit {
		return nil
	}

	stored, replaced, given := sharedSchedules{}, sharedSchedules{}, sharedSchedules{}
	for _, t := range r.live {
		stored.add(&t.Spec)
	}
	for _, e := range retimed {
		if old := r.tasks[e.Name]; !old.removed {
			replaced.add(&old.Spec)
		}
		if !e.removed {
			given.add(&e.Spec)
		}
	}
	before := cycle.Load{From: today}
	stored.addTo(&before, oldCalendars, 1)
	after := before
	replaced.addTo(&after, oldCalendars, -1)
	given.addTo(&after, r.calendars, 1)
	if day, jobs, found := after.Excess(&before, limit); found {
		return Invalid(fmt.Sprintf("that makes %d jobs on %s, and the limit is %d (the setting max_jobs_per_day); "+
			"of the tasks that it changes, %q fires most often, with the schedule %q",
			jobs, day, limit, busiest.Name, busiest.Schedule))
	}
	return nil
}
