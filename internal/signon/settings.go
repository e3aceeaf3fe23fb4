// Package signon is single sign-on by OpenID Connect: the code flow with PKCE for the console, and the device flow for
// the command line. It finds out who a person is, and stores nothing.
package signon

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"taierd/internal/access"
	"taierd/internal/cycle"
	"taierd/internal/words"
)

// Settings is the setting sign_on. Its zero value is no single sign-on.
type Settings struct {
	Issuer   string `yaml:"issuer"`
	ClientID string `yaml:"client_id"`
	// ClientSecret names one of the node's secrets. A public client has none.
	ClientSecret string   `yaml:"client_secret"`
	GroupsClaim  string   `yaml:"groups_claim"`
	Scopes       []string `yaml:"scopes"`
	// CA is a file of the authorities that sign the provider's certificate, if not the system's.
	CA      string         `yaml:"ca"`
	Session cycle.Duration `yaml:"session"`
	Rules   access.Rules   `yaml:"rules"`
}

const (
	defaultSession = cycle.Duration(12 * time.Hour)
	longestSession = cycle.Duration(30 * 24 * time.Hour)
)

// IsSet reports whether there is single sign-on.
func (s *Settings) IsSet() bool { return s.Issuer != "" }

// UnmarshalText reads YAML.
func (s *Settings) UnmarshalText(text []byte) error {
	type plain Settings // without this method
	var read plain
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&read); err != nil {
		return explainYAML(err)
	}
	if err := checkNoBlanks(text); err != nil {
		return err
	}
	*s = Settings(read)
	s.Issuer = strings.TrimSpace(s.Issuer)
	s.GroupsClaim = cmp.Or(s.GroupsClaim, "groups")
	s.Session = cmp.Or(s.Session, defaultSession)
	return s.check()
}

// checkNoBlanks refuses a rule's key that has no value, as from a template's unset variable. Left out, it would give more.
func checkNoBlanks(text []byte) error {
	var written struct{ Rules []map[string]yaml.Node }
	if err := yaml.Unmarshal(text, &written); err != nil {
		return explainYAML(err)
	}
	for i, rule := range written.Rules {
		for key, value := range rule {
			if value.Tag == "!!null" || strings.TrimSpace(value.Value) == "" && len(value.Content) == 0 {
				return fmt.Errorf("rule %d: %s has no value; give it one, or leave the key out", i+1, key)
			}
		}
	}
	return nil
}

var unknownKey = regexp.MustCompile(`field (\S+) not found in type (\S+)`)

// explainYAML leaves out the decoder's lines, which count from the start of the setting, and its names of Go's types.
func explainYAML(err error) error {
	if _, isShape := errors.AsType[*yaml.TypeError](err); !isShape {
		return err
	}
	found := unknownKey.FindStringSubmatch(err.Error())
	if found == nil {
		return errors.New("write it as {issuer: URL, client_id: ID, rules: [{group: NAME, role: ROLE}]}; scopes and tasks are lists")
	}
	known := []string{"issuer", "client_id", "client_secret", "groups_claim", "scopes", "ca", "session", "rules"}
	if strings.HasSuffix(found[2], "Rule") {
		known = []string{"group", "email", "role", "team", "tasks"}
	}
	return fmt.Errorf("unknown key %q%s", found[1], words.Suggest(found[1], slices.Values(known)))
}

func (s *Settings) check() (err error) {
	switch {
	case !isSafeURL(s.Issuer):
		return fmt.Errorf("issuer must be an https URL, as in https://login.example.com, not %q", s.Issuer)
	case s.ClientID == "":
		return errors.New("client_id is missing")
	case s.Session > longestSession:
		return errors.New("session is longer than 30d, which is the limit")
	case len(s.Rules) == 0:
		return errors.New("it has no rules, so it would let nobody in")
	}
	for i, rule := range s.Rules {
		if s.Rules[i], err = rule.Normalized(); err != nil {
			return fmt.Errorf("rule %d: %w", i+1, err)
		}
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
