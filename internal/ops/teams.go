package ops

import (
	"context"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/store"
)

// findOwnTasks takes names, patterns and a tag. It refuses a task that is named and is not the caller's, and a pattern
// that fits only such tasks. It returns the names of the others that a pattern fits.
func (o *Ops) findOwnTasks(
	ctx context.Context, by access.Caller, action access.Action, typed []string, tag string,
) (own []job.TaskInfo, others []string, _ error) {
	tasks, err := o.names().FindTagged(ctx, typed, tag)
	if err != nil {
		return nil, nil, err
	}
	return by.NarrowTasks(action, typed, tasks)
}

// withTeams lists some tasks that an action leaves out, each once.
func withTeams(ctx context.Context, db store.Reader, names []string) (tasks apitypes.OtherTasks, _ error) {
	if len(names) == 0 {
		return nil, nil
	}
	teams, err := db.Teams(ctx)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		tasks = append(tasks, apitypes.TeamTask{Task: name, Team: teams.OwnerOf(name)})
	}
	return tasks, err
}

// addOthers tells the caller of the tasks whose jobs an action has left out.
func addOthers(ctx context.Context, db store.Reader, result *apitypes.ActionResult, leftOut []job.Target) (err error) {
	result.Others, err = withTeams(ctx, db, job.TaskNames(leftOut))
	result.Warnings = append(result.Warnings, result.Others.Warnings()...)
	return err
}
