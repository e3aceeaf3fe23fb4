// Package shell runs shell bodies, and the commands that other kinds of bodies need, under the supervisor.
// It decides a command's user, folder and inherited variables, and puts its end into words.
package shell

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"taierd/internal/body"
	"taierd/internal/host/account"
	"taierd/internal/job"
	"taierd/internal/supervisor"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Runner is the body.Runner of shell bodies.
type Runner struct {
	supervisor *supervisor.Client
	inherited  map[string]string
	jobUser    *account.Account // nil if commands run as the daemon's user
}

// New returns a Runner whose commands also inherit the daemon's variables that passEnv names.
// The commands of a task with no run_as run as jobUser, which may be nil.
func New(client *supervisor.Client, passEnv []string, jobUser *account.Account) *Runner {
	return &Runner{supervisor: client, inherited: inheritedVariables(passEnv), jobUser: jobUser}
}

// alwaysInherited are the daemon's variables that every command gets. The list is short
// because any other may be a credential.
var alwaysInherited = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TMPDIR", "TZ"}

func inheritedVariables(passEnv []string) map[string]string {
	// These defaults are for a daemon in a container, which may have none of them.
	inherited := map[string]string{"PATH": "/usr/local/bin:/usr/bin:/bin"}
	if own, err := user.Current(); err == nil {
		inherited["HOME"] = own.HomeDir
		inherited["USER"] = own.Username
		inherited["LOGNAME"] = own.Username
	}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if slices.Contains(alwaysInherited, name) || strings.HasPrefix(name, "LC_") || slices.Contains(passEnv, name) {
			inherited[name] = value
		}
	}
	return inherited
}

// Inherited returns a copy of the daemon's variables that commands get.
func (r *Runner) Inherited() map[string]string { return maps.Clone(r.inherited) }

// Run runs the script of a shell body.
func (r *Runner) Run(ctx context.Context, work *body.Work) job.Result {
	return r.RunCommand(ctx, work, supervisor.Command{
		Script:         work.Body.Shell,
		Inherited:      r.inherited,
		KillBackground: work.Spec.Background == task.BackgroundKill,
	})
}

// RunCommand runs a command as the user of work's task, in that task's folder, and with work's variables.
func (r *Runner) RunCommand(ctx context.Context, work *body.Work, command supervisor.Command) job.Result {
	user, err := r.UserOf(work.Spec)
	if err != nil {
		return body.CouldNotStart(err)
	}
	command.User = user
	command.Dir = cmp.Or(work.Dir, r.startDir(work.Spec.Workdir, user))
	command.Env = work.Env
	onBackground := func(program string) {
		const reason = "its script has ended, and it waits for the work left in the background (%s)"
		work.Explain(fmt.Sprintf(reason, words.Line(program)))
	}
	exit, err := r.supervisor.Run(ctx, command, work.Log, onBackground)
	if err != nil {
		return job.Result{Outcome: job.OutcomeLost, Cause: err.Error()}
	}
	return resultOf(ctx, exit)
}

// UserOf returns the user of a task's commands, or nil for the daemon's own.
func (r *Runner) UserOf(spec *task.Spec) (*account.Account, error) {
	if spec.RunAs == "" {
		return r.jobUser, nil
	}
	user, err := account.Lookup(spec.RunAs)
	if err != nil {
		return nil, fmt.Errorf("run_as %s: %w", spec.RunAs, err)
	}
	return user, nil
}

// startDir returns where a command starts. When the daemon has a job user, other users start from their homes,
// and not from the daemon's own working folder, which may lie in its data folder.
func (r *Runner) startDir(workdir string, user *account.Account) string {
	if r.jobUser.IsOwn() || user.IsOwn() || filepath.IsAbs(workdir) || strings.HasPrefix(workdir, "~") {
		return workdir
	}
	return strings.TrimSuffix("~/"+workdir, "/")
}

// Folder returns the whole path of the folder in which a command of some user starts.
func (r *Runner) Folder(workdir string, user *account.Account) string {
	dir := r.startDir(workdir, user)
	if belowHome, inHome := strings.CutPrefix(dir, "~"); inHome {
		dir = r.inherited["HOME"] + belowHome
		if user != nil {
			dir = user.Home + belowHome
		}
	}
	whole, _ := filepath.Abs(dir) // it fails only if the daemon's own folder is gone
	return whole
}
