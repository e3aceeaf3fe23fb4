package shell

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"go.uber.org/goleak"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/supervisor"
	"taierd/internal/task"
	"taierd/internal/testkit/pgtest"
)

func TestMain(m *testing.M) {
	supervisor.Main()
	goleak.VerifyTestMain(m)
}

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// pids waits until a command has printed n process ids.
func (o *output) pids(t *testing.T, n int) (pids []int) {
	t.Helper()
	pgtest.Eventually(t, func() error {
		if text := o.String(); strings.Count(text, "\n") < n {
			return fmt.Errorf("the output is %q", text)
		}
		return nil
	})
	for _, field := range strings.Fields(o.String())[:n] {
		pid, err := strconv.Atoi(field)
		pgtest.Check(t, err)
		pids = append(pids, pid)
	}
	return pids
}

func newRunner(t *testing.T, grace time.Duration, pass ...string) *Runner {
	client := supervisor.NewClient(fmt.Sprint(t.Name(), os.Getpid()), grace)
	t.Cleanup(client.Close)
	return New(client, pass, nil)
}

var tooSlow = body.Stop{Outcome: job.OutcomeTimedOut, Cause: "too slow"}

func newWork(spec task.Spec, log *output) *body.Work {
	work := body.NewWork(&spec, spec.Body, task.Times{}, nil)
	work.Log = log
	return work
}

func start(ctx context.Context, r *Runner, spec task.Spec) (*output, <-chan job.Result) {
	log := &output{}
	done := make(chan job.Result, 1)
	go func() { done <- r.Run(ctx, newWork(spec, log)) }()
	return log, done
}

func shell(script string) task.Spec { return task.Spec{Body: task.Body{Shell: script}} }

func params(t *testing.T, name, text string) map[string]task.Param {
	var p task.Param
	pgtest.Check(t, p.UnmarshalText([]byte(text)))
	return map[string]task.Param{name: p}
}

func expectDead(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		proc, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		if stat, err := proc.Stat(); err == nil && stat.State != "Z" {
			t.Errorf("process %d is alive", pid)
		}
	}
}

