package plan

import (
	"taierd/internal/job"
	"taierd/internal/task"
)

// Replaced is what a revert needs to know of an apply, besides its tasks' versions. Its JSON is stored with the apply.
type Replaced struct {
	Queues    []Replacement[task.Queue]    `json:"queues,omitempty"`
	Calendars []Replacement[task.Calendar] `json:"calendars,omitempty"`
	Teams     []Replacement[task.Team]     `json:"teams,omitempty"`
	// Sources are those of the tasks that passed from, or to, a named source.
	Sources map[job.TaskID]SourceChange `json:"sources,omitempty"`
	// Followers got a version only for the sake of a parent or a calendar. They follow a revert in the same way.
	Followers []job.TaskID `json:"followers,omitempty"`
	// AlreadyFrozen got `frozen: true` while a person's freeze held. The store fills that in.
	AlreadyFrozen []job.TaskID `json:"already_frozen,omitempty"`
}

// Replacement is one queue, calendar or team, before and after. Nil stands for none.
type Replacement[T task.Queue | task.Calendar | task.Team] struct {
	Name         string `json:"name"`
	Before       *T     `json:"before"`
	After        *T     `json:"after"`
	SourceBefore string `json:"source_before,omitempty"`
}

// SourceChange is a task's source, before and after.
type SourceChange struct {
	Before string `json:"before"`
	After  string `json:"after"`
}

// Replaced returns what the apply overwrites.
func (a *Apply) Replaced() Replaced {
	r := Replaced{Sources: map[job.TaskID]SourceChange{}, Followers: a.EditedTasks(func(e TaskEdit) bool { return e.Follows })}
	replaceQueue := func(name string, after *task.Queue) {
		old := a.Catalog.Queues
		change := Replacement[task.Queue]{Name: name, Before: queueIn(old, name), After: after, SourceBefore: old[name].Source}
		r.Queues = append(r.Queues, change)
	}
	replaceCalendar := func(name string, after *task.Calendar) {
		old := a.oldCalendars
		change := Replacement[task.Calendar]{Name: name, Before: calendarIn(old, name), After: after, SourceBefore: old[name].Source}
		r.Calendars = append(r.Calendars, change)
	}
	replaceTeam := func(name task.TeamName, after *task.Team) {
		r.Teams = append(r.Teams, Replacement[task.Team]{Name: string(name), Before: teamIn(a.Catalog.Teams, name), After: after})
	}
	for _, queue := range a.Queues {
		replaceQueue(queue.Name, &queue)
	}
	for _, name := range a.Result.RemovedQueues {
		replaceQueue(name, nil)
	}
	for _, calendar := range a.Calendars {
		replaceCalendar(calendar.Name, &calendar)
	}
	for _, name := range a.Result.RemovedCalendars {
		replaceCalendar(name, nil)
	}
	for _, team := range a.Teams {
		replaceTeam(team.Name, &team)
	}
	for _, name := range a.RemovedTeams {
		replaceTeam(name, nil)
	}
	for i := range a.given.Tasks {
		t := &a.given.Tasks[i]
		old := a.Catalog.Tasks[t.Name]
		if !old.Removed && old.Source != t.Source && (task.IsNamedSource(old.Source) || task.IsNamedSource(t.Source)) {
			r.Sources[old.ID] = SourceChange{Before: old.Source, After: t.Source}
		}
	}
	return r
}

func queueIn(queues map[string]StoredQueue, name string) *task.Queue {
	if stored, exists := queues[name]; exists {
		return &task.Queue{Name: name, Limit: stored.Limit}
	}
	return nil
}

func calendarIn(calendars map[string]StoredCalendar, name string) *task.Calendar {
	if stored, exists := calendars[name]; exists {
		return &task.Calendar{Name: name, Calendar: stored.Days}
	}
	return nil
}

func teamIn(teams map[task.TeamName]StoredTeam, name task.TeamName) *task.Team {
	if stored, exists := teams[name]; exists {
		return &stored.Team
	}
	return nil
}
