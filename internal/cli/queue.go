package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
)

type queueCommand struct {
	Limit queueLimitCommand `cmd:"" help:"Override a queue's limit. An apply leaves the override alone."`
	Reset queueResetCommand `cmd:"" help:"Go back to the limit that was applied."`
}

type queueArgument struct {
	Queue string `arg:"" name:"name" complete:"queue" help:"The queue's name."`
}

type queueLimitCommand struct {
	queueArgument
	Limit int32           `arg:"" name:"n" help:"How many of its jobs may run at once. 0 starts none."`
	For   *cycle.Duration `placeholder:"DURATION" help:"How long, as in 4h. The default is until it is reset."`
}

// Validate is called by the parser.
func (c *queueLimitCommand) Validate() error {
	if c.Limit < 0 {
		return errors.New("a limit cannot be negative")
	}
	return nil
}

func (c *queueLimitCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	queue, err := server.OverrideQueue(ctx, c.Queue, apitypes.OverrideRequest{Limit: int(c.Limit), For: c.For})
	if err != nil {
		return err
	}
	lasting := "until `taierd queue reset " + queue.Name + "`"
	if c.For != nil {
		lasting = "for " + c.For.String()
	}
	return show(inv, queue, func(w io.Writer) { fmt.Fprintf(w, "Queue %s has a limit of %d, %s.\n", queue.Name, c.Limit, lasting) })
}

type queueResetCommand struct {
	queueArgument
}

func (c *queueResetCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	queue, err := server.ResetQueue(ctx, c.Queue)
	if err != nil {
		return err
	}
	return show(inv, queue, func(w io.Writer) {
		fmt.Fprintf(w, "Queue %s has the limit that was applied: %s.\n", queue.Name, formatOr(queue.Limit, "none"))
	})
}
