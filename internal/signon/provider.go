package signon

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"taierd/internal/refusal"
	"taierd/internal/secret"
	"taierd/internal/words"
)

// Provider talks to the company's provider. It does so only during a sign-on, so no other request depends on that.
type Provider struct {
	Settings
	secrets    *secret.Vault
	http       *http.Client
	discovered atomic.Pointer[discovery]
}

// New sends no request yet. Nil authorities are the system's.
func New(settings Settings, secrets *secret.Vault, authorities *x509.CertPool) *Provider {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: authorities}
	return &Provider{Settings: settings, secrets: secrets, http: &http.Client{Transport: transport, Timeout: 10 * time.Second}}
}

// Unavailable is the error for a provider that does not answer, or not as the settings expect.
type Unavailable struct{ error }

func (p *Provider) unavailable(err error) error {
	cause := words.Line(p.secrets.Mask(err.Error()))
	return Unavailable{error: fmt.Errorf("single sign-on is not working, though tokens are: %s", cause)}
}

// explain tells a provider's refusal of a person or a code from its own trouble, and from its refusal of this client.
func (p *Provider) explain(err error) error {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if ok && slices.Contains([]string{"invalid_grant", "access_denied", "expired_token"}, refused.ErrorCode) {
		return Refused(refused.ErrorCode, refused.ErrorDescription)
	}
	return p.unavailable(err)
}

// Refused is the error for what a provider has answered in place of a person.
func Refused(code, description string) error {
	return refusal.Unauthenticated(words.Line("the provider has refused the sign-on: "+code+" "+description) + "; start again")
}

// discovery is what a provider says of itself.
type discovery struct {
	*oidc.Provider
	Scopes      []string `json:"scopes_supported"`
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
}

func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	if known := p.discovered.Load(); known != nil {
		return known, nil
	}
	provider, err := oidc.NewProvider(ctx, p.Issuer)
	if err != nil {
		return nil, fmt.Errorf("asking the issuer %s for its /.well-known/openid-configuration: %w", p.Issuer, err)
	}
	found := &discovery{}
	if err := provider.Claims(found); err != nil {
		return nil, err
	}
	found.Provider = provider
	p.discovered.Store(found)
	return found, nil
}

// exchange is what one step of a sign-on needs.
type exchange struct {
	*Provider
	discovery *discovery
	config    oauth2.Config
}

// begin also returns the context with which the libraries must be called.
func (p *Provider) begin(ctx context.Context, redirectURL string) (context.Context, *exchange, error) {
	ctx = oidc.ClientContext(ctx, p.http)
	found, err := p.discover(ctx)
	if err != nil {
		return ctx, nil, p.unavailable(err)
	}
	config := oauth2.Config{ClientID: p.ClientID, Endpoint: found.Endpoint(), RedirectURL: redirectURL, Scopes: p.scopes(found)}
	// The library would otherwise try each way in turn, and so poll twice.
	config.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	if p.ClientSecret != "" {
		values, err := p.secrets.Read([]string{p.ClientSecret})
		if err != nil {
			return ctx, nil, p.unavailable(err)
		}
		config.ClientSecret = values[p.ClientSecret]
		if found.AuthMethods == nil || slices.Contains(found.AuthMethods, "client_secret_basic") {
			config.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
		}
	}
	return ctx, &exchange{Provider: p, discovery: found, config: config}, nil
}

// scopes asks for groups only where that is a scope, since some providers refuse one that they do not know.
func (p *Provider) scopes(found *discovery) []string {
	scopes := slices.Clone(p.Scopes)
	if scopes == nil {
		scopes = []string{"email", "profile"}
		if slices.Contains(found.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	if !slices.Contains(scopes, oidc.ScopeOpenID) {
		scopes = slices.Insert(scopes, 0, oidc.ScopeOpenID)
	}
	return scopes
}
