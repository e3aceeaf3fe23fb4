package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"taierd/internal/apitypes"
	"taierd/internal/client"
)

type tasksArgument struct {
	Tasks []string `arg:"" optional:"" name:"task" complete:"task" help:"Names, or patterns with * and ?."`
	Tag   string   `placeholder:"TAG" complete:"tag" help:"The tasks with this tag; beside names, those of them that have it."`
}

// Validate is called by the parser.
func (a *tasksArgument) Validate() error {
	if len(a.Tasks) == 0 && a.Tag == "" {
		return errors.New("name some tasks, or give --tag")
	}
	return nil
}

type freezeCommand struct {
	tasksArgument
}

func (c *freezeCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	result, err := server.Freeze(ctx, apitypes.FreezeRequest{Tasks: c.Tasks, Tag: c.Tag})
	if err != nil {
		return err
	}
	return inv.showFreezeResult(result, "frozen")
}

type unfreezeCommand struct {
	tasksArgument
}

func (c *unfreezeCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	result, err := server.Unfreeze(ctx, apitypes.FreezeRequest{Tasks: c.Tasks, Tag: c.Tag})
	if err != nil {
		return err
	}
	return inv.showFreezeResult(result, "unfrozen")
}

func (inv *invocation) showFreezeResult(result apitypes.FreezeResult, state string) error {
	inv.warn(result.Warnings...)
	return show(inv, result, func(w io.Writer) {
		for _, name := range result.Changed {
			fmt.Fprintln(w, name, "is now", state)
		}
		for _, name := range result.Unchanged {
			fmt.Fprintln(w, name, "was", state, "already")
		}
	})
}
