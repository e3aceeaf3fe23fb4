package cli

import (
	"context"
	"fmt"
	"io"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/job"
)

type whyCommand struct {
	jobArgument
}

func (c *whyCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	explanation, err := server.Why(ctx, c.Job)
	if err != nil {
		return err
	}
	return show(inv, explanation, func(w io.Writer) { printExplanation(w, explanation) })
}

func printExplanation(w io.Writer, why apitypes.Explanation) {
	// The path runs from the job up to the root cause, so a path of one job means that the cause is its own.
	if len(why.Path) > 1 {
		fmt.Fprintf(w, "%s is %s, because ", why.Job.Name(), why.Job.Status)
	}
	fmt.Fprintln(w, printable(why.Text))
	printSection(w, "Its last output", why.Log)
	printSection(w, "In its way", describeJobs(why.Holders))

	// The first sentence has named both ends of the path, so only a longer one adds anything.
	if len(why.Path) > 2 {
		path := describeJobs(why.Path)
		if len(path) > 8 {
			path = abbreviate(path, 3, 3, len(path))
		}
		printSection(w, "The path up", path)
	}
	// A single parent is left out when the path goes through it.
	if len(why.Parents) > 1 || len(why.Path) == 1 {
		var parents []string
		for _, parent := range why.Parents {
			parents = append(parents, parent.Name+" "+parent.Text)
		}
		printSection(w, "Parents of "+why.Job.Name()+" that have not succeeded", parents)
	}
	if why.Forecast != nil {
		fmt.Fprintln(w)
		printDeadline(w, *why.Forecast)
		fmt.Fprintln(w, "Its critical path:", formatCriticalPath(*why.Forecast))
	}
	for _, notes := range why.Notes {
		fmt.Fprintf(w, "\nAbout %s:\n", notes.Task)
		printLines(w, "  ", notes.Description)
		if notes.Runbook != "" {
			printLines(w, "  ", "Runbook: "+notes.Runbook)
		}
	}
	if why.Advice != "" {
		fmt.Fprintf(w, "\n%s\n", why.Advice)
	}
}

// printSection prints nothing, not even the title, if there are no lines.
func printSection(w io.Writer, title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintf(w, "\n%s:\n", title)
	for _, line := range lines {
		fmt.Fprintln(w, " ", printable(line))
	}
}

func describeJobs(jobs []job.Target) []string {
	var lines []string
	for _, j := range jobs {
		lines = append(lines, fmt.Sprintf("%s (job %d) is %s", j.Name(), j.ID, j.Was))
	}
	return lines
}
