package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
	"taierd/internal/task"
)

type tokenCommand struct {
	Create createTokenCommand `cmd:"" help:"Make a token, and print it this once."`
	List   listTokensCommand  `cmd:"" help:"List the tokens."`
	Revoke revokeTokenCommand `cmd:"" help:"Make a token useless at once."`
}

type createTokenCommand struct {
	Name    string          `arg:"" help:"Whose it is. The audit shows this."`
	Role    access.Role     `required:"" placeholder:"ROLE" complete:"role" help:"viewer, operator, deployer or admin."`
	Team    *task.TeamName  `placeholder:"TEAM" complete:"team" help:"Narrow it to what this team owns. Without it, the role holds for every team."`
	Tasks   task.Patterns   `sep:"none" placeholder:"PATTERN" help:"Narrow it to the tasks and events that fit. It may be repeated."`
	Expires *cycle.Duration `placeholder:"DURATION" help:"How long it works, as in 90d. The default is until it is revoked."`
}

// Validate is called by the parser.
func (c *createTokenCommand) Validate() error {
	if c.Team != nil && *c.Team == "" { // as from a variable that is not set
		return errors.New("--team is empty, so the token would hold for every team")
	}
	return nil
}

func (c *createTokenCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	request := apitypes.TokenRequest{Name: c.Name, Role: c.Role, Tasks: c.Tasks, Expires: c.Expires}
	if c.Team != nil {
		request.Team = *c.Team
	}
	token, err := server.CreateToken(ctx, request)
	if err != nil {
		return err
	}
	return show(inv, token, func(w io.Writer) { fmt.Fprintln(w, token.Text) })
}

type listTokensCommand struct{}

func (listTokensCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	return showList(inv, server.Tokens(ctx), tokenHeader, tokenRow)
}

var tokenHeader = []string{"NAME", "ROLE", "CREATED AT", "TEAM", "TASKS", "EXPIRES AT", "LAST USED AT"}

func tokenRow(token apitypes.Token) []string {
	expiry := timeOrNever(token.ExpiresAt)
	if token.ExpiresAt != nil && token.ExpiresAt.Before(time.Now()) {
		expiry += " (expired)"
	}
	return []string{
		token.Name, string(token.Role), formatTime(cycle.UTC, token.CreatedAt),
		cmp.Or(string(token.Team), "-"), joinPatterns(token.Tasks), expiry, timeOrNever(token.LastUsedAt),
	}
}

func timeOrNever(at *time.Time) string {
	if at == nil {
		return "never"
	}
	return formatTime(cycle.UTC, *at)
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
