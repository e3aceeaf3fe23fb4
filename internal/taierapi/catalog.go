package taierapi

import (
	"context"
	"strconv"

	"taierd/internal/importer/taier"
	"taierd/internal/job"
	"taierd/internal/store"
)

// ownIDOffset is added to the id of a task that has none from Taier. It is above all of
// Taier's, so that an id in an old script never means another task.
const ownIDOffset = 1_000_000_000

// periodCron is Taier's periodType of a task that a cron expression schedules.
const periodCron = 5

// taierTask is a task as Taier would know it.
type taierTask struct {
	store.TaskEntry
	taierID    number
	taskType   number
	periodType number
	tenant     number     // 0 if it belongs to every tenant
	workflow   *taierTask // the workflow that it is a part of, or nil
	// start is the task whose freeze and whose parents count as this one's: a workflow's start task, or else itself.
	start *taierTask
}

// catalog holds every task that there has been.
type catalog struct {
	all    []*taierTask
	byName map[string]*taierTask
	parts  map[job.TaskID][]job.TaskID // of each workflow
}

func (c *call) loadCatalog(ctx context.Context) error {
	index, err := c.Store.TaskIndex(ctx)
	if err != nil {
		return err
	}
	c.catalog = newCatalog(index)
	return nil
}

func newCatalog(index []store.TaskEntry) *catalog {
	c := &catalog{byName: make(map[string]*taierTask, len(index)), parts: map[job.TaskID][]job.TaskID{}}
	workflows := map[number]*taierTask{}
	for _, entry := range index {
		task := newTaierTask(entry)
		c.all = append(c.all, task)
		c.byName[task.Name] = task
		if task.taskType == number(taier.Workflow) && !task.Removed {
			workflows[task.taierID] = task
		}
	}
	for _, task := range c.all {
		workflow := workflows[metaNumber(task.TaskEntry, taier.MetaWorkflow, 0)]
		if workflow == nil || task.Removed {
			continue
		}
		task.workflow = workflow
		c.parts[workflow.ID] = append(c.parts[workflow.ID], task.ID)
		// The importer adds the start task, so that is the part that has no id from Taier.
		if task.taierID > ownIDOffset {
			workflow.start = task
		}
	}
	return c
}

// newTaierTask reads what the importer left in a task's meta. A task that was
// not imported passes for a virtual or a shell task, with a cron expression.
func newTaierTask(entry store.TaskEntry) *taierTask {
	defaultType := taier.Shell
	if entry.Virtual {
		defaultType = taier.Virtual
	}
	task := &taierTask{
		TaskEntry:  entry,
		taierID:    metaNumber(entry, taier.MetaID, ownIDOffset+number(entry.ID)),
		taskType:   metaNumber(entry, taier.MetaType, number(defaultType)),
		periodType: metaNumber(entry, taier.MetaPeriod, periodCron),
		tenant:     metaNumber(entry, taier.MetaTenant, 0),
	}
	task.start = task
	return task
}

func metaNumber(entry store.TaskEntry, key string, fallback number) number {
	value, err := strconv.ParseInt(entry.Meta[key], 10, 64)
	if err != nil {
		return fallback
	}
	return number(value)
}

// named returns a task by its name. One that was applied since the catalog was loaded is returned blank.
func (c *catalog) named(name string) *taierTask {
	if task := c.byName[name]; task != nil {
		return task
	}
	blank := &taierTask{}
	blank.start = blank
	return blank
}

func (c *catalog) isWorkflow(id job.TaskID) bool { return c.parts[id] != nil }

// find returns tasks by Taier's ids. It refuses an id that two tasks have, as after one was copied with its meta.
func (c *catalog) find(ids []number) ([]*taierTask, error) {
	if len(ids) == 0 {
		return nil, fail(noSuchTask, "no task is given")
	}
	byID := map[number][]*taierTask{}
	for _, task := range c.all {
		if !task.Removed {
			byID[task.taierID] = append(byID[task.taierID], task)
		}
	}
	var found []*taierTask
	for _, id := range ids {
		matches := byID[id]
		if len(matches) == 0 {
			return nil, fail(noSuchTask, "no task has the id %d; queryTasks lists them", id)
		}
		if len(matches) > 1 {
			return nil, fail(unknownError, "%s and %s both have %s: %d in their meta",
				matches[0].Name, matches[1].Name, taier.MetaID, id)
		}
		found = append(found, matches[0])
	}
	return found, nil
}
