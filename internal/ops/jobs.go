package ops

import (
	"context"
	"fmt"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/explain"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/store"
)

// Run makes a manual job of a task, which is due now and has no parents.
func (o *Ops) Run(ctx context.Context, by access.Caller, name string) (apitypes.Job, error) {
	if err := by.Authorize(access.Run); err != nil {
		return apitypes.Job{}, err
	}
	t, err := o.names().FindTask(ctx, name)
	if err != nil {
		return apitypes.Job{}, err
	}
	if t.Removed {
		return apitypes.Job{}, explain.TaskRemoved(name)
	}
	now, err := o.Store.Now(ctx)
	if err != nil {
		return apitypes.Job{}, err
	}
	key := job.Key{Day: o.Store.Zone().Day(now)}
	if err := o.Store.EnsurePartitions(ctx, key.Day); err != nil {
		return apitypes.Job{}, err
	}
	if key.ID, err = o.Store.ReserveIDs(ctx, 1); err != nil {
		return apitypes.Job{}, err
	}
	err = o.Store.Write(ctx, func(tx store.Tx) error {
		if err := tx.AddManualJob(ctx, key, t.ID, now.Truncate(time.Second)); err != nil {
			return err
		}
		if err := tx.ExceptFromFreeze(ctx, plan.FreezeException{Task: t.ID, Job: key.ID}); err != nil {
			return err
		}
		return tx.Audit(ctx, by.Actor, access.Run, t.Name, fmt.Sprint("job ", key.ID))
	})
	if err != nil {
		return apitypes.Job{}, err
	}
	return o.names().FindJob(ctx, fmt.Sprint(key.ID))
}

// Front moves a job ahead of all others in its queue.
func (o *Ops) Front(ctx context.Context, by access.Caller, ref string) (apitypes.ActionResult, error) {
	result := apitypes.NewActionResult()
	if err := by.Authorize(access.Front); err != nil {
		return result, err
	}
	selected, err := o.resolve(ctx, apitypes.Selection{Jobs: []string{ref}})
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
		result.Warnings = append(result.Warnings, warnings...)
		if err := tx.MoveToFront(ctx, target.Key()); err != nil {
			return err
		}
		return tx.Audit(ctx, by.Actor, access.Front, target.Name(), "")
	})
	return result, err
}
