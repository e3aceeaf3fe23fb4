package taierapi

import (
	"context"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/store"
)

// An imported workflow is a virtual task that depends on its parts. Taier shows it as one job that holds them.

// maxJobs bounds the jobs that one request names, and the parts that are read of one workflow.
const maxJobs = 10_000

// beforeWorkflowRuns has the statuses in which a workflow's own job takes its status from its parts.
var beforeWorkflowRuns = []job.Status{job.Waiting, job.UpstreamFailed}

// workflowStatus returns the status that Taier shows for a workflow, from its own job's and those of its parts.
// Until its own job runs, it has the worst status among its parts, or is running once one of them has been released.
func workflowStatus(own job.Status, parts []job.Status) job.Status {
	if !slices.Contains(beforeWorkflowRuns, own) {
		return own
	}
	for _, worst := range []job.Status{job.Failed, job.Killed, job.Frozen} {
		if slices.Contains(parts, worst) {
			return worst
		}
	}
	if own == job.Waiting && slices.ContainsFunc(parts, wasReleased) {
		return job.Running
	}
	return own
}

func wasReleased(status job.Status) bool {
	return status == job.Queued || status == job.Running || status == job.Retrying || status == job.Succeeded
}

// withWorkflowStatuses makes a search match, count and return workflows by the status that Taier shows for them.
func (c *call) withWorkflowStatuses(ctx context.Context, search store.JobSearch) (store.JobSearch, error) {
	unstarted := search
	unstarted.Statuses = beforeWorkflowRuns
	unstarted.Tasks = nil
	for _, task := range search.Tasks {
		if c.catalog.isWorkflow(task) {
			unstarted.Tasks = append(unstarted.Tasks, task)
		}
	}
	if len(unstarted.Tasks) == 0 {
		return search, nil
	}
	workflows, err := c.Store.Companions(ctx, unstarted, c.catalog.parts)
	if err != nil {
		return search, err
	}
	search.ShownAs = map[job.ID]job.Status{}
	for _, workflow := range workflows {
		if shown := workflowStatus(workflow.Status, workflow.Companions); shown != workflow.Status {
			search.ShownAs[workflow.ID] = shown
		}
	}
	return search, nil
}

// jobsAtSameTime returns the jobs that some tasks have at the scheduled time of j, and in its backfill.
func (c *call) jobsAtSameTime(ctx context.Context, j apitypes.Job, tasks []job.TaskID) ([]apitypes.Job, error) {
	search := store.JobSearch{Kind: j.Kind, Tasks: tasks, From: &j.ScheduledAt, To: &j.ScheduledAt}
	search, err := c.withWorkflowStatuses(ctx, search)
	if err != nil {
		return nil, err
	}
	jobs, err := c.Store.SearchJobs(ctx, search, nil, 0, maxJobs)
	if err != nil {
		return nil, err
	}
	inOtherBackfill := func(other apitypes.Job) bool { return j.Backfill != nil && *other.Backfill != *j.Backfill }
	return slices.DeleteFunc(jobs, inOtherBackfill), nil
}

// jobOfTask returns the job that a workflow or its start task has at the scheduled time of j, or j if there is none.
func (c *call) jobOfTask(ctx context.Context, j apitypes.Job, task *taierTask) (apitypes.Job, error) {
	if !c.catalog.isWorkflow(task.ID) && task.Name == j.Task {
		return j, nil
	}
	jobs, err := c.jobsAtSameTime(ctx, j, []job.TaskID{task.ID})
	if err != nil || len(jobs) == 0 {
		return j, err
	}
	return jobs[0], nil
}

// withShownStatus gives a workflow's job the status that Taier shows for it. It returns any other job as it is.
func (c *call) withShownStatus(ctx context.Context, j apitypes.Job) (apitypes.Job, error) {
	return c.jobOfTask(ctx, j, c.catalog.named(j.Task))
}

// findJobsAndParts finds jobs by their ids. Each workflow's job is followed by those of its parts.
func (c *call) findJobsAndParts(ctx context.Context, ids []jobID) ([]apitypes.Job, error) {
	if len(ids) == 0 || len(ids) > maxJobs {
		return nil, fail(badParameters, "jobIds must hold from 1 to 10,000 jobs")
	}
	if err := c.loadCatalog(ctx); err != nil {
		return nil, err
	}
	var jobs []apitypes.Job
	for _, id := range ids {
		j, err := c.reader.FindJob(ctx, string(id))
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, j)
		task := c.catalog.named(j.Task)
		if !c.catalog.isWorkflow(task.ID) {
			continue
		}
		parts, err := c.jobsAtSameTime(ctx, j, c.catalog.parts[task.ID])
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, parts...)
	}
	return jobs, nil
}
