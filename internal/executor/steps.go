package executor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/task"
	"taierd/internal/words"
)

// taskRun is a Task while it runs.
type taskRun struct {
	Task
	executor  *Executor
	variables task.Variables
	log       io.Writer // masks the secrets, and writes to recent
	recent    *recentOutput
	code      codeCopy
	lastStep  *task.Step  // the last that was begun
	answer    body.Answer // of that step
	// resultsFailed says that its command succeeded, so that its last output explains nothing.
	resultsFailed bool
}

func failedStep(step, cause string) stage.Report {
	return stage.Report{Result: job.Result{Outcome: job.OutcomeFailed, Cause: cause}, Step: step}
}

// runSteps runs a plain body as it is, and the steps of a stage between their folders of inputs and outputs.
func (r *taskRun) runSteps(ctx context.Context) stage.Report {
	var bodies []*task.Body
	for _, step := range r.Stage.Steps {
		bodies = append(bodies, &step.Body)
	}
	var err error
	r.code, err = r.executor.openCode(ctx, r.Spec, bodies, r.ReadFiles)
	if err != nil && ctx.Err() != nil {
		return stage.Report{Result: body.Stopped(ctx)}
	}
	if err != nil {
		return stage.Report{Result: body.CouldNotStart(err)}
	}
	defer r.code.remove()

	if r.Set == nil {
		return stage.Report{Result: r.runPlainBody(ctx, r.Stage.Steps[0])}
	}
	user, err := r.executor.UserOf(r.Spec)
	if err != nil && slices.ContainsFunc(r.Stage.Steps, (*task.Step).UsesFiles) {
		return stage.Report{Result: body.CouldNotStart(err)}
	}
	folders, err := r.executor.Outputs.openFolders(r.Task, user)
	if err != nil {
		return stage.Report{Result: body.CouldNotStart(err)}
	}

	report := r.runInOrder(ctx, folders)
	if report.Outcome == job.OutcomeSucceeded || report.Outcome == job.OutcomeFailed {
		report = folders.recheckInputs(report)
	}
	if report.Outcome == job.OutcomeSucceeded {
		report.Shuffled = r.Set.Shuffled
		if step, err := folders.keepOutputs(&report); err != nil {
			report = failedStep(step, "its output could not be kept: "+err.Error())
		}
	}
	if !report.Outcome.Loss() { // after a loss, a Spark driver may still be using the folders
		folders.cleanUp(report.Outcome == job.OutcomeSucceeded)
	}
	return report
}

// runInOrder checks the inputs, and then runs the steps until one does not succeed.
func (r *taskRun) runInOrder(ctx context.Context, folders *tryFolders) stage.Report {
	// A first try may share a check that another has just made. A retry needs a fresh one,
	// since the try before it may have done the damage.
	checkedSince := time.Now()
	if r.Number == 1 {
		checkedSince = r.Set.wide.recently()
	}
	if damaged := folders.damagedInputs(checkedSince); len(damaged) > 0 {
		return inputLost(damaged)
	}

	var report stage.Report
	for _, step := range r.Stage.Steps {
		r.lastStep = step
		r.recent.beginStep()
		inputs, output, err := folders.prepare(step)
		if err != nil {
			return stage.Report{Result: body.CouldNotStart(err), Step: step.Name}
		}
		r.variables[task.VarStep] = step.Name
		r.variables[task.VarInputs] = inputs
		r.variables[task.VarOutput] = output

		report.Result = r.runBody(ctx, step)
		if report.Outcome != job.OutcomeSucceeded {
			r.pauseBeforeRetry(ctx, step, report.RetryAfter)
			return stage.Report{Result: report.Result, Step: step.Name}
		}
		if failure, found := folders.checkOwnInputs(step); found {
			return failure
		}
		if err := folders.readOutput(step.Name, &report); err != nil {
			return failedStep(step.Name, err.Error())
		}
	}
	return report
}

// pauseBeforeRetry holds back the failure of a step for as long as a server has asked, since a partition is retried at once.
func (r *taskRun) pauseBeforeRetry(ctx context.Context, step *task.Step, pause time.Duration) {
	if pause == 0 || *step.Retries == 0 && r.Spec.Retries == 0 {
		return
	}
	r.reportWaiting("pausing for " + pause.String() + ", as the server asked")
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}

// runBody runs the body of one step, within that step's timeout.
func (r *taskRun) runBody(ctx context.Context, step *task.Step) job.Result {
	ctx, cancel := WithTimeout(ctx, step.Timeout, 0)
	defer cancel()
	work := body.NewWork(r.Spec, step.Body, r.Times, r.variables)
	work.Log = r.log
	work.OnWaiting = r.reportWaiting
	r.code.giveTo(work)
	if len(r.Stage.Steps) == 1 { // another step of the try might need the worker slot
		work.OnOffNode = r.OnOffNode
	}
	work.Handles = r.Handles(step.Name)
	work.IdempotencyKey = r.workKey(step, r.Reruns)
	if !step.Speculate {
		work.Identity = r.workKey(step, 0)
	}
	work.Publishes = r.Spec.Results != nil
	result := r.executor.Bodies.Run(ctx, work)
	r.answer = work.Answer
	return result
}

// workKey names one step's work on one partition of this job, in a way that no other cluster shares.
func (r *taskRun) workKey(step *task.Step, reruns int) string {
	name := fmt.Appendf(nil, "%s/%d/%d/%s/%s", r.executor.ClusterID, r.Job, reruns, step.Name, r.Key)
	return fmt.Sprintf("%.16x", sha256.Sum256(name))
}

// reportWaiting gives a plain job its reason. A staged job has many tries, so each notes its own in its log.
func (r *taskRun) reportWaiting(reason string) {
	if r.Set == nil {
		r.OnWaiting(words.Line(r.executor.Secrets.Mask(reason)))
	} else if reason != "" {
		fmt.Fprintf(r.log, "[taierd: %s]\n", reason)
	}
}
