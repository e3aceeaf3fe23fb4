package cli

import (
	"context"
	"fmt"
	"io"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/job"
)

type runCommand struct {
	taskArgument
	Wait bool `help:"Wait for the job to end, and exit with 1 unless it succeeded."`
}

func (c *runCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	j, err := server.Run(ctx, apitypes.RunRequest{Task: c.Task})
	if err != nil {
		return err
	}
	if c.Wait {
		fmt.Fprintf(inv.stderr, "Waiting for job %d; `taierd logs %[1]d --follow` shows its output.\n", j.ID)
		j, err = waitForJob(ctx, server, j.ID)
		if err != nil {
			return err
		}
	}
	if err := show(inv, j, func(w io.Writer) { printJob(w, j) }); err != nil {
		return err
	}
	if c.Wait && j.Status != job.Succeeded {
		return fmt.Errorf("job %d is %s: %s", j.ID, j.Status, orDash(j.Reason))
	}
	return nil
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
