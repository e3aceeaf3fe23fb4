package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"taierd/internal/access"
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
	Edits        []TaskEdit
	Queues       []task.Queue
	Calendars    []task.Calendar
	Teams        []task.Team
	RemovedTeams []task.TeamName
	Assignments  []Assignment
	NameChanges  []NameChange // in the order in which to make them
	// The new sources of the queues and calendars that pass to another, whether or not they change.
	QueueSources, CalendarSources map[string]string
	// BackEdges are those of all tasks, after the apply.
	BackEdges []task.BackEdge

	given                   *apitypes.Definitions
	teamsBefore, teamsAfter *access.Teams
	context                 ApplyContext
	oldCalendars            map[string]StoredCalendar
	history                 map[job.TaskID]cycle.Timeline   // before the edit
	schedules               map[scheduleKey]*cycle.Schedule // after the edit
	handovers               map[job.TaskID]handover
	lookahead               lookahead
	renamed                 map[string]*StoredTask // by their former names
}

// ApplyContext is where and when an apply happens.
type ApplyContext struct {
	Now  time.Time
	Zone cycle.Zone // the cluster's
	// Node is what the node that takes the apply offers, and allows. If it is nil, none of that is checked.
	Node *task.Node
	// Owned holds the names that the caller may define. Only one who owns all prunes teams.
	Owned access.Owned
	// Yields leaves alone what a named source has applied, where another apply would be refused.
	Yields bool
	Revert Revert
}

// TaskEdit is a new version of a task.
type TaskEdit struct {
	*task.Task
	ID      job.TaskID
	Version int32
	Removed bool
	Follows bool // the apply does not define it, but changes its parent or its calendar

	Retimed          bool // it fires at other times
	Added            bool // it is new, or was removed
	Replanned        bool // its jobs that have not started must be built again
	FrozenChanged    bool // the edit adds `frozen: true`, or takes it away
	OverlapChanged   bool
	HasFirstDefaults bool // it repeats a version of the first release, with that release's defaults written out
}

// unsavedCalendar stands for the id of a changed calendar.
const unsavedCalendar = -1

// NewApply checks definitions against a catalog, which it uses up. If they have problems, the error is a task.Problems.
// AuthorizeDefinitions must have passed. CheckReaders, CheckJobLimit, SetBuilt and SetResults come next.
func NewApply(catalog *Catalog, d *apitypes.Definitions, context ApplyContext) (*Apply, error) {
	if strings.ContainsRune(d.Source, 0) {
		return nil, refusal.Invalid("source holds a NUL character")
	}
	a := &Apply{
		Catalog: catalog, given: d, context: context, oldCalendars: maps.Clone(catalog.Calendars),
		schedules: map[scheduleKey]*cycle.Schedule{}, handovers: map[job.TaskID]handover{}, renamed: map[string]*StoredTask{},
		QueueSources: map[string]string{}, CalendarSources: map[string]string{},
	}
	a.Result = apitypes.ApplyResult{
		Revision: catalog.Revision, Warnings: task.Problems{}, Renamed: []apitypes.Rename{},
		Added: []string{}, Changed: []string{}, Removed: []string{}, Queues: []string{}, Calendars: []string{},
	}
	a.teamsBefore = access.NewTeams(catalog.AllTeams()...)
	if err := a.checkRevision(); err != nil {
		return nil, err
	}
	if context.Yields {
		a.yieldToOwners()
	}
	if err := a.renameTasks(); err != nil {
		return nil, err
	}

	against, spared := catalog.untouchedBy(d, context.Owned, &context.Revert)
	against.Stored.Teams = a.untouchedTeams()
	against.TeamOf = a.teamsBefore.OwnerOf
	against.KeptSources = a.keptSources()
	against.Zone = context.Zone
	against.Today = context.Zone.Day(context.Now)
	against.Node = context.Node
	warnings, problems := d.Check(against)
	a.teamsAfter = access.NewTeams(slices.Concat(against.Stored.Teams, d.Teams)...)
	// A broken limit comes first, since the node offers only what the caller's teams have, and would call the rest unknown.
	if violations := a.checkLimits(); violations != nil {
		return nil, violations
	}
	if problems != nil {
		return nil, problems
	}

	if err := a.checkOwners(); err != nil {
		return nil, err
	}
	a.Result.Warnings = append(a.Result.Warnings, warnings...)
	a.warnOfSparedTasks(spared)
	a.BackEdges = d.BackEdges(&against.Stored)
	a.diffQueues()
	a.diffCalendars()
	a.finishRevert()
	a.diffTasks(against)
	a.warnOfReplacedTasks()
	if err := a.workOutTeams(against.Stored.Tasks); err != nil {
		return nil, err
	}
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
			a.Catalog.Calendars[calendar.Name] = StoredCalendar{ID: unsavedCalendar, Days: calendar.Calendar, Source: old.Source}
		}
	}
}

