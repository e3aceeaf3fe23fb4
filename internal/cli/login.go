package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
)

// sessionFile returns where this user keeps its session with a server. Each server has a file, so none gets another's.
func sessionFile(serverURL string) (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "taierd", "sessions", url.QueryEscape(serverURL)), err
}

// savedSession returns nothing if there is none.
func savedSession(serverURL string) (string, error) {
	name, err := sessionFile(serverURL)
	if err != nil { // a user with no home has never signed on
		return "", nil
	}
	text, err := os.ReadFile(name)
	if errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(text)), err
}

func saveSession(serverURL, text string) error {
	name, err := sessionFile(serverURL)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	return os.WriteFile(name, []byte(text+"\n"), 0o600)
}

type loginCommand struct{}

// loginOutput is what login --json prints.
type loginOutput struct {
	access.Caller
	ExpiresAt time.Time `json:"expires_at"`
}

func (loginCommand) Run(ctx context.Context, inv *invocation) error {
	config, err := inv.findServer()
	if err != nil {
		return err
	}
	server := client.New(config)
	started, err := server.StartDeviceSignOn(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(inv.stderr, "Open %s in any browser, and confirm the code %s\n", printable(started.URL), printable(started.UserCode))
	session, err := server.AwaitDeviceSignOn(ctx, started)
	if err != nil {
		return err
	}
	config.Token, _ = savedSession(config.URL)
	if err := saveSession(config.URL, session.Text); err != nil {
		return fmt.Errorf("keeping the session: %w", err)
	}
	if config.Token != "" {
		_ = client.New(config).SignOut(ctx) // the one that it replaces has usually ended already
	}

	if inv.Token != "" {
		inv.warn("commands use the setting token, or TAIERD_TOKEN, in place of this session for as long as that is set")
	}
	return show(inv, loginOutput{Caller: session.Caller, ExpiresAt: session.ExpiresAt}, func(w io.Writer) {
		fmt.Fprintf(w, "Signed on as %s until %s: %s.\n",
			printable(string(session.Actor)), formatTime(cycle.UTC, session.ExpiresAt), strings.Join(toStrings(session.Grants), "; "))
	})
}

type logoutCommand struct{}

// logoutOutput is what logout --json prints.
type logoutOutput struct {
	Server string `json:"server"`
}

func (logoutCommand) Run(ctx context.Context, inv *invocation) error {
	config, err := inv.findServer()
	if err != nil {
		return err
	}
	if config.Token, err = savedSession(config.URL); err != nil {
		return err
	}
	if config.Token == "" {
		return fmt.Errorf("there is no session with %s", config.URL)
	}
	err = client.New(config).SignOut(ctx)
	refusal, _ := errors.AsType[*apitypes.ProblemDetails](err)
	hasEnded := refusal != nil && refusal.Status == http.StatusUnauthorized
	if err != nil && !hasEnded {
		return err
	}
	name, _ := sessionFile(config.URL) // it has just been read
	if err := os.Remove(name); err != nil {
		return err
	}
	return show(inv, logoutOutput{Server: config.URL}, func(w io.Writer) { fmt.Fprintln(w, "Signed out of", config.URL) })
}
