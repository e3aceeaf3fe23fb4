package taierapi

import (
	"context"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
)

// The values of restartType.
const (
	restartAlone           = 0
	restartWithChildren    = 1
	markAndRestartChildren = 2
)

type restartRequest = struct {
	JobIDs      []jobID
	RestartType number
}

func (c *call) restartJob(ctx context.Context, in restartRequest) (bool, error) {
	if in.RestartType < restartAlone || in.RestartType > markAndRestartChildren {
		return false, fail(badParameters, "restartType must be 0, 1 or 2")
	}
	jobs, err := c.findJobsAndParts(ctx, in.JobIDs)
	if err != nil {
		return false, err
	}
	if err := c.authorizeOn(access.Rerun, jobs); err != nil {
		return false, err
	}
	var toRerun []string
	if in.RestartType != restartAlone {
		toRerun, err = c.downstreamToRerun(ctx, jobs)
		if err != nil {
			return false, err
		}
	}
	if in.RestartType == markAndRestartChildren {
		if err := c.markSucceeded(ctx, jobs); err != nil {
			return false, err
		}
	} else {
		toRerun = append(toRerun, endedRefs(jobs)...)
	}
	if len(toRerun) == 0 {
		return true, nil
	}
	_, err = c.Ops.Rerun(ctx, c.caller, apitypes.RerunRequest{Selection: apitypes.Selection{Jobs: toRerun}})
	return true, err
}

// authorizeOn refuses a request whole, before it passes over the jobs that have nothing to do, or acts on them one by one.
func (c *call) authorizeOn(action access.Action, jobs []apitypes.Job) error {
	names := make([]string, len(jobs))
	for i, j := range jobs {
		names[i] = j.Task
	}
	return c.caller.AuthorizeOn(action, names...)
}

// endedRefs names the jobs that have ended. Taier passes over the others in silence, where ops would refuse.
func endedRefs(jobs []apitypes.Job) []string {
	var refs []string
	for _, j := range jobs {
		if j.Status.Final() {
			refs = append(refs, jobRef(j.ID))
		}
	}
	return refs
}

// markSucceeded passes over the jobs that have succeeded or are running, where ops would refuse.
func (c *call) markSucceeded(ctx context.Context, jobs []apitypes.Job) error {
	for _, j := range jobs {
		if j.Status == job.Succeeded || j.Status == job.Running {
			continue
		}
		request := apitypes.MarkRequest{Reason: "by Taier's restartJob"}
		if _, err := c.Ops.MarkSuccess(ctx, c.caller, jobRef(j.ID), request); err != nil {
			return err
		}
	}
	return nil
}

// downstreamToRerun names the jobs below the roots that have run. It narrows what a rerun
// with Downstream would take, since Taier's reaches only to other tasks, on the same day.
func (c *call) downstreamToRerun(ctx context.Context, roots []apitypes.Job) ([]string, error) {
	ended := endedRefs(roots)
	if len(ended) == 0 {
		return nil, nil
	}
	request := apitypes.RerunRequest{Selection: apitypes.Selection{Jobs: ended}, Downstream: true}
	request.DryRun = true
	preview, err := c.Ops.Rerun(ctx, c.caller, request)
	if err != nil {
		return nil, err
	}
	var refs []string
	for _, target := range preview.Jobs {
		if target.Was == job.UpstreamFailed || target.Was == job.Skipped {
			continue // it is revived without being named, if it should be
		}
		day := c.Store.Zone().Day(target.ScheduledAt)
		sameDay := slices.ContainsFunc(roots, func(root apitypes.Job) bool { return root.Day == day })
		sameTask := slices.ContainsFunc(roots, func(root apitypes.Job) bool { return root.Task == target.Task })
		if sameDay && !sameTask {
			refs = append(refs, jobRef(target.ID))
		}
	}
	return refs, nil
}
