package ops

import (
	"context"
	"fmt"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/plan"
	"taierd/internal/refusal"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Apply stores definitions, all or nothing. If they have problems, the error is a task.Problems.
// Jobs follow when the builder next visits their days.
func (o *Ops) Apply(ctx context.Context, by access.Caller, d apitypes.Definitions) (apitypes.ApplyResult, error) {
	if err := by.Authorize(access.Apply); err != nil {
		return apitypes.ApplyResult{}, err
	}
	result, err := o.apply(ctx, by, d, access.Apply, "")
	if err != nil || result.Empty() || by.Actor == access.Daemon.Actor { // a node applies before it stands for election
		return result, err
	}
	if led, err := o.Store.HasMaster(ctx); err == nil && !led {
		const warning = "there is no master, so new tasks and new scheduled times get no jobs until there is one"
		result.Warnings = append(result.Warnings, task.Problem{Message: warning})
	}
	return result, nil
}

// Rollback applies an earlier version of a task as a new one.
func (o *Ops) Rollback(ctx context.Context, by access.Caller, name string, number int) (apitypes.ApplyResult, error) {
	if err := by.Authorize(access.Rollback); err != nil {
		return apitypes.ApplyResult{}, err
	}
	version, err := o.names().FindVersion(ctx, name, number)
	if err != nil {
		return apitypes.ApplyResult{}, err
	}
	if version.Removed {
		const text = "version %d is the task's removal; choose another, or remove it with apply --prune"
		return apitypes.ApplyResult{}, refusal.Conflict(fmt.Sprintf(text, number))
	}
	definitions := apitypes.Definitions{Set: task.Set{Tasks: []task.Task{version.Task}}}
	return o.apply(ctx, by, definitions, access.Rollback, fmt.Sprintf("to version %d, as ", version.Number))
}

// PlanApply works out what Apply would do, and changes nothing. It shows only what the caller may see.
func (o *Ops) PlanApply(ctx context.Context, by access.Caller, d apitypes.Definitions) (preview apitypes.ApplyPlan, _ error) {
	if err := by.Authorize(access.Read); err != nil {
		return preview, err
	}
	err := o.Store.Snapshot(ctx, func(tx store.ReadTx) error {
		apply, err := o.workOutApply(ctx, tx, &d)
		if err != nil {
			return err
		}
		jobsOf, timelinesOf := apply.PreviewNeeds()
		built, err := tx.BuiltState(ctx, jobsOf, timelinesOf)
		if err != nil {
			return err
		}
		preview = apply.Preview(built, by.Role.View(o.Secrets.MaskWith))
		return nil
	})
	return preview, err
}

func (o *Ops) workOutApply(ctx context.Context, tx store.ReadTx, d *apitypes.Definitions) (*plan.Apply, error) {
	catalog, err := tx.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	now, err := tx.Now(ctx)
	if err != nil {
		return nil, err
	}
	apply, err := plan.NewApply(catalog, d, plan.ApplyContext{Now: now, Zone: tx.Zone(), Node: o.Node})
	if err != nil {
		return nil, err
	}
	if err := checkReaders(ctx, tx, apply); err != nil {
		return nil, err
	}
	if err := apply.CheckJobLimit(); err != nil {
		return nil, err
	}
	history, _, err := tx.Timelines(ctx, apply.EditedTasks(func(e plan.TaskEdit) bool { return e.Retimed && e.Version > 1 }))
	if err != nil {
		return nil, err
	}
	apply.SetHistory(history)
	return apply, nil
}

func checkReaders(ctx context.Context, tx store.ReadTx, apply *plan.Apply) error {
	older, err := tx.NodesBelowFormat(ctx, apply.Format())
	if err != nil {
		return err
	}
	return apply.CheckReaders(older)
}

// apply starts the audit's detail with note.
func (o *Ops) apply(
	ctx context.Context, by access.Caller, d apitypes.Definitions, action access.Action, note string,
) (result apitypes.ApplyResult, _ error) {
	err := o.Store.WithApplyLock(ctx, func(tx store.ApplyTx) error {
		apply, err := o.workOutApply(ctx, tx.ReadTx, &d)
		if err != nil {
			return err
		}
		result = apply.Result
		if err := tx.SaveSources(ctx, d.Tasks); err != nil || result.Empty() {
			return err
		}
		result.Revision++
		commit := words.Line(d.Commit)
		if err := writeApply(ctx, tx, apply, result.Revision, by.Actor, commit); err != nil {
			return err
		}

		target := words.List(slices.Concat(result.Added, result.Changed, result.Removed, result.Queues, result.Calendars), 10)
		detail := fmt.Sprintf("%srevision %d: %d added, %d changed, %d removed",
			note, result.Revision, len(result.Added), len(result.Changed), len(result.Removed))
		if commit != "" {
			detail += "; commit " + commit
		}
		return tx.Audit(ctx, by.Actor, action, target, detail)
	})
	return result, err
}

func writeApply(
	ctx context.Context, tx store.ApplyTx, apply *plan.Apply, revision apitypes.Revision, by access.Actor, commit string,
) error {
	if err := tx.RaiseFormat(ctx, apply.Format()); err != nil {
		return err
	}
	if err := checkReaders(ctx, tx.ReadTx, apply); err != nil { // again, for a node that has joined meanwhile
		return err
	}
	if err := tx.SaveDefinitions(ctx, apply, revision); err != nil {
		return err
	}
	// The jobs are stopped last, so that dealing waits only for this.
	stopped, err := tx.StopJobs(ctx)
	if err != nil {
		return err
	}
	if err := stopped.ReleaseAllInTasks(ctx, apply.EditedTasks(func(e plan.TaskEdit) bool { return e.OverlapChanged })); err != nil {
		return err
	}
	return stopped.TakeEffect(ctx, revision, by, commit)
}
