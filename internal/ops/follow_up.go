package ops

import (
	"context"
	"slices"

	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/store"
)

// FollowUpResults revives the jobs that new results unblock, and notes which results leave jobs stale.
// store/new_results.go says why that is done here. It returns the jobs that it has revived.
func (o *Ops) FollowUpResults(ctx context.Context) (revived []job.Target, _ error) {
	for {
		results, more, err := o.Store.NewResults(ctx)
		if err != nil || len(results) == 0 {
			return revived, err
		}
		var ended []job.Key
		var waiting []job.ID
		err = o.Store.Snapshot(ctx, func(tx store.ReadTx) (err error) {
			ended, waiting, err = tx.BlockedBy(ctx, results)
			return err
		})
		if err != nil {
			return revived, err
		}
		// Steps keep each walk within the limit of one action.
		for step := range slices.Chunk(ended, plan.JobsPerStep) {
			some, err := o.revive(ctx, step)
			if err != nil {
				return revived, err
			}
			revived = append(revived, some...)
		}
		if err := o.Store.CloseNewResults(ctx, results, waiting); err != nil {
			return revived, err
		}
		if !more {
			return revived, nil
		}
	}
}

// revive puts back to waiting those of some jobs that still owe their statuses to a parent, and what they block.
func (o *Ops) revive(ctx context.Context, blocked []job.Key) ([]job.Target, error) {
	var below reopening
	err := o.Store.WithHistoryLock(ctx, func(tx store.HistoryTx) error {
		roots, err := tx.InheritedAmong(ctx, blocked)
		if err != nil || len(roots) == 0 {
			return err
		}
		if err := below.walkFrom(ctx, tx.ReadTx, roots, plan.EffectRevive); err != nil {
			return err
		}
		stopped, err := below.reopenEnded(ctx, tx)
		if err != nil {
			return err
		}
		return below.reopenRest(ctx, stopped)
	})
	return below.revived(), err
}
