package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"taierd/internal/apitypes"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/words"
)

// definitionFlags say which task files plan and apply send.
type definitionFlags struct {
	Paths  []string `arg:"" name:"path" sep:"none" help:"Task files, or folders of them."`
	Prune  bool     `help:"Also remove the tasks and teams that came from these paths and are no longer there."`
	Source string   `placeholder:"NAME" help:"Record the tasks as coming from NAME, and prune by that, for files whose path varies."`

	TakeOver   bool `help:"Replace the tasks, queues and calendars that another named source applied."`
	AssumeDone bool `help:"Count the earlier slots of the tasks that it adds as succeeded, since they ran elsewhere."`
}

// load reads the task files. The commands call it before they connect, so that a broken file is reported even when no
// server is running.
func (f *definitionFlags) load() (*taskfile.Files, error) {
	files := taskfile.Load(f.Paths...)
	if files.Err() == nil && f.Prune {
		return files, files.CheckPrune()
	}
	if files.Err() == nil {
		return files, nil
	}
	// The server will not see these files, so report all that can be found without it.
	_, err := files.Check(task.Context{Partial: true})
	return nil, err
}

func (f *definitionFlags) definitions(files *taskfile.Files) apitypes.Definitions {
	definitions := apitypes.Definitions{Set: files.Set, TakeOver: f.TakeOver, AssumeDone: f.AssumeDone}
	if len(files.Tasks) == 0 { // otherwise the server takes it from the tasks
		definitions.Source = f.Source
	}
	if f.Source != "" {
		for i := range definitions.Tasks {
			definitions.Tasks[i].Source = f.Source
		}
		for i := range definitions.Teams {
			definitions.Teams[i].Source = f.Source
		}
	}
	if f.Prune {
		definitions.Prune = f.sources()
	}
	return definitions
}

func (f *definitionFlags) sources() []string {
	if f.Source != "" {
		return []string{f.Source}
	}
	var sources []string
	for _, path := range f.Paths {
		sources = append(sources, taskfile.Source(path))
	}
	return sources
}

// taskProblems returns what the server found wrong with some tasks, if that is why it refused a request.
func taskProblems(err error) task.Problems {
	if refusal, ok := errors.AsType[*apitypes.ProblemDetails](err); ok {
		return refusal.Errors
	}
	return nil
}

type applyCommand struct {
	definitionFlags
	Commit     string             `placeholder:"TEXT" help:"Is recorded with the new versions, as in --commit $(git rev-parse HEAD)."`
	IfRevision *apitypes.Revision `placeholder:"N" help:"Refuse if what it replaces has changed since the plan that gave this number."`
}

func (c *applyCommand) Run(ctx context.Context, inv *invocation) error {
	files, err := c.load()
	if err != nil {
		return err
	}
	server, err := inv.connect()
	if err != nil {
		return err
	}
	if err := uploadCode(ctx, server, &files.Code); err != nil {
		return err
	}
	definitions := c.definitions(files)
	definitions.Commit = c.Commit
	definitions.IfRevision = c.IfRevision
	result, err := server.Apply(ctx, definitions)
	if problems := taskProblems(err); problems != nil {
		return files.Place(problems)
	}
	if err != nil {
		return err
	}
	err = show(inv, result, func(w io.Writer) { printApplyResult(w, result) })
	inv.warnAboutTasks(files.Place(result.Warnings)) // last, where they are seen
	return err
}

func printApplyResult(w io.Writer, result apitypes.ApplyResult) {
	printEach(w, "added", result.Added)
	for _, rename := range result.Renamed {
		fmt.Fprintf(w, "renamed %s to %s\n", rename.From, rename.To)
	}
	printEach(w, "changed", result.Changed)
	printEach(w, "removed", result.Removed)
	printEach(w, "set queue", result.Queues)
	printEach(w, "set calendar", result.Calendars)
	printRemovals(w, "removed", result)
	printTeamChanges(w, result)
	fmt.Fprintf(w, "Tasks: %d added, %d changed, %d removed, %d unchanged.\n",
		len(result.Added), len(result.Changed), len(result.Removed), result.Unchanged)
	printAffected(w, result.Affects)
	printBlocked(w, result.Blocked, "If that work was done elsewhere, `taierd mark-success TASK --from T --to T` counts it as done.")
}

func printRemovals(w io.Writer, verb string, result apitypes.ApplyResult) {
	printEach(w, verb+" queue", result.RemovedQueues)
	printEach(w, verb+" calendar", result.RemovedCalendars)
}

// printBlocked lists the jobs that a parent with no job will block. otherwise is the advice for work that needs no backfill.
func printBlocked(w io.Writer, blocked apitypes.Blocked, otherwise string) {
	const mostListed = 10
	if blocked.Count == 0 {
		return
	}
	count := words.Count(blocked.Count, "job")
	if blocked.More {
		count = "At least " + count
	}
	fmt.Fprintf(w, "\n%s will be blocked, until each parent has a success:\n", count)
	listed := blocked.First[:min(len(blocked.First), mostListed)]
	for _, j := range listed {
		fmt.Fprintf(w, "  %s: parent %s %s\n", j.Job, j.Parent, j.Cause)
	}
	if blocked.Count > len(listed) {
		fmt.Fprintf(w, "  and %d more\n", blocked.Count-len(listed))
	}
	if blocked.CatchUp != "" {
		fmt.Fprintf(w, "To catch up, run:\n  %s\n", blocked.CatchUp)
	}
	if len(blocked.OtherParents) > 0 {
		fmt.Fprintf(w, "These parents are not yours, so ask their teams to run or mark them: %s.\n", words.List(blocked.OtherParents, 10))
		return
	}
	fmt.Fprintln(w, otherwise)
}

func printEach(w io.Writer, verb string, names []string) {
	for _, name := range names {
		fmt.Fprintln(w, verb, name)
	}
}
