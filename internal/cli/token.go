package cli

import (
	"context"
	"fmt"
	"io"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
)

type tokenCommand struct {
	Create createTokenCommand `cmd:"" help:"Make a token, and print it this once."`
	List   listTokensCommand  `cmd:"" help:"List the tokens."`
	Revoke revokeTokenCommand `cmd:"" help:"Make a token useless at once."`
}

type createTokenCommand struct {
	Name string      `arg:"" help:"Whose it is. The audit shows this."`
	Role access.Role `required:"" placeholder:"ROLE" complete:"role" help:"viewer, operator or admin."`
}

func (c *createTokenCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	token, err := server.CreateToken(ctx, apitypes.TokenRequest{Name: c.Name, Role: c.Role})
	if err != nil {
		return err
	}
	return show(inv, token, func(w io.Writer) { fmt.Fprintln(w, token.Text) })
}

type listTokensCommand struct{}

func (listTokensCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	return showList(inv, server.Tokens(ctx), tokenHeader, tokenRow)
}

var tokenHeader = []string{"NAME", "ROLE", "CREATED AT"}

func tokenRow(token apitypes.Token) []string {
	return []string{token.Name, string(token.Role), formatTime(cycle.UTC, token.CreatedAt)}
}

type revokeTokenCommand struct {
	Name string `arg:"" help:"As the list shows it."`
}

func (c *revokeTokenCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	token, err := server.RevokeToken(ctx, c.Name)
	if err != nil {
		return err
	}
	return show(inv, token, func(w io.Writer) { fmt.Fprintln(w, "revoked", printable(token.Name)) })
}
