package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/client"
)

type restartCommand struct {
	Node string `arg:"" complete:"node" help:"The node's name, as status shows it."`
	Wait bool   `help:"Wait until it is back."`
}

func (c *restartCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	node, err := server.Restart(ctx, apitypes.RestartRequest{Node: c.Node})
	if err != nil {
		return err
	}
	if c.Wait {
		if node, err = waitForRestart(ctx, server, node); err != nil {
			return err
		}
	}
	return show(inv, node, func(w io.Writer) { printNodes(w, node) })
}

func waitForRestart(ctx context.Context, server *client.Client, before apitypes.NodeStatus) (now apitypes.NodeStatus, _ error) {
	err := server.Poll(ctx, func() (bool, error) {
		status, err := server.Status(ctx)
		if err != nil {
			return false, err
		}
		i := slices.IndexFunc(status.Nodes, func(node apitypes.NodeStatus) bool { return node.Name == before.Name })
		if i < 0 || !status.Nodes[i].Alive {
			return false, fmt.Errorf("node %s has not come back within its lease; see its log", before.Name)
		}
		now = status.Nodes[i]
		if now.RestartProblem != "" {
			return false, fmt.Errorf("the restart of node %s has failed: %s", now.Name, now.RestartProblem)
		}
		return now.StartedAt.After(before.StartedAt), nil
	})
	return now, err
}
