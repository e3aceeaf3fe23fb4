package signon

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"taierd/internal/access"
	"taierd/internal/apitypes"
)

// Attempt is a browser's sign-on that is under way. Only that browser holds it, so any node can finish it.
type Attempt struct {
	State, Nonce, Verifier string
}

// Start returns the provider's page that a browser is sent to. The provider sends it back to redirectURL.
func (p *Provider) Start(ctx context.Context, redirectURL string) (page string, _ Attempt, _ error) {
	_, e, err := p.begin(ctx, redirectURL)
	if err != nil {
		return "", Attempt{}, err
	}
	attempt := Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return e.config.AuthCodeURL(attempt.State, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier)), attempt, nil
}

// Finish takes the code that a browser has brought back with the attempt's state.
func (p *Provider) Finish(ctx context.Context, redirectURL string, attempt Attempt, code string) (access.Person, error) {
	ctx, e, err := p.begin(ctx, redirectURL)
	if err != nil {
		return access.Person{}, err
	}
	token, err := e.config.Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
	if err != nil {
		return access.Person{}, p.explain(err)
	}
	return e.personOf(ctx, token, attempt.Nonce)
}

// StartDevice starts a sign-on for the command line. The node stands between that and the provider, since it has
// the client's secret.
func (p *Provider) StartDevice(ctx context.Context) (none apitypes.DeviceSignOn, _ error) {
	const defaultInterval = 5 // seconds, by RFC 8628
	ctx, e, err := p.begin(ctx, "")
	if err != nil {
		return none, err
	}
	if e.config.Endpoint.DeviceAuthURL == "" {
		return none, p.unavailable(errors.New("the provider has no device flow"))
	}
	var options []oauth2.AuthCodeOption
	if e.config.ClientSecret != "" { // the library leaves it out
		options = append(options, oauth2.SetAuthURLParam("client_secret", e.config.ClientSecret))
	}
	started, err := e.config.DeviceAuth(ctx, options...)
	if err != nil {
		return none, p.unavailable(err)
	}
	return apitypes.DeviceSignOn{
		URL: cmp.Or(started.VerificationURIComplete, started.VerificationURI), UserCode: started.UserCode,
		DeviceCode: started.DeviceCode, Interval: cmp.Or(int(started.Interval), defaultInterval),
	}, nil
}

// PollDevice asks once. It returns no person while that is still to complete the sign-on.
func (p *Provider) PollDevice(ctx context.Context, deviceCode string) (_ *access.Person, slowDown bool, _ error) {
	ctx, e, err := p.begin(ctx, "")
	if err != nil {
		return nil, false, err
	}
	// The library's own DeviceAccessToken would poll until the end, and hold a request for minutes.
	token, err := e.config.Exchange(ctx, "",
		oauth2.SetAuthURLParam("grant_type", "urn:ietf:params:oauth:grant-type:device_code"),
		oauth2.SetAuthURLParam("device_code", deviceCode))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		if refused.ErrorCode == "authorization_pending" || refused.ErrorCode == "slow_down" {
			return nil, refused.ErrorCode == "slow_down", nil
		}
	}
	if err != nil {
		return nil, false, p.explain(err)
	}
	person, err := e.personOf(ctx, token, "")
	if err != nil {
		return nil, false, err
	}
	return &person, false, nil
}
