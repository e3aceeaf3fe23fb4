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
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"taierd/internal/clock"
	"taierd/internal/engine"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/task"
)

// Runner runs bodies on this node.
type Runner struct {
	Connections engine.Connections
	Secrets     *secret.Vault // for their passwords

	mark      string
	grace     time.Duration
	inherited map[string]string

	mu    sync.Mutex
	link  *link         // nil until the first command
	until clock.Instant // 0 for no limit
}

// inheritedNames are the daemon's variables that commands get. The list is short
// because any other may be a credential.
var inheritedNames = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TMPDIR", "TZ"}

// New kills any commands that an earlier daemon with the same mark left behind.
// grace is the time between SIGTERM and SIGKILL. Commands also inherit the
// variables named in pass.
func New(mark string, grace time.Duration, pass []string) *Runner {
	r := &Runner{mark: mark, grace: grace, inherited: map[string]string{"PATH": "/usr/local/bin:/usr/bin:/bin"}}
	if own, err := user.Current(); err == nil { // a container sets none of these
		r.inherited["HOME"], r.inherited["USER"], r.inherited["LOGNAME"] = own.HomeDir, own.Username, own.Username
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if slices.Contains(inheritedNames, name) || strings.HasPrefix(name, "LC_") || slices.Contains(pass, name) {
			r.inherited[name] = value
		}
	}
	killMarked(mark)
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
	c := command{Dir: w.Spec.Workdir, User: w.Spec.RunAs, Inherited: r.inherited, Env: map[string]string{}}
	maps.Copy(c.Env, w.Variables)
	maps.Copy(c.Env, w.Spec.Env)
	if w.Body.Shell != "" {
		c.Script = w.Spec.Render(w.Body.Shell, w.Times)
		return r.supervise(ctx, c, w.Log)
	}
	call, err := r.call(w)
	switch {
	case err != nil:
		return Unable(err)
	case call.Connection.Engine == task.SparkClient:
		return r.sparkSubmit(ctx, call, c)
	}
	return r.remote(ctx, call, c.Env, w.Ledger)
}

// Unable returns the result of work that an error kept from starting.
func Unable(err error) job.Result {
	return job.Result{Outcome: job.OutcomeFailed, Cause: "it could not start: " + err.Error()}
}

func (r *Runner) supervise(ctx context.Context, c command, log io.Writer) job.Result {
	switch end, err := r.send(ctx, c, log); {
	case err != nil:
		return job.Result{Outcome: job.OutcomeLost, Cause: err.Error()}
	case end.Lapsed:
		return job.Result{Outcome: lapsed.Outcome, Cause: lapsed.Cause}
	case end.Refusal != "":
		return Unable(errors.New(end.Refusal))
	case end.Stopped:
		return Stopped(ctx)
	case end.Status.Signaled():
		return job.Result{Outcome: job.OutcomeFailed, ExitCode: new(128 + int(end.Status.Signal())), Cause: killedBy(end.Status.Signal())}
	case end.Status.ExitStatus() != 0:
		return job.Result{Outcome: job.OutcomeFailed, ExitCode: new(end.Status.ExitStatus()), Cause: fmt.Sprintf("exit code %d", end.Status.ExitStatus())}
	}
	return job.Result{Outcome: job.OutcomeSucceeded, ExitCode: new(0)}
}

func killedBy(signal syscall.Signal) string {
	if signal == syscall.SIGKILL {
		return "killed by SIGKILL, perhaps for want of memory"
	}
	return "killed by " + unix.SignalName(signal)
}

// send starts a supervisor if there is no live one.
func (r *Runner) send(ctx context.Context, c command, log io.Writer) (exit, error) {
	r.mu.Lock()
	var err error
	if r.link == nil || r.link.dead() {
		if r.link, err = startSupervisor(r.mark, r.grace); err == nil {
			r.link.send(request{Until: r.until})
		}
	}
	link := r.link
	r.mu.Unlock()
	if err != nil {
		return exit{Refusal: "starting the supervisor: " + err.Error()}, nil
	}
	return link.run(ctx, c, log)
}
