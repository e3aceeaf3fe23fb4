package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"taierd/internal/api"
	"taierd/internal/cycle"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/words"
)

type planCommand struct {
	Paths  []string `arg:"" name:"path" sep:"none" help:"Task files, or folders of them."`
	Prune  bool     `help:"Also remove the tasks that came from these paths and are no longer there."`
	Source string   `placeholder:"NAME" help:"Record the tasks as coming from NAME, and prune by that, for files whose path varies."`
}

// send posts the files with d's options, and puts the server's problems at their lines.
func send[Out any](ctx context.Context, s *session, c *planCommand, path string, d store.Definitions) (out Out, _ *taskfile.Files, _ error) {
	files := taskfile.Load(c.Paths...)
	if files.Err() != nil {
		_, err := files.Check(task.Context{Partial: true})
		return out, nil, err
	}
	server, err := s.connect()
	if err != nil {
		return out, nil, err
	}
	d.Set = files.Set
	sources := []string{c.Source}
	if c.Source == "" {
		sources = nil
		for _, path := range c.Paths {
			sources = append(sources, taskfile.Source(path))
		}
	} else {
		for i := range d.Tasks {
			d.Tasks[i].Source = c.Source
		}
	}
	if c.Prune {
		d.Prune = sources
	}
	out, err = post[Out](ctx, server, path, d)
	if refusal, ok := errors.AsType[*api.ProblemDetails](err); ok && refusal.Errors != nil {
		err = files.Place(refusal.Errors)
	}
	return out, files, err
}

func (c *planCommand) Run(ctx context.Context, s *session) error {
	plan, files, err := send[store.ApplyPlan](ctx, s, c, "/plan", store.Definitions{})
	if err != nil {
		return err
	}
	defer s.warn(files.Place(plan.Warnings)) // last, where they are seen
	return show(s, plan, func(w io.Writer) {
		var added, rewired, dropped int
		for _, t := range plan.Tasks {
			printTaskPlan(w, t)
			added, rewired, dropped = added+t.Added.Count, rewired+t.Rewired.Count, dropped+t.Dropped.Count
		}
		for _, limit := range plan.Limits {
			fmt.Fprintln(w, "set queue", limit.Field)
			limit.Field = "limit"
			printChanges(w, []task.Difference{limit})
		}
		for _, name := range plan.Calendars {
			fmt.Fprintln(w, "set calendar", name)
		}
		fmt.Fprintf(w, "Tasks: %d to add, %d to change, %d to remove, %d unchanged.\n", len(plan.Added), len(plan.Changed), len(plan.Removed), plan.Unchanged)
		fmt.Fprintf(w, "Built jobs: %d to add, %d to rewire, %d to drop.\n", added, rewired, dropped)
		if !plan.Empty() {
			fmt.Fprintf(w, "To apply it only if nothing has changed since, give --if-revision %d.\n", plan.Revision)
		}
	})
}

func printTaskPlan(w io.Writer, t store.TaskPlan) {
	fmt.Fprintln(w, t.Action, t.Name)
	printChanges(w, t.Changes)
	if len(t.Next) > 0 {
		fmt.Fprintf(w, "  next: %s (%s)\n", times(t.Timezone, t.Next), t.Timezone)
	}
	for _, jobs := range []struct {
		verb string
		store.Slots
	}{{"adds", t.Added}, {"rewires", t.Rewired}, {"drops", t.Dropped}} {
		if more := ""; jobs.Count > 0 {
			if jobs.Count > len(jobs.First) {
				more = ", ..."
			}
			fmt.Fprintf(w, "  %s %s: %s%s\n", jobs.verb, words.Count(jobs.Count, "job"), times(t.Timezone, jobs.First), more)
		}
	}
	for _, note := range t.Notes {
		fmt.Fprintln(w, "  next job:", note)
	}
}

func times(zone cycle.Zone, all []time.Time) string {
	var texts []string
	for _, t := range all {
		texts = append(texts, strings.TrimSuffix(zone.In(t).Format("2006-01-02T15:04:05"), ":00"))
	}
	return strings.Join(texts, ", ")
}

func printChanges(w io.Writer, changes []task.Difference) {
	for _, d := range changes {
		from, to := *cmp.Or(d.From, new("(none)")), *cmp.Or(d.To, new("(none)"))
		if !strings.Contains(from+to, "\n") {
			fmt.Fprintf(w, "  %s: %s -> %s\n", d.Field, tame(from), tame(to))
			continue
		}
		// Of a script, only the part between what is the same at both ends.
		old, next := strings.SplitAfter(from, "\n"), strings.SplitAfter(to, "\n")
		line := 1
		for ; len(old) > 0 && len(next) > 0 && old[0] == next[0]; line++ {
			old, next = old[1:], next[1:]
		}
		for len(old) > 0 && len(next) > 0 && old[len(old)-1] == next[len(next)-1] {
			old, next = old[:len(old)-1], next[:len(next)-1]
		}
		fmt.Fprintf(w, "  %s, from line %d:\n", d.Field, line)
		printLines(w, "    - ", strings.Join(old, ""))
		printLines(w, "    + ", strings.Join(next, ""))
	}
}

type applyCommand struct {
	planCommand
	Commit     string          `placeholder:"TEXT" help:"Is recorded with the new versions, as in --commit $(git rev-parse HEAD)."`
	IfRevision *store.Revision `placeholder:"N" help:"Refuse if anything has been applied since the plan that gave this number."`
}

func (c *applyCommand) Run(ctx context.Context, s *session) error {
	applied, files, err := send[store.Applied](ctx, s, &c.planCommand, "/apply", store.Definitions{Commit: c.Commit, IfRevision: c.IfRevision})
	if err != nil {
		return err
	}
	defer s.warn(files.Place(applied.Warnings))
	return show(s, applied, func(w io.Writer) { printApplied(w, applied) })
}

func printApplied(w io.Writer, applied store.Applied) {
	for _, change := range []struct {
		verb  string
		names []string
	}{{"added", applied.Added}, {"changed", applied.Changed}, {"removed", applied.Removed}, {"set queue", applied.Queues}, {"set calendar", applied.Calendars}} {
		for _, name := range change.names {
			fmt.Fprintln(w, change.verb, name)
		}
	}
	fmt.Fprintf(w, "Tasks: %d added, %d changed, %d removed, %d unchanged.\n", len(applied.Added), len(applied.Changed), len(applied.Removed), applied.Unchanged)
}
