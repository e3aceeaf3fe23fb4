package dealer

import (
	"context"
	"fmt"
	"io"

	"taierd/internal/engine"
	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/runner"
	"taierd/internal/stage"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

// attempt runs a claim within its timeout. Its log is whole in the database before it returns.
func (d *JobDealer) attempt(life Life, claim store.Claim) job.Result {
	spec, err := claim.Spec()
	if err != nil {
		return runner.Unable(fmt.Errorf("this node cannot read its stored task: %w", err))
	}
	var cancel context.CancelFunc
	life.Work, cancel = executor.Limit(life.Work, spec.Timeout)
	defer cancel()
	if !claim.Staged {
		return d.execute(life, claim, executor.Task{Spec: spec, Stage: stage.Cut(spec)[0]}).Result
	}
	var result job.Result
	d.logged(life, spec.Name, store.Log{Attempt: claim.Attempt}, d.Secrets.Masker(), func(log io.Writer, _ *capture) {
		result = d.stages.drive(life, claim, spec, log)
	})
	return result
}

// execute runs one stage task on this node.
func (d *JobDealer) execute(life Life, claim store.Claim, t executor.Task) (report stage.Report) {
	d.Secrets.Refresh()
	var err error
	if t.Secrets, err = d.Secrets.Read(t.Spec.Secrets); err != nil {
		report.Result = runner.Unable(err)
		report.Cause = words.Line(d.Secrets.Mask(report.Cause))
		return report
	}
	t.Job, t.Attempt, t.Reruns, t.Times = claim.ID, claim.Number, claim.Reruns, claim.Times
	t.Ledger = func(step string) engine.Ledger {
		return ledger{life.Record, d.Store, store.Submitter{Attempt: claim.Attempt, Reruns: claim.Reruns, Try: t.Try, Step: step, Partition: t.Key}}
	}
	logsData := t.Stage.Steps[0].LogsData()
	masker := d.Secrets.Masker(t.Spec.Credentials()...)
	output := d.logged(life, t.Spec.Name, store.Log{Attempt: claim.Attempt, Try: t.Try}, masker, func(log io.Writer, output *capture) {
		t.Log = log
		t.NextStep = func(step *task.Step) {
			logsData = step.LogsData()
			output.mark()
		}
		t.Waiting = func(reason string) {
			if claim.Staged { // its job's reason is not one try's to give
				fmt.Fprintf(log, "[taierd: %s]\n", reason)
			} else if err := d.Store.ExplainRunning(life.Work, claim.Attempt, reason); err != nil && life.Work.Err() == nil {
				d.Log.Warn("a job's reason could not be stored", "job", claim.ID, "error", err)
			}
		}
		report = d.Executor.Run(life.Work, t)
	})
	report.Tail, report.Cause = output.tail(), words.Line(masker.Text(report.Cause))
	// The last line of output is so often the cause that it saves a look at the log.
	if last := output.tellingLine(); report.Outcome != job.OutcomeSucceeded && !logsData && last != "" && last != report.Cause {
		report.Cause += "; last output: " + last
	}
	return report
}

// ending works out what a result makes of its job.
func (d *JobDealer) ending(claim store.Claim, result job.Result) store.Completion {
	if result.Outcome == job.OutcomeSucceeded {
		return store.Completion{Attempt: claim.Attempt, Result: result, NextState: job.Retry{}.After(result, claim.Counts)}
	}
	var retry job.Retry
	spec, err := claim.Spec()
	if err == nil {
		retry = spec.Retry()
	}
	sequel := retry.After(result, claim.Counts)
	d.Log.Warn("an attempt did not succeed", "task", spec.Name, "job", claim.ID, "name", job.Name(spec.Name, spec.Timezone, claim.Scheduled),
		"attempt", claim.Number, "outcome", result.Outcome, "status", sequel.Status)
	return store.Completion{Attempt: claim.Attempt, Result: result, NextState: sequel}
}
