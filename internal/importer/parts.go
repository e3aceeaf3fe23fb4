package importer

import (
	"encoding/json"

	"taierd/internal/task"
)

// Parts cuts an import into sets of about size bytes, which can be applied one after the other.
// Tasks that need each other, as a workflow that follows its own last run does, stay in one.
func (im *Import) Parts(size int) []task.Set {
	order, place := im.parentsFirst()
	parts := []task.Set{{Queues: im.Queues}}
	filled, reach := 0, -1
	for i, t := range order {
		if filled >= size && reach < i {
			parts, filled = append(parts, task.Set{}), 0
		}
		for _, parent := range t.Depends {
			reach = max(reach, place[parent.Task])
		}
		text, _ := json.Marshal(t) // only to measure it
		last := &parts[len(parts)-1]
		last.Tasks, filled = append(last.Tasks, *t), filled+len(text)
	}
	return parts
}

// parentsFirst also gives each task's place in that order.
func (im *Import) parentsFirst() (order []*task.Task, place map[string]int) {
	unseen, place := map[string]*task.Task{}, map[string]int{}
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
			place[name], order = len(order), append(order, t)
		}
	}
	for _, t := range im.Tasks {
		visit(t.Name)
	}
	return order, place
}
