package cli

import (
	"context"
	"fmt"
	"io"

	"taierd/internal/apitypes"
	"taierd/internal/client"
)

type alertCommand struct {
	Test testAlertCommand `cmd:"" help:"Send a test alert to a channel."`
}

type testAlertCommand struct {
	Channel string `arg:"" help:"A name from the server's setting channels."`
}

func (c *testAlertCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	sent, err := server.TestAlert(ctx, apitypes.AlertTest{Channel: c.Channel})
	if err != nil {
		return err
	}
	return show(inv, sent, func(w io.Writer) { fmt.Fprintf(w, "Channel %s took the test alert.\n", sent.Channel) })
}
