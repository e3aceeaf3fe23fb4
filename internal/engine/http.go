package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"taierd/internal/task"
)

// maxResponseBytes is how much of a response goes into the log.
const maxResponseBytes = 64 << 10

// transport keeps no connection, since net/http would send a request again if a kept one broke.
var transport = func() *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	t.DisableKeepAlives = true
	return t
}()

// HTTP sends a request, and succeeds on 2xx.
func (c *Call) HTTP(ctx context.Context) error {
	request, err := c.request(ctx)
	if err != nil {
		return withoutURL(err)
	}
	c.logf("%s %s", request.Method, task.MaskURLs(c.Body.HTTP.URL))
	response, err := (&http.Client{Transport: transport, CheckRedirect: c.redirect}).Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	c.logf("%s", response.Status)
	text, err := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes+1))
	if len(text) > 0 {
		c.logf("%s", bytes.TrimRight(text[:min(len(text), maxResponseBytes)], "\r\n"))
	}
	if len(text) > maxResponseBytes {
		c.logf("[taierd: the response goes on beyond 64 KiB]")
		_, err = io.Copy(io.Discard, response.Body) // a server may work for as long as it streams
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the server answered %s", response.Status)
	} else if err != nil {
		return fmt.Errorf("the response broke off: %w", err)
	}
	return nil
}

// withoutURL keeps an escaped secret, which no mask would know, out of an error.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

func (c *Call) request(ctx context.Context) (*http.Request, error) {
	spec := c.Body.HTTP
	header := http.Header{"User-Agent": {"taierd"}, "Idempotency-Key": {c.IdempotencyKey}}
	if contentType := spec.ContentType(); contentType != "" {
		header.Set("Content-Type", contentType)
	}
	for name, value := range spec.Headers {
		header.Set(name, c.Variables.Fill(strings.TrimSpace(value), asItIs))
	}
	request, err := http.NewRequestWithContext(ctx, spec.Method, spec.Address(c.Variables), strings.NewReader(spec.Content(c.Variables)))
	if err != nil {
		return nil, err
	}
	request.Header, request.Host = header, cmp.Or(header.Get("Host"), request.Host)
	return request, nil
}

// redirect sends nothing of the task's to another origin, since any header or body may hold a credential.
func (c *Call) redirect(next *http.Request, via []*http.Request) error {
	origin := func(r *http.Request) string { return r.URL.Scheme + "://" + strings.ToLower(r.URL.Host) }
	if !c.Body.HTTP.FollowRedirects { // its query is left out, since that may hold a token
		path, _, _ := strings.Cut(next.URL.EscapedPath(), ";") // Java puts a session's id there
		return fmt.Errorf("the server answered %s, which leads to %s%s; correct the url, or set follow_redirects: true",
			next.Response.Status, origin(next), path)
	}
	c.logf("%s: redirected to %s", next.Response.Status, origin(next))
	foreign := slices.ContainsFunc(via, func(r *http.Request) bool { return origin(r) != origin(next) })
	switch {
	case len(via) >= 10:
		return errors.New("it was redirected 10 times")
	case next.Response.StatusCode != http.StatusSeeOther && next.Method != via[len(via)-1].Method: // as to a login page
		return fmt.Errorf("the server answered %s, and following would turn its %s into a GET", next.Response.Status, via[0].Method)
	case foreign && next.ContentLength > 0:
		return fmt.Errorf("it was redirected to %s, where its body is not sent; correct the url", origin(next))
	case foreign:
		next.Header = http.Header{"User-Agent": {"taierd"}}
	}
	return nil
}