// finishRevert does what a revert's definitions cannot say. NewRevert has made sure that no task needs what it removes.
func (a *Apply) finishRevert() {
	revert := &a.context.Revert
	if revert.Of == 0 {
		return
	}
	a.QueueSources = revert.QueueSources
	a.CalendarSources = revert.CalendarSources
	a.Result.RemovedQueues = slices.Sorted(maps.Keys(revert.RemovedQueues))
	a.Result.RemovedCalendars = slices.Sorted(maps.Keys(revert.RemovedCalendars))
}

func (a *Apply) diffTasks(against task.Context) {
	for i := range a.given.Tasks {
		t := &a.given.Tasks[i]
		old := a.Catalog.findOrAdd(t.Name)
		edit := a.nextVersion(old, t, false)
		switch {
		case old.Removed:
			a.addEdit(edit, &a.Result.Added)
		case edit.Retimed || old.formerName != "" || !sameJSON(&old.Spec, &t.Spec):
			a.addEdit(edit, &a.Result.Changed)
		default:
			a.Result.Unchanged++
		}
	}
	for _, name := range against.Removed {
		old := a.Catalog.Tasks[name]
		a.addEdit(a.nextVersion(old, &old.Task, true), &a.Result.Removed)
	}
	// Tasks follow their calendars, their patterns, and their parents' names and schedules, wherever they are defined.
	for i := range against.Stored.Tasks {
		t := &against.Stored.Tasks[i]
		old := a.Catalog.Tasks[t.Name]
		newCalendar := old.CalendarID != a.Catalog.Calendars[t.Calendar].ID
		if newCalendar || !slices.Equal(old.Depends, t.Depends) || t.FollowsParent() && !sameJSON(old.Fires(), t.Fires()) {
			edit := a.nextVersion(old, t, false)
			edit.HasFirstDefaults = old.HasFirstDefaults
			edit.Follows = true
			a.addEdit(edit, &a.Result.Changed)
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
	edit.Retimed = old.Removed != removed || newCalendar || !sameJSON(old.Fires(), t.Fires())
	edit.Added = old.Removed
	edit.Replanned = edit.Retimed || !slices.Equal(old.Depends, t.Depends) ||
		old.Queue != t.Queue || old.Priority != t.Priority || old.Deadline != t.Deadline
	edit.FrozenChanged = old.Frozen != t.Frozen || old.Removed && t.Frozen
	if slices.Contains(a.context.Revert.StayFrozen, old.ID) {
		edit.FrozenChanged = false
	}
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
	if a.Teams != nil {
		format = task.SecondFormat
		because = "it defines teams"
	}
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
	if len(olderNodes) == 0 { // which spares a look at every task
		return nil
	}
	_, because := a.newestFormat()
	return refuseForOlderNodes(because+", which an older taierd would misread;", olderNodes)
}

// CheckTokenReaders refuses a narrowed token, or one that expires, if there are nodes that know of neither.
func CheckTokenReaders(olderNodes []string) error {
	return refuseForOlderNodes("an older taierd would misread this token;", olderNodes)
}

// CheckSteeringReaders refuses a hold or an override, if there are nodes that would start jobs in spite of it.
func CheckSteeringReaders(olderNodes []string) error {
	return refuseForOlderNodes("an older taierd would ignore this;", olderNodes)
}

// refuseForOlderNodes returns nil if there are none. Its advice follows the problem in one sentence.
func refuseForOlderNodes(problem string, olderNodes []string) error {
	if len(olderNodes) == 0 {
		return nil
	}
	return refusal.Conflict(problem + " first upgrade or stop these nodes: " + words.List(olderNodes, 10))
}

// Assumed returns the times that count as succeeded, up to when the apply was planned.
func (a *Apply) Assumed() (spans []job.TaskSpan) {
	for _, id := range a.EditedTasks(a.assumesDone) {
		spans = append(spans, job.TaskSpan{Task: id, Span: cycle.Span{To: a.context.Now}})
	}
	return spans
}

// AssumedSince returns the rest of those, for an apply that takes effect at a later time.
func (a *Apply) AssumedSince(now time.Time) (spans []job.TaskSpan) {
	meanwhile := cycle.Span{From: a.context.Now, To: now}
	for _, id := range a.EditedTasks(a.assumesDone) {
		if _, fired := a.lookahead.after[id].Newest().Last(meanwhile.From, meanwhile.To); fired {
			spans = append(spans, job.TaskSpan{Task: id, Span: meanwhile})
		}
	}
	return spans
}

// assumesDone holds for a task that is added, or that gets its first schedule, by an apply that assumes so.
func (a *Apply) assumesDone(edit TaskEdit) bool {
	return a.given.AssumeDone && edit.IsScheduled() && (edit.Added || !a.Catalog.Tasks[edit.Name].IsScheduled())
}
