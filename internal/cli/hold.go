package cli

import (
	"context"

	"taierd/internal/apitypes"
	"taierd/internal/client"
)

type holdCommand struct {
	selectionFlags
	Reason string `placeholder:"TEXT" help:"Why, for the jobs' reason and the audit."`
}

func (c *holdCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	result, err := server.Hold(ctx, apitypes.HoldRequest{Selection: c.selection(), Reason: c.Reason, DryRun: c.DryRun})
	if err != nil {
		return err
	}
	return inv.showActionResult(result, c.wording("hold", "held"))
}

type releaseCommand struct {
	selectionFlags
}

func (c *releaseCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	result, err := server.Release(ctx, apitypes.ReleaseRequest{Selection: c.selection(), DryRun: c.DryRun})
	if err != nil {
		return err
	}
	return inv.showActionResult(result, c.wording("release", "released"))
}
