// Package executor runs one stage task on this node: its steps one after the other,
// between folders of inputs and outputs. Every job goes this way, a plain body as one stage of one task.
package executor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/engine"
	"taierd/internal/job"
	"taierd/internal/runner"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// Executor runs stage tasks.
type Executor struct {
	Runner  *runner.Runner
	Outputs *Outputs
	Cluster string // its id
}

// Task is one try at one partition of a stage.
type Task struct {
	Job     job.ID
	Attempt int
	Reruns  int
	Spec    *task.Spec
	Times   task.Times
	Stage   *stage.Stage
	Secrets map[string]string
	Log     io.Writer
	// NextStep is called before each step writes to the log.
	NextStep func(*task.Step)
	// Waiting is that of runner.Work.
	Waiting func(reason string)
	Ledger  func(step string) engine.Ledger

	// A plain body has none of the rest.
	stage.Task
	Try stage.TryID
	Set *Set
}

// Limit ends a context when a timeout has passed, if there is one.
func Limit(ctx context.Context, timeout cycle.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, time.Duration(timeout), runner.Stop{Outcome: job.OutcomeTimedOut, Cause: "timed out after " + timeout.String()})
}

// Run returns the report of the first step that does not succeed, or of the last.
func (e *Executor) Run(ctx context.Context, t Task) stage.Report {
	zone := t.Spec.Timezone
	variables := task.Variables{
		task.VarTask:        t.Spec.Name,
		task.VarJobID:       strconv.FormatInt(int64(t.Job), 10),
		task.VarAttempt:     strconv.Itoa(t.Attempt),
		task.VarScheduledAt: zone.In(t.Times.Scheduled).Format(time.RFC3339),
		task.VarDay:         zone.Day(t.Times.Scheduled).String(),
	}
	maps.Copy(variables, t.Secrets)
	if t.Set == nil {
		return stage.Report{Result: e.runStep(ctx, t, t.Stage.Steps[0], variables)}
	}
	variables[task.VarPartition], variables[task.VarPartitions], variables[task.VarTry] = string(t.Key), strconv.Itoa(t.Set.Partitions), strconv.Itoa(t.Number)
	user, err := e.Runner.UserOf(t.Spec)
	if err != nil && slices.ContainsFunc(t.Stage.Steps, (*task.Step).UsesFiles) {
		return stage.Report{Result: runner.Unable(err)}
	}
	f, err := e.Outputs.open(t, user)
	if err != nil {
		return stage.Report{Result: runner.Unable(err)}
	}
	report := e.pipeline(ctx, t, f, variables)
	if outcome := report.Outcome; outcome == job.OutcomeSucceeded || outcome == job.OutcomeFailed {
		report = f.judgeAfter(report)
	}
	if report.Outcome == job.OutcomeSucceeded {
		report.Shuffled = t.Set.Shuffled
		if step, err := f.keep(&report); err != nil {
			report = stage.Report{Result: job.Result{Outcome: job.OutcomeFailed, Cause: "its output could not be kept: " + err.Error()}, Step: step}
		}
	}
	if !report.Outcome.Loss() { // or a Spark driver may still be using them
		f.close(report.Outcome == job.OutcomeSucceeded)
	}
	return report
}

func (e *Executor) pipeline(ctx context.Context, t Task, f *folders, variables task.Variables) (report stage.Report) {
	since := time.Now()
	if t.Number == 1 { // a retry needs a fresh look, since the try before it may have done the damage
		since = since.Add(-time.Second)
	}
	if damaged := f.damagedInputs(since); len(damaged) > 0 {
		return inputLost(damaged)
	}
	for _, step := range t.Stage.Steps {
		var err error
		variables[task.VarStep] = step.Name
		t.NextStep(step)
		if variables[task.VarInputs], variables[task.VarOutput], err = f.prepare(step); err != nil {
			return stage.Report{Result: runner.Unable(err), Step: step.Name}
		}
		if report.Result = e.runStep(ctx, t, step, variables); report.Outcome != job.OutcomeSucceeded {
			return stage.Report{Result: report.Result, Step: step.Name}
		}
		if failure, found := f.checkOwnInputs(step); found {
			return failure
		}
		if err := f.finish(step.Name, &report); err != nil {
			return stage.Report{Result: job.Result{Outcome: job.OutcomeFailed, Cause: err.Error()}, Step: step.Name}
		}
	}
	return report
}

func (e *Executor) runStep(ctx context.Context, t Task, step *task.Step, variables task.Variables) job.Result {
	ctx, cancel := Limit(ctx, step.Timeout)
	defer cancel()
	w := runner.Work{Spec: t.Spec, Body: step.Body, Times: t.Times, Variables: variables, Log: t.Log, Waiting: t.Waiting}
	if step.Shell == "" && !step.Virtual {
		digest := func(reruns int) string {
			return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%s/%d/%d/%s/%s", e.Cluster, t.Job, reruns, step.Name, t.Key)))
		}
		if w.IdempotencyKey, w.Ledger = digest(t.Reruns), t.Ledger(step.Name); !step.Speculate {
			w.Identity = digest(0)
		}
	}
	return e.Runner.Run(ctx, w)
}
