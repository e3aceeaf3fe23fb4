package e2e_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"taierd/internal/apitypes"
)

func TestEveryRouteWithNoTokenAndWithEachRole(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	for _, path := range []string{"/healthz", "/readyz"} {
		if got := n.request("", "GET", path, ""); got.status != http.StatusOK {
			t.Errorf("%s: got %+v", path, got)
		}
	}
	// Any other GET is a viewer's, and any other change an admin's.
	operators := []string{
		"/alert-tests", "/jobs", "/builds", "/rerun", "/kill", "/freeze", "/unfreeze", "/jobs/{job}/mark-success", "/jobs/{job}/front",
		"/backfills", "/backfills/{name}/pause", "/backfills/{name}/resume", "/backfills/{name}/kill", "/backfills/{name}/retry",
		"/tasks/{name}/mark-success", "/events",
	}
	roles, tokens := []string{"viewer", "operator", "admin"}, []string{}
	for _, role := range roles {
		tokens = append(tokens, strings.TrimSpace(n.run("token", "create", "a-"+role, "--role", role)))
	}
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	check(t, json.Unmarshal([]byte(n.request("", "GET", "/api/v1/openapi.json", "").body), &document))
	if len(document.Paths) < len(operators) {
		t.Fatalf("the document describes %v", document.Paths)
	}
	for path, methods := range document.Paths {
		for method := range methods {
			needs := 2
			if method == "get" && path != "/tokens" && path != "/files/{hash}" && !strings.HasPrefix(path, "/debug/") ||
				path == "/plan" || path == "/files/missing" || strings.HasPrefix(path, "/sign-in") {
				needs = 0
			} else if slices.Contains(operators, path) {
				needs = 1
			}
			ask := func(token string) answer {
				filledIn := regexp.MustCompile(`\{.*\}`).ReplaceAllString(path, "1")
				return n.request(token, strings.ToUpper(method), apitypes.Prefix+filledIn, "{}")
			}
			for _, token := range []string{"", "wrong"} {
				if got := ask(token); got.status != http.StatusUnauthorized || got.contentType != "application/problem+json" {
					t.Errorf("%s %s with the token %q: got %+v", method, path, token, got)
				}
			}
			for rank, token := range tokens {
				got := ask(token)
				if (got.status == http.StatusForbidden) != (rank < needs) || got.status == http.StatusUnauthorized || got.status >= 500 {
					t.Errorf("%s %s as %s: got %+v", method, path, roles[rank], got)
				}
			}
		}
	}
	n.Expect("token create", `SELECT DISTINCT action FROM report.audit`)
	n.Expect("0", `SELECT count(*) FROM schedule_token t WHERE strpos(t::text || encode(hash, 'escape'), $1) > 0`, tokens[0])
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
