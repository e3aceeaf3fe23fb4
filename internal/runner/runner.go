// Package runner runs one body.
//
// Commands run under a supervisor: this program, started again. It outlives a
// daemon that is killed just long enough to kill every command.
package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"taierd/internal/engine"
	"taierd/internal/host/account"
	"taierd/internal/host/clock"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Runner runs bodies on this node.
type Runner struct {
	Connections engine.Connections
	Secrets     *secret.Vault // for their passwords

	mark      string
	grace     time.Duration
	inherited map[string]string
	jobUser   *account.Account // nil if commands run as the daemon
	users     users

	mu    sync.Mutex
	link  *link         // nil until the first command
	until clock.Instant // 0 for no limit
}

// inheritedNames are the daemon's variables that commands get. The list is short
// because any other may be a credential.
var inheritedNames = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TMPDIR", "TZ"}

// New kills any commands that an earlier daemon with the same mark left behind.
// grace is the time between SIGTERM and SIGKILL. Commands also inherit the
// variables named in pass. Those with no run_as run as jobUser, which may be nil.
func New(mark string, grace time.Duration, pass []string, jobUser *account.Account) *Runner {
	r := &Runner{mark: mark, grace: grace, jobUser: jobUser, inherited: map[string]string{"PATH": "/usr/local/bin:/usr/bin:/bin"}}
	if own, err := user.Current(); err == nil { // a container sets none of these
		r.inherited["HOME"], r.inherited["USER"], r.inherited["LOGNAME"] = own.HomeDir, own.Username, own.Username
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if slices.Contains(inheritedNames, name) || strings.HasPrefix(name, "LC_") || slices.Contains(pass, name) {
			r.inherited[name] = value
		}
	}
	r.users.add(jobUser)
	r.users.killMarked(mark)
	return r
}

// Close ends the supervisor, and with it every process that commands left running.
func (r *Runner) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.link != nil {
		r.link.close()
	}
}

// Work is one body to run.
type Work struct {
	Spec      *task.Spec
	Body      task.Body
	Times     task.Times
	Variables task.Variables
	Log       io.Writer // must not block
	// Waiting, which may be nil, is told why the work goes on after its script has ended.
	Waiting func(reason string)
	// Identity and IdempotencyKey are those of an engine.Call.
	Identity, IdempotencyKey string
	Ledger                   engine.Ledger
}

// Stop is a cause for cancelling work, and becomes its result.
type Stop struct {
	Outcome job.Outcome
	Cause   string
}

func (s Stop) Error() string { return s.Cause }

var lapsed = Stop{Outcome: job.OutcomeLost, Cause: "its node could not renew its lease, and killed it"}

// Stopped returns the result of work whose context has ended. With no Stop as the cause, the node is leaving.
func Stopped(ctx context.Context) job.Result {
	if stop, ok := errors.AsType[Stop](context.Cause(ctx)); ok {
		return job.Result{Outcome: stop.Outcome, Cause: stop.Cause}
	}
	return job.Result{Outcome: job.OutcomeLost, Cause: "its node was taken for dead while it ran"}
}

// Run runs work to its end. If ctx ends first, so does the whole process tree or
// the query, and only then does Run return.
func (r *Runner) Run(ctx context.Context, w Work) job.Result {
	if w.Body.Virtual {
		return job.Result{Outcome: job.OutcomeSucceeded}
	}
	env := w.Spec.Environment(w.Body, w.Times)
	maps.Copy(env, w.Variables)
	if w.Body.Shell != "" {
		script := w.Spec.Render(w.Body.Shell, w.Times)
		return r.supervise(ctx, w, command{Script: script, Env: env, KillBackground: w.Spec.Background == task.BackgroundKill})
	}
	call, err := r.call(w)
	switch {
	case err != nil:
		return Unable(err)
	case call.Connection.Engine == task.SparkClient:
		return r.sparkSubmit(ctx, w, call, env)
	}
	return r.remote(ctx, call, env, w.Ledger)
}

// Unable returns the result of work that an error kept from starting.
func Unable(err error) job.Result {
	return job.Result{Outcome: job.OutcomeFailed, Cause: "it could not start: " + err.Error()}
}

// UserOf returns the user of a task's commands, or nil for the daemon's.
func (r *Runner) UserOf(spec *task.Spec) (*account.Account, error) {
	if spec.RunAs == "" {
		return r.jobUser, nil
	}
	user, err := account.Lookup(spec.RunAs)
	if err != nil {
		return nil, fmt.Errorf("run_as %s: %w", spec.RunAs, err)
	}
	r.users.add(user)
	return user, nil
}

// folder returns where a command starts. With a job user, other users are kept out of the daemon's
// own folder, which may lie in its data folder.
func (r *Runner) folder(workdir string, user *account.Account) string {
	if r.jobUser.IsOwn() || user.IsOwn() || filepath.IsAbs(workdir) || strings.HasPrefix(workdir, "~") {
		return workdir
	}
	return strings.TrimSuffix("~/"+workdir, "/")
}

// supervise completes a command, and runs it.
func (r *Runner) supervise(ctx context.Context, w Work, c command) job.Result {
	user, err := r.UserOf(w.Spec)
	if err != nil {
		return Unable(err)
	}
	c.User, c.Dir = user, r.folder(w.Spec.Workdir, user)
	if c.Inherited == nil {
		c.Inherited = r.inherited
	}
	end, err := r.send(ctx, c, w.Log, func(program string) {
		if w.Waiting != nil {
			w.Waiting(fmt.Sprintf("its script has ended, and it waits for the work left in the background (%s)", words.Line(program)))
		}
	})
	if err != nil {
		return job.Result{Outcome: job.OutcomeLost, Cause: err.Error()}
	}
	return end.result(ctx)
}

// send starts a supervisor if there is no live one.
func (r *Runner) send(ctx context.Context, c command, log io.Writer, awaiting func(program string)) (exit, error) {
	r.mu.Lock()
	var err error
	if r.link == nil || r.link.dead() {
		if r.link, err = startSupervisor(r.mark, r.grace, &r.users); err == nil {
			r.link.send(request{Until: r.until})
		}
	}
	link := r.link
	r.mu.Unlock()
	if err != nil {
		return exit{Refusal: "starting the supervisor: " + err.Error()}, nil
	}
	return link.run(ctx, c, log, awaiting)
}
