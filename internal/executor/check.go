package executor

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"taierd/internal/body"
	"taierd/internal/filecache"
	"taierd/internal/job"
	"taierd/internal/secret"
	"taierd/internal/task"
	"taierd/internal/wait"
)

// ErrCheckLost says that a check has ended with its node's lease or supervisor, and has found nothing out.
var ErrCheckLost = errors.New("the check was lost")

// Check runs a sql, shell or http condition once. It keeps no log. The caller masks what it has found.
func (e *Executor) Check(ctx context.Context, c task.Condition, of Checked) (wait.Check, error) {
	recent := &recentOutput{log: io.Discard}
	masked := of.Masker.Writer(recent)
	work := body.NewWork(of.Spec, c.Body(), of.Times, of.Variables)
	work.Log = masked
	code, err := e.openCode(ctx, of.Spec, []*task.Body{&work.Body}, of.ReadFiles)
	if err != nil {
		return wait.Failed(err), nil
	}
	defer code.remove()
	code.giveTo(work)
	result := e.Bodies.Run(ctx, work)
	_ = masked.Close() // writes to recent do not fail
	if result.Outcome.Loss() {
		return wait.Check{}, ErrCheckLost
	}

	failed := wait.Check{Outcome: wait.Errored, Found: result.Cause}
	switch kind := c.Kind(); {
	case kind == task.OnShell && result.Outcome != job.OutcomeSucceeded:
		return scriptCheck(result, recent), nil
	case kind == task.OnHTTP && work.Answer.Status == http.StatusNotFound:
		return wait.Check{Outcome: wait.NotYet, Found: "404 Not Found"}, nil
	case result.Outcome != job.OutcomeSucceeded:
		return failed, nil
	case kind == task.OnSQL:
		return queryCheck(work.Answer.Rows), nil
	}
	return wait.Check{Outcome: wait.Holds}, nil
}

// Checked is the job whose condition is checked.
type Checked struct {
	Spec      *task.Spec
	Times     task.Times
	Variables task.Variables // with its secrets
	Masker    *secret.Masker
	ReadFiles filecache.Source
}

// scriptCheck is for a script that did not succeed. Exit code 1 is no "not yet" if it comes from an unset
// variable, or from a pipe whose first command is missing.
func scriptCheck(result job.Result, recent *recentOutput) wait.Check {
	check := wait.Check{Outcome: wait.Errored, Found: result.Cause}
	isBroken := recent.hasUnsetVariable() || strings.HasSuffix(recent.explanation(), ": command not found")
	if result.ExitCode != nil && *result.ExitCode == 1 && !isBroken {
		check.Outcome = wait.NotYet
	}
	if line := recent.explanation(); line != "" {
		check.Found += "; last output: " + line
	}
	return check
}

func queryCheck(rows *task.Rows) wait.Check {
	holds, found, err := rows.Truth()
	switch {
	case err != nil:
		return wait.Failed(err)
	case holds:
		return wait.Check{Outcome: wait.Holds}
	}
	return wait.Check{Outcome: wait.NotYet, Found: found}
}
