package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"taierd/internal/task"
	"taierd/internal/words"
)

// A named source owns what it has applied. Otherwise two teams that chose one name would undo each other at every
// apply, and a prune of either would remove it. A path is no such owner, since it varies from one machine to the next.

// Source returns the named source of the apply's queues and calendars, or nothing if it has none.
func (a *Apply) Source() string {
	sources := map[string]bool{}
	for i := range a.given.Tasks {
		sources[a.given.Tasks[i].Source] = true
	}
	for _, pruned := range a.given.Prune {
		sources[pruned] = true
	}
	source := a.given.Source
	if source == "" && len(sources) == 1 {
		source = slices.Collect(maps.Keys(sources))[0]
	}
	if !task.IsNamedSource(source) {
		return ""
	}
	return source
}

// belongsToOther reports whether the apply would take from an owner what it defines under some source.
func (a *Apply) belongsToOther(owner, source string) bool {
	return task.IsNamedSource(owner) && owner != source && !a.given.TakeOver && !prunes(a.given, owner)
}

// keptSources returns the owners of the tasks that the apply repeats from a path. Those stay their owners'.
func (a *Apply) keptSources() map[string]string {
	kept := map[string]string{}
	for i := range a.given.Tasks {
		t := &a.given.Tasks[i]
		old := a.Catalog.Tasks[task.Name(t.Name)]
		if old != nil && !old.Removed && !task.IsNamedSource(t.Source) && a.belongsToOther(old.Source, t.Source) {
			kept[old.Name] = old.Source
		}
	}
	return kept
}

// checkOwners refuses to replace what another named source has applied. To repeat a queue or a calendar as it is
// replaces nothing, and neither does repeating a task from a path. Those keep their owners.
func (a *Apply) checkOwners() error {
	var problems task.Problems
	refuse := func(section string, index int, name, owner string) {
		problems.Add(task.Problem{
			Location: task.Location(fmt.Sprintf("%s.%d.name", section, index)),
			Message: fmt.Sprintf("%s %q: the source %q has applied one of that name; rename this one, or give --take-over to replace that",
				strings.TrimSuffix(section, "s"), name, owner),
		})
	}
	source := a.Source()
	for i, queue := range a.given.Queues {
		old := a.Catalog.Queues[queue.Name]
		if !a.belongsToOther(old.Source, source) {
			a.claim(a.QueueSources, queue.Name, old.Source, source)
		} else if !sameJSON(old.Limit, queue.Limit) {
			refuse("queues", i, queue.Name, old.Source)
		}
	}
	for i, calendar := range a.given.Calendars {
		old := a.Catalog.Calendars[calendar.Name]
		if !a.belongsToOther(old.Source, source) {
			a.claim(a.CalendarSources, calendar.Name, old.Source, source)
		} else if !sameJSON(old.Days, calendar.Calendar) {
			refuse("calendars", i, calendar.Name, old.Source)
		}
	}
	for i := range a.given.Tasks {
		t := &a.given.Tasks[i]
		old := a.Catalog.Tasks[t.Name]
		switch {
		case old == nil || old.Removed || !a.belongsToOther(old.Source, t.Source):
		case !task.IsNamedSource(t.Source) && sameJSON(&old.Spec, &t.Spec):
			t.Source = old.Source
		default:
			refuse("tasks", i, cmp.Or(old.formerName, t.Name), old.Source)
		}
	}
	return problems.Err()
}

func (a *Apply) claim(sources map[string]string, name, owner, source string) {
	if owner != source && a.context.Owned.Has(name) {
		sources[name] = source
	}
}

// yieldToOwners puts the stored definitions in place of those given that a named source owns. A node that applies its
// own files at its start must not fail for their sake.
func (a *Apply) yieldToOwners() {
	var kept []string
	for i, team := range a.given.Teams {
		if old := a.Catalog.Teams[task.TeamName(task.Name(string(team.Name)))]; task.IsNamedSource(old.Source) {
			a.given.Teams[i] = old.Team
			kept = append(kept, string(team.Name))
		}
	}
	for i, queue := range a.given.Queues {
		if old := a.Catalog.Queues[task.Name(queue.Name)]; task.IsNamedSource(old.Source) {
			a.given.Queues[i].Limit = old.Limit
			kept = append(kept, queue.Name)
		}
	}
	for i, calendar := range a.given.Calendars {
		if old := a.Catalog.Calendars[task.Name(calendar.Name)]; task.IsNamedSource(old.Source) {
			a.given.Calendars[i].Calendar = old.Days
			kept = append(kept, calendar.Name)
		}
	}
	for i, t := range a.given.Tasks {
		if old := a.Catalog.Tasks[task.Name(t.Name)]; old != nil && !old.Removed && task.IsNamedSource(old.Source) {
			a.given.Tasks[i] = task.Task{Spec: old.AsWritten(), Source: old.Source}
			a.given.Tasks[i].Depends = slices.Clone(a.given.Tasks[i].Depends)
			kept = append(kept, t.Name)
		}
	}
	if kept != nil {
		a.warn("a named source has applied these, so they are left as they are: %s", words.List(kept, 10))
	}
}
