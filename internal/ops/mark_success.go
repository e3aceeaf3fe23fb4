package ops

import (
	"context"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/store"
	"taierd/internal/words"
)

// MarkSuccess makes a job succeeded without running it, and revives what it blocked.
func (o *Ops) MarkSuccess(ctx context.Context, by access.Caller, ref, note string) (apitypes.ActionResult, error) {
	result := apitypes.NewActionResult()
	if err := by.Authorize(access.MarkSuccess); err != nil {
		return result, err
	}
	selected, err := o.resolve(ctx, apitypes.Selection{Jobs: []string{ref}})
	if err != nil {
		return result, err
	}
	reason := job.Reason{Code: job.ReasonMarked, Actor: string(by.Actor), Note: words.Line(note)}
	below := reopening{marked: selected.keys[0].ID}
	err = o.Store.WithHistoryLock(ctx, func(tx store.HistoryTx) error {
		targets, err := selected.read(ctx, tx.ReadTx)
		if err != nil {
			return err
		}
		if err := plan.CheckMarkSuccess(targets[0]); err != nil {
			return err
		}
		if err := below.walkFrom(ctx, tx.ReadTx, targets); err != nil {
			return err
		}
		stopped, err := below.reopenEnded(ctx, tx)
		if err != nil {
			return err
		}
		marked := below.plan.Marked()
		if err := plan.CheckMarkSuccess(marked); err != nil { // it may have moved since the walk
			return err
		}
		if err := stopped.MarkSucceeded(ctx, marked.Key(), reason); err != nil {
			return err
		}
		if err := below.reopenRest(ctx, stopped); err != nil {
			return err
		}
		result.Jobs = []job.Target{marked}
		return tx.Audit(ctx, by.Actor, access.MarkSuccess, marked.Name(), reason.Note)
	})
	result.Revived = below.revived()
	return result, err
}
