package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"taierd/internal/connection"
	"taierd/internal/cycle"
	"taierd/internal/daemon"
	"taierd/internal/host/account"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/trial"
)

type tryCommand struct {
	Paths []string       `arg:"" name:"path" sep:"none" help:"Task files, or folders of them."`
	Task  string         `required:"" placeholder:"TASK" help:"The one to run."`
	At    *cycle.TimeRef `placeholder:"TIME" help:"The scheduled time that parameters see, or a day for the first of that. The default is now."`
	Var   assignments    `sep:"none" placeholder:"NAME=VALUE" help:"The value of one of its variables. It may be repeated."`
	externalFlag
	Timezone cycle.Zone `setting:"" default:"UTC" help:"The zone of tasks that name none."`
	daemon.TrialConfig
}

// tryOutput is what try --json prints.
type tryOutput struct {
	Task        string       `json:"task"`
	ScheduledAt time.Time    `json:"scheduled_at"`
	Outcome     job.Outcome  `json:"outcome"`
	ExitCode    *int         `json:"exit_code"`
	Cause       string       `json:"cause"`
	Results     task.Results `json:"results"`
	Seconds     float64      `json:"seconds"`
}

// Validate is called by the parser.
func (c *tryCommand) Validate() error {
	if _, err := c.Var.values("--var"); err != nil {
		return err
	}
	return c.externalFlag.Validate()
}

func (c *tryCommand) Run(ctx context.Context, inv *invocation) error {
	j, err := c.prepare(inv)
	if err != nil {
		return err
	}
	j.Output = inv.stdout
	if inv.JSON {
		j.Output = inv.stderr
	}
	nodeFolder, err := daemon.FindFolder(inv.DataDir)
	if err != nil {
		return err
	}
	// A closed output, as after `| head`, stops the job too. It must not end this process before that has cleaned up.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	defer stop()
	result, err := c.Try(ctx, nodeFolder, j)
	if err != nil {
		return err
	}

	output := tryOutput{
		Task: j.Spec.Name, ScheduledAt: j.Times.Scheduled.UTC(), Outcome: result.Outcome, ExitCode: result.ExitCode, Cause: result.Cause,
		Results: result.Published, Seconds: time.Since(j.Times.Started).Seconds(),
	}
	if inv.JSON {
		err = printJSON(inv.stdout, output)
	} else {
		printTrialEnd(inv.stderr, job.Name(output.Task, j.Spec.Timezone, output.ScheduledAt), output)
	}
	return cmp.Or(err, exitAsJob(result))
}

// prepare reads the files, and says on standard error what the trial leaves out.
func (c *tryCommand) prepare(inv *invocation) (j trial.Job, _ error) {
	now := time.Now()
	files := taskfile.Load(c.Paths...)
	warnings, err := files.Check(task.Context{Zone: c.Timezone, Today: c.Timezone.Day(now), External: c.external()})
	if err != nil {
		return j, err
	}
	if j.Spec, err = files.Find(c.Task); err != nil {
		return j, err
	}
	inv.warnAboutTasks(warnings)
	if j.Times, err = files.TimesOf(j.Spec, plan.RunTime(c.At, j.Spec.Timezone, now), now); err != nil {
		return j, err
	}
	if c.At != nil && c.At.IsDay() {
		j.Times = j.Times.AtFirstOfDay(j.Spec.Timezone)
	}
	given, _ := c.Var.values("--var") // Validate has checked them
	if j.Values, err = j.Spec.GivenValues(given); err != nil {
		return j, err
	}
	j.ReadFiles = files.Code.Contents

	for _, condition := range j.Spec.DescribeWait(j.Times) {
		fmt.Fprintf(inv.stderr, "It does not wait here for %s.\n", printable(condition))
	}
	if slices.ContainsFunc(j.Spec.Bodies(), func(b *task.Body) bool { return c.Connections[b.Connection].URL == connection.Embedded }) {
		fmt.Fprintln(inv.stderr, "Its connection is to the embedded database, so `taierd serve` must be running with the same settings.")
	}
	if j.Spec.RunAs != "" && !account.CanChangeUser() {
		fmt.Fprintf(inv.stderr, "It runs as you, since only root can run it as %s.\n", printable(j.Spec.RunAs))
		j.Spec.RunAs = ""
	}
	return j, nil
}

func printTrialEnd(w io.Writer, name string, output tryOutput) {
	line := fmt.Sprintf("%s: %s after %.1f s", name, output.Outcome, output.Seconds)
	if output.Cause != "" {
		line += ": " + printable(output.Cause)
	}
	fmt.Fprintln(w, line)
	printValues(w, "Results", output.Results)
}

// exitAsJob gives the command the exit code of its job, or 1 for one that failed with none.
func exitAsJob(result job.Result) error {
	switch {
	case result.Outcome == job.OutcomeSucceeded:
		return nil
	case result.ExitCode != nil && *result.ExitCode > 0 && *result.ExitCode < 256:
		return exitWith(*result.ExitCode)
	}
	return exitWith(exitFailed)
}
