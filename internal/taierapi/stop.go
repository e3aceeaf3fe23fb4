package taierapi

import (
	"context"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/refusal"
)

const maxKillTries = 5

type stopJobsRequest = struct{ JobIDs []jobID }

// batchStopJobs returns how many jobs it killed. Ops refuses the whole kill if one
// of them has ended since it was read, so it then reads them again.
func (c *call) batchStopJobs(ctx context.Context, in stopJobsRequest) (int, error) {
	for try := 1; ; try++ {
		jobs, err := c.findJobsAndParts(ctx, in.JobIDs)
		if err != nil {
			return 0, err
		}
		if err := c.authorizeOn(access.Kill, jobs); err != nil {
			return 0, err
		}
		unfinished := unfinishedRefs(jobs)
		if len(unfinished) == 0 {
			return 0, nil
		}
		killed, err := c.Ops.Kill(ctx, c.caller, apitypes.KillRequest{Selection: apitypes.Selection{Jobs: unfinished}})
		if refusal.Is[refusal.Conflict](err) && try < maxKillTries {
			continue
		}
		return len(killed.Jobs), err
	}
}

// unfinishedRefs names the jobs that have not ended. Taier passes over the others in silence, where ops would refuse.
func unfinishedRefs(jobs []apitypes.Job) []string {
	var refs []string
	for _, j := range jobs {
		if !j.Status.Final() {
			refs = append(refs, jobRef(j.ID))
		}
	}
	return refs
}

type stopBackfillRequest = struct{ FillID number }

// stopFillDataJobs kills a backfill, and returns how many of its jobs had not ended.
func (c *call) stopFillDataJobs(ctx context.Context, in stopBackfillRequest) (int, error) {
	backfill, err := c.findBackfill(ctx, in.FillID)
	if err != nil {
		return 0, err
	}
	if backfill.Status.Final() {
		return 0, nil
	}
	if _, err := c.Ops.KillBackfill(ctx, c.caller, backfill.Name); err != nil {
		return 0, err
	}
	return backfill.Jobs - backfill.Ended(), nil
}
