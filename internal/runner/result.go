package runner

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

const leftWork = "the work that its script left in the background"

// result puts the end of a command into words.
func (end exit) result(ctx context.Context) job.Result {
	failed := func(code int, cause string) job.Result {
		return job.Result{Outcome: job.OutcomeFailed, ExitCode: &code, Cause: cause}
	}
	left := end.Background
	switch code := end.Status.ExitStatus(); {
	case end.Lapsed:
		return job.Result{Outcome: lapsed.Outcome, Cause: lapsed.Cause}
	case end.Refusal != "":
		return Unable(errors.New(end.Refusal))
	case end.Stopped:
		result := Stopped(ctx)
		if left.Waited > 0 {
			result.Cause += " while it waited for " + leftWork +
				"; end that in the script, or start it with setsid to let it outlive the job"
		}
		return result
	case end.Status.Signaled():
		return failed(signalled+int(end.Status.Signal()), killedBy(end.Status.Signal()))
	case code != 0 && end.Place != "":
		return failed(code, fmt.Sprintf("exit code %d at %s%s", code, end.Place, explainCode(code)))
	case code != 0:
		return failed(code, fmt.Sprintf("exit code %d%s", code, explainCode(code)))
	case left.ExitCode != 0:
		cause := fmt.Sprintf("exit code %d from %s (%s)", left.ExitCode, leftWork, left.Program)
		return failed(left.ExitCode, cause+explainCode(left.ExitCode))
	case left.Waited > 0:
		waited := cycle.Duration(left.Waited.Round(100 * time.Millisecond))
		cause := fmt.Sprintf("it waited %s for %s", waited, leftWork)
		return job.Result{Outcome: job.OutcomeSucceeded, ExitCode: new(0), Cause: cause}
	}
	return job.Result{Outcome: job.OutcomeSucceeded, ExitCode: new(0)}
}

func killedBy(signal syscall.Signal) string {
	if signal == syscall.SIGKILL {
		return "killed by SIGKILL, perhaps for want of memory"
	}
	return "killed by " + unix.SignalName(signal)
}

// explainCode puts into words the exit codes by which a shell passes on the signal that ended a command.
func explainCode(exitCode int) string {
	switch syscall.Signal(exitCode - signalled) {
	case syscall.SIGPIPE:
		return ": a command was cut off (SIGPIPE) because a later one in its pipe, such as head, stopped reading; " +
			"use one that reads to the end, such as sed -n 1,10p"
	case syscall.SIGKILL:
		return ": a command was " + killedBy(syscall.SIGKILL)
	}
	return ""
}
