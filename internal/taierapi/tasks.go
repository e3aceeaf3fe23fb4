package taierapi

import (
	"context"
	"slices"
	"strings"

	"taierd/internal/apitypes"
)

// The values of scheduleStatus. Taier has two ways to freeze a task, which are the same here.
const (
	scheduleNormal  = 0
	scheduleFrozen  = 1
	scheduleStopped = 2
)

// taskFilter is what the filters of tasks and of jobs share.
type taskFilter struct {
	TenantID, OperatorID number
	TaskTypeList         []number
}

// filterTasks returns the tasks that match. It leaves out the parts of workflows, as Taier's lists do.
func (c *call) filterTasks(ctx context.Context, filter taskFilter, name string, periodTypes []number) ([]*taierTask, error) {
	if filter.OperatorID != 0 {
		return nil, errNoOperators
	}
	if err := c.loadCatalog(ctx); err != nil {
		return nil, err
	}
	name = strings.TrimSpace(name)
	var matches []*taierTask
	for _, task := range c.catalog.all {
		tenantMatches := filter.TenantID == 0 || task.tenant == 0 || task.tenant == filter.TenantID
		typesMatch := allows(filter.TaskTypeList, task.taskType) && allows(periodTypes, task.periodType)
		if task.workflow == nil && tenantMatches && typesMatch && containsFold(task.Name, name) {
			matches = append(matches, task)
		}
	}
	return matches, nil
}

// allows reports whether a filter's list holds a value. An empty list allows any.
func allows(list []number, value number) bool { return len(list) == 0 || slices.Contains(list, value) }

// containsFold is strings.Contains in any letter case.
func containsFold(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(part))
}

type taskListRequest = struct {
	paging
	taskFilter
	Name                               string
	StartModifiedTime, EndModifiedTime number
	ScheduleStatus                     optional
	PeriodTypeList                     []number
}

type taskRow struct {
	TaskID         number `json:"taskId"`
	Name           string `json:"name"`
	GmtModified    number `json:"gmtModified"`
	TaskType       number `json:"taskType"`
	PeriodType     number `json:"periodType"`
	ScheduleStatus number `json:"scheduleStatus"`
	operator
}

func newTaskRow(task *taierTask) taskRow {
	row := taskRow{
		TaskID:         task.taierID,
		Name:           task.Name,
		GmtModified:    number(task.AppliedAt.UnixMilli()),
		TaskType:       task.taskType,
		PeriodType:     task.periodType,
		ScheduleStatus: scheduleNormal,
		operator:       operator{OperatorName: task.Owner},
	}
	if task.start.Frozen {
		row.ScheduleStatus = scheduleFrozen
	}
	return row
}

func (c *call) queryTasks(ctx context.Context, in taskListRequest) (page[[]taskRow], error) {
	tasks, err := c.filterTasks(ctx, in.taskFilter, in.Name, in.PeriodTypeList)
	if err != nil {
		return page[[]taskRow]{}, err
	}
	wantedStatus := min(in.ScheduleStatus.value, scheduleFrozen)
	rows := []taskRow{}
	for _, task := range tasks {
		row := newTaskRow(task)
		statusMatches := !in.ScheduleStatus.given || row.ScheduleStatus == wantedStatus
		tooOld := row.GmtModified < in.StartModifiedTime
		tooNew := in.EndModifiedTime != 0 && row.GmtModified > in.EndModifiedTime
		if !task.Removed && statusMatches && !tooOld && !tooNew {
			rows = append(rows, row)
		}
	}
	info := in.within(len(rows))
	from, to := info.bounds()
	return page[[]taskRow]{pageInfo: info, Data: rows[from:to]}, nil
}

type freezeRequest = struct {
	TaskIDs        []number
	ScheduleStatus optional
}

func (c *call) frozenTask(ctx context.Context, in freezeRequest) (bool, error) {
	status := in.ScheduleStatus.value
	if !in.ScheduleStatus.given || status < scheduleNormal || status > scheduleStopped {
		return false, fail(badParameters, "scheduleStatus must be 0 to unfreeze, or 1 or 2 to freeze")
	}
	if err := c.loadCatalog(ctx); err != nil {
		return false, err
	}
	tasks, err := c.catalog.find(in.TaskIDs)
	if err != nil {
		return false, err
	}
	var names []string
	for _, task := range tasks {
		names = append(names, task.start.Name)
	}
	if status == scheduleNormal {
		_, err = c.Ops.Unfreeze(ctx, c.caller, apitypes.FreezeRequest{Tasks: names})
	} else {
		_, err = c.Ops.Freeze(ctx, c.caller, apitypes.FreezeRequest{Tasks: names})
	}
	return true, err
}
