package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Apply is an apply that has been checked and worked out, but not written.
type Apply struct {
	// Catalog already has ids for the new tasks, and the days of the changed calendars.
	Catalog *Catalog
	// Result has the revision from before the apply.
	Result apitypes.ApplyResult

	// What is to be written.
	Edits     []TaskEdit
	Queues    []task.Queue
	Calendars []task.Calendar

	given        *apitypes.Definitions
	context      ApplyContext
	oldCalendars map[string]StoredCalendar
	history      map[job.TaskID]cycle.Timeline // of the retimed tasks, before the edit
}

// ApplyContext is where and when an apply happens.
type ApplyContext struct {
	Now  time.Time
	Zone cycle.Zone // the cluster's
	// Node is what the node that takes the apply offers, and allows. If it is nil, none of that is checked.
	Node *task.Node
}

// TaskEdit is a new version of a task.
type TaskEdit struct {
	*task.Task
	ID      job.TaskID
	Version int32
	Removed bool

	Retimed          bool // it fires at other times
	Replanned        bool // its jobs that have not started must be built again
	FrozenChanged    bool // the edit adds `frozen: true`, or takes it away
	OverlapChanged   bool
	HasFirstDefaults bool // it repeats a version of the first release, with that release's defaults written out
}

// unsavedCalendar stands for the id of a changed calendar.
const unsavedCalendar = -1

// NewApply checks definitions against a catalog, which it uses up. If they have problems, the error is a task.Problems.
// CheckReaders, CheckJobLimit and SetHistory come next.
func NewApply(catalog *Catalog, d *apitypes.Definitions, context ApplyContext) (*Apply, error) {
	if d.IfRevision != nil && *d.IfRevision != catalog.Revision {
		return nil, refusal.Conflict(fmt.Sprintf(
			"the tasks have changed since the plan: it saw revision %d, and the newest is %d; plan again",
			*d.IfRevision, catalog.Revision))
	}
	against := catalog.untouchedBy(d)
	against.Zone = context.Zone
	against.Today = context.Zone.Day(context.Now)
	against.Node = context.Node
	warnings, problems := d.Check(against)
	if problems != nil {
		return nil, problems
	}

	a := &Apply{Catalog: catalog, given: d, context: context, oldCalendars: maps.Clone(catalog.Calendars)}
	a.Result = apitypes.ApplyResult{
		Revision: catalog.Revision, Warnings: append(task.Problems{}, warnings...),
		Added: []string{}, Changed: []string{}, Removed: []string{}, Queues: []string{}, Calendars: []string{},
	}
	a.diffQueues()
	a.diffCalendars()
	a.diffTasks(against.Removed)
	a.warnOfReplacedTasks()
	return a, nil
}

// asJSON encodes a part of some definitions, which cannot fail.
func asJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func sameJSON[T any](a, b T) bool { return asJSON(a) == asJSON(b) }

func (a *Apply) diffQueues() {
	for _, queue := range a.given.Queues {
		old, exists := a.Catalog.Queues[queue.Name]
		if !exists || !sameJSON(old.Limit, queue.Limit) {
			a.Queues = append(a.Queues, queue)
			a.Result.Queues = append(a.Result.Queues, queue.Name)
		}
	}
}

func (a *Apply) diffCalendars() {
	for _, calendar := range a.given.Calendars {
		old, exists := a.Catalog.Calendars[calendar.Name]
		if !exists || !sameJSON(old.Days, calendar.Calendar) {
			a.Calendars = append(a.Calendars, calendar)
			a.Result.Calendars = append(a.Result.Calendars, calendar.Name)
			a.Catalog.Calendars[calendar.Name] = StoredCalendar{ID: unsavedCalendar, Days: calendar.Calendar}
		}
	}
}

