package client

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	"taierd/internal/apitypes"
)

// unreachableError is the error for a server that gave no answer, or only part of one.
type unreachableError struct {
	url   string
	cause error
}

func (e *unreachableError) Error() string {
	return fmt.Sprintf("no answer from the server at %s: %v", e.url, e.cause)
}

func (e *unreachableError) Unwrap() error { return e.cause }

// IsUnreachable reports whether a request failed because the server did not answer.
func IsUnreachable(err error) bool {
	_, unreachable := errors.AsType[*unreachableError](err)
	return unreachable
}

// connectionError explains a failure to send a request, or to receive its answer.
func (c *Client) connectionError(err error) error {
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		cause := untrusted.Err
		if _, unknown := errors.AsType[x509.UnknownAuthorityError](cause); unknown {
			cause = fmt.Errorf("%w; --server-ca names its authority", cause)
		}
		return fmt.Errorf("the certificate of %s is not trusted: %w", c.url, cause)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		err = network.Err // what wraps it only repeats the address
	}
	return &unreachableError{url: c.url, cause: err}
}

// responseError returns the problem in an unsuccessful answer. It makes one up for an answer that is not taierd's own,
// such as a proxy's error page.
func (c *Client) responseError(response *http.Response) error {
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return c.connectionError(err)
	}
	problem := &apitypes.ProblemDetails{Status: response.StatusCode}
	if err := json.Unmarshal(body, problem); err == nil && problem.Detail != "" {
		if c.isSession && problem.Status == http.StatusUnauthorized {
			problem.Detail += "; `taierd login` starts a new one, and `taierd logout` forgets it"
		}
		return problem
	}
	// Go's TLS server answers plain HTTP with a sentence that has these words.
	if bytes.Contains(body, []byte("HTTPS server")) {
		problem.Detail = c.url + " wants TLS; start its URL with https://"
	} else {
		problem.Detail = fmt.Sprintf("%s answered %s; is it a taierd?", c.url, response.Status)
	}
	return problem
}

// unreadableError is for a successful answer that does not have the form that its route promises.
func (c *Client) unreadableError(err error) error {
	return fmt.Errorf("the answer of %s cannot be read; is it a taierd? %w", c.url, err)
}
