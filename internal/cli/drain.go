package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"taierd/internal/api"
	"taierd/internal/cycle"
	"taierd/internal/store"
	"taierd/internal/words"
)

type drainCommand struct {
	Node string `arg:"" complete:"node" help:"The node's name, as status shows it."`
	Wait bool   `help:"Wait until it has stopped."`

	Timeout *cycle.Duration `placeholder:"DURATION" help:"Interrupt the jobs that are still running after this long. The default is no limit."`
}

func (c *drainCommand) Run(ctx context.Context, s *session, server *client) error {
	node, err := post[store.NodeStatus](ctx, server, "/drains", api.DrainRequest{Node: c.Node, Timeout: c.Timeout})
	if err != nil {
		return err
	}
	if c.Wait {
		fmt.Fprintf(s.log, "Waiting for node %s, with %s running.\n", node.Name, words.Count(node.Running, "job"))
		if err := poll(func() (bool, error) {
			status, err := get[store.Status](ctx, server, "/status")
			if _, gone := errors.AsType[unreachable](err); gone && node.Self {
				return true, nil
			}
			return !slices.ContainsFunc(status.Nodes, func(n store.NodeStatus) bool { return n.Name == node.Name && n.Draining }), err
		}); err != nil {
			return err
		}
		node.Alive, node.Draining, node.Running = false, false, 0
	}
	return show(s, node, func(w io.Writer) { printNodes(w, node) })
}
