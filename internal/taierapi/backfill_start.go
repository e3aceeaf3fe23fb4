package taierapi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/store"
)

// Taier calls a backfill a fill.

type fillRequest = struct {
	FillName, StartDay, EndDay, BeginTime, EndTime string
	FillDataInfo                                   fillChoice
}

// fillChoice is the tasks to backfill: either a list, or a root and all that is downstream of it.
type fillChoice struct {
	FillDataType number
	TaskIDs      []fillTask
	RootTaskID   fillTask
}

type fillTask struct{ TaskID number }

func (f fillChoice) hasRoot() bool { return f.RootTaskID.TaskID != 0 }

func (f fillChoice) taierIDs() []number {
	if f.hasRoot() {
		return []number{f.RootTaskID.TaskID}
	}
	var ids []number
	for _, task := range f.TaskIDs {
		ids = append(ids, task.TaskID)
	}
	return ids
}

// fillData starts a backfill, and returns its id.
func (c *call) fillData(ctx context.Context, in fillRequest) (job.BackfillID, error) {
	request := apitypes.BackfillRequest{Name: in.FillName, Downstream: in.FillDataInfo.hasRoot()}
	fromErr := request.From.UnmarshalText([]byte(in.StartDay))
	toErr := request.To.UnmarshalText([]byte(in.EndDay))
	if err := cmp.Or(fromErr, toErr); err != nil {
		return 0, fail(badParameters, "startDay and endDay: %v", err)
	}
	if request.Downstream { // Taier fills the tasks below over the same days
		request.Until = &request.To.Day
	}
	if err := c.checkFill(ctx, in); err != nil {
		return 0, err
	}
	tasks, err := c.tasksToFill(ctx, in.FillDataInfo)
	if err != nil {
		return 0, err
	}
	request.Tasks = tasks
	plan, err := c.Ops.StartBackfill(ctx, c.caller, request)
	if err != nil {
		return 0, err
	}
	started, err := c.reader.FindBackfill(ctx, plan.Name)
	return started.ID, err
}

// checkFill refuses what Taier's request can ask for and a backfill cannot do.
// It also looks for the name, since Taier has a code of its own for one that is taken.
func (c *call) checkFill(ctx context.Context, in fillRequest) error {
	existing, err := c.Store.BackfillIndex(ctx)
	if err != nil {
		return err
	}
	wholeDays := (in.BeginTime == "" || in.BeginTime == "00:00") && (in.EndTime == "" || in.EndTime == "23:59")
	hasSameName := func(other store.BackfillEntry) bool { return other.Name == in.FillName }
	switch {
	case strings.TrimSpace(in.FillName) == "":
		return fail(badParameters, "fillName is missing")
	case in.FillDataInfo.FillDataType != 0:
		return fail(badParameters, "only fillDataType 0 is supported, as in Taier")
	case !wholeDays:
		return fail(badParameters, "beginTime and endTime are not supported: a backfill takes whole days")
	case slices.ContainsFunc(existing, hasSameName):
		return fail(nameExists, "a backfill has that name already; choose another")
	}
	return nil
}

// tasksToFill names the chosen tasks, the parts of those that are workflows, and all that lie between them.
func (c *call) tasksToFill(ctx context.Context, choice fillChoice) ([]string, error) {
	if err := c.loadCatalog(ctx); err != nil {
		return nil, err
	}
	chosen, err := c.catalog.find(choice.taierIDs())
	if err != nil {
		return nil, err
	}
	var ids []job.TaskID
	for _, task := range chosen {
		if task.workflow != nil { // no list would show its jobs
			return nil, fail(badParameters, "task %d is part of a workflow; fill that, whose id is %d",
				task.taierID, task.workflow.taierID)
		}
		// A workflow's parts lie between its start task and itself.
		ids = append(ids, task.ID, task.start.ID)
	}
	return c.Store.TasksBetween(ctx, ids)
}
