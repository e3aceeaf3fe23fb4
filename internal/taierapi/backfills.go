package taierapi

import (
	"context"
	"math"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/store"
)

func (c *call) findBackfill(ctx context.Context, id number) (apitypes.Backfill, error) {
	errMissing := fail(badParameters, "no backfill has the fillId %d", id)
	if id <= 0 || id >= math.MaxInt32 {
		return apitypes.Backfill{}, errMissing
	}
	// The store lists the backfills before an id, the newest first.
	found, err := c.Store.Backfills(ctx, job.BackfillID(id+1), 1)
	if err != nil {
		return apitypes.Backfill{}, err
	}
	if len(found) != 1 || number(found[0].ID) != id {
		return apitypes.Backfill{}, errMissing
	}
	return found[0], nil
}

type backfillListRequest = struct {
	paging
	JobName, RunDay string
	OperatorID      number
}

type backfillRow struct {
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

func (c *call) newBackfillRow(backfill apitypes.Backfill) backfillRow {
	row := backfillRow{
		ID:             backfill.ID,
		FillDataName:   backfill.Name,
		FinishedJobSum: backfill.Counts[job.Succeeded],
		DoneJobSum:     backfill.Ended(),
		AllJobSum:      backfill.Jobs,
		FromDay:        backfill.From,
		ToDay:          backfill.To,
		RunDay:         c.Store.Zone().Day(backfill.CreatedAt),
		GmtCreate:      c.formatTime(&backfill.CreatedAt),
		operator:       operator{OperatorName: backfill.Actor},
	}
	// A kill leaves days unbuilt, and scripts wait until the two sums are equal.
	if backfill.Status.Final() {
		row.AllJobSum = row.DoneJobSum
	}
	return row
}

func (c *call) queryFillDataList(ctx context.Context, in backfillListRequest) (page[[]backfillRow], error) {
	var none page[[]backfillRow]
	if in.OperatorID != 0 {
		return none, errNoOperators
	}
	index, err := c.Store.BackfillIndex(ctx)
	if err != nil {
		return none, err
	}
	var matches []store.BackfillEntry
	for _, entry := range index {
		dayMatches := in.RunDay == "" || in.RunDay == c.Store.Zone().Day(entry.CreatedAt).String()
		if dayMatches && containsFold(entry.Name, in.JobName) {
			matches = append(matches, entry)
		}
	}
	info := in.within(len(matches))
	from, to := info.bounds()
	rows := []backfillRow{}
	for _, entry := range matches[from:to] {
		backfill, err := c.findBackfill(ctx, number(entry.ID))
		if err != nil {
			return none, err
		}
		rows = append(rows, c.newBackfillRow(backfill))
	}
	return page[[]backfillRow]{pageInfo: info, Data: rows}, nil
}

type backfillJobsRequest = struct {
	jobListing
	FillID number
}

type backfillJobs struct {
	ID                 job.BackfillID `json:"id"`
	FillDataName       string         `json:"fillDataName"`
	FillGenerateStatus int            `json:"fillGenerateStatus"`
	Jobs               []jobRow       `json:"fillDataJobVOLists"`
}

// The values of fillGenerateStatus.
const (
	generating   = 1
	generated    = 2
	notGenerated = 3
)

func generateStatus(backfill apitypes.Backfill) int {
	switch {
	case backfill.Error != nil:
		return notGenerated
	case backfill.Status == apitypes.BackfillBuilding:
		return generating
	}
	return generated
}

func (c *call) queryFillDataJobList(ctx context.Context, in backfillJobsRequest) (page[backfillJobs], error) {
	backfill, err := c.findBackfill(ctx, in.FillID)
	if err != nil {
		return page[backfillJobs]{}, err
	}
	jobs, err := c.listJobs(ctx, in.jobListing, job.Backfill, backfill.ID)
	if err != nil {
		return page[backfillJobs]{}, err
	}
	data := backfillJobs{
		ID:                 backfill.ID,
		FillDataName:       backfill.Name,
		FillGenerateStatus: generateStatus(backfill),
		Jobs:               jobs.Data,
	}
	return page[backfillJobs]{pageInfo: jobs.pageInfo, Data: data}, nil
}
