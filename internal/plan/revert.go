package plan

import (
	"fmt"
	"maps"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
	"taierd/internal/words"
)

// PastApply is all that is stored of one.
type PastApply struct {
	Revision apitypes.Revision
	// Replaced is nil if the first release made the apply.
	Replaced *Replaced
	Edits    []PastEdit
}

// PastEdit is a task before an apply, and after it. Nil stands for one that did not exist.
type PastEdit struct {
	ID            job.TaskID
	Before, After *task.Spec
}

// Revert is the apply that undoes another. Its zero value is that of any other apply.
type Revert struct {
	Of apitypes.Revision
	// Definitions are those from before. The rest is what they cannot say.
	Definitions                                   apitypes.Definitions
	RemovedTasks, RemovedQueues, RemovedCalendars map[string]bool
	RemovedTeams                                  map[task.TeamName]bool
	QueueSources, CalendarSources                 map[string]string
	// StayFrozen lose `frozen: true`, but were frozen before they got it.
	StayFrozen []job.TaskID
}

// Names returns those of the tasks, queues and calendars that it sets or removes.
func (r *Revert) Names() []string {
	var names []string
	for i := range r.Definitions.Tasks {
		names = append(names, r.Definitions.Tasks[i].Name)
	}
	for _, removed := range []map[string]bool{r.RemovedTasks, r.RemovedQueues, r.RemovedCalendars} {
		names = slices.AppendSeq(names, maps.Keys(removed))
	}
	names = slices.AppendSeq(names, maps.Keys(r.QueueSources))
	return slices.AppendSeq(names, maps.Keys(r.CalendarSources))
}

// ChangesTeams reports whether it sets or removes a team.
func (r *Revert) ChangesTeams() bool { return len(r.Definitions.Teams)+len(r.RemovedTeams) > 0 }

// reverter works out a Revert.
type reverter struct {
	Revert
	catalog *Catalog
	past    PastApply
	touched []string // what is no longer as the apply left it
}

// NewRevert works out how to undo an apply. It refuses if any of what that changed is no longer as it left it.
func NewRevert(catalog *Catalog, past PastApply) (Revert, error) {
	if past.Replaced == nil {
		const text = "revision %d was applied by an older taierd, which did not record what it replaced; " +
			"apply the earlier files, or use `taierd rollback` for each task"
		return Revert{}, refusal.Conflict(fmt.Sprintf(text, past.Revision))
	}
	r := &reverter{catalog: catalog, past: past, Revert: Revert{
		Of: past.Revision, Definitions: apitypes.Definitions{TakeOver: true}, StayFrozen: past.Replaced.AlreadyFrozen,
		RemovedTasks: map[string]bool{}, RemovedQueues: map[string]bool{}, RemovedCalendars: map[string]bool{},
		RemovedTeams: map[task.TeamName]bool{}, QueueSources: map[string]string{}, CalendarSources: map[string]string{},
	}}
	r.revertTasks()
	r.revertQueues()
	r.revertCalendars()
	r.revertTeams()
	r.checkUsers()
	if r.touched != nil {
		const text = "revision %d cannot be reverted, since later applies have touched the same things: %s; " +
			"revert those first, or apply the files as they should be"
		return r.Revert, refusal.Conflict(fmt.Sprintf(text, past.Revision, words.List(r.touched, 10)))
	}
	return r.Revert, nil
}

// noteTouched takes the revision that last changed something, or 0 if that has removed it.
func (r *reverter) noteTouched(noun, name string, by apitypes.Revision) {
	if by == 0 {
		r.touched = append(r.touched, fmt.Sprintf("%s %s (removed)", noun, name))
	} else {
		r.touched = append(r.touched, fmt.Sprintf("%s %s (revision %d)", noun, name, by))
	}
}

// saysTheSame compares what authors wrote, so what a task has only taken from its parents does not count. A later apply
// that has itself been reverted does not either, which lets people undo several, the newest first.
func saysTheSame(now *StoredTask, then *task.Spec) bool {
	if now.Removed || then == nil {
		return now.Removed == (then == nil)
	}
	a, b := now.AsWritten(), then.AsWritten()
	a.RenamedFrom = ""
	b.RenamedFrom = ""
	return sameJSON(&a, &b)
}

