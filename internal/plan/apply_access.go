package plan

import (
	"cmp"
	"fmt"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/refusal"
	"taierd/internal/task"
)

// AuthorizeDefinitions refuses definitions that would change what the caller may not, or show it in a plan.
// Anyone may repeat a queue or a calendar as it is.
func AuthorizeDefinitions(by access.Caller, action access.Action, catalog *Catalog, d *apitypes.Definitions) error {
	if by.MayOnAll(action) {
		return nil
	}
	if len(d.Teams) > 0 {
		return refusal.Forbidden("teams are applied by an admin; keep them in a file that this apply does not read")
	}
	var queues, calendars, tasks []string
	for _, queue := range d.Queues {
		name := task.Name(queue.Name)
		if old, exists := catalog.Queues[name]; !exists || !sameJSON(old.Limit, queue.Limit) {
			queues = append(queues, name)
		}
	}
	for _, calendar := range d.Calendars {
		name := task.Name(calendar.Name)
		if old, exists := catalog.Calendars[name]; !exists || !sameJSON(old.Days, calendar.Calendar) {
			calendars = append(calendars, name)
		}
	}
	for i := range d.Tasks {
		name, oldName := task.Name(d.Tasks[i].Name), task.Name(d.Tasks[i].RenamedFrom)
		tasks = append(tasks, name)
		stored := catalog.Tasks[name]
		if oldName != "" && (stored == nil || stored.RenamedFrom != oldName) { // an admin may have made that rename
			tasks = append(tasks, oldName)
		}
	}

	authorize := func(section string, names []string) error {
		// What is no name belongs to nobody, and the checks say what is wrong with it.
		names = slices.DeleteFunc(names, func(name string) bool { return !by.MayOn(action, name) && !task.IsName(name) })
		if err := by.AuthorizeOn(action, names...); err != nil {
			return fmt.Errorf("%s: %w", section, err)
		}
		return nil
	}
	return cmp.Or(authorize("tasks", tasks), authorize("queues", queues), authorize("calendars", calendars))
}

// checkLimits holds each given task to its team, whoever applies it.
func (a *Apply) checkLimits() (problems task.Problems) {
	if a.teamsAfter.IsEmpty() {
		return nil
	}
	for i := range a.given.Tasks {
		spec := &a.given.Tasks[i].Spec
		for _, v := range access.Violations(a.teamsAfter.Find(a.teamsAfter.OwnerOf(spec.Name)), spec) {
			location := task.Location(fmt.Sprintf("tasks.%d.%s", i, v.Field))
			if !problems.Add(task.Problem{Location: location, Message: fmt.Sprintf("task %.128q: %s", spec.Name, v.Message)}) {
				return problems
			}
		}
	}
	return problems
}
