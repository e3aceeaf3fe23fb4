package ops

import (
	"context"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

// changeBackfill authorizes an action on a backfill, finds that, runs change, and returns the backfill as it then is.
func (o *Ops) changeBackfill(
	ctx context.Context, by access.Caller, action access.Action, name string, change func(job.BackfillID) error,
) (apitypes.Backfill, error) {
	if err := by.Authorize(action); err != nil {
		return apitypes.Backfill{}, err
	}
	id, err := o.names().FindBackfillID(ctx, name)
	if err != nil {
		return apitypes.Backfill{}, err
	}
	tasks, err := o.Store.BackfillTasks(ctx, id)
	if err != nil {
		return apitypes.Backfill{}, err
	}
	if err := by.AuthorizeOn(action, tasks...); err != nil {
		return apitypes.Backfill{}, err
	}
	if err := change(id); err != nil {
		return apitypes.Backfill{}, err
	}
	return o.names().FindBackfill(ctx, name)
}

func setState(ctx context.Context, tx store.StoppedTx, id job.BackfillID, to apitypes.BackfillStatus) error {
	state, err := tx.BackfillState(ctx, id)
	if err != nil {
		return err
	}
	if err := state.CheckChange(to); err != nil {
		return err
	}
	return tx.SetBackfillState(ctx, id, to)
}

// PauseBackfill starts no more of its jobs. Those that have started go on, through their retries.
func (o *Ops) PauseBackfill(ctx context.Context, by access.Caller, name string) (apitypes.Backfill, error) {
	return o.changeBackfill(ctx, by, access.PauseBackfill, name, func(id job.BackfillID) error {
		return o.Store.WithJobsStopped(ctx, func(tx store.StoppedTx) error {
			if err := setState(ctx, tx, id, apitypes.BackfillPaused); err != nil {
				return err
			}
			if err := tx.ParkQueued(ctx, id); err != nil {
				return err
			}
			if err := tx.ParkWaits(ctx, id); err != nil {
				return err
			}
			return tx.Audit(ctx, store.Change{
				By: by.Actor, Action: access.PauseBackfill, Target: task.Name(name), Backfill: id,
			})
		})
	})
}

// ResumeBackfill undoes a pause.
func (o *Ops) ResumeBackfill(ctx context.Context, by access.Caller, name string) (apitypes.Backfill, error) {
	return o.changeBackfill(ctx, by, access.ResumeBackfill, name, func(id job.BackfillID) error {
		return o.Store.WithJobsStopped(ctx, func(tx store.StoppedTx) error {
			if err := setState(ctx, tx, id, apitypes.BackfillRunning); err != nil {
				return err
			}
			if err := tx.UnparkOpenDays(ctx, id); err != nil {
				return err
			}
			return tx.Audit(ctx, store.Change{
				By: by.Actor, Action: access.ResumeBackfill, Target: task.Name(name), Backfill: id,
			})
		})
	})
}

// KillBackfill kills all of its unfinished jobs. All but the earliest go first, in steps.
func (o *Ops) KillBackfill(ctx context.Context, by access.Caller, name string) (apitypes.Backfill, error) {
	return o.changeBackfill(ctx, by, access.KillBackfill, name, func(id job.BackfillID) error {
		killedSome, err := o.killLaterJobs(ctx, by, id, name)
		if err != nil {
			return err
		}
		return o.Store.WithJobsStopped(ctx, func(tx store.StoppedTx) error {
			state, err := tx.BackfillState(ctx, id)
			if err != nil {
				return err
			}
			if killedSome { // if those steps have ended it, it counts as killed all the same
				state.Finished = false
			}
			if err := state.CheckChange(apitypes.BackfillKilled); err != nil {
				return err
			}
			if err := killRest(ctx, tx, by, id); err != nil {
				return err
			}
			return tx.Audit(ctx, store.Change{
				By: by.Actor, Action: access.KillBackfill, Target: task.Name(name), Backfill: id,
			})
		})
	})
}

// killLaterJobs leaves only as many jobs as one step can kill. It reports whether there were more than that.
func (o *Ops) killLaterJobs(ctx context.Context, by access.Caller, id job.BackfillID, name string) (killedSome bool, _ error) {
	var later []job.Key
	err := o.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) (err error) {
		later, err = tx.UnfinishedOfBackfill(ctx, id, plan.JobsPerStep)
		return err
	})
	if err != nil {
		return false, err
	}
	slices.Reverse(later) // so that children mostly go before their parents
	for step := range slices.Chunk(later, plan.JobsPerStep) {
		err := o.Store.WithJobsStopped(ctx, func(tx store.StoppedTx) error {
			if err := tx.Kill(ctx, step, killedBy(by)); err != nil || killedSome {
				return err
			}
			// The audit goes with the first step, in case a later one fails.
			return tx.Audit(ctx, store.Change{
				By: by.Actor, Action: access.Kill, Backfill: id,
				Target: apitypes.Filter{Backfill: name}.String(), Detail: words.Count(len(later), "job"),
			})
		})
		if err != nil {
			return killedSome, err
		}
		killedSome = true
	}
	return killedSome, nil
}

func killRest(ctx context.Context, tx store.StoppedTx, by access.Caller, id job.BackfillID) error {
	if err := tx.SetBackfillState(ctx, id, apitypes.BackfillKilled); err != nil {
		return err
	}
	rest, err := tx.UnfinishedOfBackfill(ctx, id, 0)
	if err != nil {
		return err
	}
	if err := tx.Kill(ctx, rest, killedBy(by)); err != nil {
		return err
	}
	if err := tx.ReviewKilledSlots(ctx, id); err != nil {
		return err
	}
	return tx.OpenBuiltDays(ctx, id)
}

// RetryBackfill reruns the jobs that failed, were killed or were frozen, and so what they blocked.
func (o *Ops) RetryBackfill(ctx context.Context, by access.Caller, name string) (apitypes.Backfill, error) {
	return o.changeBackfill(ctx, by, access.RetryBackfill, name, func(id job.BackfillID) error {
		return o.Store.WithHistoryLock(ctx, func(tx store.HistoryTx) error {
			if err := retryBackfill(ctx, tx, id); err != nil {
				return err
			}
			return tx.Audit(ctx, store.Change{
				By: by.Actor, Action: access.RetryBackfill, Target: task.Name(name), Backfill: id,
			})
		})
	})
}

func retryBackfill(ctx context.Context, tx store.HistoryTx, id job.BackfillID) error {
	selected := &selection{filter: store.JobFilter{Backfill: id, Statuses: job.BrokenStatuses}}
	broken, err := selected.find(ctx, tx.ReadTx)
	if err != nil {
		return err
	}
	retried, err := plan.RetriedJobs(broken)
	if err != nil {
		return err
	}
	var below reopening
	if err := below.walkFrom(ctx, tx.ReadTx, job.Keys(retried), plan.EffectRerun); err != nil {
		return err
	}
	stopped, err := below.reopenEnded(ctx, tx)
	if err != nil {
		return err
	}
	state, err := stopped.BackfillState(ctx, id)
	if err != nil {
		return err
	}
	if err := state.CheckRetry(retried); err != nil {
		return err
	}
	if err := stopped.UnkillBackfill(ctx, id); err != nil {
		return err
	}
	if err := below.reopenRest(ctx, stopped); err != nil {
		return err
	}
	// Any other rerun waits afresh, but this one goes on with the backfill as it was asked for.
	if skips, err := stopped.BackfillSkipsWaits(ctx, id); err != nil || !skips {
		return err
	}
	_, err = stopped.SkipWaits(ctx, job.Keys(retried))
	return err
}
