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
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/words"
)

type backfillCommand struct {
	tasksArgument
	From        cycle.TimeRef `required:"" placeholder:"DAY" help:"The first day, or a time such as 2027-03-01T02:00, in each task's zone."`
	To          cycle.TimeRef `required:"" placeholder:"DAY" help:"The last day or time."`
	Name        string        `placeholder:"NAME" help:"What to call it. The default is backfill-N."`
	Downstream  bool          `help:"Add every slot whose time has come, and that depends on one that is run."`
	Until       *cycle.DayRef `placeholder:"DAY" help:"Follow --downstream no further than this day."`
	Exclude     []string      `placeholder:"PATTERN" complete:"task" help:"Leave these tasks out. It may be given several times."`
	Missing     bool          `help:"Run only what has no job: of these slots, and of the parents that they need."`
	AssumeDone  bool          `help:"Count its outside parents that have no job as succeeded, since they ran elsewhere."`
	Parallel    int32         `default:"4" placeholder:"N" help:"How many days run at once. The default is 4."`
	NewestFirst bool          `help:"Begin with the last day, unless a day needs an earlier one."`
	Overlap     bool          `help:"Let its jobs run beside others of their tasks, whatever those tasks' overlap says."`
	SkipWait    bool          `help:"Do not wait for the tasks' conditions."`
	DryRun      bool          `help:"Show its jobs, and those that it would block or leave stale, and change nothing."`
	Wait        bool          `help:"Wait for it to end, and exit with 1 unless it succeeded."`
}

// Validate is called by the parser.
func (c *backfillCommand) Validate() error {
	if c.Parallel < 1 {
		return errors.New("--parallel must be at least 1")
	}
	return c.tasksArgument.Validate()
}

func (c *backfillCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	plan, err := server.StartBackfill(ctx, apitypes.BackfillRequest{
		Name:        c.Name,
		Tasks:       c.Tasks,
		Tag:         c.Tag,
		From:        c.From,
		To:          c.To,
		Downstream:  c.Downstream,
		Until:       c.Until,
		Exclude:     c.Exclude,
		Missing:     c.Missing,
		AssumeDone:  c.AssumeDone,
		Parallel:    c.Parallel,
		NewestFirst: c.NewestFirst,
		Overlap:     c.Overlap,
		SkipWait:    c.SkipWait,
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
	table := newTable(w, "TASK", "JOBS", "FIRST", "LAST")
	ranges := map[string]apitypes.TaskRange{}
	for _, r := range plan.Ranges {
		ranges[r.Task] = r
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Tasks)) {
		first, last := "-", "-"
		if r, hasJobs := ranges[name]; hasJobs {
			first = formatScheduledTimes(r.Timezone, []time.Time{r.First})
			last = formatScheduledTimes(r.Timezone, []time.Time{r.Last})
		}
		table.add(name, strconv.Itoa(plan.Tasks[name]), first, last)
	}
	table.flush()
	if plan.MissingCount > 0 {
		consequence := "block their children"
		if plan.Blocked.Count == 0 {
			consequence = "are assumed done"
		}
		fmt.Fprintf(w, "\nParents that have no job, and %s (%d):\n", consequence, plan.MissingCount)
		printLines(w, "  ", strings.Join(plan.Missing, "\n"))
	}
	printBlocked(w, plan.Blocked, "If that work was done elsewhere, give --assume-done.")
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
	printStaleCount(w, plan.Stale)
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
	advice := fmt.Sprintf("`taierd backfills retry %s` reruns what did not succeed", backfill.Name)
	if backfill.Counts[job.Failed]+backfill.Counts[job.Killed]+backfill.Counts[job.Frozen] == 0 && backfill.Counts[job.UpstreamFailed] > 0 {
		advice = fmt.Sprintf("`taierd jobs --backfill %s` names the parents that block it", backfill.Name)
	}
	return fmt.Errorf("backfill %s is %s (%s); %s", backfill.Name, backfill.Status, formatCounts(backfill.Counts), advice)
}
