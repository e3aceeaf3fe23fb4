package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
	"taierd/internal/words"
)

type eventCommand struct {
	Send sendEventCommand `cmd:"" help:"Record an event, or replace its values."`
}

type sendEventCommand struct {
	Name string      `arg:"" help:"As tasks name it in wait."`
	Key  string      `required:"" placeholder:"KEY" help:"Which one of that name it is. A task that gives no key waits for its job's day."`
	Var  assignments `sep:"none" placeholder:"NAME=VALUE" help:"A value for the jobs that wait for it. It may be repeated."`
}

// Validate is called by the parser.
func (c *sendEventCommand) Validate() error {
	_, err := c.Var.values("--var")
	return err
}

func (c *sendEventCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	values, err := c.Var.values("--var")
	if err != nil {
		return err
	}
	sent, err := server.SendEvent(ctx, apitypes.EventRequest{Name: c.Name, Key: c.Key, Vars: values})
	if err != nil {
		return err
	}
	err = show(inv, sent, func(w io.Writer) { printSentEvent(w, sent) })
	inv.warn(sent.Warnings...)
	return err
}

func printSentEvent(w io.Writer, sent apitypes.SentEvent) {
	done := "recorded"
	if sent.Sends > 1 {
		done = "sent again"
	}
	fmt.Fprintf(w, "Event %s with key %s was %s, and woke %s.\n", sent.Name, printable(sent.Key), done, words.Count(sent.Woken, "job"))
	if len(sent.UsedBy) == 0 {
		return
	}
	fmt.Fprintln(w, "\nThese have used it as it was before. `taierd rerun ID --downstream` runs one again.")
	table := newTable(w, "ID", "JOB", "KIND", "STATUS")
	for _, target := range sent.UsedBy {
		table.add(fmt.Sprint(target.ID), target.Name(), string(target.Kind), string(target.Was))
	}
	table.flush()
}

type eventsCommand struct {
	Name string `arg:"" optional:"" help:"Only the events of this name."`
}

func (c *eventsCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	header := []string{"NAME", "KEY", "SENT AT", "BY", "SENDS", "VARS"}
	return showList(inv, server.Events(ctx, c.Name), header, func(e apitypes.DataEvent) []string {
		return []string{e.Name, e.Key, formatTime(cycle.UTC, e.SentAt), e.By, strconv.Itoa(e.Sends), paramsCell(e.Vars)}
	})
}
