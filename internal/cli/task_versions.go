package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/words"
)

type versionsCommand struct {
	taskArgument
}

func (c *versionsCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	return showList(inv, server.Versions(ctx, c.Task), versionHeader, versionRow)
}

var versionHeader = []string{"VERSION", "APPLIED AT", "BY", "COMMIT", "CHANGED"}

func versionRow(version apitypes.Version) []string {
	return []string{
		strconv.Itoa(version.Version),
		formatTime(version.Spec.Timezone, version.AppliedAt),
		version.Actor,
		cmp.Or(version.Commit, "-"),
		changedCell(version),
	}
}

func changedCell(version apitypes.Version) string {
	if version.Removed {
		return "(removed)"
	}
	if version.Version == 1 {
		return "(added)"
	}
	var fields []string
	for _, change := range version.Changes {
		fields = append(fields, change.Field)
	}
	return joinOr(fields, " ", "-")
}

type diffCommand struct {
	taskArgument
	From uint `arg:"" optional:"" help:"A version. The default is the one before the newest."`
	To   uint `arg:"" optional:"" help:"Another. The default is the newest."`
}

func (c *diffCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	comparison, err := server.Diff(ctx, c.Task, c.From, c.To)
	if err != nil {
		return err
	}
	return show(inv, comparison, func(w io.Writer) {
		count := words.Count(len(comparison.Changes), "difference")
		fmt.Fprintf(w, "From version %d to %d: %s.\n", comparison.From, comparison.To, count)
		printDifferences(w, comparison.Changes)
		printFileChanges(w, comparison.Files)
	})
}

type rollbackCommand struct {
	taskArgument
	Version int `arg:"" help:"As versions lists them."`
}

func (c *rollbackCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	if c.Version < 1 {
		return newUsageError("versions count from 1")
	}
	result, err := server.Rollback(ctx, c.Task, apitypes.RollbackRequest{Version: c.Version})
	if problems := taskProblems(err); problems != nil {
		return problems
	}
	if err != nil {
		return err
	}
	inv.warnAboutTasks(result.Warnings)
	return show(inv, result, func(w io.Writer) { printApplyResult(w, result) })
}
