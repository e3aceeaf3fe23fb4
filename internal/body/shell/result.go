package shell

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"taierd/internal/body"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/supervisor"
)

const backgroundWork = "the work that its script left in the background"

// resultOf puts the end of a command into words. ctx is the one that the command ran under.
func resultOf(ctx context.Context, exit supervisor.Exit) job.Result {
	code := exit.Status.ExitStatus()
	background := exit.Background
	switch {
	case exit.Lapsed:
		return body.LeaseLapsed.Result()
	case exit.StartError != "":
		return body.CouldNotStart(errors.New(exit.StartError))
	case exit.Stopped:
		result := body.Stopped(ctx)
		if background.Waited > 0 {
			result.Cause += " while it waited for " + backgroundWork +
				"; end that in the script, or start it with setsid to let it outlive the job"
		}
		return result
	case exit.Status.Signaled():
		signal := exit.Status.Signal()
		return failed(supervisor.SignalExitBase+int(signal), killedBy(signal))
	case code != 0 && exit.FailedAt != "":
		return failed(code, fmt.Sprintf("exit code %d at %s%s", code, exit.FailedAt, explainCode(code)))
	case code != 0:
		return failed(code, fmt.Sprintf("exit code %d%s", code, explainCode(code)))
	case background.ExitCode != 0:
		cause := fmt.Sprintf("exit code %d from %s (%s)", background.ExitCode, backgroundWork, background.Program)
		return failed(background.ExitCode, cause+explainCode(background.ExitCode))
	case background.Waited > 0:
		waited := cycle.Duration(background.Waited.Round(100 * time.Millisecond))
		cause := fmt.Sprintf("it waited %s for %s", waited, backgroundWork)
		return job.Result{Outcome: job.OutcomeSucceeded, ExitCode: new(0), Cause: cause}
	}
	return job.Result{Outcome: job.OutcomeSucceeded, ExitCode: new(0)}
}

func failed(exitCode int, cause string) job.Result {
	return job.Result{Outcome: job.OutcomeFailed, ExitCode: &exitCode, Cause: cause}
}

func killedBy(signal syscall.Signal) string {
	if signal == syscall.SIGKILL {
		return "killed by SIGKILL, perhaps for want of memory"
	}
	return "killed by " + unix.SignalName(signal)
}

// explainCode puts into words the exit codes by which a shell passes on the signal that ended a command.
func explainCode(exitCode int) string {
	switch syscall.Signal(exitCode - supervisor.SignalExitBase) {
	case syscall.SIGPIPE:
		return ": a command was cut off (SIGPIPE) because a later one in its pipe, such as head, stopped reading; " +
			"use one that reads to the end, such as sed -n 1,10p"
	case syscall.SIGKILL:
		return ": a command was " + killedBy(syscall.SIGKILL)
	}
	return ""
}
