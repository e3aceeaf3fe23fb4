//go:build engines

package e2e_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"taierd/internal/testkit/kubetest"
	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/podmantest"
	"taierd/internal/testkit/zktest"
)

// kubernetes is a cluster with the shipped Roles, and a proxy through which nodes reach it with no more rights than those.
type kubernetes struct {
	*kubetest.Cluster
	t          testing.TB
	token      string
	proxy      *httptest.Server
	kubeconfig string

	calls, jobsMade, logsFollowed atomic.Int64

	mu sync.Mutex
	// intercept, if it is set, stands in for forward.
	intercept func(w http.ResponseWriter, r *http.Request, forward http.Handler)
}

func newKubernetes(t testing.TB, engine *podmantest.Engine) *kubernetes {
	programs, err := filepath.Abs("../../.tools/kubernetes/bin")
	check(t, err)
	k := &kubernetes{Cluster: kubetest.Start(t, programs), t: t, kubeconfig: filepath.Join(t.TempDir(), "kubeconfig")}
	k.AddNode(engine)
	k.Kubectl("apply", "-f", "../../deploy/kubernetes/role.yaml", "-f", "../../deploy/kubernetes/spark-role.yaml")
	k.token = k.Kubectl("create", "token", "--namespace", "taierd", "taierd")
	pgtest.Eventually(t, func() error { // no pod can be made before that
		_, err := k.Call(http.MethodGet, "/api/v1/namespaces/taierd-jobs/serviceaccounts/default", "")
		return err
	})
	k.startProxy()
	check(t, os.WriteFile(k.kubeconfig, []byte(k.Kubeconfig(k.proxy.URL, k.token)), 0o600))
	return k
}

func (k *kubernetes) startProxy() {
	target, err := url.Parse(k.URL)
	check(k.t, err)
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: k.Transport, FlushInterval: -1,
		ErrorLog: log.New(io.Discard, "", 0),
		ModifyResponse: func(answer *http.Response) error {
			if answer.StatusCode == http.StatusCreated && strings.HasSuffix(answer.Request.URL.Path, "/jobs") {
				k.jobsMade.Add(1)
			}
			return nil
		},
	}
	k.proxy = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		k.calls.Add(1)
		if r.URL.Query().Get("follow") == "true" {
			k.logsFollowed.Add(1)
		}
		k.mu.Lock()
		intercept := k.intercept
		k.mu.Unlock()
		if intercept == nil {
			forward.ServeHTTP(w, r)
		} else {
			intercept(w, r, forward)
		}
	}))
	k.proxy.Listener.Close()
	k.proxy.Listener, err = net.Listen("tcp", zktest.Host+":"+zktest.Port())
	check(k.t, err)
	certificate, err := tls.LoadX509KeyPair(k.KeyPair, k.KeyPair)
	check(k.t, err)
	k.proxy.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	k.proxy.EnableHTTP2 = true
	k.proxy.Config.ErrorLog = forward.ErrorLog
	k.proxy.StartTLS()
	k.t.Cleanup(func() { k.proxy.Config.Close() })
}

func (k *kubernetes) setIntercept(intercept func(w http.ResponseWriter, r *http.Request, forward http.Handler)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.intercept = intercept
}

// connection returns one to the namespace of Jobs, with more keys.
func (k *kubernetes) connection(name, more string) string {
	return fmt.Sprintf(`%s: {kubeconfig: %q, namespace: taierd-jobs, %s}`, name, k.kubeconfig, more)
}

// sharingHome returns the connection containers, whose pods see a folder as /home.
func (k *kubernetes) sharingHome(home string) string {
	k.Kubectl("label", "namespace", "taierd-jobs", "pod-security.kubernetes.io/enforce-")
	const template = `pod_template: {spec: {volumes: [{name: home, hostPath: {path: %q}}],
		containers: [{name: job, volumeMounts: [{name: home, mountPath: /home}]}]}}`
	return k.connection("containers", strings.ReplaceAll(fmt.Sprintf(template, home), "\n\t\t", " "))
}

func (n *node) useConnections(connections ...string) {
	n.env = append(n.env, "THE_KEY="+theKey, "TAIERD_SECRETS={KEY: {env: THE_KEY}}", "TAIERD_KILL_GRACE=2s",
		"TAIERD_CONNECTIONS={"+strings.Join(connections, ", ")+"}")
}

func (k *kubernetes) names(namespace, kinds string) []string {
	return strings.Fields(k.Kubectl("get", "--namespace", namespace, "--output", "name", kinds))
}

// awaitEmpty waits until nothing that was made for a job is left in a namespace.
func (k *kubernetes) awaitEmpty(namespace string) {
	k.t.Helper()
	pgtest.Eventually(k.t, func() error {
		if left := k.names(namespace, "jobs,pods,secrets,services,configmaps"); len(left) > 0 {
			return fmt.Errorf("these are left: %v", left)
		}
		return nil
	})
}
