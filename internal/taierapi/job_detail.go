package taierapi

import (
	"context"
	"slices"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

// oneJob is a request about one job.
type oneJob struct{ JobID jobID }

// status returns a job's status code. As in Taier, a job that does not exist has a code too.
func (c *call) status(ctx context.Context, in oneJob) (number, error) {
	if in.JobID == "" {
		return 0, fail(badParameters, "jobId is missing")
	}
	j, err := c.reader.FindJob(ctx, string(in.JobID))
	if refusal.Is[refusal.NotFound](err) || refusal.Is[refusal.Invalid](err) {
		return statusNotFound, nil
	}
	if err != nil {
		return 0, err
	}
	// Scripts poll this route, so it reads every task only if a workflow's parts could change the answer.
	if slices.Contains(beforeWorkflowRuns, j.Status) {
		if err := c.loadCatalog(ctx); err != nil {
			return 0, err
		}
		j, err = c.withShownStatus(ctx, j)
		if err != nil {
			return 0, err
		}
	}
	return statusCode(j.Status, j.Marked), nil
}

type logRequest = struct {
	oneJob
	PageInfo number
}

type jobLog struct {
	LogInfo     string  `json:"logInfo"`
	EngineLog   string  `json:"engineLog"`
	SQLText     string  `json:"sqlText"`
	SyncLog     *string `json:"syncLog"`
	DownLoadURL *string `json:"downLoadUrl"`
	PageIndex   int     `json:"pageIndex"`
	PageSize    int     `json:"pageSize"`
}

// queryJobLog takes each attempt for a page, and gives the last unless it is asked for another.
func (c *call) queryJobLog(ctx context.Context, in logRequest) (jobLog, error) {
	jobs, err := c.findJobsAndParts(ctx, []jobID{in.JobID})
	if err != nil {
		return jobLog{}, err
	}
	// A workflow has no output, so it gives that of a part that failed.
	shown := jobs[0]
	if i := slices.IndexFunc(jobs, func(j apitypes.Job) bool { return j.Status == job.Failed }); i >= 0 {
		shown = jobs[i]
	}
	detail, err := c.reader.JobDetail(ctx, jobRef(shown.ID))
	if err != nil {
		return jobLog{}, err
	}
	attempt := detail.Attempts
	if in.PageInfo > 0 {
		attempt = min(int(in.PageInfo), detail.Attempts)
	}
	log, err := c.reader.FindAttemptLog(ctx, jobRef(shown.ID), attempt)
	if err != nil {
		return jobLog{}, err
	}
	output, _, err := c.reader.ReadLog(ctx, log, 0)
	if err != nil {
		return jobLog{}, err
	}
	return jobLog{
		LogInfo:   strings.TrimSpace(string(output) + "\n" + reasonAfter(detail, attempt)),
		EngineLog: string(output),
		SQLText:   detail.Command,
		PageIndex: attempt,
		PageSize:  detail.Attempts,
	}, nil
}

// reasonAfter returns the line that follows an attempt's output: the job's reason, or an earlier attempt's cause.
func reasonAfter(detail apitypes.JobDetail, attempt int) string {
	reason := detail.Reason
	if attempt < detail.Attempts && attempt <= len(detail.History) {
		reason = detail.History[attempt-1].Cause
	}
	if reason == nil {
		return ""
	}
	return *reason
}
