// Package signon is single sign-on by OpenID Connect: the code flow with PKCE for the console, and the device flow for
// the command line. It finds out who a person is, and stores nothing.
package signon

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"taierd/internal/access"
	"taierd/internal/cycle"
)

// Settings is the setting sign_on. Its zero value is no single sign-on.
type Settings struct {
	Issuer   string
	ClientID string
	// ClientSecret names one of the node's secrets. A public client has none.
	ClientSecret string
	GroupsClaim  string
	Scopes       []string
	// CA is a file of the authorities that sign the provider's certificate, if not the system's.
	CA      string
	Session cycle.Duration
	Rules   access.Rules
}

const (
	defaultSession = cycle.Duration(12 * time.Hour)
	longestSession = cycle.Duration(30 * 24 * time.Hour)
)

// IsSet reports whether there is single sign-on.
func (s *Settings) IsSet() bool { return s.Issuer != "" }

// UnmarshalText reads YAML.
func (s *Settings) UnmarshalText(text []byte) error {
	var written yaml.Node
	if err := yaml.Unmarshal(text, &written); err != nil {
		return err
	}
	*s = Settings{GroupsClaim: "groups", Session: defaultSession}
	var rules []yaml.Node
	err := readKeys(&written, "{issuer: URL, client_id: ID, rules: [...]}", map[string]key{
		"issuer":        textKey(&s.Issuer),
		"client_id":     textKey(&s.ClientID),
		"client_secret": {decode: decodeInto(&s.ClientSecret), shape: "the name of one of the secrets"},
		"groups_claim":  textKey(&s.GroupsClaim),
		"scopes":        listKey(&s.Scopes),
		"ca":            textKey(&s.CA),
		"session":       textKey(&s.Session),
		"rules":         listKey(&rules),
	})
	if err != nil {
		return err
	}
	for i := range rules {
		rule, err := readRule(&rules[i])
		if err != nil {
			return fmt.Errorf("rule %d: %w", i+1, err)
		}
		s.Rules = append(s.Rules, rule)
	}
	s.Issuer = strings.TrimSpace(s.Issuer)
	return s.check()
}

func readRule(written *yaml.Node) (rule access.Rule, _ error) {
	err := readKeys(written, "{group: NAME, role: ROLE}", map[string]key{
		"group": textKey(&rule.Group),
		"email": textKey(&rule.Email),
		"role":  textKey(&rule.Role),
		"team":  textKey(&rule.Team),
		"tasks": listKey(&rule.Tasks),
	})
	if err != nil {
		return rule, err
	}
	return rule.Normalized()
}

func (s *Settings) check() error {
	switch {
	case !isSafeURL(s.Issuer):
		return fmt.Errorf("issuer must be an https URL, as in https://login.example.com, not %q", s.Issuer)
	case s.ClientID == "":
		return errors.New("client_id is missing")
	case s.Session < cycle.Duration(time.Second) || s.Session > longestSession:
		return errors.New("session must be from 1s to 30d")
	case len(s.Rules) == 0:
		return errors.New("it has no rules, so it would let nobody in")
	}
	return nil
}

// isSafeURL allows plain HTTP only on this machine, since the provider's keys would come over it.
func isSafeURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.User != nil {
		return false
	}
	address, _ := netip.ParseAddr(parsed.Hostname())
	isLocal := address.IsLoopback() || parsed.Hostname() == "localhost"
	return parsed.Scheme == "https" || parsed.Scheme == "http" && isLocal
}

// Rebase makes a relative path start at a folder.
func (s *Settings) Rebase(dir string) {
	if s.CA != "" && !filepath.IsAbs(s.CA) {
		s.CA = filepath.Join(dir, s.CA)
	}
}
