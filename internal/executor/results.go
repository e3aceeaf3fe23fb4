package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"

	"taierd/internal/body"
	"taierd/internal/host/account"
	"taierd/internal/job"
	"taierd/internal/task"
)

// runPlainBody runs the body of a task with no steps, which may publish results, or skip its job.
func (r *taskRun) runPlainBody(ctx context.Context, step *task.Step) job.Result {
	var file *resultsFile
	if r.Spec.Results != nil && step.UsesFiles() {
		user, err := r.executor.UserOf(r.Spec)
		if err == nil {
			file, err = newResultsFile(user)
		}
		if err != nil {
			return body.CouldNotStart(err)
		}
		defer file.remove()
		r.variables[task.VarResults] = file.name
	}

	result := r.runBody(ctx, step)
	if result.Outcome == job.OutcomeFailed && result.ExitCode != nil && r.skipsOn(*result.ExitCode) {
		return job.Result{Outcome: job.OutcomeSkipped, ExitCode: result.ExitCode, Cause: fmt.Sprint("exit code ", *result.ExitCode)}
	}
	if result.Outcome != job.OutcomeSucceeded {
		return result
	}
	result.Published = r.answer.Results
	if file == nil {
		return result
	}
	text, err := file.read()
	if err == nil {
		result.Published, err = r.Spec.ResultsOfFile(text)
	}
	if err != nil {
		r.resultsFailed = true
		fmt.Fprintf(r.log, "[taierd: %v]\n", err)
		return job.Result{Outcome: job.OutcomeFailed, ExitCode: result.ExitCode, Cause: err.Error()}
	}
	return result
}

// skipsOn does not take bash's own exit at an unset variable for the script's word.
func (r *taskRun) skipsOn(exitCode int) bool {
	return slices.Contains(r.Spec.SkipOnExitCode, exitCode) && !r.recent.hasUnsetVariable()
}

// resultsFile is where a command writes its results. Only its user touches it, so a link that the command puts in its
// place leads nowhere that the command could not go.
type resultsFile struct {
	name string
	user *account.Account
}

func newResultsFile(user *account.Account) (*resultsFile, error) {
	f := &resultsFile{user: user}
	err := user.Do(func() error {
		file, err := os.CreateTemp("", "taierd-results-")
		if err != nil {
			return fmt.Errorf("making the file for its results: %w", err)
		}
		f.name = file.Name()
		return file.Close()
	})
	return f, err
}

var errNotPlain = errors.New("it is no longer a plain file")

// read returns at most one byte more than results may have.
func (f *resultsFile) read() (text []byte, _ error) {
	err := f.user.Do(func() error {
		// A pipe in its place must not hang the job.
		file, err := os.OpenFile(f.name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
		if errors.Is(err, syscall.ELOOP) { // what O_NOFOLLOW makes of a link
			return errNotPlain
		}
		if err != nil {
			return errors.Unwrap(err)
		}
		defer file.Close()
		if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
			return errNotPlain
		}
		text, err = io.ReadAll(io.LimitReader(file, task.MaxResultsBytes+1))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("$%s cannot be read: %w", task.VarResults, err)
	}
	return text, nil
}

// remove also takes a folder that the command has put in the file's place. It follows no link.
func (f *resultsFile) remove() { _ = f.user.Do(func() error { return os.RemoveAll(f.name) }) }