func (a *Apply) diffTasks(removed []string) {
	seen := map[string]bool{}
	for i := range a.given.Tasks {
		t := &a.given.Tasks[i]
		seen[t.Name] = true
		old := a.Catalog.findOrAdd(t.Name)
		edit := a.nextVersion(old, t, false)
		switch {
		case old.Removed:
			a.addEdit(edit, &a.Result.Added)
		case edit.Retimed || !sameJSON(&old.Spec, &t.Spec):
			a.addEdit(edit, &a.Result.Changed)
		default:
			a.Result.Unchanged++
		}
	}
	for _, name := range removed {
		seen[name] = true
		old := a.Catalog.Tasks[name]
		a.addEdit(a.nextVersion(old, &old.Task, true), &a.Result.Removed)
	}
	// A changed calendar changes the tasks that use it, wherever they are defined.
	for _, old := range a.Catalog.Live {
		if !seen[old.Name] && old.CalendarID != a.Catalog.Calendars[old.Calendar].ID {
			a.addEdit(a.nextVersion(old, &old.Task, false), &a.Result.Changed)
		}
	}
	slices.Sort(a.Result.Changed)
}

func (a *Apply) addEdit(edit TaskEdit, names *[]string) {
	a.Edits = append(a.Edits, edit)
	*names = append(*names, edit.Name)
}

func (a *Apply) nextVersion(old *StoredTask, t *task.Task, removed bool) TaskEdit {
	edit := TaskEdit{Task: t, ID: old.ID, Version: old.Version + 1, Removed: removed}
	newCalendar := old.CalendarID != a.Catalog.Calendars[t.Calendar].ID
	edit.Retimed = old.Removed != removed || newCalendar || !sameJSON(old.Timing, t.Timing)
	edit.Replanned = edit.Retimed || !slices.Equal(old.Depends, t.Depends) ||
		old.Queue != t.Queue || old.Priority != t.Priority || old.Deadline != t.Deadline
	edit.FrozenChanged = old.Frozen != t.Frozen || old.Removed && t.Frozen
	edit.OverlapChanged = old.Version > 0 && old.Overlap != t.Overlap
	edit.HasFirstDefaults = old.HasFirstDefaults && t == &old.Task
	return edit
}

// EditedTasks returns the tasks whose edits meet a condition.
func (a *Apply) EditedTasks(wanted func(TaskEdit) bool) []job.TaskID {
	ids := []job.TaskID{}
	for _, edit := range a.Edits {
		if wanted(edit) {
			ids = append(ids, edit.ID)
		}
	}
	return ids
}

// Format returns the task format that a node must read in order to run the edited tasks.
func (a *Apply) Format() task.Format {
	format, _ := a.newestFormat()
	return format
}

func (a *Apply) newestFormat() (format task.Format, because string) {
	for _, edit := range a.Edits {
		if needed, key := edit.Format(); needed > format && !edit.Removed {
			format = needed
			because = fmt.Sprintf("task %q uses %s", edit.Name, key)
		}
	}
	return format, because
}

// CheckReaders refuses the apply if there are nodes that do not read its Format.
func (a *Apply) CheckReaders(olderNodes []string) error {
	if len(olderNodes) == 0 {
		return nil
	}
	_, because := a.newestFormat()
	return refusal.Conflict(fmt.Sprintf("%s, which an older taierd would misread; first upgrade or stop these nodes: %s",
		because, words.List(olderNodes, 10)))
}

// SetHistory takes the stored timelines of the retimed tasks, and adds the warnings that depend on them.
func (a *Apply) SetHistory(timelines map[job.TaskID]cycle.Timeline) {
	a.history = timelines
	a.warnOfRunsToday()
}

// timelineAfter returns a retimed task's timeline after its edit.
func (a *Apply) timelineAfter(edit TaskEdit) cycle.Timeline {
	era := cycle.Era{
		From:     a.context.Now,
		Schedule: schedule(edit.Timing, edit.Calendar, a.Catalog.Calendars),
		Removed:  edit.Removed,
	}
	return append(slices.Clone(a.history[edit.ID]), era)
}
