package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/words"
)

type revisionsCommand struct{}

func (revisionsCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	status, err := server.Status(ctx)
	if err != nil {
		return err
	}
	header := []string{"REVISION", "APPLIED AT", "BY", "COMMIT", "ADDED", "CHANGED", "REMOVED", "WHAT"}
	return showList(inv, server.Revisions(ctx), header, func(r apitypes.RevisionRecord) []string {
		return []string{
			fmt.Sprint(r.Revision),
			formatTime(status.Timezone, r.AppliedAt),
			r.Actor,
			cmp.Or(r.Commit, "-"),
			fmt.Sprint(r.Added),
			fmt.Sprint(r.Changed),
			fmt.Sprint(r.Removed),
			describeRevision(r),
		}
	})
}

func describeRevision(r apitypes.RevisionRecord) string {
	const mostNamed = 3
	var parts []string
	if r.Reverts != nil {
		parts = append(parts, fmt.Sprint("reverts ", *r.Reverts))
	}
	if named := r.Tasks[:min(len(r.Tasks), mostNamed)]; len(named) > 0 {
		tasks := strings.Join(named, ", ")
		if others := r.Added + r.Changed + r.Removed - len(named); others > 0 {
			tasks += fmt.Sprintf(" and %d more", others)
		}
		parts = append(parts, tasks)
	}
	addNames := func(noun string, names []string) {
		if len(names) > 0 {
			parts = append(parts, noun+" "+words.List(names, mostNamed))
		}
	}
	addNames("queue", r.Queues)
	addNames("calendar", r.Calendars)
	addNames("team", r.Teams)
	return strings.Join(parts, "; ")
}

type revertCommand struct {
	Revision apitypes.Revision `arg:"" help:"A number from taierd revisions."`
	DryRun   bool              `help:"Show its plan, and change nothing."`
}

// Validate is called by the parser.
func (c *revertCommand) Validate() error {
	if c.Revision < 1 {
		return errors.New("give the number of a revision, which `taierd revisions` lists")
	}
	return nil
}

func (c *revertCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	if c.DryRun {
		plan, err := server.PlanRevert(ctx, c.Revision)
		if err != nil {
			return c.explain(err)
		}
		defer inv.warnAboutTasks(plan.Warnings)
		return show(inv, plan, func(w io.Writer) { printPlan(w, plan) })
	}
	result, err := server.Revert(ctx, c.Revision)
	if err != nil {
		return c.explain(err)
	}
	defer inv.warnAboutTasks(result.Warnings)
	return show(inv, result, func(w io.Writer) {
		printApplyResult(w, result)
		if !result.Empty() {
			const text = "Revision %d reverts revision %d. Revert the files too, or the next apply undoes this.\n"
			fmt.Fprintf(w, text, result.Revision, c.Revision)
		}
	})
}

// explain adds to a refusal the problems that the earlier definitions would have now.
func (c *revertCommand) explain(err error) error {
	if problems := taskProblems(err); problems != nil {
		return fmt.Errorf("revision %d cannot be reverted, and nothing was changed:\n%s", c.Revision, problems.Error())
	}
	return err
}
