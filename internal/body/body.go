// Package body says what it takes to run the body of a task or a step, whatever its kind.
// Each kind is a package below this one, and a Registry chooses among them.
package body

import (
	"context"
	"fmt"
	"io"
	"maps"

	"taierd/internal/connection"
	"taierd/internal/filecache"
	"taierd/internal/job"
	"taierd/internal/task"
)

// Runner runs the bodies of one kind.
type Runner interface {
	// Run runs work to its end. If ctx ends first, Run stops the work, and returns Stopped(ctx) once it has stopped.
	Run(ctx context.Context, work *Work) job.Result
}

// Recoverer is a Runner whose work can outlive the daemon. Its Run stores a handle in work.Handles
// before the work starts, so that a later attempt, on any node, can find that work again.
type Recoverer interface {
	Runner
	// OutlivesDaemon reports whether the work that it starts on a connection does so.
	OutlivesDaemon(on connection.Settings) bool
	// Recover is called in place of Run when an earlier attempt started the work, and never saw it end.
	// It is a call of Work.RunRemote, and ctx may have ended already.
	Recover(ctx context.Context, work *Work, handle job.Submission) error
	// Kill ends work that no attempt wants any more. It returns nil only once that work has ended.
	Kill(ctx context.Context, on connection.Settings, handle job.Submission) error
}

// Finder is a Recoverer that labels its work, and so can find what no handle names any more.
type Finder interface {
	Recoverer
	// Find lists this cluster's work on a connection.
	Find(ctx context.Context, on connection.Settings) ([]Found, error)
}

// Found is some work that a Finder has found.
type Found struct {
	Handle job.Submission
	// Owner is the process that must end it, if it may not run on without that.
	Owner string
}

// Handles keeps the handle of one piece of work across its attempts. Its methods wait out an outage of the database.
type Handles interface {
	// Earlier returns the handle that another attempt stored, or nil. If adopted is set, this attempt takes that work over.
	Earlier() (handle *job.Submission, adopted bool, err error)
	// Create stores the handle of work that is about to start. It fails unless this attempt is still the open one.
	Create(job.Submission) error
	Update(job.Submission) error
	Delete(job.Submission) error
}

// Work is one run of a body.
type Work struct {
	Kind task.BodyKind
	Spec *task.Spec
	// Body has its parameters filled in.
	Body task.Body
	// Variables are the TAIER_* variables, and the task's vars and secrets.
	Variables task.Variables
	// Env is what a program gets as its environment: the task's own variables, and Variables.
	Env map[string]string

	// Files are those of the task, if it has any. Dir is where a program on this node starts in its copy of them.
	Files *filecache.Bundle
	Dir   string
	// Log takes the output. Writes to it must not block.
	Log io.Writer
	// OnWaiting, which may be nil, is what Explain calls.
	OnWaiting func(reason string)

	// OnOffNode, which may be nil, is told once the work runs elsewhere, and needs no worker slot any more.
	OnOffNode func()
	// Publishes asks a query or a request for the task's results, which it then puts in Answer.
	Publishes bool
	Answer    Answer

	// Identity is the same for every attempt at this work. It is empty if two may run at once.
	Identity string
	// IdempotencyKey is the same for every attempt, until a person asks for a rerun. A sensor's check has none.
	IdempotencyKey string
	Handles        Handles

	// Connection is set by the Registry, if the body names a connection.
	Connection connection.Settings
	lease      Lease
	reason     string // the last that Explain was given
}

// Answer is what a query or a request has given. Its runner fills it in.
type Answer struct {
	Rows    *task.Rows // of a script's last query, if it has one
	Status  int        // of a response
	Results task.Results
}

// NewWork fills in the parameters of one of a task's bodies, for a job at some times.
func NewWork(spec *task.Spec, body task.Body, times task.Times, variables task.Variables) *Work {
	env := spec.Environment(body, times)
	maps.Copy(env, variables)
	return &Work{Kind: body.Kind(), Spec: spec, Body: spec.RenderBody(body, times), Variables: variables, Env: env}
}

// Explain says why the work has not begun, or goes on. An empty reason takes that back.
func (w *Work) Explain(reason string) {
	if w.OnWaiting != nil && reason != w.reason {
		w.OnWaiting(reason)
	}
	w.reason = reason
}

// LeaseHasLapsed reports whether other nodes may be about to start the work again.
func (w *Work) LeaseHasLapsed() bool { return w.lease.Lapsed() }

// Logf writes one line to the log.
func (w *Work) Logf(format string, args ...any) { fmt.Fprintf(w.Log, format+"\n", args...) }

// Fill puts the values of Variables into a text as they are, with no escaping.
func (w *Work) Fill(text string) string {
	return w.Variables.Fill(text, func(value string) string { return value })
}
