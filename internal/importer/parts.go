package importer

import (
	"encoding/json"

	"taierd/internal/task"
)

// Parts cuts an import into sets of about size bytes, which can be applied one after the other.
// Tasks that need each other, as a workflow that follows its own last run does, stay in one.
func (im *Import) Parts(size int) []task.Set {
	order, position := im.parentsFirst()
	parts := []task.Set{{Queues: im.Queues}}
	partBytes := 0
	lastNeeded := -1 // the position of the last task that any task so far depends on
	for i, t := range order {
		if partBytes >= size && lastNeeded < i {
			parts = append(parts, task.Set{})
			partBytes = 0
		}
		for _, parent := range t.Depends {
			lastNeeded = max(lastNeeded, position[parent.Task])
		}
		text, _ := json.Marshal(t) // only to measure it
		last := &parts[len(parts)-1]
		last.Tasks = append(last.Tasks, *t)
		partBytes += len(text)
	}
	return parts
}

// parentsFirst orders the tasks so that each follows its parents, as far as loops allow. It also gives their positions.
func (im *Import) parentsFirst() (order []*task.Task, position map[string]int) {
	position = map[string]int{}
	unseen := map[string]*task.Task{}
	for i := range im.Tasks {
		unseen[im.Tasks[i].Name] = &im.Tasks[i]
	}
	var visit func(name string)
	visit = func(name string) {
		if t := unseen[name]; t != nil {
			delete(unseen, name)
			for _, parent := range t.Depends {
				visit(parent.Task)
			}
			position[name] = len(order)
			order = append(order, t)
		}
	}
	for _, t := range im.Tasks {
		visit(t.Name)
	}
	return order, position
}
