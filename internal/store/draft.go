package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

// draft is an apply that has been checked and worked out, but not written.
type draft struct {
	*catalog
	Applied
	now   time.Time
	edits []edit
	// These are the queues and calendars that change.
	newQueues    []task.Queue
	newCalendars []task.Calendar
	// history holds the timelines of the retimed tasks, before the edit.
	history map[job.TaskID]cycle.Timeline
}

// unsaved stands for the id of a changed calendar.
const unsaved = -1

func (s *Store) draft(ctx context.Context, tx pgx.Tx, d *Definitions) (*draft, error) {
	stored, err := loadCatalog(ctx, tx)
	if err != nil {
		return nil, err
	}
	if d.IfRevision != nil && *d.IfRevision != stored.revision {
		return nil, Refusal(fmt.Sprintf("the tasks have changed since the plan: it saw revision %d, and the newest is %d; plan again", *d.IfRevision, stored.revision))
	}
	r := &draft{catalog: stored, Applied: Applied{
		Revision: stored.revision, Added: []string{}, Changed: []string{}, Removed: []string{}, Queues: []string{}, Calendars: []string{},
	}}
	if r.now, err = s.readClock(ctx, tx); err != nil {
		return nil, err
	}
	against := stored.context(d)
	against.Zone, against.Today, against.Node = s.zone, s.zone.Day(r.now), d.Node
	warnings, problems := d.Check(against)
	if problems != nil {
		return nil, problems
	}
	for _, q := range d.Queues {
		if old, exists := stored.queues[q.Name]; !exists || !sameJSON(old.limit, q.Limit) {
			r.newQueues, r.Queues = append(r.newQueues, q), append(r.Queues, q.Name)
		}
	}
	oldCalendars := maps.Clone(stored.calendars)
	for _, c := range d.Calendars {
		if old, exists := stored.calendars[c.Name]; !exists || !sameJSON(old.days, c.Calendar) {
			r.newCalendars, r.Calendars = append(r.newCalendars, c), append(r.Calendars, c.Name)
			stored.calendars[c.Name] = storedCalendar{unsaved, c.Calendar}
		}
	}
	r.edits = stored.diff(d.Tasks, against.Removed, &r.Applied)
	if err := checkReaders(ctx, tx, r.edits); err != nil {
		return nil, err
	}
	if d.Node != nil {
		if err := r.checkJobsPerDay(d.Node.MaxJobsPerDay, against.Today, oldCalendars); err != nil {
			return nil, err
		}
	}
	var retimed []job.TaskID
	for _, e := range r.edits {
		if e.retimed && e.version > 1 {
			retimed = append(retimed, e.id)
		}
	}
	if r.history, _, err = loadTimelines(ctx, tx, retimed); err != nil {
		return nil, err
	}
	r.Warnings = append(task.Problems{}, slices.Concat(warnings, stored.overwritten(d, r.Changed), r.oddDays(d))...)
	return r, nil
}

func (r *draft) save(ctx context.Context, tx pgx.Tx, revision Revision) error {
	if err := raiseFormat(ctx, tx, r.edits); err != nil {
		return err
	}
	if err := r.saveQueues(ctx, tx, r.newQueues); err != nil {
		return err
	}
	if err := r.saveCalendars(ctx, tx, r.newCalendars); err != nil {
		return err
	}
	return r.saveTasks(ctx, tx, r.edits, revision)
}

// edit is a new version of a task.
type edit struct {
	*task.Task
	id         job.TaskID
	version    int32
	removed    bool
	retimed    bool // it fires at other times
	refrozen   bool // its key frozen is new, or gone
	replanned  bool // its jobs not yet started must be built again
	newOverlap bool
	speltOut   bool // it only repeats a version that the first release wrote
}

// diff returns the new versions that an apply makes, and names them in a.
func (c *catalog) diff(tasks []task.Task, removed []string, a *Applied) (edits []edit) {
	given := map[string]bool{}
	next := func(t *task.Task, gone bool) edit {
		old := c.tasks[t.Name]
		if old == nil {
			c.lastTask++
			c.tasks[t.Name] = &storedTask{id: c.lastTask, removed: true}
			old = c.tasks[t.Name]
		}
		e := edit{Task: t, id: old.id, version: old.version + 1, removed: gone}
		e.retimed = old.removed != gone || old.calendar != c.calendars[t.Calendar].id || !sameJSON(old.Timing, t.Timing)
		e.replanned = e.retimed || !slices.Equal(old.Depends, t.Depends) ||
			old.Queue != t.Queue || old.Priority != t.Priority || old.Deadline != t.Deadline
		e.speltOut = old.speltOut && t == &old.Task
		e.newOverlap = old.Overlap != t.Overlap
		e.refrozen = old.Frozen != t.Frozen || old.removed && t.Frozen
		given[t.Name] = true
		return e
	}
	for i := range tasks {
		t := &tasks[i]
		switch e := next(t, false); {
		case c.tasks[t.Name].removed:
			edits, a.Added = append(edits, e), append(a.Added, t.Name)
		case e.retimed || !sameJSON(&c.tasks[t.Name].Spec, &t.Spec):
			edits, a.Changed = append(edits, e), append(a.Changed, t.Name)
		default:
			a.Unchanged++
		}
	}
	for _, name := range removed {
		edits, a.Removed = append(edits, next(&c.tasks[name].Task, true)), append(a.Removed, name)
	}
	// A changed calendar changes the tasks that use it, wherever they are defined.
	for _, t := range c.live {
		if !given[t.Name] && t.calendar != c.calendars[t.Calendar].id {
			edits, a.Changed = append(edits, next(&t.Task, false)), append(a.Changed, t.Name)
		}
	}
	return edits
}

// overwritten warns of the changed tasks that came from a source that stays, since
// two files with one name would undo each other at every apply.
func (c *catalog) overwritten(d *Definitions, changed []string) (warnings task.Problems) {
	slices.Sort(changed)
	for i, t := range d.Tasks {
		old := c.tasks[t.Name].Source
		if _, found := slices.BinarySearch(changed, t.Name); found && old != t.Source && old != "" && !d.prunes(old) {
			warnings = append(warnings, task.Problem{
				Location: task.Location(fmt.Sprintf("tasks.%d.name", i)),
				Message:  fmt.Sprintf("task %q: it replaces a task of that name from %s", t.Name, old),
			})
		}
	}
	return warnings
}
