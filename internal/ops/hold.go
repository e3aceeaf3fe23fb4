package ops

import (
	"context"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Hold keeps jobs from starting, and leaves them unfinished.
func (o *Ops) Hold(ctx context.Context, by access.Caller, request apitypes.HoldRequest) (apitypes.ActionResult, error) {
	isBuilding, err := o.Store.IsBuilding(ctx) // asked first, or a build could end between the two unnoticed
	if err != nil {
		return apitypes.ActionResult{}, err
	}
	selected, result, err := o.pickUnstarted(ctx, by, access.Hold, request.Selection)
	if err != nil {
		return result, err
	}
	if isBuilding && !request.Named() {
		const warning = "jobs are still being built, and those are not held; repeat this in a moment"
		result.Warnings = append(result.Warnings, warning)
	}
	if err := plan.CheckHold(request.Selection, result.Jobs); err != nil || request.DryRun {
		return result, err
	}
	if err := o.Store.Write(ctx, func(tx store.Tx) error { return checkSteering(ctx, tx) }); err != nil {
		return result, err
	}

	reason := job.Reason{Code: job.ReasonHeld, Actor: string(by.Actor), Note: words.Line(o.Secrets.Mask(request.Reason))}
	change := selected.change(result.Jobs)
	if reason.Note != "" {
		change.Detail += ": " + reason.Note
	}
	picked := len(result.Jobs)
	steps := cutIntoSteps(result.Jobs, plan.JobsPerStep)
	result.Jobs, err = o.inSteps(ctx, steps, change, func(tx store.StoppedTx, step []job.Target) ([]job.Target, error) {
		unstarted := plan.StillToStart(step)
		if picked <= plan.JobsPerStep && (selected.Named() || len(unstarted) == 0) {
			if err := plan.CheckHold(request.Selection, step); err != nil {
				return nil, err
			}
		}
		return unstarted, tx.Hold(ctx, unstarted, reason)
	})
	if missed := picked - len(result.Jobs); err == nil && missed > 0 {
		result.Warnings = append(result.Warnings, words.Count(missed, "job")+" had started or ended meanwhile, and could not be held")
	}
	return result, err
}

// Release lets held jobs start.
func (o *Ops) Release(ctx context.Context, by access.Caller, request apitypes.ReleaseRequest) (apitypes.ActionResult, error) {
	selected, result, err := o.pickUnstarted(ctx, by, access.Release, request.Selection)
	if err != nil {
		return result, err
	}
	held, err := o.Store.HeldAmong(ctx, result.Jobs)
	if err != nil {
		return result, err
	}
	if err := plan.CheckRelease(request.Selection, result.Jobs, held); err != nil || request.DryRun {
		return result, err
	}
	steps := cutIntoSteps(held, plan.JobsPerStep)
	result.Jobs, err = o.inSteps(ctx, steps, selected.change(held), func(tx store.StoppedTx, step []job.Target) ([]job.Target, error) {
		stillHeld, err := tx.HeldAmong(ctx, step)
		if err != nil {
			return nil, err
		}
		return stillHeld, tx.Release(ctx, stillHeld)
	})
	return result, err
}

// pickUnstarted reads the jobs of a hold or a release. Their filters also take those whose time is still to come.
func (o *Ops) pickUnstarted(
	ctx context.Context, by access.Caller, action access.Action, given apitypes.Selection,
) (*selection, apitypes.ActionResult, error) {
	result := apitypes.NewActionResult()
	selected, err := o.resolve(ctx, by, action, given, job.Start.From...)
	if err != nil {
		return nil, result, err
	}
	selected.filter.OnlyDue = false
	selected.filter.Held = given.Held || action == access.Release
	err = o.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) (err error) {
		if result.Jobs, err = selected.read(ctx, tx); err != nil {
			return err
		}
		return addOthers(ctx, tx.Reader, &result, selected.others)
	})
	return selected, result, err
}

// checkSteering keeps out the nodes that know nothing of holds and overrides.
func checkSteering(ctx context.Context, tx store.Tx) error {
	older, err := keepOutOlderNodes(ctx, tx, task.SecondFormat)
	if err != nil {
		return err
	}
	return plan.CheckSteeringReaders(older)
}
