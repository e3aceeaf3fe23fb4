package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"taierd/internal/testkit/certtest"
)

func TestAReloadTakesNewSecretsConnectionsAndChannelsOnEveryNode(t *testing.T) {
	f, first, second := pair(t)
	first.write("taierd.yaml", "slots: 4")
	first.serve("--config", "taierd.yaml", "--queues", "other")
	second.serve("--config", "taierd.yaml")
	first.apply(`tasks:
  - {name: long, shell: "` + untilGo + `"}
  - {name: keyed, secrets: KEY, shell: 'echo "$KEY" | tee got; exit 1'}`)
	first.run("run", "long")
	f.Await("running", `SELECT status FROM report.jobs`)

	inbox := webInbox(t)
	first.write("key", "k3y-k3y")
	good := fmt.Sprintf(`slots: 5
secrets: {KEY: {file: key}}
connections: {own: {url: %q}}
channels: {hook: {type: webhook, url: %q}}
`, f.URL, inbox.url)
	for fault, text := range map[string]string{
		"open nowhere":         strings.Replace(good, "file: key", "file: nowhere", 1),
		"did you mean":         good + "slot: 1",
		"nobody in":            good + "sign_on: {issuer: 'https://login.example.com', client_id: a}",
		"only a restart turns": good + fmt.Sprintf("tls_cert: %[1]s\ntls_key: %[1]s", certtest.SelfSigned(t, "127.0.0.1")),
	} {
		first.write("taierd.yaml", text)
		first.refuses(fault, "reload")
	}
	first.refuses("secret KEY is not in this node's configuration", "run", "keyed", "--wait")

	first.write("taierd.yaml", good)
	first.prints(`"n1","needs_restart":\["slots"\].*"n2","needs_restart":\["slots"\]`, "reload", "--json")
	first.refuses("last output: ***", "run", "keyed", "--wait")
	if got := first.read("got"); got != "k3y-k3y\n" {
		t.Errorf("the command got %q", got)
	}
	first.apply(`tasks: [{name: query, connection: own, sql: select 1}]`)
	first.run("run", "query", "--wait")
	first.run("alert", "test", "hook")
	inbox.await("A test of channel hook")

	first.write("go", "")
	f.Await("1|succeeded", `SELECT attempts, status FROM report.jobs WHERE task = 'long'`)
}

func TestAHangupTakesARenewedCertificate(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	old, renewed := certtest.SelfSigned(t, "127.0.0.1"), certtest.SelfSigned(t, "127.0.0.1")
	install := func(from string) {
		text, err := os.ReadFile(from)
		check(t, err)
		n.write("tls.pem", string(text))
	}
	install(old)
	n.serve("--tls-cert", "tls.pem", "--tls-key", filepath.Join(n.home, "tls.pem"))
	trusting := func(authority string) []string {
		return []string{"status", "--server", n.url(), "--server-ca", authority, "--token", n.token()}
	}

	n.write("tls.pem", "half written")
	n.signal(syscall.SIGHUP)
	n.awaitLog("the settings were not reloaded, and the old ones stay")
	n.run(trusting(old)...)

	install(renewed)
	n.signal(syscall.SIGHUP)
	n.awaitLog("the settings were reloaded")
	n.run(trusting(renewed)...)
	n.refuses("certificate", trusting(old)...)
	n.run("status") // with the certificate that the data folder holds
}
