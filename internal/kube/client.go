// Package kube is a small client of Kubernetes: the few calls and fields that Jobs and their pods need.
// client-go finds the server and signs in. Its typed clients would double the binary and its idle memory.
package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"taierd/internal/host/disk"
)

// callTimeout is for any call but a watch or a log.
const callTimeout = time.Minute

// Address says where a Client leads. With no Kubeconfig, that is the cluster that this process runs in.
type Address struct{ Kubeconfig, Context, Namespace string }

// Client works in one namespace.
type Client struct {
	Address

	mu      sync.Mutex
	current *access
}

// access is an Address as it was last read.
type access struct {
	config    *rest.Config
	http      *http.Client
	server    *url.URL
	namespace string
	changed   time.Time // of the kubeconfig
}

// access reads the kubeconfig again whenever it has changed, as it does when a token is renewed.
func (c *Client) access() (*access, error) {
	var changed time.Time
	if c.Kubeconfig != "" {
		info, err := os.Stat(c.Kubeconfig)
		if err != nil {
			return nil, fmt.Errorf("kubeconfig %s: %w", c.Kubeconfig, errors.Unwrap(err))
		}
		changed = disk.ChangeTime(info)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && c.current.changed.Equal(changed) {
		return c.current, nil
	}
	read, err := c.read()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmp.Or(c.Kubeconfig, "kubernetes: in-cluster"), err)
	}
	read.changed = changed
	c.current = read
	return read, nil
}

func (c *Client) read() (_ *access, err error) {
	overrides := &clientcmd.ConfigOverrides{CurrentContext: c.Context, Context: clientcmdapi.Context{Namespace: c.Namespace}}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: c.Kubeconfig}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	a := &access{}
	if c.Kubeconfig == "" {
		a.config, err = rest.InClusterConfig()
	} else {
		a.config, err = loader.ClientConfig()
	}
	if err != nil {
		return nil, err
	}
	if a.namespace, _, err = loader.Namespace(); err != nil {
		return nil, err
	}
	a.config.UserAgent = "taierd"
	if a.server, _, err = rest.DefaultServerUrlFor(a.config); err != nil {
		return nil, err
	}
	a.http, err = rest.HTTPClientFor(a.config)
	return a, err
}

// Portable returns the namespace, and a kubeconfig for another program that needs no other file.
func (c *Client) Portable() (namespace string, kubeconfig []byte, _ error) {
	a, err := c.access()
	if err != nil {
		return "", nil, err
	}
	config := rest.CopyConfig(a.config)
	if err := rest.LoadTLSFiles(config); err != nil {
		return "", nil, err
	}
	if config.BearerTokenFile != "" {
		token, err := os.ReadFile(config.BearerTokenFile)
		if err != nil {
			return "", nil, err
		}
		config.BearerToken = strings.TrimSpace(string(token))
	}
	const name = "taierd"
	kubeconfig, err = clientcmd.Write(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: a.namespace}},
		Clusters: map[string]*clientcmdapi.Cluster{name: {
			Server: config.Host, CertificateAuthorityData: config.CAData, InsecureSkipTLSVerify: config.Insecure,
		}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData, Exec: config.ExecProvider,
		}},
	})
	return a.namespace, kubeconfig, err
}

// Kind is a kind of object, by its path.
type Kind struct{ group, plural string }

// The kinds that we use.
var (
	Jobs    = Kind{group: "apis/batch/v1", plural: "jobs"}
	Pods    = Kind{group: "api/v1", plural: "pods"}
	Secrets = Kind{group: "api/v1", plural: "secrets"}
	Events  = Kind{group: "api/v1", plural: "events"}
)

// Refusal is the API server's answer to a request that has failed.
type Refusal struct {
	Code    int
	Message string
}

func (r Refusal) Error() string { return r.Message }

// Unreachable is an error that says nothing of what the server has done.
type Unreachable struct{ error }

func (e Unreachable) Unwrap() error { return e.error }

