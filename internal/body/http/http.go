// Package http runs http bodies.
package http

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/retryafter"
	"taierd/internal/task"
)

const (
	// maxLoggedBytes is how much of a response goes into the log.
	maxLoggedBytes = 64 << 10
	// maxAnswerBytes bounds a response that results are read from.
	maxAnswerBytes = 16 << 20
	maxRedirects   = 10
	userAgent      = "taierd"
)

// Runner is the body.Runner of http bodies.
type Runner struct{}

// Run sends a request, and succeeds on a status of 2xx.
func (Runner) Run(ctx context.Context, work *body.Work) job.Result {
	return work.RunRemote(ctx, func(ctx context.Context) error { return send(ctx, work) })
}

func send(ctx context.Context, work *body.Work) error {
	request, err := newRequest(ctx, work)
	if err != nil {
		return body.WithoutURL(err)
	}
	work.Logf("%s %s", request.Method, task.MaskURLs(work.Body.HTTP.URL))
	client := &http.Client{
		Transport:     body.Transport,
		CheckRedirect: func(next *http.Request, via []*http.Request) error { return checkRedirect(work, next, via) },
	}
	response, err := client.Do(request)
	if err != nil {
		return body.WithoutURL(err)
	}
	defer response.Body.Close()
	work.Answer.Status = response.StatusCode
	answer, readErr := readResponse(work, response)
	if response.StatusCode/100 != 2 {
		return retryafter.Wrap(fmt.Errorf("the server answered %s", response.Status), response.Header)
	}
	if readErr != nil {
		return fmt.Errorf("the response broke off: %w", readErr)
	}
	if !work.Publishes {
		return nil
	}
	if len(answer) > maxAnswerBytes {
		return errors.New("its results are not read, since the answer is larger than 16 MiB, which is the limit")
	}
	work.Answer.Results, err = work.Spec.ResultsOfJSON(answer)
	return err
}

func newRequest(ctx context.Context, work *body.Work) (*http.Request, error) {
	spec := work.Body.HTTP
	header := http.Header{"User-Agent": {userAgent}}
	if work.IdempotencyKey != "" {
		header.Set("Idempotency-Key", work.IdempotencyKey)
	}
	if contentType := spec.ContentType(); contentType != "" {
		header.Set("Content-Type", contentType)
	}
	for name, value := range spec.Headers {
		header.Set(name, work.Fill(strings.TrimSpace(value)))
	}
	content := strings.NewReader(spec.Content(work.Variables))
	request, err := http.NewRequestWithContext(ctx, spec.Method, spec.Address(work.Variables), content)
	if err != nil {
		return nil, err
	}
	request.Header = header
	request.Host = cmp.Or(header.Get("Host"), request.Host)
	return request, nil
}

// readResponse logs the start of a response, and returns as much as results may need. It reads all of it,
// since a server may work for as long as it streams.
func readResponse(work *body.Work, response *http.Response) ([]byte, error) {
	work.Logf("%s", response.Status)
	kept := int64(maxLoggedBytes)
	if work.Publishes {
		kept = maxAnswerBytes
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, kept+1))
	if len(text) > 0 {
		shown := text[:min(len(text), maxLoggedBytes)]
		work.Logf("%s", bytes.TrimRight(shown, "\r\n"))
	}
	if len(text) > maxLoggedBytes {
		work.Logf("[taierd: the response goes on beyond 64 KiB]")
	}
	if err == nil {
		_, err = io.Copy(io.Discard, response.Body)
	}
	return text, err
}

func origin(request *http.Request) string {
	return request.URL.Scheme + "://" + strings.ToLower(request.URL.Host)
}

// checkRedirect decides whether a redirect is followed. It sends nothing of the task's to another origin,
// since any header or body may hold a credential.
func checkRedirect(work *body.Work, next *http.Request, via []*http.Request) error {
	status := next.Response.Status
	if !work.Body.HTTP.FollowRedirects {
		// The message leaves out the query, which may hold a token, and what follows a ";", where Java puts a session's id.
		path, _, _ := strings.Cut(next.URL.EscapedPath(), ";")
		return fmt.Errorf("the server answered %s, which leads to %s%s; correct the url, or set follow_redirects: true",
			status, origin(next), path)
	}
	work.Logf("%s: redirected to %s", status, origin(next))
	changesMethod := next.Method != via[len(via)-1].Method
	changesOrigin := slices.ContainsFunc(via, func(earlier *http.Request) bool { return origin(earlier) != origin(next) })
	switch {
	case len(via) >= maxRedirects:
		return errors.New("it was redirected 10 times")
	case changesMethod && next.Response.StatusCode != http.StatusSeeOther: // as a redirect to a login page does
		return fmt.Errorf("the server answered %s, and following would turn its %s into a GET", status, via[0].Method)
	case changesOrigin && next.ContentLength > 0:
		return fmt.Errorf("it was redirected to %s, where its body is not sent; correct the url", origin(next))
	case changesOrigin:
		next.Header = http.Header{"User-Agent": {userAgent}}
	}
	return nil
}
