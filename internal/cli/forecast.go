package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"taierd/internal/client"
	"taierd/internal/forecast"
)

type forecastCommand struct {
	Job client.JobName `arg:"" optional:"" complete:"job" help:"${forecast_job_help}"`
}

func (c *forecastCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	if c.Job == "" {
		return inv.showDeadlines(ctx, server)
	}
	deadline, err := server.JobForecast(ctx, c.Job)
	if err != nil {
		return err
	}
	return show(inv, deadline, func(w io.Writer) {
		printDeadline(w, deadline)
		fmt.Fprintln(w)
		printCriticalPath(w, deadline)
	})
}

func (inv *invocation) showDeadlines(ctx context.Context, server *client.Client) error {
	header := []string{"ID", "JOB", "DEADLINE", "OUTLOOK", "CRITICAL PATH", "FORECAST"}
	rows := 0
	err := showList(inv, server.Forecast(ctx), header, func(deadline forecast.Deadline) []string {
		rows++
		return []string{
			fmt.Sprint(deadline.JobID),
			deadline.Name(),
			formatTime(deadline.Timezone, deadline.DeadlineAt),
			string(deadline.Outlook),
			formatCriticalPath(deadline),
			deadline.Text,
		}
	})
	if err != nil {
		return err
	}
	if rows == 0 && !inv.JSON {
		fmt.Fprintln(inv.stderr,
			"No job up to tomorrow has a deadline still to meet. `taierd report deadlines` lists the past ones.")
	}
	return nil
}

func printDeadline(w io.Writer, deadline forecast.Deadline) {
	at := formatTime(deadline.Timezone, deadline.DeadlineAt)
	fmt.Fprintf(w, "The deadline of %s is %s (%s): %s.\n", deadline.Name(), at, deadline.Outlook, deadline.Text)
}

func printCriticalPath(w io.Writer, deadline forecast.Deadline) {
	table := newTable(w, "ID", "CRITICAL PATH", "STATUS", "IN QUEUE", "STARTS AT", "ENDS AT")
	// The server leaves out the middle of a long path.
	omitted := deadline.PathLength - len(deadline.Path)
	for i, step := range deadline.Path {
		if omitted > 0 && i == len(deadline.Path)/2 {
			table.add("", fmt.Sprintf("(%d more)", omitted))
		}
		table.add(
			fmt.Sprint(step.JobID),
			step.Name(),
			string(step.Status),
			formatElapsed(step.ReadyAt, step.StartAt),
			formatOptionalTime(deadline.Timezone, step.StartAt),
			formatOptionalTime(deadline.Timezone, step.EndAt),
		)
	}
	table.flush()
}

// formatCriticalPath writes the path's tasks on one line. Of more than four, it names the first two and the last.
func formatCriticalPath(deadline forecast.Deadline) string {
	var tasks []string
	for _, step := range deadline.Path {
		tasks = append(tasks, step.Task)
	}
	if deadline.PathLength > 4 {
		tasks = abbreviate(tasks, 2, 1, deadline.PathLength)
	}
	return strings.Join(tasks, " > ")
}