func hasCode(err error, code int) bool {
	refusal, isRefusal := errors.AsType[Refusal](err)
	return isRefusal && refusal.Code == code
}

// IsNotFound reports whether the server has said that an object is not there.
func IsNotFound(err error) bool { return hasCode(err, http.StatusNotFound) }

// IsConflict reports whether the server has said that a name is taken, or is another object's by now.
func IsConflict(err error) bool { return hasCode(err, http.StatusConflict) }

// IsTransient reports whether the same request may succeed in a moment.
func IsTransient(err error) bool {
	refusal, isRefusal := errors.AsType[Refusal](err)
	_, isUnreachable := errors.AsType[Unreachable](err)
	return isUnreachable || isRefusal && (refusal.Code >= http.StatusInternalServerError || refusal.Code == http.StatusTooManyRequests)
}

type request struct {
	method string
	kind   Kind
	name   string // with its subresource; empty for the whole kind
	query  url.Values
	body   []byte
}

// open returns the body of a successful answer.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	a, err := c.access()
	if err != nil {
		return nil, err
	}
	address := a.server.JoinPath(r.kind.group, "namespaces", a.namespace, r.kind.plural, r.name)
	address.RawQuery = r.query.Encode()
	sent, err := http.NewRequestWithContext(ctx, r.method, address.String(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	sent.Header.Set("Content-Type", "application/json")
	if r.method == http.MethodPatch {
		sent.Header.Set("Content-Type", "application/merge-patch+json")
	}
	answer, err := a.http.Do(sent)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, Unreachable{fmt.Errorf("the Kubernetes API at %s cannot be reached: %w", a.server.Host, failed.Err)}
	}
	if err != nil {
		return nil, err
	}
	if answer.StatusCode < http.StatusMultipleChoices {
		return answer.Body, nil
	}
	defer answer.Body.Close()
	refusal := Refusal{Message: answer.Status}
	_ = json.NewDecoder(answer.Body).Decode(&refusal) // a proxy's answer may be no Status
	refusal.Code = answer.StatusCode
	return nil, refusal
}

func call[Answer any](ctx context.Context, c *Client, r request) (decoded Answer, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := c.open(ctx, r)
	if err != nil {
		return decoded, err
	}
	defer answer.Close()
	if err := json.NewDecoder(answer).Decode(&decoded); err != nil {
		return decoded, Unreachable{fmt.Errorf("reading the answer of Kubernetes: %w", err)}
	}
	return decoded, nil
}

// Create makes an object from its JSON. A field that the server does not know is an error, since it may be a misspelt limit.
func (c *Client) Create(ctx context.Context, kind Kind, object []byte) (Object, error) {
	query := url.Values{"fieldValidation": {"Strict"}}
	return call[Object](ctx, c, request{method: http.MethodPost, kind: kind, query: query, body: object})
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, kind Kind, name string) (Object, error) {
	return call[Object](ctx, c, request{method: http.MethodGet, kind: kind, name: name})
}

// Resume lets the Job with a UID start its pod.
func (c *Client) Resume(ctx context.Context, name, uid string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q}, "spec": {"suspend": false}}`, uid)
	_, err := call[Object](ctx, c, request{method: http.MethodPatch, kind: Jobs, name: name, body: patch})
	return err
}

// Delete has an object removed once all that it owns has gone. A Job's pod would otherwise run on.
func (c *Client) Delete(ctx context.Context, kind Kind, name string) error {
	options := []byte(`{"propagationPolicy": "Foreground"}`)
	_, err := call[json.RawMessage](ctx, c, request{method: http.MethodDelete, kind: kind, name: name, body: options})
	return err
}

type objectList struct {
	Metadata Metadata
	Items    []Object
}

// List returns the objects that have some labels.
func (c *Client) List(ctx context.Context, kind Kind, labels string) ([]Object, error) {
	list, err := call[objectList](ctx, c, request{method: http.MethodGet, kind: kind, query: url.Values{"labelSelector": {labels}}})
	return list.Items, err
}
