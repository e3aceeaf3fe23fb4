// Package kubetest gives tests a real API server, scheduler and controller manager of Kubernetes, on loopback.
// A real kubelet would change the settings of the machine's kernel, so a stand-in runs the pods, in real Podman.
package kubetest

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"taierd/internal/testkit/certtest"
	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/zktest"
)

const adminToken = "admin-of-the-test"

// Cluster is a control plane with no node.
type Cluster struct {
	URL string
	// Certificate is the file of the API server's, which is its own authority. KeyPair also has its key.
	Certificate, KeyPair string
	// Transport trusts that.
	Transport *http.Transport

	t        testing.TB
	programs string
	dir      string
	etcd     string
}

// Start runs a cluster until the test ends. programs is the folder of etcd, kubectl and the servers.
func Start(t testing.TB, programs string) *Cluster {
	t.Helper()
	if _, err := os.Stat(filepath.Join(programs, "kube-apiserver")); err != nil {
		t.Fatalf("Kubernetes is not installed; `make test-engines` installs it: %v", err)
	}
	port := zktest.Port()
	c := &Cluster{
		URL: "https://" + zktest.Host + ":" + port, KeyPair: certtest.SelfSigned(t, zktest.Host),
		t: t, programs: programs, dir: t.TempDir(), etcd: "http://" + zktest.Host + ":" + zktest.Port(),
	}
	pair, err := tls.LoadX509KeyPair(c.KeyPair, c.KeyPair)
	pgtest.Check(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})
	c.Certificate = c.write("server.crt", string(certificate))
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(certificate)
	c.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: true}

	key, err := rsa.GenerateKey(rand.Reader, 2048)
	pgtest.Check(t, err)
	keyBlock := &pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}
	accountKey := c.write("account.key", string(pem.EncodeToMemory(keyBlock)))
	peer := "http://" + zktest.Host + ":" + zktest.Port()
	c.start("etcd", "--data-dir", c.dir+"/etcd", "--unsafe-no-fsync", "--listen-client-urls", c.etcd, "--advertise-client-urls", c.etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	// With this etcd, some watches fail if the server caches them.
	c.start("kube-apiserver", "--etcd-servers", c.etcd, "--watch-cache=false", "--secure-port", port,
		"--bind-address", zktest.Host, "--advertise-address", zktest.Host, "--endpoint-reconciler-type", "none",
		"--tls-cert-file", c.Certificate, "--tls-private-key-file", c.KeyPair, "--authorization-mode", "RBAC",
		"--token-auth-file", c.write("tokens.csv", adminToken+",admin,1,system:masters\n"), "--allow-privileged",
		"--service-account-issuer", c.URL, "--service-account-key-file", accountKey, "--service-account-signing-key-file", accountKey,
		"--service-cluster-ip-range", "10.0.0.0/24", "--kubelet-preferred-address-types", "InternalIP")
	pgtest.Eventually(t, func() error {
		_, err := c.Call(http.MethodGet, "/readyz", "")
		return err
	})

	admin := c.write("admin.yaml", c.Kubeconfig(c.URL, adminToken))
	common := []string{"--kubeconfig", admin, "--secure-port", "0", "--leader-elect=false", "--kube-api-qps", "500", "--kube-api-burst", "500"}
	c.start("kube-controller-manager", append(common, "--controllers", "job,garbagecollector,serviceaccount")...)
	c.start("kube-scheduler", common...)
	return c
}

func (c *Cluster) write(name, text string) (path string) {
	path = filepath.Join(c.dir, name)
	pgtest.Check(c.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (c *Cluster) start(program string, args ...string) {
	log, err := os.Create(filepath.Join(c.dir, program+".log"))
	pgtest.Check(c.t, err)
	defer log.Close()
	process := exec.Command(filepath.Join(c.programs, program), args...)
	process.Stdout = log
	process.Stderr = log
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	pgtest.Check(c.t, process.Start())
	c.t.Cleanup(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
}

// Kubeconfig returns one for a server that has this cluster's certificate.
func (c *Cluster) Kubeconfig(server, token string) string {
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: test, user: {token: %q}}]
`, server, c.Certificate, token)
}

// Kubectl returns what that prints, as the cluster's admin.
func (c *Cluster) Kubectl(args ...string) string {
	c.t.Helper()
	var problems bytes.Buffer
	options := []string{"--kubeconfig", c.dir + "/admin.yaml", "--cache-dir", c.dir + "/cache"}
	cmd := exec.Command(filepath.Join(c.programs, "kubectl"), append(options, args...)...)
	cmd.Stderr = &problems
	output, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("kubectl %s: %v: %s", strings.Join(args, " "), err, &problems)
	}
	return strings.TrimSpace(string(output))
}

// Call sends a request as the admin. The body of a PATCH is a strategic merge patch.
func (c *Cluster) Call(method, path, body string) ([]byte, error) {
	request, err := http.NewRequest(method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	answer, err := c.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	if err == nil && answer.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, answer.Status, text)
	}
	return text, err
}
