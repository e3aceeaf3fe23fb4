package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
	"taierd/internal/words"
)

type drainCommand struct {
	Node string `arg:"" complete:"node" help:"The node's name, as status shows it."`
	Wait bool   `help:"Wait until it has stopped."`

	Timeout *cycle.Duration `placeholder:"DURATION" help:"${drain_timeout_help}"`
}

func (c *drainCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	node, err := server.Drain(ctx, apitypes.DrainRequest{Node: c.Node, Timeout: c.Timeout})
	if err != nil {
		return err
	}
	if c.Wait {
		fmt.Fprintf(inv.stderr, "Waiting for node %s, with %s running.\n", node.Name, words.Count(node.Running, "job"))
		if err := waitForDrain(ctx, server, node); err != nil {
			return err
		}
		// There may be no server left to ask for the node's last state.
		node.Alive = false
		node.Draining = false
		node.Running = 0
	}
	return show(inv, node, func(w io.Writer) { printNodes(w, node) })
}

func waitForDrain(ctx context.Context, server *client.Client, drained apitypes.NodeStatus) error {
	return server.Poll(ctx, func() (bool, error) {
		status, err := server.Status(ctx)
		if drained.Self && client.IsUnreachable(err) {
			return true, nil // the node that was answering has stopped
		}
		if err != nil {
			return false, err
		}
		draining := slices.ContainsFunc(status.Nodes, func(node apitypes.NodeStatus) bool {
			return node.Name == drained.Name && node.Draining
		})
		return !draining, nil
	})
}
