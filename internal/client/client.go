// Package client is a typed client for the REST API, with one method for each route that the commands use.
//
// A request that the server refuses returns an *apitypes.ProblemDetails. Lists are iterators, which fetch a page when
// it is needed and end at the first error.
package client

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// Config says which server to talk to, and how to trust it.
type Config struct {
	// URL has the form that ServerURL returns.
	URL   string
	Token string
	// IsSession says that the token is from single sign-on.
	IsSession bool
	// Authorities are those that may sign the server's certificate. Nil means the system's.
	Authorities *x509.CertPool
	// PinnedCertificate, if set, is trusted in place of the authorities, whichever host names it is for.
	PinnedCertificate *x509.CertPool
	// OnShadow, if set, is called at the first answer that comes from a cluster in shadow mode.
	OnShadow func()
}

// Client talks to one server. It is safe for concurrent use.
type Client struct {
	url         string
	token       string
	isSession   bool
	http        *http.Client
	onShadow    func()
	outageLimit time.Duration
}

// New returns a client. It sends no request yet.
func New(config Config) *Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config.tls()
	c := &Client{
		url:         config.URL,
		token:       config.Token,
		isSession:   config.IsSession,
		http:        &http.Client{Transport: transport, CheckRedirect: refuseRedirect},
		onShadow:    func() {},
		outageLimit: time.Minute,
	}
	if config.OnShadow != nil {
		c.onShadow = sync.OnceFunc(config.OnShadow)
	}
	return c
}

// refuseRedirect makes a redirect the final answer, since following one would turn a POST into a GET.
func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func (c Config) tls() *tls.Config {
	if c.PinnedCertificate == nil {
		return &tls.Config{RootCAs: c.Authorities}
	}
	return &tls.Config{
		// This turns off the usual check, which includes the host name. VerifyConnection checks the rest.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: c.PinnedCertificate})
			return err
		},
	}
}

// ServerURL checks a server's address as a user typed it, and returns it with a scheme and without a final slash.
func ServerURL(typed string) (string, error) {
	address := strings.TrimRight(typed, "/")
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return "", fmt.Errorf("the server must be a URL such as http://127.0.0.1:8090, not %q", typed)
	}
	return address, nil
}

// UsesTLS reports whether the server at a URL shows a certificate.
func UsesTLS(serverURL string) bool { return strings.HasPrefix(serverURL, "https:") }
