package taierapi

import (
	"context"
	"fmt"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

// family finds jobs, and for a workflow's those of its parts.
func (c *call) family(ctx context.Context, ids []jobID) (jobs []apitypes.Job, _ error) {
	if len(ids) == 0 || len(ids) > 10_000 {
		return nil, fail(badParameters, "jobIds must hold from 1 to 10,000 jobs")
	} else if err := c.loadTasks(ctx); err != nil {
		return nil, err
	}
	for _, id := range ids {
		j, err := c.reader.FindJob(ctx, string(id))
		if err != nil {
			return nil, err
		}
		parts, err := c.partsOf(ctx, j)
		if err != nil {
			return nil, err
		}
		jobs = append(append(jobs, j), parts...)
	}
	return jobs, nil
}

// selection names the jobs that have ended, or those that have not. Taier passes over the others in silence.
func selection(jobs []apitypes.Job, ended bool) (sel apitypes.Selection) {
	for _, j := range jobs {
		if j.Status.Final() == ended {
			sel.Jobs = append(sel.Jobs, fmt.Sprint(j.ID))
		}
	}
	return sel
}

// The values of restartType.
const restartAlone, restartWithChildren, markAndRestartChildren = 0, 1, 2

func (c *call) restartJob(ctx context.Context, in struct {
	JobIDs      []jobID
	RestartType number
}) (bool, error) {
	if in.RestartType < restartAlone || in.RestartType > markAndRestartChildren {
		return false, fail(badParameters, "restartType must be 0, 1 or 2")
	}
	jobs, err := c.family(ctx, in.JobIDs)
	if err != nil {
		return false, err
	}
	var again apitypes.Selection
	if in.RestartType != restartAlone {
		if again, err = c.children(ctx, jobs); err != nil {
			return false, err
		}
	}
	if in.RestartType != markAndRestartChildren {
		again.Jobs = append(again.Jobs, selection(jobs, true).Jobs...)
	} else {
		for _, j := range jobs {
			if j.Status != job.Succeeded && j.Status != job.Running {
				if _, err := c.Ops.MarkSuccess(ctx, c.caller, fmt.Sprint(j.ID), "by Taier's restartJob"); err != nil {
					return false, err
				}
			}
		}
	}
	if again.Jobs != nil {
		_, err = c.Ops.Rerun(ctx, c.caller, apitypes.RerunRequest{Selection: again})
	}
	return true, err
}

// children returns the jobs below that have run. Taier's reach only to other tasks, on the same day.
func (c *call) children(ctx context.Context, roots []apitypes.Job) (below apitypes.Selection, _ error) {
	ended := selection(roots, true)
	if ended.Jobs == nil {
		return below, nil
	}
	plan, err := c.Ops.Rerun(ctx, c.caller, apitypes.RerunRequest{Selection: ended, Downstream: true, DryRun: true})
	for _, t := range plan.Jobs {
		day := c.Store.Zone().Day(t.ScheduledAt)
		revives := t.Was == job.UpstreamFailed || t.Was == job.Skipped // by itself, if it should
		if !revives && slices.ContainsFunc(roots, func(root apitypes.Job) bool { return root.Day == day }) &&
			!slices.ContainsFunc(roots, func(root apitypes.Job) bool { return root.Task == t.Task }) {
			below.Jobs = append(below.Jobs, fmt.Sprint(t.ID))
		}
	}
	return below, err
}

func (c *call) batchStopJobs(ctx context.Context, in struct{ JobIDs []jobID }) (int, error) {
	for tries := 1; ; tries++ {
		jobs, err := c.family(ctx, in.JobIDs)
		open := selection(jobs, false)
		if err != nil || open.Jobs == nil {
			return 0, err
		}
		// One that ends just now has the kill refused.
		if killed, err := c.Ops.Kill(ctx, c.caller, apitypes.KillRequest{Selection: open}); !refusal.Is[refusal.Conflict](err) || tries == 5 {
			return len(killed.Jobs), err
		}
	}
}
