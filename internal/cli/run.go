package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
	"taierd/internal/job"
)

type runCommand struct {
	taskArgument
	Var        assignments    `sep:"none" placeholder:"NAME=VALUE" help:"A value for each task of the run that declares it. It may be repeated."`
	At         *cycle.TimeRef `placeholder:"TIME" help:"The scheduled time that parameters see, in the task's zone. The job starts now."`
	Downstream bool           `help:"Also run each task below it, in the order of their edges."`
	Key        *string        `placeholder:"KEY" help:"A second run of the task with this key starts nothing, and shows the first."`
	SkipWait   bool           `help:"Do not wait for the tasks' conditions."`
	Wait       bool           `help:"Wait for the jobs to end, and exit with 1 unless they succeeded. A branch that is not taken is no failure."`
}

// Validate is called by the parser.
func (c *runCommand) Validate() error {
	if c.Key != nil && *c.Key == "" { // as from a variable that is not set
		return errors.New("--key is empty, so it would not keep a second run from starting")
	}
	_, err := c.Var.values("--var")
	return err
}

func (c *runCommand) request() (apitypes.RunRequest, error) {
	values, err := c.Var.values("--var")
	request := apitypes.RunRequest{Task: c.Task, Vars: values, At: c.At, Downstream: c.Downstream, SkipWait: c.SkipWait}
	if c.Key != nil {
		request.Key = *c.Key
	}
	return request, err
}

func (c *runCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	request, err := c.request()
	if err != nil {
		return err
	}
	started, err := server.Run(ctx, request)
	if err != nil {
		return err
	}
	inv.warn(started.Others.Warnings()...)
	if started.Existing {
		fmt.Fprintf(inv.stderr, "Job %d has that key already, so nothing was started.\n", started.ID)
	}
	jobs := []apitypes.Job{started}
	switch {
	case started.Run != nil:
		jobs, err = c.jobsOfRun(ctx, inv, server, started.ID)
	case c.Wait:
		fmt.Fprintf(inv.stderr, "Waiting for job %d; `taierd logs %[1]d --follow` shows its output.\n", started.ID)
		jobs[0], err = waitForJob(ctx, server, started.ID)
	}
	if err != nil {
		return err
	}
	jobs[0].Existing = started.Existing
	jobs[0].Others = started.Others
	if err := show(inv, jobs[0], func(w io.Writer) { printJobs(w, jobs...) }); err != nil || !c.Wait {
		return err
	}
	return worstFailure(jobs)
}

// jobsOfRun returns them once they have ended, if the command is to wait. The first is the one that was named.
func (c *runCommand) jobsOfRun(ctx context.Context, inv *invocation, server *client.Client, run job.ID) ([]apitypes.Job, error) {
	if c.Wait {
		fmt.Fprintf(inv.stderr, "Waiting for run %d; `taierd jobs --run %[1]d` lists its jobs.\n", run)
	}
	var jobs []apitypes.Job
	err := server.Poll(ctx, func() (done bool, _ error) {
		jobs = nil
		for j, err := range server.Jobs(ctx, apitypes.Filter{Run: run}) {
			if err != nil {
				return false, err
			}
			if c.Wait && !j.Status.Final() {
				return false, nil
			}
			jobs = append(jobs, j)
		}
		return true, nil
	})
	if err == nil && len(jobs) == 0 {
		err = fmt.Errorf("run %d has been purged", run)
	}
	return jobs, err
}

// worstFailure names the job that most needs a person, if any has not done its work.
func worstFailure(jobs []apitypes.Job) error {
	unsuccessful := withoutSuccess(jobs)
	if len(unsuccessful) == 0 {
		return nil
	}
	worst := slices.MinFunc(unsuccessful, func(a, b apitypes.Job) int {
		return slices.Index(job.WorstFirst, a.Status) - slices.Index(job.WorstFirst, b.Status)
	})
	return fmt.Errorf("job %d is %s: %s", worst.ID, worst.Status, orDash(worst.Reason))
}

// waitForJob returns a job once it has ended.
func waitForJob(ctx context.Context, server *client.Client, id job.ID) (apitypes.Job, error) {
	var detail apitypes.JobDetail
	err := server.Poll(ctx, func() (done bool, err error) {
		detail, err = server.Job(ctx, client.JobID(id))
		if err != nil {
			return false, err
		}
		return detail.Status.Final(), nil
	})
	return detail.Job, err
}
