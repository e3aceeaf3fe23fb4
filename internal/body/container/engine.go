package container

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

	"taierd/internal/body"
)

// engine is a client of Docker's API, which Podman has too.
type engine struct {
	socket string
	client *http.Client
	// version starts each path. It is the engine's own, since a new Docker refuses the versions that an old Podman has.
	version string
}

// refusal is the engine's answer to a request that has failed.
type refusal struct {
	status  int
	Message string
}

func (r refusal) Error() string { return r.Message }

func isNotFound(err error) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && refused.status == http.StatusNotFound
}

func connect(ctx context.Context, socket string) (*engine, error) {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	e := &engine{socket: socket, client: &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}}
	asking, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := e.open(asking, request{method: http.MethodGet, path: "/_ping"})
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	e.version = "/v" + answer.Header.Get("Api-Version")
	return e, nil
}

type request struct {
	method, path string
	query        url.Values
	header       http.Header
	body         io.Reader
}

// open returns a successful answer with its body unread.
func (e *engine) open(ctx context.Context, r request) (*http.Response, error) {
	address := url.URL{Scheme: "http", Host: "engine", Path: e.version + r.path, RawQuery: r.query.Encode()}
	sent, err := http.NewRequestWithContext(ctx, r.method, address.String(), r.body)
	if err != nil {
		return nil, err
	}
	if r.header != nil {
		sent.Header = r.header
	}
	answer, err := e.client.Do(sent)
	if err != nil {
		return nil, e.notReached(body.WithoutURL(err))
	}
	if answer.StatusCode < http.StatusBadRequest {
		return answer, nil
	}
	defer answer.Body.Close()
	refused := refusal{status: answer.StatusCode, Message: answer.Status}
	_ = json.NewDecoder(answer.Body).Decode(&refused) // without a message, the status stands
	refused.Message = strings.TrimSpace(refused.Message)
	return nil, refused
}

func (e *engine) notReached(cause error) error {
	if failed, ok := errors.AsType[*net.OpError](cause); ok {
		cause = failed.Err
	}
	return fmt.Errorf("the container engine at %s cannot be reached: %w", e.socket, cause)
}

// do is for a request whose answer says nothing more.
func (e *engine) do(ctx context.Context, r request) error {
	answer, err := e.open(ctx, r)
	if err != nil {
		return err
	}
	defer answer.Body.Close()
	if _, err := io.Copy(io.Discard, answer.Body); err != nil {
		return e.notReached(err)
	}
	return nil
}

func call[Answer any](ctx context.Context, e *engine, r request) (decoded Answer, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := e.open(ctx, r)
	if err != nil {
		return decoded, err
	}
	defer answer.Body.Close()
	if err := json.NewDecoder(answer.Body).Decode(&decoded); err != nil {
		return decoded, e.notReached(err)
	}
	return decoded, nil
}

func onContainer(method, name, action string, query url.Values) request {
	return request{method: method, path: "/containers/" + name + action, query: query}
}

// state is a container's.
type state struct {
	Status    string
	ExitCode  int
	OOMKilled bool
}

// hasEnded is false for a container that was never started, although an engine gives that one the exit code 0.
func (s state) hasEnded() bool {
	return s.Status == "exited" || s.Status == "stopped" || s.Status == "dead"
}

func (e *engine) inspect(ctx context.Context, name string) (state, error) {
	container, err := call[struct{ State state }](ctx, e, onContainer(http.MethodGet, name, "/json", nil))
	return container.State, err
}

// create returns the engine's warnings, such as that it cannot keep a limit.
func (e *engine) create(ctx context.Context, name string, config createConfig) (warnings []string, _ error) {
	text, err := json.Marshal(config)
	if err != nil {
		return nil, err
	}
	created, err := call[struct{ Warnings []string }](ctx, e, request{
		method: http.MethodPost, path: "/containers/create", query: url.Values{"name": {name}},
		header: http.Header{"Content-Type": {"application/json"}}, body: bytes.NewReader(text),
	})
	return created.Warnings, err
}

// signal ignores errors, since engines differ in how they say that a container has ended.
func (e *engine) signal(ctx context.Context, name, signal string) {
	_ = e.do(ctx, onContainer(http.MethodPost, name, "/kill", url.Values{"signal": {signal}}))
}

// remove kills a container if it runs. It returns nil only once the container is gone.
func (e *engine) remove(ctx context.Context, name string) error {
	e.signal(ctx, name, "KILL") // Podman's removal would first give it time to stop
	removeErr := e.do(ctx, onContainer(http.MethodDelete, name, "", url.Values{"force": {"true"}, "v": {"true"}}))
	if removeErr == nil {
		return nil
	}
	if _, err := e.inspect(ctx, name); isNotFound(err) {
		return nil
	}
	return removeErr
}

// labels returns those of each container that has some label, as NAME=VALUE.
func (e *engine) labels(ctx context.Context, label string) (all []map[string]string, _ error) {
	filters, err := json.Marshal(map[string][]string{"label": {label}})
	if err != nil {
		return nil, err
	}
	list := request{method: http.MethodGet, path: "/containers/json", query: url.Values{"all": {"true"}, "filters": {string(filters)}}}
	containers, err := call[[]struct{ Labels map[string]string }](ctx, e, list)
	for _, container := range containers {
		all = append(all, container.Labels)
	}
	return all, err
}
