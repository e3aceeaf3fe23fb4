package plan

import (
	"time"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// handover is how a retimed task's new schedule takes over, if that happens before validUntil.
type handover struct {
	bounds     *cycle.Handover
	validUntil time.Time
}

// TaskHandover is the handover of a new version.
type TaskHandover struct {
	Task    job.TaskID
	Version int32
	cycle.Handover
}

// Handovers returns those of the edits whose schedules do not take over at once, if the apply takes effect at some time.
// It works out again only those that a scheduled time has passed for since the apply was planned.
func (a *Apply) Handovers(now time.Time) (all []TaskHandover) {
	for _, edit := range a.Edits {
		if bounds := a.handover(edit, now); bounds != nil {
			all = append(all, TaskHandover{Task: edit.ID, Version: edit.Version, Handover: *bounds})
		}
	}
	return all
}

func (a *Apply) handover(edit TaskEdit, now time.Time) *cycle.Handover {
	if !edit.Retimed || edit.Removed || edit.Version == 1 {
		return nil
	}
	h, known := a.handovers[edit.ID]
	if !known || !now.Before(h.validUntil) {
		h.bounds, h.validUntil = a.history[edit.ID].HandOver(a.scheduleAfter(edit), now)
		a.handovers[edit.ID] = h
	}
	return h.bounds
}

// scheduleAfter returns an edit's schedule. Tasks share theirs, since a schedule remembers what it has worked out.
func (a *Apply) scheduleAfter(edit TaskEdit) *cycle.Schedule {
	key := scheduleKey{timing: asJSON(edit.Fires()), calendar: edit.Calendar}
	if a.schedules[key] == nil {
		a.schedules[key] = schedule(edit.Fires(), edit.Calendar, a.Catalog.Calendars)
	}
	return a.schedules[key]
}

// timelineAfter returns a retimed task's timeline after its edit.
func (a *Apply) timelineAfter(edit TaskEdit) cycle.Timeline {
	now := a.context.Now
	return a.history[edit.ID].With(cycle.Era{
		Applied: now, Schedule: a.scheduleAfter(edit), Removed: edit.Removed, Handover: a.handover(edit, now),
	})
}
