package ops

import (
	"context"
	"slices"

	"taierd/internal/job"
	"taierd/internal/store"
)

// stepAction changes some jobs, which it gets as they are now. It returns those that it has changed.
type stepAction func(tx store.StoppedTx, jobs []job.Target) ([]job.Target, error)

// inSteps acts on one batch of jobs at a time, and lets dealing go on between. It returns the changed jobs, by
// scheduled time. The audit goes with the first step, in case a later one fails.
func (o *Ops) inSteps(ctx context.Context, steps [][]job.Target, change store.Change, act stepAction) ([]job.Target, error) {
	changed := []job.Target{}
	for i, step := range steps {
		var done []job.Target
		err := o.Store.WithJobsStopped(ctx, func(tx store.StoppedTx) error {
			current, err := tx.Targets(ctx, job.Keys(step))
			if err != nil {
				return err
			}
			if done, err = act(tx, current); err != nil || i > 0 {
				return err
			}
			return tx.Audit(ctx, change)
		})
		if err != nil {
			return nil, err
		}
		changed = append(changed, done...)
	}
	job.SortByTime(changed)
	return changed, nil
}

func cutIntoSteps(jobs []job.Target, perStep int) [][]job.Target {
	return slices.Collect(slices.Chunk(jobs, perStep))
}
