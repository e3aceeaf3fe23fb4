package ops

import (
	"context"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/store"
)

// Front moves a job ahead of all others in its queue.
func (o *Ops) Front(ctx context.Context, by access.Caller, ref string) (apitypes.ActionResult, error) {
	result := apitypes.NewActionResult()
	selected, err := o.resolve(ctx, by, access.Front, apitypes.Selection{Jobs: []string{ref}})
	if err != nil {
		return result, err
	}
	err = o.Store.WithJobsStopped(ctx, func(tx store.StoppedTx) (err error) {
		if result.Jobs, err = selected.read(ctx, tx.ReadTx); err != nil {
			return err
		}
		target := result.Jobs[0]
		warnings, err := plan.CheckFront(target)
		if err != nil {
			return err
		}
		held, err := tx.HeldAmong(ctx, result.Jobs)
		if err != nil {
			return err
		}
		result.Warnings = append(result.Warnings, slices.Concat(warnings, plan.WarnOfHolds(held))...)
		if err := tx.MoveToFront(ctx, target.Key()); err != nil {
			return err
		}
		return tx.Audit(ctx, store.Change{
			By: by.Actor, Action: access.Front, Target: target.Name(), Tasks: job.TasksOf(result.Jobs),
		})
	})
	return result, err
}
