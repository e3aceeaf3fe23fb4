// Package executor runs one attempt on this node: it makes the attempt's folders and variables, runs its steps one
// after the other, masks the secrets in its log, and reports its result.
//
// What it runs is always one stage task. A job with a plain body is one stage of one task.
package executor

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"taierd/internal/body"
	"taierd/internal/cycle"
	"taierd/internal/filecache"
	"taierd/internal/host/account"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/stage"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Executor runs stage tasks.
type Executor struct {
	// Bodies runs a body of any kind.
	Bodies body.Runner
	// UserOf returns the user of a task's commands, who must own their outputs. Nil is the daemon's own user.
	UserOf    func(*task.Spec) (*account.Account, error)
	Secrets   *secret.Vault
	Outputs   *Outputs
	Code      *Code
	ClusterID string

	lastStaged atomic.Pointer[stagedCredentials]
}

// stagedCredentials spares each try of a task a search of all its steps.
type stagedCredentials struct {
	spec  *task.Spec
	found []string
}

func (e *Executor) credentialsOf(t Task) []string {
	if last := e.lastStaged.Load(); last != nil && last.spec == t.Spec {
		return last.found
	}
	found := t.Spec.Credentials()
	if t.Set != nil {
		e.lastStaged.Store(&stagedCredentials{spec: t.Spec, found: found})
	}
	return found
}

// Task is one try at one partition of a stage.
type Task struct {
	Job     job.ID
	Attempt int
	Reruns  int
	Spec    *task.Spec
	Kind    job.Kind
	Times   task.Times
	Stage   *stage.Stage
	// Values are those of the task's vars, and the names of the files that it waited for.
	Values task.Variables
	// Log takes the output, with the secrets masked. Writes to it must not block or fail.
	Log io.Writer
	// OnWaiting is given the reason of a plain body that runs. An empty one takes that back.
	OnWaiting func(reason string)
	// ReadFiles fetches what the node lacks of the task's files.
	ReadFiles filecache.Source
	// OnOffNode is told once the work runs elsewhere or is over, and needs no worker slot any more.
	OnOffNode func()
	// Handles returns where a step keeps the handle of work that outlives the daemon.
	Handles func(step string) body.Handles

	// A plain body has none of the rest.
	stage.Task
	Try stage.TryID
	Set *Set
}

// WithTimeout ends a context when the timeout of a task or a step has passed, of which some is used up already.
// A timeout of 0 means none.
func WithTimeout(ctx context.Context, timeout cycle.Duration, used time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return ctx, func() {}
	}
	timedOut := body.Stop{Outcome: job.OutcomeTimedOut, Cause: "timed out after " + timeout.String()}
	return context.WithTimeoutCause(ctx, time.Duration(timeout)-used, timedOut)
}

// Run returns the report of the first step that does not succeed, or of the last.
// All of the output has been written to t.Log by then.
func (e *Executor) Run(ctx context.Context, t Task) stage.Report {
	e.Secrets.Refresh()
	secrets, err := e.Secrets.Read(t.Spec.Secrets)
	if err != nil {
		result := body.CouldNotStart(err)
		result.Cause = words.Line(e.Secrets.Mask(result.Cause))
		return stage.Report{Result: result}
	}

	masker := e.Secrets.Masker(slices.Concat(e.credentialsOf(t), t.Values.Credentials())...)
	recent := &recentOutput{log: t.Log}
	masked := masker.Writer(recent)
	run := &taskRun{
		Task:      t,
		executor:  e,
		variables: variablesOf(t, secrets),
		log:       masked,
		recent:    recent,
		lastStep:  t.Stage.Steps[0],
	}
	report := run.runSteps(ctx)
	_ = masked.Close() // writes to t.Log do not fail

	report.Tail = recent.tail()
	report.Cause = words.Line(masker.Text(report.Cause))
	if report.Published != nil { // a variable that only looks like a credential, such as a page's token, may be passed on
		ofTask := e.Secrets.Masker(e.credentialsOf(t)...)
		report.Published, report.Masked = task.Results(report.Published).Masked(ofTask.Text)
	}
	if report.Outcome == job.OutcomeSkipped {
		report.Cause = cmp.Or(recent.explanation(), report.Cause)
		return report
	}
	// The last line of output is so often the cause that it saves a look at the log.
	if report.Outcome != job.OutcomeSucceeded && !run.resultsFailed && !run.lastStep.LogsData() {
		if line := recent.explanation(); line != "" && line != report.Cause {
			report.Cause += "; last output: " + line
		}
	}
	return report
}