func (r *reverter) revertTasks() {
	byID := map[job.TaskID]*StoredTask{}
	for _, t := range r.catalog.Tasks {
		byID[t.ID] = t
	}
	followers := map[job.TaskID]bool{}
	for _, id := range r.past.Replaced.Followers {
		followers[id] = true
	}
	sources := maps.Clone(r.past.Replaced.Sources)
	for _, edit := range r.past.Edits {
		now := byID[edit.ID]
		switch {
		case followers[edit.ID]:
			continue
		case !saysTheSame(now, edit.After):
			r.noteTouched("task", now.Name, now.Revision)
		case edit.Before == nil:
			r.RemovedTasks[now.Name] = true
		default:
			r.restore(now, edit.Before, sources[edit.ID])
		}
		delete(sources, edit.ID)
	}
	for _, id := range slices.Sorted(maps.Keys(sources)) { // the apply only took these over
		if now := byID[id]; !now.Removed && now.Source == sources[id].After {
			r.restore(now, &now.Spec, sources[id])
		}
	}
}

func (r *reverter) restore(now *StoredTask, before *task.Spec, source SourceChange) {
	t := task.Task{Spec: before.AsWritten(), Source: now.Source}
	t.Depends = slices.Clone(t.Depends)
	if source.After == now.Source && source != (SourceChange{}) {
		t.Source = source.Before
	}
	switch {
	case now.Removed: // a rename may have put it aside since
		t.Name = now.Name
		t.RenamedFrom = now.RenamedFrom
	case t.Name != now.Name:
		t.RenamedFrom = now.Name
	default:
		t.RenamedFrom = now.RenamedFrom
	}
	r.Definitions.Tasks = append(r.Definitions.Tasks, t)
}

func (r *reverter) revertQueues() {
	for _, change := range r.past.Replaced.Queues {
		switch {
		case !sameJSON(queueIn(r.catalog.Queues, change.Name), change.After):
			r.noteTouched("queue", change.Name, r.catalog.Queues[change.Name].Revision)
		case change.Before == nil:
			r.RemovedQueues[change.Name] = true
		default:
			r.Definitions.Queues = append(r.Definitions.Queues, *change.Before)
			r.QueueSources[change.Name] = change.SourceBefore
		}
	}
}

func (r *reverter) revertCalendars() {
	for _, change := range r.past.Replaced.Calendars {
		switch {
		case !sameJSON(calendarIn(r.catalog.Calendars, change.Name), change.After):
			r.noteTouched("calendar", change.Name, r.catalog.Calendars[change.Name].Revision)
		case change.Before == nil:
			r.RemovedCalendars[change.Name] = true
		default:
			r.Definitions.Calendars = append(r.Definitions.Calendars, *change.Before)
			r.CalendarSources[change.Name] = change.SourceBefore
		}
	}
}

func (r *reverter) revertTeams() {
	for _, change := range r.past.Replaced.Teams {
		name := task.TeamName(change.Name)
		now := teamIn(r.catalog.Teams, name)
		isAsLeft := (now == nil) == (change.After == nil) && (now == nil || len(task.DiffTeams(*now, *change.After)) == 0)
		switch {
		case !isAsLeft:
			r.noteTouched("team", change.Name, r.catalog.Teams[name].Revision)
		case change.Before == nil:
			r.RemovedTeams[name] = true
		default:
			r.Definitions.Teams = append(r.Definitions.Teams, *change.Before)
		}
	}
}

// checkUsers notes the tasks that later applies have put into a queue, or on a calendar, that would be removed.
func (r *reverter) checkUsers() {
	edited := map[job.TaskID]bool{}
	for _, edit := range r.past.Edits {
		edited[edit.ID] = true
	}
	for _, t := range r.catalog.Live {
		switch {
		case edited[t.ID]:
		case r.RemovedQueues[t.Queue]:
			r.noteTouched("task", t.Name+", which uses queue "+t.Queue, t.Revision)
		case r.RemovedCalendars[t.Calendar] && !t.FollowsParent():
			r.noteTouched("task", t.Name+", which uses calendar "+t.Calendar, t.Revision)
		}
	}
}
