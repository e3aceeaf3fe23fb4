package access

import (
	"slices"

	"taierd/internal/job"
	"taierd/internal/task"
)

// What a caller names must be its own. What a pattern or a filter picks is narrowed to its own, and the rest is listed,
// unless nothing would be left.

// NarrowTasks takes the tasks that some names and patterns fit.
func (c Caller) NarrowTasks(action Action, typed []string, found []job.TaskInfo) (own []job.TaskInfo, others []string, _ error) {
	if c.MayOnAll(action) {
		return found, nil, nil
	}
	for _, t := range found {
		if c.MayOn(action, t.Name) {
			own = append(own, t)
		} else {
			others = append(others, t.Name)
		}
	}
	if own == nil {
		return nil, nil, c.AuthorizeOn(action, others...)
	}
	named := map[string]bool{}
	for _, text := range typed {
		named[task.Name(text)] = true
	}
	namedOthers := slices.DeleteFunc(slices.Clone(others), func(name string) bool { return !named[name] })
	return own, others, c.AuthorizeOn(action, namedOthers...)
}

// NarrowJobs takes the jobs that were named, or else that a filter has picked.
func (c Caller) NarrowJobs(action Action, named bool, found []job.Target) (own, others []job.Target, _ error) {
	if c.MayOnAll(action) {
		return found, nil, nil
	}
	own = []job.Target{}
	for _, j := range found {
		if c.MayOn(action, j.Task) {
			own = append(own, j)
		} else {
			others = append(others, j)
		}
	}
	if named || len(own) == 0 {
		return own, nil, c.AuthorizeOn(action, job.TaskNames(others)...)
	}
	return own, others, nil
}
