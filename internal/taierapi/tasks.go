package taierapi

import (
	"context"
	"strconv"
	"strings"

	"taierd/internal/importer/taier"
	"taierd/internal/job"
	"taierd/internal/store"
)

// ownIDs start above Taier's, so that an id in an old script never means another task.
const ownIDs = 1_000_000_000

// entry is a task as Taier would know it.
type entry struct {
	store.TaskEntry
	id, kind, period number
	tenant           number // 0 for every one
	within           *entry // its workflow
	gate             *entry // whose freeze counts: itself, or a workflow's start
}

type catalog struct {
	all    []*entry
	byName map[string]*entry
	parts  map[job.TaskID][]job.TaskID // of each workflow
}

// task also answers for one that was applied just now.
func (c *catalog) task(name string) *entry {
	if e := c.byName[name]; e != nil {
		return e
	}
	e := &entry{}
	e.gate = e
	return e
}

func metaNumber(t store.TaskEntry, key string, fallback number) number {
	if n, err := strconv.ParseInt(t.Meta[key], 10, 64); err == nil {
		return number(n)
	}
	return fallback
}

// loadTasks takes a task that was not imported for a virtual or a shell task, with a cron.
func (c *call) loadTasks(ctx context.Context) error {
	index, err := c.Store.TaskIndex(ctx)
	c.catalog = &catalog{byName: make(map[string]*entry, len(index)), parts: map[job.TaskID][]job.TaskID{}}
	workflows := map[number]*entry{}
	for _, t := range index {
		kind := taier.Shell
		if t.Virtual {
			kind = taier.Virtual
		}
		e := &entry{
			TaskEntry: t, id: metaNumber(t, taier.MetaID, ownIDs+number(t.ID)), kind: metaNumber(t, taier.MetaType, number(kind)),
			period: metaNumber(t, taier.MetaPeriod, 5), tenant: metaNumber(t, taier.MetaTenant, 0),
		}
		if e.gate, c.all, c.byName[t.Name] = e, append(c.all, e), e; e.kind == number(taier.Workflow) && !e.Removed {
			workflows[e.id] = e
		}
	}
	for _, e := range c.all {
		if flow := workflows[metaNumber(e.TaskEntry, taier.MetaWorkflow, 0)]; flow != nil && !e.Removed {
			if e.within, c.parts[flow.ID] = flow, append(c.parts[flow.ID], e.ID); e.id > ownIDs {
				flow.gate = e
			}
		}
	}
	return err
}

// find refuses an id that two tasks have, as after one was copied with its meta.
func (c *catalog) find(ids ...number) (found []*entry, _ error) {
	byID := map[number][]*entry{}
	for _, e := range c.all {
		if !e.Removed {
			byID[e.id] = append(byID[e.id], e)
		}
	}
	for _, id := range ids {
		switch same := byID[id]; len(same) {
		case 0:
			return nil, fail(noSuchTask, "no task has the id %d; queryTasks lists them", id)
		case 1:
			found = append(found, same[0])
		default:
			return nil, fail(unknownError, "%s and %s both have %s: %d in their meta", same[0].Name, same[1].Name, taier.MetaID, id)
		}
	}
	if found == nil {
		return nil, fail(noSuchTask, "no task is given")
	}
	return found, nil
}

// taskFilter is what the filters of tasks and of jobs share.
type taskFilter struct {
	TenantID, OperatorID number
	TaskTypeList         []number
}

var errNoOperators = fail(badParameters, "operatorId is not supported, since taierd has no users' ids")

// choose leaves out the parts of workflows, as Taier's lists do.
func (c *call) choose(ctx context.Context, f taskFilter, name string, periods []number) (chosen []*entry, _ error) {
	if f.OperatorID != 0 {
		return nil, errNoOperators
	} else if err := c.loadTasks(ctx); err != nil {
		return nil, err
	}
	name = strings.ToLower(strings.TrimSpace(name))
	for _, e := range c.all {
		if e.within == nil && (f.TenantID == 0 || e.tenant == 0 || e.tenant == f.TenantID) &&
			fits(f.TaskTypeList, e.kind) && fits(periods, e.period) && strings.Contains(strings.ToLower(e.Name), name) {
			chosen = append(chosen, e)
		}
	}
	return chosen, nil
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

type operator struct {
	OperatorID   *number `json:"operatorId"`
	OperatorName string  `json:"operatorName"`
}

func (c *call) queryTasks(ctx context.Context, in struct {
	paging
	taskFilter
	Name                               string
	StartModifiedTime, EndModifiedTime number
	ScheduleStatus                     optional
	PeriodTypeList                     []number
}) (page[[]taskRow], error) {
	chosen, err := c.choose(ctx, in.taskFilter, in.Name, in.PeriodTypeList)
	rows := []taskRow{}
	for _, e := range chosen {
		row := taskRow{e.id, e.Name, number(e.AppliedAt.UnixMilli()), e.kind, e.period, 0, operator{OperatorName: e.Owner}}
		if e.gate.Frozen {
			row.ScheduleStatus = 1
		}
		if !e.Removed && (!in.ScheduleStatus.given || min(in.ScheduleStatus.value, 1) == row.ScheduleStatus) &&
			row.GmtModified >= in.StartModifiedTime && (in.EndModifiedTime == 0 || row.GmtModified <= in.EndModifiedTime) {
			rows = append(rows, row)
		}
	}
	p, from, to := turn[[]taskRow](in.paging, len(rows))
	p.Data = rows[from:to]
	return p, err
}

func (c *call) frozenTask(ctx context.Context, in struct {
	TaskIDs        []number
	ScheduleStatus optional
}) (bool, error) {
	if !in.ScheduleStatus.given || in.ScheduleStatus.value < 0 || in.ScheduleStatus.value > 2 {
		return false, fail(badParameters, "scheduleStatus must be 0 to unfreeze, or 1 or 2 to freeze")
	} else if err := c.loadTasks(ctx); err != nil {
		return false, err
	}
	found, err := c.find(in.TaskIDs...)
	if err != nil {
		return false, err
	}
	var names []string
	for _, e := range found {
		names = append(names, e.gate.Name)
	}
	if in.ScheduleStatus.value == 0 {
		_, err = c.Ops.Unfreeze(ctx, c.caller, names)
	} else {
		_, err = c.Ops.Freeze(ctx, c.caller, names)
	}
	return true, err
}
