package taierapi

import (
	"context"
	"slices"

	"taierd/internal/job"
	"taierd/internal/store"
)

// beside returns the jobs that some tasks have in the slot and the backfill of j.
func (c *call) beside(ctx context.Context, j store.Job, tasks ...job.TaskID) ([]store.Job, error) {
	jobs, err := c.Store.SearchJobs(ctx, store.JobSearch{Kind: j.Kind, Tasks: tasks, Parts: c.parts, From: &j.ScheduledAt, To: &j.ScheduledAt}, nil, 0, 10_000)
	return slices.DeleteFunc(jobs, func(other store.Job) bool { return j.Backfill != nil && *other.Backfill != *j.Backfill }), err
}

// partsOf returns the jobs inside a workflow's, and none for any other.
func (c *call) partsOf(ctx context.Context, j store.Job) ([]store.Job, error) {
	if parts := c.parts[c.task(j.Task).ID]; parts != nil {
		return c.beside(ctx, j, parts...)
	}
	return nil, nil
}

// instead returns the job that a workflow or its start has beside j. For any other task, or if there is none, it is j.
func (c *call) instead(ctx context.Context, j store.Job, of *entry) (store.Job, error) {
	if c.parts[of.ID] == nil && of.Name == j.Task {
		return j, nil
	}
	jobs, err := c.beside(ctx, j, of.ID)
	return append(jobs, j)[0], err
}

// rolledUp gives a workflow's job the status of its parts.
func (c *call) rolledUp(ctx context.Context, j store.Job) (store.Job, error) {
	return c.instead(ctx, j, c.task(j.Task))
}
