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

func killedBy(by access.Caller) job.Reason {
	return job.Reason{Code: job.ReasonKilled, Actor: string(by.Actor)}
}

// Kill ends unfinished jobs. One that is running ends once its node has killed its processes.
func (o *Ops) Kill(ctx context.Context, by access.Caller, request apitypes.KillRequest) (apitypes.ActionResult, error) {
	result := apitypes.NewActionResult()
	selected, err := o.resolve(ctx, by, access.Kill, request.Selection, job.Kill.From...)
	if err != nil {
		return result, err
	}
	var oldOpenDays int
	err = o.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) (err error) {
		if oldOpenDays, err = tx.OldOpenDays(ctx); err != nil {
			return err
		}
		if result.Jobs, err = selected.read(ctx, tx); err != nil {
			return err
		}
		if result.Fingerprint, err = selected.checkFingerprint(ctx, tx, request.DryRunOptions, result.Jobs); err != nil {
			return err
		}
		return addOthers(ctx, tx.Reader, &result, selected.others)
	})
	if err != nil {
		return result, err
	}
	if err := plan.CheckKill(request.Selection, result.Jobs); err != nil || request.DryRun {
		return result, err
	}

	if perStep := plan.KillsPerStep(len(result.Jobs), oldOpenDays); len(result.Jobs) > perStep {
		result.Jobs, err = o.killInSteps(ctx, by, selected, result.Jobs, perStep)
	} else {
		result.Jobs, err = o.killAtOnce(ctx, by, selected, request.DryRunOptions, result.Jobs)
	}
	return result, err
}

// killAtOnce kills all or none. It is refused if a job that was named has ended since it was picked.
func (o *Ops) killAtOnce(
	ctx context.Context, by access.Caller, selected *selection, options apitypes.DryRunOptions, picked []job.Target,
) (killed []job.Target, _ error) {
	err := o.Store.WithJobsStopped(ctx, func(tx store.StoppedTx) (err error) {
		if killed, err = tx.Targets(ctx, job.Keys(picked)); err != nil {
			return err
		}
		if _, err := selected.checkFingerprint(ctx, tx.ReadTx, options, killed); err != nil { // again, now that they stand still
			return err
		}
		if !selected.Named() {
			killed = plan.Killable(killed)
		}
		if err := plan.CheckKill(selected.Selection, killed); err != nil {
			return err
		}
		if err := tx.Kill(ctx, job.Keys(killed), killedBy(by)); err != nil {
			return err
		}
		return tx.Audit(ctx, selected.change(killed))
	})
	return killed, err
}

// killInSteps lets dealing go on between its steps. It takes the latest jobs first, so that children mostly go
// before their parents. It passes over the jobs that have ended since they were picked.
func (o *Ops) killInSteps(
	ctx context.Context, by access.Caller, selected *selection, picked []job.Target, perStep int,
) ([]job.Target, error) {
	steps := cutIntoSteps(picked, perStep)
	slices.Reverse(steps)
	return o.inSteps(ctx, steps, selected.change(picked), func(tx store.StoppedTx, step []job.Target) ([]job.Target, error) {
		killable := plan.Killable(step)
		return killable, tx.Kill(ctx, job.Keys(killable), killedBy(by))
	})
}
