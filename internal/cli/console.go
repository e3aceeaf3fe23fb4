package cli

import (
	"context"
	"fmt"
	"io"

	"taierd/internal/client"
)

type consoleCommand struct{}

func (consoleCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	link, err := server.CreateSignInLink(ctx)
	if err != nil {
		return err
	}
	return show(inv, link, func(w io.Writer) { fmt.Fprintln(w, link.URL) })
}
