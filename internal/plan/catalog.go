package plan

import (
	"maps"
	"slices"
	"strings"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

// Catalog is every stored definition.
type Catalog struct {
	Revision  apitypes.Revision
	Tasks     map[string]*StoredTask // removed ones too
	Live      []*StoredTask          // by name
	Queues    map[string]StoredQueue
	Calendars map[string]StoredCalendar
	Teams     map[task.TeamName]StoredTeam

	lastTask job.TaskID
}

// StoredTask is the newest version of a task.
type StoredTask struct {
	task.Task
	ID         job.TaskID
	Version    int32
	Revision   apitypes.Revision // of that version
	Removed    bool
	CalendarID int32 // 0 for none
	// HasFirstDefaults says that the first release wrote it, and that its defaults have been written into it.
	HasFirstDefaults bool
	// formerName is set if the apply in hand renames it.
	formerName string
}

// StoredQueue is a queue.
type StoredQueue struct {
	ID       job.QueueID
	Limit    *int32
	Source   string // empty unless a named source applied it
	Revision apitypes.Revision
}

// StoredCalendar is the newest version of a calendar.
type StoredCalendar struct {
	ID       int32
	Days     cycle.Calendar
	Source   string // empty unless a named source applied it
	Revision apitypes.Revision
}

// StoredTeam is a team.
type StoredTeam struct {
	task.Team
	Revision apitypes.Revision
}

// NewCatalog returns a catalog with no definitions.
func NewCatalog() *Catalog {
	return &Catalog{
		Tasks: map[string]*StoredTask{}, Queues: map[string]StoredQueue{}, Calendars: map[string]StoredCalendar{},
		Teams: map[task.TeamName]StoredTeam{},
	}
}

// AllTeams returns them by name.
func (c *Catalog) AllTeams() (teams []task.Team) {
	for _, name := range slices.Sorted(maps.Keys(c.Teams)) {
		teams = append(teams, c.Teams[name].Team)
	}
	return teams
}

// AddTask adds a stored task. Tasks must be added in the order of their names.
func (c *Catalog) AddTask(t *StoredTask) {
	c.Tasks[t.Name] = t
	c.lastTask = max(c.lastTask, t.ID)
	if !t.Removed {
		c.Live = append(c.Live, t)
	}
}

// findOrAdd returns a task. One that is new gets its id, and counts as removed until it is saved.
func (c *Catalog) findOrAdd(name string) *StoredTask {
	if c.Tasks[name] == nil {
		c.lastTask++
		c.Tasks[name] = &StoredTask{ID: c.lastTask, Removed: true}
	}
	return c.Tasks[name]
}

// schedule returns the schedule of a timing, with the calendar of that name if there is one.
func schedule(timing cycle.Timing, calendarName string, calendars map[string]StoredCalendar) *cycle.Schedule {
	if calendar, exists := calendars[calendarName]; exists {
		return cycle.NewSchedule(timing, &calendar.Days)
	}
	return cycle.NewSchedule(timing, nil)
}

// prunes reports whether an apply removes the tasks of a source that it leaves out.
func prunes(d *apitypes.Definitions, source string) bool {
	return slices.ContainsFunc(d.Prune, func(root string) bool {
		folder := strings.TrimSuffix(root, "/") + "/"
		return source == root || root != "" && strings.HasPrefix(source, folder)
	})
}

// untouchedBy returns what some definitions are checked against: all that they neither replace nor prune.
// It also names the tasks that a prune spares, since the caller does not own them.
func (c *Catalog) untouchedBy(d *apitypes.Definitions, owned access.Owned, revert *Revert) (against task.Context, spared []string) {
	given := map[string]bool{}
	for i := range d.Tasks {
		given[task.Name(d.Tasks[i].Name)] = true
	}
	var untouched []*task.Task
	for _, t := range c.Live {
		switch {
		case given[t.Name]:
		case !prunes(d, t.Source) && !revert.RemovedTasks[t.Name]:
			untouched = append(untouched, &t.Task)
		case owned.Has(t.Name):
			against.Removed = append(against.Removed, t.Name)
		default:
			spared = append(spared, t.Name)
			untouched = append(untouched, &t.Task)
		}
	}
	// A task is large, and a slice that grows to 200,000 of them takes five times its size on the way.
	against.Stored.Tasks = make([]task.Task, len(untouched))
	for i, t := range untouched {
		against.Stored.Tasks[i] = *t
	}
	for name := range c.Queues {
		against.Stored.Queues = append(against.Stored.Queues, task.Queue{Name: name})
	}
	for name, calendar := range c.Calendars {
		against.Stored.Calendars = append(against.Stored.Calendars, task.Calendar{Name: name, Calendar: calendar.Days})
	}
	return against, spared
}

// Export returns tasks together with the queues and calendars that they use, and any more that are wanted.
func (c *Catalog) Export(tasks []task.Task, alsoWanted func(name string) bool) task.Set {
	usedQueues, usedCalendars := map[string]bool{}, map[string]bool{}
	for i := range tasks {
		usedQueues[tasks[i].Queue] = true
		usedCalendars[tasks[i].Calendar] = true
	}
	set := task.Set{Tasks: tasks}
	for _, name := range slices.Sorted(maps.Keys(c.Queues)) {
		limit := c.Queues[name].Limit
		needsNoDefinition := name == task.DefaultQueue && limit == nil
		if (alsoWanted(name) || usedQueues[name]) && !needsNoDefinition {
			set.Queues = append(set.Queues, task.Queue{Name: name, Limit: limit})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Calendars)) {
		if alsoWanted(name) || usedCalendars[name] {
			set.Calendars = append(set.Calendars, task.Calendar{Name: name, Calendar: c.Calendars[name].Days})
		}
	}
	return set
}
