// Package trial runs one attempt at one task in this process, with no database. It has a node's executor, and for steps
// a node's stage scheduler, so a task that works here differs on a node only by that node's settings and programs.
package trial

import (
	"context"
	"io"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/filecache"
	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// Job is what is tried.
type Job struct {
	Spec      *task.Spec
	Times     task.Times
	Values    task.Variables
	ReadFiles filecache.Source
	// Output takes the job's log.
	Output io.Writer
}

// Runner runs trials.
type Runner struct {
	Executor *executor.Executor
	Bodies   *body.Registry
	// Slots is how many partitions run at once.
	Slots int
}

// Run returns once the attempt and all that it has started have ended. The end of ctx kills it.
func (r *Runner) Run(ctx context.Context, j Job) job.Result {
	killable, kill := context.WithCancelCause(context.WithoutCancel(ctx))
	defer kill(nil)
	cancelKill := context.AfterFunc(ctx, func() { kill(body.Stop{Outcome: job.OutcomeKilled, Cause: "it was interrupted"}) })
	defer cancelKill()
	ctx, cancel := executor.WithTimeout(killable, j.Spec.Timeout, 0)
	defer cancel()

	a := &attempt{Runner: r, Job: j, log: &sharedLog{to: j.Output}}
	if j.Spec.Steps != nil {
		return newStageRun(a).run(ctx)
	}
	return a.execute(ctx, executor.Task{Stage: stage.Cut(j.Spec)[0], Log: a.log}).Result
}

// attempt is a trial that is under way.
type attempt struct {
	*Runner
	Job
	log *sharedLog
}

// execute runs a plain body or one stage task. No node will come after it, so it removes what that leaves elsewhere.
func (a *attempt) execute(ctx context.Context, t executor.Task) stage.Report {
	handles := &handles{byStep: map[string]job.Submission{}}
	t.Attempt = 1
	t.Kind = job.Manual
	t.Spec = a.Spec
	t.Times = a.Times
	t.Values = a.Values
	t.ReadFiles = a.ReadFiles
	t.Handles = handles.ofStep
	t.OnWaiting = func(reason string) {
		if reason != "" {
			a.log.note("%s", reason)
		}
	}
	report := a.Executor.Run(ctx, t)

	for _, handle := range handles.left() {
		if _, err := a.Bodies.KillAbandoned(context.WithoutCancel(ctx), handle); err != nil {
			a.log.note("%s could not be removed, and may still be running: %v", handle.Label(), err)
		}
	}
	return report
}
