package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/store"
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

func (c *backfillCommand) Run(ctx context.Context, s *session, server *client) error {
	plan, err := post[store.BackfillPlan](ctx, server, "/backfills", store.BackfillRequest{
		Name: c.Name, Tasks: c.Tasks, From: c.From, To: c.To, Downstream: c.Downstream,
		Parallel: c.Parallel, NewestFirst: c.NewestFirst, Overlap: c.Overlap, DryRun: c.DryRun,
	})
	if err != nil {
		return err
	}
	if err := show(s, plan, func(w io.Writer) { printBackfillPlan(w, plan, c.DryRun) }); err != nil || !c.Wait || c.DryRun {
		return err
	}
	b, err := s.awaitBackfill(ctx, server, plan.Name)
	return cmp.Or(err, unsuccessful(b))
}

func printBackfillPlan(w io.Writer, plan store.BackfillPlan, dryRun bool) {
	t := newTable(w, "TASK", "JOBS")
	for _, name := range slices.Sorted(maps.Keys(plan.Tasks)) {
		t.add(name, strconv.Itoa(plan.Tasks[name]))
	}
	t.flush()
	if plan.MissingAll > 0 {
		fmt.Fprintf(w, "\nParents that have no job, and so hold nobody back (%d):\n", plan.MissingAll)
		printLines(w, "  ", strings.Join(plan.Missing, "\n"))
	}
	fmt.Fprintln(w)
	for _, note := range plan.Notes {
		fmt.Fprintf(w, "Note: %s.\n", note)
	}
	start, order := "Started backfill "+plan.Name, "oldest"
	if dryRun {
		start = "Dry run, so nothing has started"
	}
	if plan.NewestFirst {
		order = "newest"
	}
	fmt.Fprintf(w, "%s: %s from %s to %s, %s at a time, %s first.\n", start, words.Count(plan.Jobs, "job"), plan.From, plan.To, words.Count(int(plan.Parallel), "day"), order)
}

func backfillPath(name string) string { return "/backfills/" + url.PathEscape(name) }

func (s *session) awaitBackfill(ctx context.Context, server *client, name string) (b store.Backfill, err error) {
	bar := s.progress(0)
	defer bar.end()
	err = poll(func() (bool, error) {
		if b, err = get[store.Backfill](ctx, server, backfillPath(name)); err != nil {
			return false, err
		}
		note := ", " + string(b.Status)
		if failed := b.Counts[job.Failed]; failed > 0 {
			note += fmt.Sprintf(", %s failed", words.Count(failed, "job"))
		}
		bar.total = b.Jobs
		bar.show(b.Ended(), note)
		return b.Status.Final(), nil
	})
	return b, err
}

func unsuccessful(b store.Backfill) error {
	if b.Status == store.BackfillSucceeded {
		return nil
	}
	return fmt.Errorf("backfill %s is %s (%s); `taierd backfills retry %[1]s` reruns what did not succeed", b.Name, b.Status, counts(b.Counts))
}

type backfillsCommand struct {
	List   listBackfillsCommand `cmd:"" default:"1" help:"List backfills, the newest first."`
	Show   watchBackfillCommand `cmd:"" help:"Show a backfill's progress."`
	Pause  steerBackfillCommand `cmd:"" help:"Start no more of its jobs."`
	Resume watchBackfillCommand `cmd:"" help:"Undo a pause."`
	Kill   steerBackfillCommand `cmd:"" help:"Kill its unfinished jobs."`
	Retry  watchBackfillCommand `cmd:"" help:"Rerun its failed, killed and frozen jobs."`
}

var backfillHeader = []string{"NAME", "STATUS", "FROM", "TO", "TASKS", "ENDED", "BY", "JOBS"}

func backfillRow(b store.Backfill) []string {
	return []string{b.Name, string(b.Status), b.From.String(), b.To.String(), strconv.Itoa(b.Tasks), fmt.Sprintf("%d/%d", b.Ended(), b.Jobs), b.Actor, *cmp.Or(b.Error, new(counts(b.Counts)))}
}

type listBackfillsCommand struct{}

func (listBackfillsCommand) Run(ctx context.Context, s *session, server *client) error {
	return showAll(s, list[store.Backfill](ctx, server, "/backfills", url.Values{}), backfillHeader, backfillRow)
}

type steerBackfillCommand struct {
	Name string `arg:"" complete:"backfill" help:"The backfill's name."`
}

func (c *steerBackfillCommand) Run(ctx context.Context, s *session, server *client, parsed *kong.Context) error {
	return (&watchBackfillCommand{steerBackfillCommand: *c}).Run(ctx, s, server, parsed)
}

type watchBackfillCommand struct {
	steerBackfillCommand
	Wait bool `help:"Wait for it to end, and exit with 1 unless it succeeded."`
}

func (c *watchBackfillCommand) Run(ctx context.Context, s *session, server *client, parsed *kong.Context) error {
	method, path := http.MethodGet, backfillPath(c.Name)
	if action := parsed.Selected().Name; action != "show" {
		method, path = http.MethodPost, path+"/"+action
	}
	b, err := call[store.Backfill](ctx, server, method, path, nil)
	if err == nil && c.Wait {
		b, err = s.awaitBackfill(ctx, server, c.Name)
	}
	if err != nil {
		return err
	}
	if err := show(s, b, func(w io.Writer) {
		t := newTable(w, backfillHeader...)
		t.add(backfillRow(b)...)
		t.flush()
		var days []string
		for _, day := range b.FailedDays {
			days = append(days, day.String())
		}
		if days != nil {
			fmt.Fprintf(w, "\nFailed days: %s\n", words.List(days, 10))
		}
	}); err != nil || !c.Wait {
		return err
	}
	return unsuccessful(b)
}
