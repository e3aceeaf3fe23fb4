package builder

import (
	"context"
	"errors"

	"taierd/internal/plan"
	"taierd/internal/store"
)

// write halves a batch that the database refuses until the task at fault stands alone.
func (v *visit) write(ctx context.Context, plans []plan.TaskDay, done *Summary) error {
	if len(plans) == 0 {
		return nil
	}
	switch err := v.writeAll(ctx, plans); {
	case err == nil:
		done.Tasks += len(plans)
		for _, planned := range plans {
			done.Jobs += len(planned.Instances)
		}
		return nil
	case ctx.Err() != nil || errors.Is(err, store.ErrFenced) || store.Unavailable(err):
		return err // no task is to blame
	case len(plans) == 1:
		done.Failures[plans[0].Task] = err
		return nil
	}
	half := len(plans) / 2
	if err := v.write(ctx, plans[:half], done); err != nil {
		return err
	}
	return v.write(ctx, plans[half:], done)
}

// writeAll makes the day hold what the plans say. It mends the built jobs of edited tasks first, in small steps.
// The record that the day covers the tasks commits last, together with the new jobs.
func (v *visit) writeAll(ctx context.Context, plans []plan.TaskDay) error {
	covered, err := v.Store.Coverage(ctx, v.pass, plan.TaskIDs(plans))
	if err != nil {
		return err
	}
	write := plan.NewDayWrite(plans, covered)
	if len(write.Edited) > 0 {
		built, err := v.Store.BuiltJobs(ctx, v.pass, plan.TaskIDs(write.Edited))
		if err != nil {
			return err
		}
		for _, step := range write.Reconcile(built) {
			if err := v.Store.WriteEdits(ctx, v.pass, step); err != nil {
				return err
			}
		}
	}
	firstID, err := v.Store.ReserveIDs(ctx, write.JobCount())
	if err != nil {
		return err
	}
	write.AssignIDs(firstID)
	return v.Store.WriteDay(ctx, v.pass, write)
}
