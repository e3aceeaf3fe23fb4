package taierapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
	"taierd/internal/store"
)

type jobFilter struct {
	taskFilter
	TaskName                          string
	CycStartDay, CycEndDay            number
	JobStatusList, TaskPeriodTypeList []number
}

func (c *call) search(ctx context.Context, f jobFilter, kind job.Kind, fill number) (store.JobSearch, error) {
	q := store.JobSearch{Kind: kind, Backfill: job.BackfillID(fill), Tasks: []job.TaskID{}, Statuses: statusesOf(f.JobStatusList)}
	for limit, seconds := range map[**time.Time]number{&q.From: f.CycStartDay, &q.To: f.CycEndDay} {
		if seconds < 0 || seconds > 1e10 {
			return q, fail(badParameters, "cycStartDay and cycEndDay count seconds from 1970, and %d is not such a time", seconds)
		} else if seconds > 0 {
			*limit = new(time.Unix(int64(seconds), 0))
		}
	}
	chosen, err := c.choose(ctx, f.taskFilter, f.TaskName, f.TaskPeriodTypeList)
	if err != nil {
		return q, err
	}
	for _, e := range chosen {
		q.Tasks = append(q.Tasks, e.ID)
	}
	return c.withWorkflowStatuses(ctx, q)
}

type jobListing struct {
	paging
	jobFilter
	CycSort, ExecStartSort, ExecEndSort, ExecTimeSort, RetryNumSort string
}

func (l jobListing) order() (order []store.JobOrder) {
	keys := []store.SortKey{store.BySchedule, store.ByStart, store.ByEnd, store.ByDuration, store.ByAttempts}
	for i, way := range []string{l.CycSort, l.ExecStartSort, l.ExecEndSort, l.ExecTimeSort, l.RetryNumSort} {
		if way != "" {
			order = append(order, store.JobOrder{Key: keys[i], Descending: !strings.EqualFold(way, "asc")})
		}
	}
	return order
}

// jobHead is what a list's row and a graph's node share.
type jobHead struct {
	JobID    jobID  `json:"jobId"`
	Status   number `json:"status"`
	TaskID   number `json:"taskId"`
	TaskName string `json:"taskName"`
	TaskType number `json:"taskType"`
	CycTime  string `json:"cycTime"`
	operator
}

func (c *call) head(j apitypes.Job) jobHead {
	e := c.task(j.Task)
	return jobHead{jobID(fmt.Sprint(j.ID)), statusCode(j.Status, j.Marked), e.id, j.Task, e.kind, c.stamp(&j.ScheduledAt), operator{OperatorName: e.Owner}}
}

type jobRow struct {
	jobHead
	PeriodType    number `json:"periodType"`
	StartExecTime string `json:"startExecTime"`
	EndExecTime   string `json:"endExecTime"`
	ExecTime      string `json:"execTime"`
	RetryNum      int    `json:"retryNum"`
	FlowJobID     jobID  `json:"flowJobId"`
}

func (c *call) list(ctx context.Context, in jobListing, kind job.Kind, fill number) (p page[[]jobRow], _ error) {
	q, err := c.search(ctx, in.jobFilter, kind, fill)
	if err != nil {
		return p, err
	}
	counts, err := c.Store.CountJobs(ctx, q)
	if err != nil {
		return p, err
	}
	now, err := c.Store.Now(ctx)
	if err != nil {
		return p, err
	}
	p, from, to := turn[[]jobRow](in.paging, counts.Total())
	jobs, err := c.Store.SearchJobs(ctx, q, in.order(), from, to-from)
	p.Data = make([]jobRow, len(jobs))
	for i, j := range jobs {
		p.Data[i] = jobRow{c.head(j), c.byName[j.Task].period, c.stamp(j.StartedAt), c.stamp(j.EndedAt), "", max(j.Attempts-1, 0), "0"}
		if j.StartedAt != nil {
			p.Data[i].ExecTime = spell(cmp.Or(j.EndedAt, &now).Sub(*j.StartedAt))
		}
	}
	return p, err
}

func (c *call) queryJobs(ctx context.Context, in jobListing) (page[[]jobRow], error) {
	return c.list(ctx, in, job.Cycle, 0)
}

type statusCount struct {
	StatusKey string `json:"statusKey"`
	Count     int    `json:"count"`
}

func (c *call) statistics(ctx context.Context, in struct {
	jobFilter
	Type, FillID number
}) (all []statusCount, _ error) {
	kind, known := map[number]job.Kind{0: job.Cycle, 1: job.Backfill, 2: job.Manual}[in.Type]
	if !known {
		return nil, fail(badParameters, "type must be 0, 1 or 2")
	} else if in.FillID != 0 {
		kind = job.Backfill
	}
	q, err := c.search(ctx, in.jobFilter, kind, in.FillID)
	if err != nil {
		return nil, err
	}
	counts, err := c.Store.CountJobs(ctx, q)
	for i, g := range statusGroups {
		all = append(all, statusCount{StatusKey: g.key})
		for _, status := range g.ours {
			all[i].Count += counts[status]
		}
	}
	return append(all, statusCount{"ALL", counts.Total()}), err
}

type oneJob struct{ JobID jobID }

func (c *call) status(ctx context.Context, in oneJob) (number, error) {
	if in.JobID == "" {
		return 0, fail(badParameters, "jobId is missing")
	}
	j, err := c.reader.FindJob(ctx, string(in.JobID))
	if refusal.Is[refusal.NotFound](err) || refusal.Is[refusal.Invalid](err) {
		return notFound, nil
	} else if err == nil && (j.Status == job.Waiting || j.Status == job.UpstreamFailed) { // others spare a poll the reading of every task
		if err = c.loadTasks(ctx); err == nil {
			j, err = c.rolledUp(ctx, j)
		}
	}
	return statusCode(j.Status, j.Marked), err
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
func (c *call) queryJobLog(ctx context.Context, in struct {
	oneJob
	PageInfo number
}) (jobLog, error) {
	family, err := c.family(ctx, []jobID{in.JobID})
	if err != nil {
		return jobLog{}, err
	}
	// A workflow has no output, so it gives that of a part that failed.
	failed := max(slices.IndexFunc(family, func(j apitypes.Job) bool { return j.Status == job.Failed }), 0)
	j, err := c.reader.JobDetail(ctx, fmt.Sprint(family[failed].ID))
	if err != nil {
		return jobLog{}, err
	}
	log := jobLog{SQLText: j.Command, PageIndex: j.Attempts, PageSize: j.Attempts}
	if in.PageInfo > 0 {
		log.PageIndex = min(int(in.PageInfo), j.Attempts)
	}
	output, _, err := c.reader.ReadLog(ctx, store.Log{Attempt: store.Attempt{Key: job.Key{ID: j.ID, Day: j.Day}, Number: log.PageIndex}}, 0)
	reason := j.Reason
	if log.PageIndex < j.Attempts && log.PageIndex <= len(j.History) {
		reason = j.History[log.PageIndex-1].Cause
	}
	log.EngineLog, log.LogInfo = string(output), strings.TrimSpace(string(output)+"\n"+*cmp.Or(reason, new("")))
	return log, err
}
