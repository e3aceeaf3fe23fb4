package taierapi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/store"
)

type fillTask struct{ TaskID number }

type fillChoice struct {
	FillDataType number
	TaskIDs      []fillTask
	RootTaskID   fillTask
}

func (c *call) fillData(ctx context.Context, in struct {
	FillName, StartDay, EndDay, BeginTime, EndTime string
	FillDataInfo                                   fillChoice
}) (job.BackfillID, error) {
	r := apitypes.BackfillRequest{Name: in.FillName, Downstream: in.FillDataInfo.RootTaskID.TaskID != 0}
	if err := cmp.Or(r.From.UnmarshalText([]byte(in.StartDay)), r.To.UnmarshalText([]byte(in.EndDay))); err != nil {
		return 0, fail(badParameters, "startDay and endDay: %v", err)
	}
	fills, err := c.Store.BackfillIndex(ctx)
	switch {
	case err != nil:
		return 0, err
	case strings.TrimSpace(in.FillName) == "":
		return 0, fail(badParameters, "fillName is missing")
	case in.FillDataInfo.FillDataType != 0:
		return 0, fail(badParameters, "only fillDataType 0 is supported, as in Taier")
	case cmp.Or(in.BeginTime, "00:00") != "00:00" || cmp.Or(in.EndTime, "23:59") != "23:59":
		return 0, fail(badParameters, "beginTime and endTime are not supported: a backfill takes whole days")
	case slices.ContainsFunc(fills, func(b store.BackfillEntry) bool { return b.Name == in.FillName }):
		return 0, fail(nameExists, "a backfill has that name already; choose another")
	}
	if r.Tasks, err = c.fillTasks(ctx, in.FillDataInfo); err != nil {
		return 0, err
	}
	plan, err := c.Ops.StartBackfill(ctx, c.caller, r)
	if err != nil {
		return 0, err
	}
	started, err := c.reader.FindBackfill(ctx, plan.Name)
	return started.ID, err
}

// fillTasks names the chosen tasks, the parts of those that are workflows, and all that lie between them.
func (c *call) fillTasks(ctx context.Context, choice fillChoice) ([]string, error) {
	if choice.RootTaskID.TaskID != 0 {
		choice.TaskIDs = []fillTask{choice.RootTaskID}
	}
	var theirs []number
	for _, t := range choice.TaskIDs {
		theirs = append(theirs, t.TaskID)
	}
	if err := c.loadTasks(ctx); err != nil {
		return nil, err
	}
	found, err := c.find(theirs...)
	if err != nil {
		return nil, err
	}
	var ours []job.TaskID
	for _, e := range found {
		if e.within != nil { // no list would show its jobs
			return nil, fail(badParameters, "task %d is part of a workflow; fill that, whose id is %d", e.id, e.within.id)
		}
		ours = append(ours, e.ID, e.gate.ID)
	}
	return c.Store.TasksBetween(ctx, ours)
}

func (c *call) fill(ctx context.Context, id number) (apitypes.Backfill, error) {
	if id > 0 && id < 1<<31-1 {
		if found, err := c.Store.Backfills(ctx, job.BackfillID(id+1), 1); err != nil {
			return apitypes.Backfill{}, err
		} else if len(found) == 1 && number(found[0].ID) == id {
			return found[0], nil
		}
	}
	return apitypes.Backfill{}, fail(badParameters, "no backfill has the fillId %d", id)
}

func (c *call) stopFillDataJobs(ctx context.Context, in struct{ FillID number }) (int, error) {
	b, err := c.fill(ctx, in.FillID)
	if err != nil || b.Status.Final() {
		return 0, err
	}
	_, err = c.Ops.KillBackfill(ctx, c.caller, b.Name)
	return b.Jobs - b.Ended(), err
}

type fillRow struct {
	ID             job.BackfillID `json:"id"`
	FillDataName   string         `json:"fillDataName"`
	FinishedJobSum int            `json:"finishedJobSum"`
	DoneJobSum     int            `json:"doneJobSum"`
	AllJobSum      int            `json:"allJobSum"`
	FromDay        cycle.Day      `json:"fromDay"`
	ToDay          cycle.Day      `json:"toDay"`
	RunDay         cycle.Day      `json:"runDay"`
	GmtCreate      string         `json:"gmtCreate"`
	operator
}

func (c *call) queryFillDataList(ctx context.Context, in struct {
	paging
	JobName, RunDay string
	OperatorID      number
}) (p page[[]fillRow], _ error) {
	if in.OperatorID != 0 {
		return p, errNoOperators
	}
	fills, err := c.Store.BackfillIndex(ctx)
	zone := c.Store.Zone()
	fills = slices.DeleteFunc(fills, func(b store.BackfillEntry) bool {
		return !strings.Contains(strings.ToLower(b.Name), strings.ToLower(in.JobName)) || in.RunDay != "" && in.RunDay != zone.Day(b.CreatedAt).String()
	})
	p, from, to := turn[[]fillRow](in.paging, len(fills))
	p.Data = []fillRow{}
	for _, entry := range fills[from:to] {
		b, err := c.fill(ctx, number(entry.ID))
		if err != nil {
			return p, err
		}
		if b.Status.Final() { // a kill leaves days unbuilt, and scripts wait until all is done
			b.Jobs = b.Ended()
		}
		p.Data = append(p.Data, fillRow{
			b.ID, b.Name, b.Counts[job.Succeeded], b.Ended(), b.Jobs, b.From, b.To, zone.Day(b.CreatedAt), c.stamp(&b.CreatedAt), operator{OperatorName: b.Actor},
		})
	}
	return p, err
}

type fillJobs struct {
	ID                 job.BackfillID `json:"id"`
	FillDataName       string         `json:"fillDataName"`
	FillGenerateStatus int            `json:"fillGenerateStatus"`
	Jobs               []jobRow       `json:"fillDataJobVOLists"`
}

// The values of fillGenerateStatus.
const generating, generated, notGenerated = 1, 2, 3

func (c *call) queryFillDataJobList(ctx context.Context, in struct {
	jobListing
	FillID number
}) (page[fillJobs], error) {
	b, err := c.fill(ctx, in.FillID)
	if err != nil {
		return page[fillJobs]{}, err
	}
	p, err := c.list(ctx, in.jobListing, job.Backfill, in.FillID)
	data := fillJobs{b.ID, b.Name, generated, p.Data}
	if b.Error != nil {
		data.FillGenerateStatus = notGenerated
	} else if b.Status == apitypes.BackfillBuilding {
		data.FillGenerateStatus = generating
	}
	return page[fillJobs]{p.CurrentPage, p.PageSize, p.TotalCount, p.TotalPage, data}, err
}
