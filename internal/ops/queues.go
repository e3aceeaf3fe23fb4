package ops

import (
	"context"
	"fmt"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/explain"
	"taierd/internal/refusal"
	"taierd/internal/store"
	"taierd/internal/task"
)

// OverrideQueue gives a queue a limit in place of the one that was applied.
func (o *Ops) OverrideQueue(
	ctx context.Context, by access.Caller, name string, request apitypes.OverrideRequest,
) (apitypes.QueueStatus, error) {
	lasting := (*time.Duration)(request.For)
	detail := fmt.Sprintf("limit %d until it is reset", request.Limit)
	if lasting != nil {
		detail = fmt.Sprintf("limit %d for %s", request.Limit, request.For)
	}
	return o.changeQueue(ctx, by, access.LimitQueue, name, detail, func(tx store.DealTx, queue apitypes.QueueStatus) error {
		if lasting != nil && *lasting < time.Second {
			return refusal.Invalid("for is how long the limit holds, as in 4h; leave it out to keep that until it is reset")
		}
		if err := checkSteering(ctx, tx.Tx); err != nil {
			return err
		}
		return tx.OverrideLimit(ctx, queue.Name, request.Limit, lasting, by.Actor)
	})
}

// ResetQueue ends a queue's override.
func (o *Ops) ResetQueue(ctx context.Context, by access.Caller, name string) (apitypes.QueueStatus, error) {
	const detail = "back to the limit that was applied"
	return o.changeQueue(ctx, by, access.ResetQueue, name, detail, func(tx store.DealTx, queue apitypes.QueueStatus) error {
		return tx.ResetLimit(ctx, queue.Name)
	})
}

// changeQueue returns the queue as it is afterwards. The audit leaves out the reset of one that had no override.
func (o *Ops) changeQueue(
	ctx context.Context, by access.Caller, action access.Action, typed, detail string,
	change func(store.DealTx, apitypes.QueueStatus) error,
) (after apitypes.QueueStatus, _ error) {
	if err := by.Authorize(action); err != nil {
		return after, err
	}
	err := o.Store.WithApplyLock(ctx, func(tx store.ApplyTx) error {
		before, err := findQueue(ctx, tx.Reader, task.Name(typed))
		if err != nil {
			return err
		}
		teams, err := tx.Teams(ctx)
		if err != nil {
			return err
		}
		if err := by.Among(teams).AuthorizeOn(action, before.Name); err != nil {
			return fmt.Errorf("queues: %w", err)
		}
		locked, err := tx.StopDealing(ctx)
		if err != nil {
			return err
		}
		if err := change(locked, before); err != nil {
			return err
		}
		after, err = findQueue(ctx, tx.Reader, before.Name)
		if err != nil || before.Override == nil && after.Override == nil {
			return err
		}
		return tx.Audit(ctx, store.Change{
			By: by.Actor, Action: action, Target: before.Name, Detail: detail, Teams: teams.OwnersOf(before.Name),
		})
	})
	return after, err
}

func findQueue(ctx context.Context, db store.Reader, name string) (apitypes.QueueStatus, error) {
	queues, err := db.Queues(ctx)
	if err != nil {
		return apitypes.QueueStatus{}, err
	}
	var known []string
	for _, queue := range queues {
		if queue.Name == name {
			return queue, nil
		}
		known = append(known, queue.Name)
	}
	return apitypes.QueueStatus{}, explain.UnknownName("queue", name, known)
}
