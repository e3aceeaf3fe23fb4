package executor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/stage"
	"taierd/internal/task"
)

type bodyFunc func(*body.Work) job.Result

func (f bodyFunc) Run(_ context.Context, work *body.Work) job.Result { return f(work) }

// runPlain runs a task with a plain body, on a node that has the secret KEY.
func runPlain(t *testing.T, spec *task.Spec, reruns int, run bodyFunc) (report stage.Report, log string) {
	t.Setenv("THE_KEY", "hunter2-hunter2")
	secrets, err := secret.Open(secret.Sources{"KEY": {Env: "THE_KEY"}})
	if err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	executor := &Executor{Bodies: run, Secrets: secrets}
	report = executor.Run(t.Context(), Task{
		Job: 5, Attempt: 2, Reruns: reruns, Spec: spec, Stage: stage.Cut(spec)[0], Log: &output,
		Handles: func(string) body.Handles { return nil },
	})
	return report, output.String()
}

func TestABodyGetsItsVariablesAndItsSecretsAreMasked(t *testing.T) {
	spec := &task.Spec{Name: "t", Secrets: []string{"KEY"}, Body: task.Body{Shell: "x"}}
	report, log := runPlain(t, spec, 0, func(work *body.Work) job.Result {
		work.Logf("%s %s %s %d", work.Env[task.VarTask], work.Env[task.VarJobID], work.Env[task.VarAttempt], len(work.Env["KEY"]))
		work.Logf("%s", work.Env["KEY"])
		return job.Result{Outcome: job.OutcomeFailed, Cause: "bad " + work.Env["KEY"]}
	})
	if !strings.HasPrefix(log, "t 5 2 15\n") || strings.Contains(log+report.Cause+string(report.Tail), "hunter2") {
		t.Errorf("got the log %q and the cause %q", log, report.Cause)
	}
}

func TestAMissingSecretKeepsTheBodyFromRunning(t *testing.T) {
	spec := &task.Spec{Secrets: []string{"OTHER"}, Body: task.Body{Shell: "x"}}
	report, _ := runPlain(t, spec, 0, func(*body.Work) job.Result { return job.Result{Outcome: job.OutcomeSucceeded} })
	if want := "it could not start: secret OTHER is not in this node's configuration"; report.Cause != want {
		t.Errorf("got %+v", report)
	}
}

func TestTheCauseOfAFailureQuotesTheOutputUnlessThatIsData(t *testing.T) {
	const unbound = "bash: line 1: a: unbound variable"
	for _, c := range []struct {
		body         task.Body
		output, want string
	}{
		{task.Body{Shell: "x"}, "one\ntwo\n\n", "no; last output: two"},
		{task.Body{Shell: "x"}, unbound + "\ncleaning up\n", "no; last output: " + unbound},
		{task.Body{Shell: "x"}, "", "no"},
		{task.Body{SQL: "x"}, "a row\n", "no"},
	} {
		report, _ := runPlain(t, &task.Spec{Body: c.body}, 0, func(work *body.Work) job.Result {
			fmt.Fprint(work.Log, c.output)
			return job.Result{Outcome: job.OutcomeFailed, Cause: "no"}
		})
		if report.Cause != c.want {
			t.Errorf("after %q: got %q, want %q", c.output, report.Cause, c.want)
		}
	}
}

func TestARerunKeepsItsIdentityAndGetsANewIdempotencyKey(t *testing.T) {
	var runs []*body.Work
	for reruns := range 2 {
		runPlain(t, &task.Spec{Body: task.Body{SQL: "x"}}, reruns, func(work *body.Work) job.Result {
			runs = append(runs, work)
			return job.Result{Outcome: job.OutcomeSucceeded}
		})
	}
	first, rerun := runs[0], runs[1]
	if first.Identity == "" || first.Identity != rerun.Identity || first.IdempotencyKey == rerun.IdempotencyKey {
		t.Errorf("got %s and %s, then %s and %s", first.Identity, first.IdempotencyKey, rerun.Identity, rerun.IdempotencyKey)
	}
}

func TestKeysAreReadWithoutAByteOrderMark(t *testing.T) {
	for _, text := range []string{"a\n\n b \n", "\uFEFFa\r\nb\r\n", "\xff\xfea\x00\n\x00b\x00"} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, keysFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if keys, err := readKeys(dir); err != nil || fmt.Sprint(keys) != "[a b]" {
			t.Errorf("%q: got %q and %v", text, keys, err)
		}
	}
}
