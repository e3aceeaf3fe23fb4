package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/words"
)

type backfillCommand struct {
	Tasks       []string     `arg:"" name:"task" complete:"task" help:"Names, or patterns with * and ?."`
	From        cycle.DayRef `required:"" placeholder:"DAY" help:"The first day, in each task's zone."`
	To          cycle.DayRef `required:"" placeholder:"DAY" help:"The last day."`
	Name        string       `placeholder:"NAME" help:"What to call it. The default is backfill-N."`
	Downstream  bool         `help:"Add every task below them, but for frozen ones."`
	Parallel    int32        `default:"4" placeholder:"N" help:"How many days run at once. The default is 4."`
	NewestFirst bool         `help:"Begin with the last day, unless a day needs an earlier one."`
	Overlap     bool         `help:"Let its jobs run beside others of their tasks, whatever those tasks' overlap says."`
	DryRun      bool         `help:"Show its jobs and missing parents, and change nothing."`
	Wait        bool         `help:"Wait for it to end, and exit with 1 unless it succeeded."`
}

// Validate is called by the parser.
func (c *backfillCommand) Validate() error {
	if c.Parallel < 1 {
		return errors.New("--parallel must be at least 1")
	}
	return nil
}

func (c *backfillCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	plan, err := server.StartBackfill(ctx, apitypes.BackfillRequest{
		Name:        c.Name,
		Tasks:       c.Tasks,
		From:        c.From,
		To:          c.To,
		Downstream:  c.Downstream,
		Parallel:    c.Parallel,
		NewestFirst: c.NewestFirst,
		Overlap:     c.Overlap,
		DryRun:      c.DryRun,
	})
	if err != nil {
		return err
	}
	if err := show(inv, plan, func(w io.Writer) { printBackfillPlan(w, plan, c.DryRun) }); err != nil {
		return err
	}
	if !c.Wait || c.DryRun {
		return nil
	}
	backfill, err := inv.waitForBackfill(ctx, server, plan.Name)
	if err != nil {
		return err
	}
	return requireBackfillSucceeded(backfill)
}

func printBackfillPlan(w io.Writer, plan apitypes.BackfillPlan, dryRun bool) {
	table := newTable(w, "TASK", "JOBS")
	for _, name := range slices.Sorted(maps.Keys(plan.Tasks)) {
		table.add(name, strconv.Itoa(plan.Tasks[name]))
	}
	table.flush()
	if plan.MissingCount > 0 {
		fmt.Fprintf(w, "\nParents that have no job, and so hold nobody back (%d):\n", plan.MissingCount)
		printLines(w, "  ", strings.Join(plan.Missing, "\n"))
	}
	fmt.Fprintln(w)
	for _, note := range plan.Notes {
		fmt.Fprintf(w, "Note: %s.\n", note)
	}

	outcome := "Started backfill " + plan.Name
	if dryRun {
		outcome = "Dry run, so nothing has started"
	}
	order := "oldest"
	if plan.NewestFirst {
		order = "newest"
	}
	jobs := words.Count(plan.Jobs, "job")
	parallel := words.Count(int(plan.Parallel), "day")
	fmt.Fprintf(w, "%s: %s from %s to %s, %s at a time, %s first.\n", outcome, jobs, plan.From, plan.To, parallel, order)
}

// waitForBackfill shows progress until a backfill has ended, and returns it as it is then.
func (inv *invocation) waitForBackfill(ctx context.Context, server *client.Client, name string) (apitypes.Backfill, error) {
	progress := newProgress(inv.stderr)
	defer progress.finish()
	var backfill apitypes.Backfill
	err := server.Poll(ctx, func() (done bool, err error) {
		backfill, err = server.Backfill(ctx, name)
		if err != nil {
			return false, err
		}
		suffix := ", " + string(backfill.Status)
		if failed := backfill.Counts[job.Failed]; failed > 0 {
			suffix += fmt.Sprintf(", %s failed", words.Count(failed, "job"))
		}
		progress.update(backfill.Ended(), backfill.Jobs, suffix)
		return backfill.Status.Final(), nil
	})
	return backfill, err
}

func requireBackfillSucceeded(backfill apitypes.Backfill) error {
	if backfill.Status == apitypes.BackfillSucceeded {
		return nil
	}
	return fmt.Errorf("backfill %s is %s (%s); `taierd backfills retry %[1]s` reruns what did not succeed",
		backfill.Name, backfill.Status, formatCounts(backfill.Counts))
}
