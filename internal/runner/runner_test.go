package runner

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"taierd/internal/host/clock"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/testkit/pgtest"
)

func TestMain(m *testing.M) {
	Main()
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
	r := New(fmt.Sprint(t.Name(), os.Getpid()), grace, pass, nil)
	t.Cleanup(r.Close)
	return r
}

func start(ctx context.Context, r *Runner, spec task.Spec) (*output, <-chan job.Result) {
	log, done := &output{}, make(chan job.Result, 1)
	go func() { done <- r.Run(ctx, Work{Spec: &spec, Body: spec.Body, Log: log}) }()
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
	for _, p := range processes() {
		for _, pid := range pids {
			if p.pid == pid {
				t.Errorf("process %d is alive", pid)
			}
		}
	}
}

func TestResults(t *testing.T) {
	t.Setenv("TAIERD_DATABASE", "secret")
	t.Setenv("PGPASSWORD", "secret")
	t.Setenv("JAVA_HOME", "/jdk")
	t.Setenv("LOGNAME", "") // so that it is put back
	_ = os.Unsetenv("LOGNAME")
	r := newRunner(t, time.Second, "JAVA_HOME")
	with := func(script string, edit func(*task.Spec)) task.Spec { spec := shell(script); edit(&spec); return spec }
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
		{shell("sh -c 'exit 3' & while kill -0 $! 2>/dev/null; do sleep 0.01; done"), "exit code 3 from " + leftWork + " (sh)", ""},
		{shell("sh -c 'exit 127' & while kill -0 $! 2>/dev/null; do sleep 0.01; done; true & wait"), "exit code 127 at line 1", ""},
		{shell("false & while kill -0 $! 2>/dev/null; do sleep 0.01; done; exit 0"), "exit code 1 from " + leftWork + " (false)", ""},
		{shell("sleep 600 & trap 'kill $!' EXIT; echo $(true & wait; echo a)"), "", "a\n"},
		{shell("readonly code=5 failed=x job=y IFS=,\ntrue & wait"), "", ""},
		{shell("false & wait $! || echo seen"), "", "seen\n"},
		{shell("sleep 600 & until grep -q sleep /proc/$!/comm; do :; done; kill $!; wait"), "", ""},
		{shell("false || true\nset +e\nfalse\nexit 1"), "exit code 1", ""},
		{shell("echo \"[${BASH_ENV-}]\"; rm -r parts/${dya}"), "exit code 1", "[]\nbash: line 1: dya: unbound variable\n"},
		{with(`echo "$day"`, func(s *task.Spec) { s.Params = params(t, "day", "a 'b'") }), "", "a 'b'\n"},
		{with("#!/bin/sh\necho \"[$day]\"", func(s *task.Spec) { s.Params = params(t, "day", "a") }), "", "[]\n"},
		{shell("ls /proc/self/fd"), "", "0\n1\n2\n3\n"},
		{with("pwd", func(s *task.Spec) { s.Workdir = "/usr" }), "", "/usr\n"},
		{with("pwd", func(s *task.Spec) { s.Workdir, s.Env = "~/lib", map[string]string{"HOME": "/usr"} }), "", "/usr/lib\n"},
		{with("pwd", func(s *task.Spec) { s.Workdir, s.Env = "~", map[string]string{"HOME": "/no/where"} }), "", "/\n"},
		{with("pwd", func(s *task.Spec) { s.Workdir = "/no/where" }), "it could not start: workdir /no/where: no such file or directory", ""},
		{with("id", func(s *task.Spec) { s.RunAs = "no-one" }), "it could not start: run_as no-one: there is no such user on this node", ""},
		{with(`echo "$A|$JAVA_HOME|${PGPASSWORD-}|${TAIERD_DATABASE-}"`, func(s *task.Spec) { s.Env = map[string]string{"A": "$(id) 'x'"} }), "", "$(id) 'x'|/jdk||\n"},
	} {
		log, done := start(t.Context(), r, c.spec)
		if result := <-done; result.Cause != c.cause || log.String() != c.output || (result.Outcome == job.OutcomeSucceeded) != (c.cause == "") {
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

// unruly has a child that ignores SIGTERM, an orphan in a session of its own, and
// one with no environment.
const unruly = `
sh -c 'trap "" TERM; echo $$; exec sleep 600' &
(setsid sh -c 'trap "" TERM; echo $$; exec sleep 600' &)
(env -i /bin/sh -c 'echo $$; exec sleep 600' &)
echo $$; wait`

func TestStopEndsTheWholeTreeAndNoOther(t *testing.T) {
	r := newRunner(t, 100*time.Millisecond)
	otherLog, _ := start(t.Context(), r, shell(unruly))
	others := otherLog.pids(t, 4)
	ctx, stop := context.WithCancelCause(t.Context())
	log, done := start(ctx, r, shell(unruly))
	pids := log.pids(t, 4)
	stop(Stop{job.OutcomeTimedOut, "too slow"})
	if result := <-done; result.Outcome != job.OutcomeTimedOut || result.Cause != "too slow" {
		t.Errorf("got %+v", result)
	}
	expectDead(t, pids)
	for _, pid := range others {
		pgtest.Check(t, syscall.Kill(pid, 0))
	}
}

func TestStopLeavesTimeToCleanUp(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	log, done := start(ctx, newRunner(t, time.Hour), shell(`trap 'sleep 0.1 && echo cleaned; exit 0' TERM; sh -c 'echo $$; exec sleep 600' & wait`))
	log.pids(t, 1)
	stop(Stop{job.OutcomeTimedOut, "too slow"})
	if result := <-done; result.Outcome != job.OutcomeTimedOut || !strings.HasSuffix(log.String(), "cleaned\n") {
		t.Errorf("got %+v and %q", result, log)
	}
}

func TestWhatACommandLeavesBehind(t *testing.T) {
	r := newRunner(t, time.Second)
	spec := shell(`sleep 600 & echo $!`)
	spec.Background = task.BackgroundKill
	log, done := start(t.Context(), r, spec)
	<-done
	expectDead(t, log.pids(t, 1))

	const startDaemon = `setsid sh -c 'echo $$; : > up; exec sleep 600' & until [ -e up ]; do :; done`
	spec = shell(startDaemon + "; exit 1")
	spec.Workdir = t.TempDir()
	log, done = start(t.Context(), r, spec)
	<-done
	expectDead(t, log.pids(t, 1))

	// After a success, a daemon keeps the pipe open, but not the job. It ends with the runner.
	spec = shell(startDaemon)
	spec.Workdir = t.TempDir()
	log, done = start(t.Context(), r, spec)
	<-done
	pgtest.Check(t, syscall.Kill(log.pids(t, 1)[0], 0))
	r.Close()
	expectDead(t, log.pids(t, 1))
}

func TestWorkLeftInTheBackgroundIsWaitedFor(t *testing.T) {
	r := newRunner(t, time.Second)
	const untilGo = `sh -c 'echo $$; until [ -e go ]; do sleep 0.02; done; echo late; exit $0'`
	for _, c := range []struct {
		script  string
		outcome job.Outcome
		cause   string
	}{
		{untilGo + " 0 &", job.OutcomeSucceeded, "it waited "},
		{"#!/bin/sh\ntimeout 600 " + untilGo + " 0 &", job.OutcomeSucceeded, "it waited "}, // in a process group of its own
		{untilGo + " 3 &", job.OutcomeFailed, "exit code 3 from the work that its script left in the background (sh)"},
		{strings.Replace(untilGo, "exit $0", "kill -9 $$", 1) + " &", job.OutcomeFailed, "exit code 137 from the work"},
		{strings.Replace(untilGo, "exit $0", "kill $$", 1) + " &", job.OutcomeSucceeded, "it waited "},
		{untilGo + " 0 &", job.OutcomeTimedOut, "too slow while it waited for the work"},
	} {
		spec, log := shell(c.script), &output{}
		spec.Workdir = t.TempDir()
		ctx, stop := context.WithCancelCause(t.Context())
		result := r.Run(ctx, Work{Spec: &spec, Body: spec.Body, Log: log, Waiting: func(string) {
			if c.outcome == job.OutcomeTimedOut {
				stop(Stop{job.OutcomeTimedOut, "too slow"})
			} else {
				pgtest.Check(t, os.WriteFile(spec.Workdir+"/go", nil, 0o600))
			}
		}})
		stop(nil)
		finished := strings.HasSuffix(log.String(), "late\n")
		if result.Outcome != c.outcome || !strings.HasPrefix(result.Cause, c.cause) || finished == (c.outcome == job.OutcomeTimedOut) {
			t.Errorf("%s: got %+v and %q", c.script, result, log)
		}
		expectDead(t, log.pids(t, 1))
	}
}

func TestDeadSupervisorLosesItsCommandsAndIsReplaced(t *testing.T) {
	r := newRunner(t, time.Second)
	log, done := start(t.Context(), r, shell("echo $PPID"+unruly))
	pids := log.pids(t, 5)
	pgtest.Check(t, syscall.Kill(pids[0], syscall.SIGKILL))
	if result := <-done; result.Outcome != job.OutcomeLost {
		t.Errorf("got %+v", result)
	}
	expectDead(t, pids)
	if _, done = start(t.Context(), r, shell("true")); (<-done).Outcome != job.OutcomeSucceeded {
		t.Error("the next command did not run")
	}
}

func TestCommandsDieWhenTheirTimeRunsOutAndNoneStartsUntilItIsMoved(t *testing.T) {
	r := newRunner(t, time.Hour)
	r.AllowUntil(clock.Forever)
	log, done := start(t.Context(), r, shell(unruly))
	pids := log.pids(t, 4)
	r.AllowUntil(clock.Now().Add(50 * time.Millisecond))
	if result := <-done; result.Outcome != job.OutcomeLost || !r.Lapsed() {
		t.Errorf("got %+v", result)
	}
	expectDead(t, pids)
	if log, done = start(t.Context(), r, shell("echo ran")); (<-done).Outcome != job.OutcomeLost || log.String() != "" {
		t.Error("a command ran without a lease")
	}
	r.AllowUntil(clock.Forever)
	if _, done = start(t.Context(), r, shell("true")); (<-done).Outcome != job.OutcomeSucceeded {
		t.Error("the next command did not run")
	}
}

func TestBackgroundWorkThatFailsJustAfterItsScriptFailsTheJob(t *testing.T) {
	_, done := start(t.Context(), newRunner(t, time.Second), shell(`sh -c 'while kill -0 $0; do :; done; exit 3' $$ &`))
	if result, want := <-done, "exit code 3 from "+leftWork+" (sh)"; result.Cause != want {
		t.Errorf("got %+v", result)
	}
}

func TestAScriptWithAMistakeOfSyntaxRunsNothing(t *testing.T) {
	for _, script := range []string{"echo ran\nif true; then", "echo ran\ncat <<END\n  END\necho skipped"} {
		log, done := start(t.Context(), newRunner(t, time.Second), shell(script))
		if result := <-done; result.Cause != "exit code 2" || strings.HasPrefix(log.String(), "ran") {
			t.Errorf("%q: got %+v and %q", script, result, log)
		}
	}
}
