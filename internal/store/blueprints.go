package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/plan"
)

// Blueprints reads some tasks with their parents, the last to be edited first.
func (tx ReadTx) Blueprints(ctx context.Context, tasks []job.TaskID) (blueprints []*plan.Blueprint, _ error) {
	byID := map[job.TaskID]*plan.Blueprint{}
	withParents := slices.Clone(tasks)
	var batch pgx.Batch
	batch.Queue(`
		SELECT id, name, plan_revision, queue_id, priority, overlap, removed, deadline,
		       redoable, frozen_at IS NOT NULL AND unfrozen_at IS NULL
		FROM schedule_task_shade WHERE id = ANY($1) ORDER BY plan_revision DESC, id`, tasks,
	).Query(each(func(row pgx.Row) error {
		b := &plan.Blueprint{}
		err := row.Scan(&b.Task, &b.Name, &b.Revision, &b.Queue, &b.Priority, &b.Overlap, &b.Removed, &b.Deadline, &b.Redoable, &b.Frozen)
		byID[b.Task] = b
		blueprints = append(blueprints, b)
		return err
	}))
	batch.Queue(`
		SELECT task_id, parent_task_id, match, rule, time_offset,
		       row_number() OVER (PARTITION BY task_id, parent_task_id, match ORDER BY time_offset) - 1 AS twin,
		       task_id = parent_task_id OR EXISTS (
		           SELECT FROM schedule_back_edge
		           WHERE task_id = d.task_id AND parent_task_id = d.parent_task_id AND match = d.match OFFSET 0
		       ) AS leads_back
		FROM schedule_task_task_shade d WHERE task_id = ANY($1)`, tasks,
	).Query(each(func(row pgx.Row) error {
		var id job.TaskID
		var d plan.Dependency
		var up cycle.Upstream
		var offset string
		var leadsBack bool
		if err := row.Scan(&id, &d.Parent, &d.Match, &d.Rule, &offset, &d.Twin, &leadsBack); err != nil {
			return err
		}
		if err := up.Offset.UnmarshalText([]byte(cmp.Or(offset, "0s"))); err != nil {
			return err
		}
		up.Match = d.Match
		byID[id].LeadsBack = append(byID[id].LeadsBack, leadsBack)
		byID[id].Upstreams = append(byID[id].Upstreams, up)
		byID[id].Depends = append(byID[id].Depends, d)
		withParents = append(withParents, d.Parent)
		return nil
	}))
	if err := tx.send(ctx, &batch); err != nil {
		return nil, wrap("reading tasks", err)
	}

	timelines, unreadable, err := tx.Timelines(ctx, withParents)
	if err != nil {
		return nil, err
	}
	for _, b := range blueprints {
		b.Timeline = timelines[b.Task]
		b.Err = unreadable[b.Task]
		for i, d := range b.Depends {
			b.Upstreams[i].Timeline = timelines[d.Parent]
			if b.Err == nil {
				b.Err = wrap("a parent", unreadable[d.Parent])
			}
		}
	}
	return blueprints, nil
}
