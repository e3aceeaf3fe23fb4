package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"taierd/internal/client"
)

type reloadCommand struct{}

func (reloadCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	reloaded, err := server.Reload(ctx)
	if err != nil {
		return err
	}
	for _, node := range reloaded.Nodes {
		if len(node.NeedsRestart) > 0 {
			inv.warn(fmt.Sprintf("only a restart gives node %s its new %s", printable(node.Name), strings.Join(node.NeedsRestart, ", ")))
		}
	}
	return show(inv, reloaded, func(w io.Writer) {
		for _, node := range reloaded.Nodes {
			fmt.Fprintln(w, "reloaded", printable(node.Name))
		}
	})
}
