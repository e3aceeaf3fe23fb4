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

type sessionCommand struct {
	List listSessionsCommand `cmd:"" help:"List the people who are signed on."`
	End  endSessionsCommand  `cmd:"" help:"End all of a person's sessions at once."`
}

type listSessionsCommand struct{}

func (listSessionsCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	return showList(inv, server.Sessions(ctx), sessionHeader, sessionRow)
}

var sessionHeader = []string{"PERSON", "SESSIONS", "SIGNED ON AT", "EXPIRES AT", "LAST USED AT", "GROUPS"}

func sessionRow(p apitypes.PersonSessions) []string {
	return []string{
		string(p.Person), strconv.Itoa(p.Sessions), formatTime(cycle.UTC, p.SignedOnAt), formatTime(cycle.UTC, p.ExpiresAt),
		timeOrNever(p.LastUsedAt), joinOr(p.Groups, ",", "-"),
	}
}

type endSessionsCommand struct {
	Person string `arg:"" help:"As the list shows it."`
}

func (c *endSessionsCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	ended, err := server.EndSessions(ctx, c.Person)
	if err != nil {
		return err
	}
	return show(inv, ended, func(w io.Writer) {
		fmt.Fprintf(w, "ended %s of %s\n", words.Count(ended.Sessions, "session"), printable(string(ended.Person)))
	})
}
