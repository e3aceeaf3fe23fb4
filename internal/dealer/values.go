package dealer

import (
	"context"
	"fmt"
	"strings"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/wait"
	"taierd/internal/words"
)

type valueStore interface {
	JobInputs(context.Context, job.Key) (store.JobInputs, error)
	ValueSources(context.Context, store.Claim, *task.Spec, store.JobInputs) (task.ValueSources, error)
	SaveValues(context.Context, store.Claim, task.Variables) (keptFrom int, _ error)
}

type awaitedFiles interface {
	ChangedFile(ctx context.Context, spec *task.Spec, files []string, since time.Time) string
}

// resolveValues returns the values of a job's variables, or else the result of an attempt that cannot have them.
// The first attempt since a rerun works them out and stores them, so that a retry sees the same.
func (w *workers) resolveValues(ctx context.Context, claim *store.Claim, spec *task.Spec) (values task.Variables, failure *job.Result) {
	if !spec.HasInputs() {
		return nil, nil
	}
	var lack error
	var isNew bool
	var inputs store.JobInputs
	err := retryWhileUnavailable(ctx, func() (err error) {
		inputs, err = w.store.JobInputs(ctx, claim.Key)
		if values = inputs.Resolved; err != nil || values != nil {
			return err
		}
		sources, err := w.store.ValueSources(ctx, *claim, spec, inputs)
		if err != nil {
			return err
		}
		values, lack = spec.ResolveVars(sources)
		isNew = lack == nil
		if isNew && spec.WaitsFor(task.OnFile) {
			values[task.VarFiles] = strings.Join(inputs.Files, "\n")
		}
		return nil
	})
	if isNew {
		if outdated := w.checkFiles(ctx, spec, inputs); outdated != nil {
			return nil, outdated
		}
		// The save is repeated by itself. One that has failed may have committed, and only its answer says which
		// of the job's partitions still count.
		err = retryWhileUnavailable(ctx, func() (err error) {
			claim.KeptFrom, err = w.store.SaveValues(ctx, *claim, values)
			return err
		})
	}
	switch {
	case ctx.Err() != nil:
		return nil, new(body.Stopped(ctx))
	case err != nil:
		return nil, new(body.CouldNotStart(fmt.Errorf("reading its variables: %w", err)))
	case lack != nil:
		return nil, &job.Result{Outcome: job.OutcomeFailed, Cause: words.Line(w.secrets.Mask(lack.Error())), NoRetry: true}
	}
	return values, nil
}

// checkFiles sends a job back to its wait if a file has changed since that ended, as one may while the job is queued.
func (w *workers) checkFiles(ctx context.Context, spec *task.Spec, inputs store.JobInputs) *job.Result {
	since, known := wait.LastChange(spec.Wait, inputs.Progress)
	if !known {
		return nil
	}
	changed := w.files.ChangedFile(ctx, spec, inputs.Files, since)
	if changed == "" {
		return nil
	}
	cause := words.Line("nothing was run, since " + w.secrets.Mask(changed) + " had changed since its wait ended")
	return &job.Result{Outcome: job.OutcomeInputLost, Cause: cause, WaitsAgain: true}
}
