// Package oidctest gives tests a real provider of OpenID Connect, over TLS on loopback. It is the npm package
// oidc-provider, which scripts/need installs.
package oidctest

import (
	"bufio"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"taierd/internal/testkit/certtest"
	"taierd/internal/testkit/chrometest"
	"taierd/internal/testkit/pgtest"
)

// The one client that the provider knows.
const (
	ClientID     = "taierd"
	ClientSecret = "a secret + of/the client"
)

// Person is what the provider says of someone.
type Person struct {
	Email         string   `json:"email"`
	EmailVerified bool     `json:"email_verified"`
	Username      string   `json:"preferred_username,omitempty"`
	Groups        []string `json:"groups,omitempty"`
}

// Provider is one that is running.
type Provider struct {
	Issuer string
	// CA is a PEM file by which it is trusted.
	CA string
	// Stop ends it before the test does.
	Stop func()
}

// Start takes the people by their logins.
func Start(t testing.TB, redirectURL string, people map[string]Person) *Provider {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	here := filepath.Dir(source)
	p := &Provider{CA: certtest.SelfSigned(t, "127.0.0.2")}
	settings, err := json.Marshal(map[string]any{
		"installed": filepath.Join(here, "../../../.tools/oidc-provider"), "pem": p.CA,
		"clientID": ClientID, "clientSecret": ClientSecret, "redirectURL": redirectURL, "people": people,
	})
	pgtest.Check(t, err)
	settingsFile := filepath.Join(t.TempDir(), "provider.json")
	pgtest.Check(t, os.WriteFile(settingsFile, settings, 0o600))

	var complaints strings.Builder
	cmd := exec.Command("node", filepath.Join(here, "provider.mjs"), settingsFile)
	cmd.Stderr = &complaints
	output, err := cmd.StdoutPipe()
	pgtest.Check(t, err)
	pgtest.Check(t, cmd.Start())
	p.Stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	t.Cleanup(p.Stop)

	for lines := bufio.NewScanner(output); lines.Scan(); {
		if issuer, isReady := strings.CutPrefix(lines.Text(), "issuer "); isReady {
			p.Issuer = issuer
			return p
		}
	}
	p.Stop()
	t.Fatalf("the provider did not start; `scripts/need oidc-provider` installs it: %s", &complaints)
	return nil
}

// LogIn fills in the provider's forms, once a browser is on its way to them.
func LogIn(b *chrometest.Browser, login string) {
	b.Click("input[name=login]", "")
	b.Type(login + "\tany password\r")
	b.Sees("h1", "Authorize")
	b.Click("button", "Continue")
}
