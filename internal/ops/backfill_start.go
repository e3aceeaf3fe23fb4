package ops

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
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
	request.AssumeDone = request.AssumeDone || o.Store.Shadow() && !request.Missing
	planner, others, err := o.newBackfillPlanner(ctx, by, request)
	if err != nil {
		return apitypes.BackfillPlan{}, err
	}
	var assumed []job.TaskSpan
	err = o.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) (err error) {
		if assumed, err = workOutBackfill(ctx, tx, planner); err != nil {
			return err
		}
		planner.Plan.Others, err = withTeams(ctx, tx.Reader, append(others, planner.Others()...))
		planner.Plan.Notes = append(planner.Plan.Notes, planner.Plan.Others.Warnings()...)
		return cmp.Or(err, authorizeAssumed(ctx, tx, by, assumed))
	})
	if err != nil || request.DryRun {
		return planner.Plan, err
	}

	err = o.Store.Write(ctx, func(tx store.Tx) error {
		if err := checkBuilders(ctx, tx, planner); err != nil {
			return err
		}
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
		if err := tx.AssumeSuccess(ctx, assumed, fmt.Sprintf("%s started backfill %s with --assume-done", by.Actor, name)); err != nil {
			return err
		}
		tasks := words.List(slices.Sorted(maps.Keys(planner.Plan.Tasks)), 10)
		detail := fmt.Sprintf("%s from %s to %s: %s", tasks, planner.Plan.From, planner.Plan.To, words.Count(planner.Plan.Jobs, "job"))
		if len(assumed) > 0 {
			detail += fmt.Sprintf(", and %s assumed done", words.Count(planner.Plan.MissingCount, "parent"))
		}
		return tx.Audit(ctx, store.Change{
			By: by.Actor, Action: access.Backfill, Target: name, Detail: detail, Backfill: id, Tasks: tasksOfSpans(assumed),
		})
	})
	return planner.Plan, err
}

// authorizeAssumed refuses to count another team's work as done, which would also let that team's own jobs pass.
// A shadow does so for all work.
func authorizeAssumed(ctx context.Context, tx store.ReadTx, by access.Caller, assumed []job.TaskSpan) error {
	if tx.Shadow() || assumed == nil {
		return nil
	}
	names, err := tx.NamesOfTasks(ctx, tasksOfSpans(assumed))
	if err != nil {
		return err
	}
	if err := by.AuthorizeOn(access.MarkSuccess, names...); err != nil {
		return fmt.Errorf("assume_done would mark its parents as succeeded: %w", err)
	}
	return nil
}

func tasksOfSpans(spans []job.TaskSpan) (tasks []job.TaskID) {
	for _, span := range spans {
		tasks = append(tasks, span.Task)
	}
	return slices.Compact(tasks)
}

// newBackfillPlanner makes the checks that are quick. It also names the tasks that a pattern fits, and that are not the caller's.
func (o *Ops) newBackfillPlanner(
	ctx context.Context, by access.Caller, request apitypes.BackfillRequest,
) (planner *plan.BackfillPlanner, others []string, _ error) {
	if err := o.checkBackfillName(ctx, task.Name(request.Name)); err != nil {
		return nil, nil, err
	}
	tasks, others, err := o.findOwnTasks(ctx, by, access.Backfill, request.Tasks, request.Tag)
	if err != nil {
		return nil, nil, err
	}
	excluded, err := o.names().FindTasks(ctx, request.Exclude...)
	if err != nil {
		return nil, nil, err
	}
	now, err := o.Store.Now(ctx)
	if err != nil {
		return nil, nil, err
	}
	planner, err = plan.NewBackfillPlanner(request, tasks, excluded, by.Owned(access.Backfill), o.Store.Zone(), now)
	return planner, others, err
}

func (o *Ops) checkBackfillName(ctx context.Context, name string) error {
	if err := plan.CheckBackfillName(name); err != nil {
		return err
	}
	existing, err := o.Store.BackfillID(ctx, name)
	if err == nil && existing != 0 {
		return plan.ErrBackfillNameTaken
	}
	return err
}

// checkBuilders keeps out the nodes that would misread the backfill.
func checkBuilders(ctx context.Context, tx store.Tx, planner *plan.BackfillPlanner) error {
	older, err := keepOutOlderNodes(ctx, tx, planner.Format())
	if err != nil {
		return err
	}
	return plan.CheckBuilders(older)
}

// workOutBackfill completes a plan, and returns the times that are to count as succeeded.
func workOutBackfill(ctx context.Context, tx store.ReadTx, planner *plan.BackfillPlanner) ([]job.TaskSpan, error) {
	if err := chooseTimes(ctx, tx, planner); err != nil {
		return nil, err
	}
	if err := planner.CountJobs(ctx); err != nil {
		return nil, err
	}
	if err := tx.EachWithoutSuccess(ctx, planner.OutsideParents(), planner.AddOutsideParent); err != nil {
		return nil, err
	}
	if err := tx.EachSucceededBelow(ctx, planner.RemadeSpans(), planner.AddJobBelow); err != nil {
		return nil, err
	}
	lastPurged, err := tx.LastPurgedDay(ctx)
	if err != nil {
		return nil, err
	}
	if lastPurged != nil {
		planner.NotePurged(*lastPurged)
	}
	return planner.Finish(ctx)
}

func chooseTimes(ctx context.Context, tx store.ReadTx, planner *plan.BackfillPlanner) (err error) {
	tasks := planner.Tasks
	if planner.Request.Downstream {
		tasks, err = tx.TasksBelow(ctx, tasks)
	} else if planner.Request.Missing {
		tasks, err = tx.TasksAbove(ctx, tasks)
	}
	if err != nil {
		return err
	}
	blueprints, err := tx.Blueprints(ctx, tasks)
	if err != nil {
		return err
	}
	firsts, err := tx.FirstJobs(ctx, plan.ChainTasks(blueprints), 0)
	if err != nil {
		return err
	}
	if err := planner.ChooseTimes(ctx, blueprints, firsts); err != nil {
		return err
	}
	for {
		unchecked, err := planner.NextToCheck()
		if err != nil || len(unchecked) == 0 {
			return err
		}
		if err := tx.EachWithoutSuccess(ctx, unchecked, planner.AddIfMissing); err != nil {
			return err
		}
	}
}
