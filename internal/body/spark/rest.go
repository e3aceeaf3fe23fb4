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
	"net/url"
	"strings"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
)

const (
	pollInterval   = 500 * time.Millisecond
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 1 << 20
)

// masterAPI is the address of a standalone master's REST API.
type masterAPI string

type masterReply struct {
	Success      bool            `json:"success"`
	Message      string          `json:"message"`
	SubmissionID string          `json:"submissionId"`
	DriverState  job.DriverState `json:"driverState"`
	Worker       string          `json:"workerHostPort"`
}

// notDone is an error after which it is certain that the master did nothing.
type notDone struct{ error }

func (m masterAPI) call(ctx context.Context, method, path string, content []byte) (masterReply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	address := strings.TrimSuffix(string(m), "/") + "/v1/submissions/" + path
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(content))
	if err != nil {
		return masterReply{}, notDone{error: err}
	}
	request.Header.Set("Content-Type", "application/json")
	client := &http.Client{Transport: body.Transport}
	response, err := client.Do(request)
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
		return masterReply{}, notDone{error: dial}
	}
	if err != nil {
		return masterReply{}, body.WithoutURL(err)
	}
	defer response.Body.Close()

	var reply masterReply
	err = json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply)
	if err == nil && response.StatusCode == http.StatusOK {
		return reply, nil
	}
	refusal := fmt.Errorf("the Spark master answered %s %s", response.Status, withoutStackTrace(reply.Message))
	if response.StatusCode/100 == 4 {
		return reply, notDone{error: refusal}
	}
	return reply, refusal
}

// withoutStackTrace returns what comes before a message's stack trace, on one line.
func withoutStackTrace(message string) string {
	head, _, _ := strings.Cut(message, "\n\t")
	return strings.Join(strings.Fields(head), " ")
}

// create submits a driver, and returns Spark's id for it.
func (m masterAPI) create(ctx context.Context, request *createRequest) (string, error) {
	content, err := json.Marshal(request)
	if err != nil {
		return "", notDone{error: err}
	}
	reply, err := m.call(ctx, http.MethodPost, "create", content)
	if err != nil {
		return "", err
	}
	if !reply.Success {
		return "", notDone{error: errors.New(withoutStackTrace(reply.Message))}
	}
	return reply.SubmissionID, nil
}

// status asks for a driver's state. A master that is recovering or on standby gives an error.
func (m masterAPI) status(ctx context.Context, id string) (masterReply, error) {
	reply, err := m.call(ctx, http.MethodGet, "status/"+url.PathEscape(id), nil)
	if err != nil || reply.Success {
		return reply, err
	}
	if reply.Message != "" {
		return reply, errors.New(withoutStackTrace(reply.Message))
	}
	reply.DriverState = job.DriverForgotten
	return reply, nil
}

// kill asks for a driver to be killed until it has ended, and returns the state that it ends in.
func (m masterAPI) kill(ctx context.Context, id string) (job.DriverState, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*body.CancelTimeout)
	defer cancel()
	for {
		if _, err := m.call(ctx, http.MethodPost, "kill/"+url.PathEscape(id), nil); err != nil {
			return "", err
		}
		reply, err := m.status(ctx, id)
		if err != nil || reply.DriverState.Final() {
			return reply.DriverState, err
		}
		awaitNextPoll(ctx)
	}
}

func awaitNextPoll(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(pollInterval):
	}
}
