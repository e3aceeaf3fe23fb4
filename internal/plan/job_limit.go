package plan

import (
	"fmt"

	"taierd/internal/cycle"
	"taierd/internal/refusal"
	"taierd/internal/task"
)

// CheckJobLimit refuses an apply that raises some day's cycle jobs above the node's limit.
func (a *Apply) CheckJobLimit() error {
	if a.context.Node == nil || a.context.Node.MaxJobsPerDay == 0 {
		return nil
	}
	limit := a.context.Node.MaxJobsPerDay
	var retimed []TaskEdit
	for _, edit := range a.Edits {
		if edit.Retimed {
			retimed = append(retimed, edit)
		}
	}
	if len(retimed) == 0 || a.mostJobsPerDay(retimed) <= limit {
		return nil
	}

	before, after := a.loads(retimed)
	day, jobs, exceeded := after.Excess(&before, limit)
	if !exceeded {
		return nil
	}
	busiest := busiestOf(retimed)
	return refusal.Invalid(fmt.Sprintf("that makes %d jobs on %s, and the limit is %d (the setting max_jobs_per_day); "+
		"of the tasks that it changes, %q fires most often, with the schedule %q",
		jobs, day, limit, busiest.Name, busiest.Fires().Schedule))
}

// mostJobsPerDay is an upper bound that is cheap, and nearly always enough.
func (a *Apply) mostJobsPerDay(retimed []TaskEdit) (bound int64) {
	for _, t := range a.Catalog.Live {
		bound += int64(t.Fires().MostPerDay())
	}
	for _, edit := range retimed {
		bound += int64(edit.Fires().MostPerDay())
	}
	return bound
}

// loads counts the jobs of each coming day, before the apply and after it.
func (a *Apply) loads(retimed []TaskEdit) (before, after cycle.Load) {
	stored, replaced, given := scheduleCounts{}, scheduleCounts{}, scheduleCounts{}
	for _, t := range a.Catalog.Live {
		stored.add(&t.Spec)
	}
	for _, edit := range retimed {
		if old := a.Catalog.Tasks[edit.Name]; !old.Removed {
			replaced.add(&old.Spec)
		}
		if !edit.Removed {
			given.add(&edit.Spec)
		}
	}
	before = cycle.Load{From: a.context.Zone.Day(a.context.Now)}
	stored.addTo(&before, a.oldCalendars, 1)
	after = before
	replaced.addTo(&after, a.oldCalendars, -1)
	given.addTo(&after, a.Catalog.Calendars, 1)
	return before, after
}

func busiestOf(edits []TaskEdit) TaskEdit {
	busiest, most := edits[0], -1
	for _, edit := range edits {
		if !edit.Removed && edit.Fires().MostPerDay() > most {
			busiest = edit
			most = edit.Fires().MostPerDay()
		}
	}
	return busiest
}

// scheduleCounts counts the tasks of each schedule, so that one which many share is worked out once.
type scheduleCounts map[scheduleKey]*scheduleCount

type scheduleKey struct{ timing, calendar string }

type scheduleCount struct {
	timing cycle.Timing
	tasks  int64
}

func (s scheduleCounts) add(t *task.Spec) {
	key := scheduleKey{timing: asJSON(t.Fires()), calendar: t.Calendar}
	if s[key] == nil {
		s[key] = &scheduleCount{timing: t.Fires()}
	}
	s[key].tasks++
}

func (s scheduleCounts) addTo(load *cycle.Load, calendars map[string]StoredCalendar, sign int64) {
	for key, count := range s {
		load.Add(schedule(count.timing, key.calendar, calendars), sign*count.tasks)
	}
}
