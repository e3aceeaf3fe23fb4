package plan

import (
	"fmt"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/task"
)

// NameChange gives a stored task another name.
type NameChange struct {
	ID   job.TaskID
	Name string
}

// renameTasks carries out, in the catalog, each renamed_from that is still to take effect. The rest of the apply then
// finds the old task under its new name.
func (a *Apply) renameTasks() error {
	given := map[string]bool{}
	for i := range a.given.Tasks {
		given[task.Name(a.given.Tasks[i].Name)] = true
	}
	var problems task.Problems
	for i := range a.given.Tasks {
		name, oldName := task.Name(a.given.Tasks[i].Name), task.Name(a.given.Tasks[i].RenamedFrom)
		old, taken := a.Catalog.Tasks[oldName], a.Catalog.Tasks[name]
		isDone := taken != nil && (taken.RenamedFrom == oldName || !taken.Removed && old != nil && old.Removed)
		if old == nil || oldName == name || isDone {
			continue
		}
		refuse := func(format string, args ...any) {
			location := task.Location(fmt.Sprintf("tasks.%d.renamed_from", i))
			problems.Add(task.Problem{Location: location, Message: fmt.Sprintf("task %q: ", name) + fmt.Sprintf(format, args...)})
		}
		switch {
		case taken != nil && !taken.Removed:
			refuse("it cannot be renamed from %q, since both tasks exist; remove one of them first, or leave renamed_from out", oldName)
		case given[oldName]:
			refuse("it is renamed from %q, which these files define too; to use that name again, apply the rename first", oldName)
		default:
			a.rename(old, name)
		}
	}
	return problems.Err()
}

func (a *Apply) rename(old *StoredTask, name string) {
	if removed := a.Catalog.Tasks[name]; removed != nil { // it keeps its jobs, under a name of its own
		a.setName(removed, fmt.Sprintf("%.100s.removed-%d", name, removed.ID))
	}
	a.Result.Renamed = append(a.Result.Renamed, apitypes.Rename{From: old.Name, To: name})
	a.renamed[old.Name] = old
	a.setName(old, name)
}

func (a *Apply) setName(t *StoredTask, name string) {
	delete(a.Catalog.Tasks, t.Name)
	a.Catalog.Tasks[name] = t
	t.formerName = t.Name
	t.Name = name
	a.NameChanges = append(a.NameChanges, NameChange{ID: t.ID, Name: name})
}
