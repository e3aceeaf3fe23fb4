package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestATokenIsStoredOnlyAsItsHashAndShowsItsExpiryAndLastUse(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.refuses("an admin has no team", "token", "create", "ci", "--role", "admin", "--tasks", "a*")
	n.refuses(`there is no team "finance"`, "token", "create", "ci", "--role", "viewer", "--team", "finance")
	n.refuses("--team is empty", "token", "create", "ci", "--role", "viewer", "--team", "")
	n.refuses("leave it out for no limit", "token", "create", "ci", "--role", "viewer", "--expires", "0s")

	token := n.newToken("ci", "viewer", "--expires", "90d")
	n.Expect("0", `SELECT count(*) FROM schedule_token t WHERE strpos(t::text || encode(hash, 'escape'), $1) > 0`, token)
	lastDay := n.Text(`SELECT ((created_at + interval '2160 hours') AT TIME ZONE 'UTC')::date FROM schedule_token WHERE name = 'ci'`)
	n.prints(`^ci +viewer .* `+lastDay+`\S* .*never$`, "token", "list")
	n.run("status", "--token", token)
	n.prints(`^ci +viewer .* `+lastDay+`.* \d{4}-\d\d-\d\d\S*( \S+)*$`, "token", "list")

	n.Exec(`UPDATE schedule_token SET expires_at = clock_timestamp() WHERE name = 'ci'`)
	n.refuses("the token has expired", "status", "--token", token)
	n.prints(`^ci .* \(expired\) `, "token", "list")
	taierScript{n, token}.once("scheduleJob/queryJobs", "{}", "the token has expired")
}

func TestWrongTokensAreSlowedDownAndRightOnesStillWork(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	known, unused := n.newToken("known", "viewer"), n.newToken("unused", "viewer")
	status := func(token string) int { return n.request(token, "GET", "/api/v1/status", "").status }
	status(known)

	guesses := 0
	for ; status(fmt.Sprint("guess", guesses)) == http.StatusUnauthorized; guesses++ {
		if guesses > 1000 {
			t.Fatal("no guess was refused as one too many")
		}
	}
	if guesses < 30 {
		t.Errorf("only %d wrong tokens were told so", guesses)
	}
	n.awaitLog("many wrong tokens or sign-ins are coming from one address")
	if got := status("session-" + known); got != http.StatusUnauthorized {
		t.Errorf("a session that has ended got %d", got)
	}
	for _, token := range []string{known, unused, n.token()} {
		if got := status(token); got != http.StatusOK {
			t.Errorf("a right token from the same address got %d", got)
		}
	}
}

func TestTokensAreRevokedAndRotated(t *testing.T) {
	f, first, retired := pair(t)
	works := func(token string, want bool) {
		t.Helper()
		if got := first.request(token, "GET", "/api/v1/status", ""); (got.status == http.StatusOK) != want {
			t.Errorf("%s: got %+v", token, got)
		}
	}
	f.serve("--admin-token", "old")
	if info, err := os.Stat(filepath.Join(first.home, first.folder, "admin.token")); err != nil || info.Mode() != 0o600 {
		t.Errorf("the token's file: %v, %v", info, err)
	}
	ana := strings.TrimSpace(retired.run("token", "create", "ana", "--role", "Viewer"))
	works(ana, true)
	first.refuses("there is a token \"ana\" already", "token", "create", "ana", "--role", "admin")
	first.refuses(`this needs the role operator, and the token "ana" has the role viewer`, "freeze", "x", "--token", ana)
	first.prints(`^admin@n1 +admin .*\nadmin@n2 +admin .*\nana +viewer`, "token", "list")
	first.refuses("belongs to a running node", "token", "revoke", "admin@n2")
	retired.run("token", "revoke", "ana")
	works(ana, false)

	first.run("drain", "n2", "--wait")
	first.kill()
	first.serve("--admin-token", "new")
	works("old", false)
	works("new", true)
}

func TestSecretsReachOnlyTheirTasksAndAreMasked(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	check(t, os.Mkdir(filepath.Join(n.home, "conf"), 0o700))
	n.write("conf/taierd.yaml", "secrets:\n  PASSWORD: {file: password}\n  KEY:\n    env: THE_KEY\n")
	n.env = append(n.env, "THE_KEY=k3y-k3y")
	n.refuses("secret PASSWORD: open conf/password: no such file", "serve", "--config", "conf/taierd.yaml")
	n.write("conf/password", "hunter2\n")
	n.serve("--config", "conf/taierd.yaml")
	n.apply(`tasks:
  - {name: leaky, secrets: [PASSWORD, KEY], shell: 'echo "$PASSWORD $KEY" > got; printf hun; sleep 0.6; echo "ter2 and $KEY"; exit 1'}
  - {name: other, shell: 'echo "[${PASSWORD-}${KEY-}${THE_KEY-}]"; cat conf/password # hunter2'}
  - {name: lacking, secrets: PASSWORT, shell: "true"}`)
	n.refuses("last output: *** and ***", "run", "leaky", "--wait")
	n.refuses("secret PASSWORT is not in this node's configuration", "run", "lacking", "--wait")
	n.run("run", "other", "--wait")
	n.prints(`\A\[\]\n\*\*\*\n\z`, "logs", "other@today")
	n.prints(`password # \*\*\*$`, "job", "other@today")
	if got := n.read("got"); got != "hunter2 k3y-k3y\n" {
		t.Errorf("the command got %q", got)
	}
	stored := n.Text(`SELECT (SELECT string_agg(encode(data, 'escape'), '') FROM schedule_job_log),
		(SELECT string_agg(j::text, '') FROM schedule_job j)`)
	if text := stored + n.log(); strings.Contains(text, "hunter2") || strings.Contains(text, "k3y") {
		t.Errorf("a secret is in %s", text)
	}
}
