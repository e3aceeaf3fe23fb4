package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"taierd/internal/client"
	"taierd/internal/cycle"
	"taierd/internal/importer"
	"taierd/internal/importer/airflow"
	"taierd/internal/importer/compare"
	"taierd/internal/importer/dolphin"
	"taierd/internal/importer/workflow"
	"taierd/internal/job"
	"taierd/internal/words"
)

type scheduler string

const airflowScheduler scheduler = "airflow"

type compareCommand struct {
	Scheduler scheduler    `arg:"" enum:"airflow,dolphinscheduler" help:"airflow or dolphinscheduler."`
	URL       string       `arg:"" help:"Its database, which is only read. ${source_url_help}"`
	From      cycle.DayRef `required:"" placeholder:"DAY" help:"The first day, in the cluster's zone."`
	To        cycle.DayRef `required:"" placeholder:"DAY" help:"The last day."`
	Tag       string       `help:"Only the tasks with this tag, such as those of one DAG."`
	Timezone  cycle.Zone   `placeholder:"ZONE" help:"The zone that was given to the import."`
}

// startGrace is how long a scheduler may take to make the run of a time that has come.
const startGrace = 2 * time.Minute

func (c *compareCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	status, err := server.Status(ctx)
	if err != nil {
		return err
	}
	first, last := c.From.On(status.Today), c.To.On(status.Today)
	if last < first {
		return newUsageError("--to is before --from")
	}
	span := cycle.Span{From: status.Timezone.Start(first), To: cycle.Earliest(status.Timezone.Start(last+1), status.Now.Add(-startGrace))}
	shadow, err := c.readShadow(ctx, server)
	if err != nil {
		return err
	}
	imported, runs, err := c.readTheirs(ctx, shadow.Reach(span), status.Now)
	if err != nil {
		return err
	}
	result := compare.Compare(imported, shadow, runs, compare.Scope{Span: span, Tag: c.Tag})
	if err := show(inv, result, func(w io.Writer) { printComparison(w, result, imported.Scheduler, status.Timezone) }); err != nil {
		return err
	}
	for _, problem := range imported.Problems {
		fmt.Fprintln(inv.stderr, printable(problem))
	}
	switch {
	case result.Differences() > 0:
		return fmt.Errorf("the nights are not the same: they have %s", words.Count(result.Differences(), "difference"))
	case len(imported.Problems) > 0:
		return fmt.Errorf("the comparison is not whole: the import had %s", words.Count(len(imported.Problems), "problem"))
	case result.InBoth == 0:
		return errors.New("neither has a run in those days, so nothing was compared")
	}
	return nil
}

func (c *compareCommand) readTheirs(ctx context.Context, span cycle.Span, now time.Time) (*workflow.Import, compare.Runs, error) {
	db, err := importer.OpenDatabase(ctx, c.URL)
	if err != nil {
		return nil, nil, err
	}
	defer db.Close()
	if c.Scheduler == airflowScheduler {
		imported, err := airflow.ReadDatabase(ctx, db, airflow.Options{Zone: c.Timezone, Now: now})
		if err != nil {
			return nil, nil, err
		}
		runs, err := airflow.ReadRuns(ctx, db, imported, span)
		return imported, runs, err
	}
	options := dolphin.Options{Zone: c.Timezone, Now: now}
	imported, err := dolphin.ReadDatabase(ctx, db, options)
	if err != nil {
		return nil, nil, err
	}
	runs, err := dolphin.ReadRuns(ctx, db, imported, span, options)
	return imported, runs, err
}

// shadowRow has the columns that are read of the views jobs, dependencies and tasks.
type shadowRow struct {
	Task        string     `json:"task"`
	ScheduledAt time.Time  `json:"scheduled_at"`
	Kind        job.Kind   `json:"kind"`
	Status      job.Status `json:"status"`
	ParentTask  string     `json:"parent_task"`
	ParentAt    time.Time  `json:"parent_scheduled_at"`
	Rule        job.Rule   `json:"rule"`
	Tags        []string   `json:"tags"`
	Frozen      bool       `json:"frozen"`
}

func (c *compareCommand) readShadow(ctx context.Context, server *client.Client) (compare.Shadow, error) {
	shadow := compare.Shadow{
		Jobs: map[compare.Slot]job.Status{}, Edges: map[compare.Slot][]compare.Edge{}, Tasks: map[string]compare.ShadowTask{},
	}
	err := readShadowRows(ctx, server, "jobs", &c.From, &c.To, func(row shadowRow) {
		if row.Kind != job.Manual {
			shadow.Jobs[compare.SlotOf(row.Task, row.ScheduledAt)] = row.Status
		}
	})
	if err != nil {
		return shadow, err
	}
	err = readShadowRows(ctx, server, "dependencies", &c.From, &c.To, func(row shadowRow) {
		child := compare.SlotOf(row.Task, row.ScheduledAt)
		shadow.Edges[child] = append(shadow.Edges[child], compare.Edge{Parent: compare.SlotOf(row.ParentTask, row.ParentAt), Rule: row.Rule})
	})
	if err != nil {
		return shadow, err
	}
	err = readShadowRows(ctx, server, "tasks", nil, nil, func(row shadowRow) {
		shadow.Tasks[row.Task] = compare.ShadowTask{Tags: row.Tags, IsFrozen: row.Frozen}
	})
	return shadow, err
}

func readShadowRows(ctx context.Context, server *client.Client, view string, from, to *cycle.DayRef, take func(shadowRow)) error {
	stream, err := server.OpenReport(ctx, view, from, to)
	if err != nil {
		return err
	}
	defer stream.Close()
	for row, err := range client.RowsOf[shadowRow](stream) {
		if err != nil {
			return fmt.Errorf("reading the view %s: %w", view, err)
		}
		take(row)
	}
	return nil
}

func printComparison(w io.Writer, result compare.Result, theirName string, zone cycle.Zone) {
	name := func(slot compare.Slot) string {
		return slot.Task + "@" + cycle.TimeAsRef(zone, slot.ScheduledAt).String()
	}
	list := func(heading string, slots []compare.Slot) {
		if len(slots) > 0 {
			fmt.Fprintf(w, "%s:\n", heading)
		}
		for _, slot := range slots {
			fmt.Fprintln(w, " ", name(slot))
		}
	}
	list("Only "+theirName+" has these", result.OnlyTheirs)
	list("Only taierd has these", result.OnlyOurs)
	if len(result.OutOfOrder) > 0 {
		fmt.Fprintf(w, "%s ran these in an order that taierd forbids:\n", theirName)
	}
	for _, run := range result.OutOfOrder {
		passed := "has not passed"
		if run.ParentPassedAt != nil {
			passed = "passed only at " + formatTime(zone, *run.ParentPassedAt)
		}
		fmt.Fprintf(w, "  %s began at %s, but its parent %s %s\n", name(run.Slot), formatTime(zone, run.BeganAt), name(run.Parent), passed)
	}
	fmt.Fprintf(w, "Both have %s, with %s. %d only in %s, %d only in taierd, and %d out of order.\n",
		words.Count(result.InBoth, "run"), words.Count(result.Edges, "edge"),
		len(result.OnlyTheirs), theirName, len(result.OnlyOurs), len(result.OutOfOrder))
}
