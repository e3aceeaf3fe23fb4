package ops

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/plan"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

// StartBackfill records a backfill, whose jobs the master then builds.
func (o *Ops) StartBackfill(ctx context.Context, by access.Caller, request apitypes.BackfillRequest) (apitypes.BackfillPlan, error) {
	if err := by.Authorize(access.Backfill); err != nil {
		return apitypes.BackfillPlan{}, err
	}
	planner, err := o.newBackfillPlanner(ctx, request)
	if err != nil {
		return apitypes.BackfillPlan{}, err
	}
	err = o.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) error { return workOutBackfill(ctx, tx, planner, request.Downstream) })
	if err != nil || request.DryRun {
		return planner.Plan, err
	}

	err = o.Store.Write(ctx, func(tx store.Tx) error {
		id, name, err := tx.AddBackfill(ctx, planner, by.Actor)
		if err != nil {
			return err
		}
		if id == 0 {
			return plan.ErrBackfillNameTaken
		}
		planner.Plan.Name = name
		if err := tx.ExceptFromFreeze(ctx, planner.FreezeExceptions(id)...); err != nil {
			return err
		}
		tasks := words.List(slices.Sorted(maps.Keys(planner.Plan.Tasks)), 10)
		detail := fmt.Sprintf("%s from %s to %s: %s", tasks, planner.From, planner.To, words.Count(planner.Plan.Jobs, "job"))
		return tx.Audit(ctx, by.Actor, access.Backfill, name, detail)
	})
	return planner.Plan, err
}

// newBackfillPlanner makes the checks that are quick.
func (o *Ops) newBackfillPlanner(ctx context.Context, request apitypes.BackfillRequest) (*plan.BackfillPlanner, error) {
	name := task.Name(request.Name)
	if err := plan.CheckBackfillName(name); err != nil {
		return nil, err
	}
	existing, err := o.Store.BackfillID(ctx, name)
	if err != nil {
		return nil, err
	}
	if existing != 0 {
		return nil, plan.ErrBackfillNameTaken
	}
	tasks, err := o.names().FindLiveTasks(ctx, request.Tasks...)
	if err != nil {
		return nil, err
	}
	now, err := o.Store.Now(ctx)
	if err != nil {
		return nil, err
	}
	return plan.NewBackfillPlanner(request, tasks, o.Store.Zone(), now)
}

func workOutBackfill(ctx context.Context, tx store.ReadTx, planner *plan.BackfillPlanner, downstream bool) error {
	if downstream {
		below, err := tx.TasksBelow(ctx, planner.Tasks)
		if err != nil {
			return err
		}
		planner.AddDownstream(below)
	}
	blueprints, err := tx.Blueprints(ctx, planner.Tasks)
	if err != nil {
		return err
	}
	if err := planner.CountJobs(ctx, blueprints); err != nil {
		return err
	}
	if err := tx.EachWithoutSuccess(ctx, planner.OutsideParents(), planner.AddOutsideParent); err != nil {
		return err
	}
	planner.Finish()
	return nil
}