func TestResults(t *testing.T) {
	// Bash loses a signal that reaches its child between the fork and the exec, so a helper is killed only once it is up.
	const startHelper = "sleep 600 & until grep -q sleep /proc/$!/comm; do :; done; "
	t.Setenv("TAIERD_DATABASE", "secret")
	t.Setenv("PGPASSWORD", "secret")
	t.Setenv("JAVA_HOME", "/jdk")
	t.Setenv("LOGNAME", "") // so that it is put back
	_ = os.Unsetenv("LOGNAME")
	r := newRunner(t, time.Second, "JAVA_HOME")
	with := func(script string, edit func(*task.Spec)) task.Spec {
		spec := shell(script)
		edit(&spec)
		return spec
	}
	for _, c := range []struct {
		spec          task.Spec
		cause, output string
	}{
		{shell("echo out; echo err >&2; cat"), "", "out\nerr\n"},
		{shell(`test "$LOGNAME" = "$(id -un)"`), "", ""},
		{shell("exit 3"), "exit code 3", ""},
		{shell("kill -SEGV $$"), "killed by SIGSEGV", ""},
		{shell("#!/usr/bin/awk -f\nBEGIN {print 6 * 7}"), "", "42\n"},
		{shell("#!/no/python\n"), "it could not start: its interpreter /no/python is missing or not executable", ""},
		{shell(": " + strings.Repeat("x", task.MaxBodyBytes-20) + "; echo big"), "", "big\n"},
		{shell("#!/bin/sh\nyes | head -1; false; echo $unset."), "", "y\n.\n"},
		{shell("yes | head -1"), "exit code 141 at line 1" + explainCode(141), "y\n"},
		{shell("echo a\nfalse\necho b"), "exit code 1 at line 2", "a\n"},
		{shell("f() {\n  false | cat\n}\nf\necho b"), "exit code 1 at line 2", ""},
		{shell("count() { false; echo 0; }\nrows=$(count)\necho b"), "exit code 1 at line 2", ""},
		{shell("exec 2>/dev/null\nif [ $((08 + 1)) ]; then echo a; fi\necho b"), "exit code 1", ""},
		{shell("exec 2>/dev/null\necho ${a b}\necho b"), "exit code 1", ""},
		{shell("# only a comment\n" + "# and another"), "", ""},
		{shell("echo a\ntest -z a && echo b"), "exit code 1", "a\n"},
		{shell("trap 'echo bye >&2' EXIT\ntrue"), "", "bye\n"},
		{shell("trap 'echo bye >&2' EXIT\nfalse && true"), "exit code 1", "bye\n"},
		{shell("set -x\nwait"), "", "+ wait\n"},
		{shell("shopt -s extglob\necho /@(usr) \\"), "", "/usr\n"},
		{shell("false | cat & true &\nwait\necho b"), "exit code 1 at line 2", ""},
		{shell("sh -c 'exit 3' & while kill -0 $! 2>/dev/null; do sleep 0.01; done; env true; wait"), "exit code 3 at line 1", ""},
		{shell("sh -c 'exit 3' & while kill -0 $! 2>/dev/null; do sleep 0.01; done"), "exit code 3 from " + backgroundWork + " (sh)", ""},
		{shell("sh -c 'exit 127' & while kill -0 $! 2>/dev/null; do sleep 0.01; done; true & wait"), "exit code 127 at line 1", ""},
		{shell("false & while kill -0 $! 2>/dev/null; do sleep 0.01; done; exit 0"), "exit code 1 from " + backgroundWork + " (false)", ""},
		{shell(startHelper + "trap 'kill $!' EXIT; echo $(true & wait; echo a)"), "", "a\n"},
		{shell("readonly code=5 failed=x job=y IFS=,\ntrue & wait"), "", ""},
		{shell("false & wait $! || echo seen"), "", "seen\n"},
		{shell(startHelper + "kill $!; wait"), "", ""},
		{shell("false || true\nset +e\nfalse\nexit 1"), "exit code 1", ""},
		{shell("echo \"[${BASH_ENV-}]\"; rm -r parts/${dya}"), "exit code 1", "[]\nbash: line 1: dya: unbound variable\n"},
		{with(`echo "$day"`, func(s *task.Spec) { s.Params = params(t, "day", "a 'b'") }), "", "a 'b'\n"},
		{with("#!/bin/sh\necho \"[$day]\"", func(s *task.Spec) { s.Params = params(t, "day", "a") }), "", "[]\n"},
		{shell("ls /proc/self/fd"), "", "0\n1\n2\n3\n"},
		{with("pwd", func(s *task.Spec) { s.Workdir = "/usr" }), "", "/usr\n"},
		{with("pwd", func(s *task.Spec) { s.Workdir, s.Env = "~/lib", map[string]string{"HOME": "/usr"} }), "", "/usr/lib\n"},
		{with("pwd", func(s *task.Spec) { s.Workdir, s.Env = "~", map[string]string{"HOME": "/no/where"} }), "", "/\n"},
		{with("pwd", func(s *task.Spec) { s.Workdir = "/no/where" }),
			"it could not start: workdir /no/where: no such file or directory", ""},
		{with("id", func(s *task.Spec) { s.RunAs = "no-one" }),
			"it could not start: run_as no-one: there is no such user on this node", ""},
		{with(`echo "$A|$JAVA_HOME|${PGPASSWORD-}|${TAIERD_DATABASE-}"`, func(s *task.Spec) {
			s.Env = map[string]string{"A": "$(id) 'x'"}
		}), "", "$(id) 'x'|/jdk||\n"},
	} {
		log, done := start(t.Context(), r, c.spec)
		result := <-done
		succeeded := result.Outcome == job.OutcomeSucceeded
		if result.Cause != c.cause || log.String() != c.output || succeeded != (c.cause == "") {
			t.Errorf("%.40q: got %+v and %q", c.spec.Shell, result, log)
		}
	}
}

func TestRunAsWorksForRootAndIsRefusedOtherwise(t *testing.T) {
	spec := shell(`echo "$(id -un) $USER" > /dev/stderr`)
	spec.RunAs = "daemon"
	log, done := start(t.Context(), newRunner(t, time.Second), spec)
	got, want := (<-done).Cause+log.String(), "daemon daemon\n"
	if os.Geteuid() != 0 {
		want = "it could not start: run_as daemon: to change user, the daemon must run as root, or have CAP_SETUID and CAP_SETGID"
	}
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
