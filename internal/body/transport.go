package body

import (
	"errors"
	"net/http"
	"net/url"
)

// Transport sends the HTTP requests of all kinds of bodies. It keeps no connection open,
// since net/http would send a request a second time if a kept connection broke.
var Transport = newTransport()

func newTransport() *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.DisableKeepAlives = true
	return transport
}

// WithoutURL takes the URL out of an error of net/http. It may hold an escaped secret, which no mask would know.
func WithoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}
