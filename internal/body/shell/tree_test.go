package shell

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"taierd/internal/host/clock"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/testkit/pgtest"
)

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
	stop(tooSlow)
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
	const script = `trap 'sleep 0.1 && echo cleaned; exit 0' TERM; sh -c 'echo $$; exec sleep 600' & wait`
	log, done := start(ctx, newRunner(t, time.Hour), shell(script))
	log.pids(t, 1)
	stop(tooSlow)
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
	r.supervisor.Close()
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
		work := newWork(spec, log)
		work.OnWaiting = func(string) {
			if c.outcome == job.OutcomeTimedOut {
				stop(tooSlow)
			} else {
				pgtest.Check(t, os.WriteFile(spec.Workdir+"/go", nil, 0o600))
			}
		}
		result := r.Run(ctx, work)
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
	r.supervisor.AllowUntil(clock.Forever)
	log, done := start(t.Context(), r, shell(unruly))
	pids := log.pids(t, 4)
	r.supervisor.AllowUntil(clock.Now().Add(50 * time.Millisecond))
	if result := <-done; result.Outcome != job.OutcomeLost || !r.supervisor.Lapsed() {
		t.Errorf("got %+v", result)
	}
	expectDead(t, pids)
	if log, done = start(t.Context(), r, shell("echo ran")); (<-done).Outcome != job.OutcomeLost || log.String() != "" {
		t.Error("a command ran without a lease")
	}
	r.supervisor.AllowUntil(clock.Forever)
	if _, done = start(t.Context(), r, shell("true")); (<-done).Outcome != job.OutcomeSucceeded {
		t.Error("the next command did not run")
	}
}

func TestBackgroundWorkThatFailsJustAfterItsScriptFailsTheJob(t *testing.T) {
	_, done := start(t.Context(), newRunner(t, time.Second), shell(`sh -c 'while kill -0 $0; do :; done; exit 3' $$ &`))
	if result, want := <-done, "exit code 3 from "+backgroundWork+" (sh)"; result.Cause != want {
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
