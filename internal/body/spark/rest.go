package spark

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
)

const (
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 1 << 20
)

// master is one standalone master's REST API.
type master struct {
	address string
	token   string // may be empty
}

type masterReply struct {
	Success      bool            `json:"success"`
	Message      string          `json:"message"`
	SubmissionID string          `json:"submissionId"`
	DriverState  job.DriverState `json:"driverState"`
	Worker       string          `json:"workerHostPort"`
}

// notDone is an error after which it is certain that the master did nothing.
type notDone struct{ error }

// restClient follows no redirect, which would lead to a login page, and could take the token there.
var restClient = &http.Client{
	Transport:     body.Transport,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (m master) call(ctx context.Context, method, path string, content []byte) (masterReply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var connected atomic.Bool // past the name's lookup, a proxy's tunnel and the TLS handshake
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	address := strings.TrimSuffix(m.address, "/") + "/v1/submissions/" + path
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(content))
	if err != nil {
		return masterReply{}, notDone{error: body.WithoutURL(err)}
	}
	request.Header.Set("Content-Type", "application/json")
	if m.token != "" {
		request.Header.Set("Authorization", "Bearer "+m.token)
	}
	response, err := restClient.Do(request)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return masterReply{}, notDone{error: fmt.Errorf("%w (before Spark 4.1, set spark.master.rest.enabled)", body.WithoutURL(err))}
	case err != nil && (!connected.Load() || refusesOurCertificate(err)):
		return masterReply{}, notDone{error: body.WithoutURL(err)}
	case err != nil:
		return masterReply{}, body.WithoutURL(err)
	}
	defer response.Body.Close()

	var reply masterReply
	err = json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply)
	if err == nil && response.StatusCode == http.StatusOK {
		return reply, nil
	}
	refusal := fmt.Errorf("the Spark master answered %s %s", response.Status, withoutStackTrace(reply.Message))
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		refusal = fmt.Errorf("the Spark master answered %s; check the connection's token_secret", response.Status)
	}
	if class := response.StatusCode / 100; class == 3 || class == 4 {
		return reply, notDone{error: refusal}
	}
	return reply, refusal
}

// refusesOurCertificate finds the failure of a handshake that, in TLS 1.3, the client hears of only after it has sent.
func refusesOurCertificate(err error) bool {
	alert, isAlert := errors.AsType[*net.OpError](err)
	return isAlert && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate")
}

// withoutStackTrace returns what comes before a message's stack trace, on one line.
func withoutStackTrace(message string) string {
	head, _, _ := strings.Cut(message, "\n\t")
	return strings.Join(strings.Fields(head), " ")
}
