package taierapi

import (
	"context"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/store"
)

// workflowStatus returns the status that Taier shows for a workflow, from its own job's and those of its parts.
// Until its own job runs, it has the worst status among its parts, or is running once one of them has been released.
func workflowStatus(own job.Status, parts []job.Status) job.Status {
	if own != job.Waiting && own != job.UpstreamFailed {
		return own
	}
	for _, worst := range []job.Status{job.Failed, job.Killed, job.Frozen} {
		if slices.Contains(parts, worst) {
			return worst
		}
	}
	released := func(part job.Status) bool { return part == job.Succeeded || !part.Final() && part != job.Waiting }
	if own == job.Waiting && slices.ContainsFunc(parts, released) {
		return job.Running
	}
	return own
}

// withWorkflowStatuses makes a search match, count and return workflows by the status that Taier shows for them.
func (c *call) withWorkflowStatuses(ctx context.Context, search store.JobSearch) (store.JobSearch, error) {
	unstarted := search
	unstarted.Statuses = []job.Status{job.Waiting, job.UpstreamFailed}
	unstarted.Tasks = slices.DeleteFunc(slices.Clone(search.Tasks), func(task job.TaskID) bool { return c.parts[task] == nil })
	if len(unstarted.Tasks) == 0 {
		return search, nil
	}
	workflows, err := c.Store.Companions(ctx, unstarted, c.parts)
	search.ShownAs = map[job.ID]job.Status{}
	for _, workflow := range workflows {
		if shown := workflowStatus(workflow.Status, workflow.Companions); shown != workflow.Status {
			search.ShownAs[workflow.ID] = shown
		}
	}
	return search, err
}

// beside returns the jobs that some tasks have in the slot and the backfill of j.
func (c *call) beside(ctx context.Context, j apitypes.Job, tasks ...job.TaskID) ([]apitypes.Job, error) {
	search, err := c.withWorkflowStatuses(ctx, store.JobSearch{Kind: j.Kind, Tasks: tasks, From: &j.ScheduledAt, To: &j.ScheduledAt})
	if err != nil {
		return nil, err
	}
	jobs, err := c.Store.SearchJobs(ctx, search, nil, 0, 10_000)
	return slices.DeleteFunc(jobs, func(other apitypes.Job) bool { return j.Backfill != nil && *other.Backfill != *j.Backfill }), err
}

// partsOf returns the jobs inside a workflow's, and none for any other.
func (c *call) partsOf(ctx context.Context, j apitypes.Job) ([]apitypes.Job, error) {
	if parts := c.parts[c.task(j.Task).ID]; parts != nil {
		return c.beside(ctx, j, parts...)
	}
	return nil, nil
}

// instead returns the job that a workflow or its start has beside j. For any other task, or if there is none, it is j.
func (c *call) instead(ctx context.Context, j apitypes.Job, of *entry) (apitypes.Job, error) {
	if c.parts[of.ID] == nil && of.Name == j.Task {
		return j, nil
	}
	jobs, err := c.beside(ctx, j, of.ID)
	return append(jobs, j)[0], err
}

// rolledUp gives a workflow's job the status of its parts.
func (c *call) rolledUp(ctx context.Context, j apitypes.Job) (apitypes.Job, error) {
	return c.instead(ctx, j, c.task(j.Task))
}
