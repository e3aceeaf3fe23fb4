package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func lacks(t *testing.T, where, text string, hidden ...string) {
	t.Helper()
	for _, value := range hidden {
		if strings.Contains(text, value) {
			t.Errorf("%s shows %s: %.2000s", where, value, text)
		}
	}
}

func TestAllThatTheDaemonKnowsIsMaskedInAJobsOutput(t *testing.T) {
	t.Parallel()
	daemon := newNode(t, server)
	const password, hook = "s3cret p@ss/word", "http://127.0.0.1:1/services/T000/hookhookhookhookhook"
	daemon.write("password", password+"\n")
	daemon.write("key.json", `{"client_id": "etl", "client_secret": "json-field-value"}`)
	daemon.env = append(daemon.env, "PGPASSWORD=database-password")
	daemon.serve("--secrets", "{PASSWORD: {file: password}, KEY: {file: key.json}}", "--channels", "{chat: {type: slack, url: '"+hook+"'}}")
	operator := strings.TrimSpace(daemon.run("token", "create", "ana", "--role", "operator"))
	for name, script := range map[string]string{
		"the admin token":   "cat " + daemon.folder + "/admin.token",
		"another token":     "echo " + operator,
		"the database's":    "echo database-password",
		"a channel's URL":   "echo " + hook,
		"colour codes":      "grep --color=always p@ss password",
		"base64":            `printf etl:%s "$(cat password)" | base64`,
		"a URL's escapes":   "echo s3cret%20p%40ss/word",
		"a field of a JSON": `cut -d '"' -f 8 key.json`,
	} {
		t.Run(name, func(t *testing.T) {
			n := daemon.in(t)
			n.apply(fmt.Sprintf("tasks: [{name: a, shell: %q}]", script))
			n.prints(`\A[\w+/]{0,6}\*\*\*\n\z`, "logs", n.runTask("a", "--wait"))
		})
	}
}

func TestOnlyThoseWhoMayApplySeeTypedCredentials(t *testing.T) {
	t.Parallel()
	daemon, chat := newNode(t, server), webInbox(t)
	daemon.serve("--channels", fmt.Sprintf("{chat: {type: webhook, url: %q}}", chat.url))
	typed := []string{"url-password", "query-key", "header-token", "env-password", "env-region"}
	text := `tasks:
  - name: call
    alerts: chat
    env: {PGPASSWORD: env-password, REGION: env-region}
    http:
      url: ` + strings.Replace(vendor(t), "//", "//etl:url-password@", 1) + `/broken?api_key=query-key
      headers: {Authorization: Bearer header-token}`
	daemon.apply(`tasks: [{name: call, shell: "true"}]`)
	daemon.apply(text)
	daemon.refuses("500", "run", "call", "--wait")
	operator := strings.TrimSpace(daemon.run("token", "create", "ana", "--role", "operator"))

	t.Run("on no route", func(t *testing.T) {
		n := daemon.in(t)
		for path, body := range map[string]string{
			"/api/v1/tasks": "", "/api/v1/tasks/call": "", "/api/v1/tasks/call/versions": "", "/api/v1/tasks/call/diff": "",
			"/api/v1/tasks/call/diff?from=2&to=1": "", "/api/v1/export": "", "/api/v1/export?task=call&version=2": "",
			"/api/v1/jobs/1": "", "/api/v1/jobs/1/log": "", "/api/v1/jobs/1/why": "", "/api/v1/reports/attempts": "",
			"/api/v1/plan":                  `{"tasks": [{"name": "call", "virtual": true}]}`,
			"/taier/api/action/queryJobLog": `{"jobId": "1"}`,
		} {
			method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[body == ""]
			got := n.request(operator, method, path, body)
			if got.status != http.StatusOK || !strings.Contains(got.body, "call") && !strings.Contains(got.body, "/broken") {
				t.Errorf("%s answers %+v", path, got)
			}
			lacks(t, path, got.body, typed...)
		}
	})
	t.Run("in no alert", func(t *testing.T) {
		chat.await("call@")
		lacks(t, "the alert", chat.all(), typed...)
	})
	t.Run("such an export does not apply", func(t *testing.T) {
		n := daemon.in(t)
		n.write("whole.yaml", n.run("export"))
		n.prints("0 changed", "apply", "whole.yaml")
		n.write("hidden.yaml", n.run("export", "--token", operator))
		n.refuses("export it with a token that may apply", "apply", "hidden.yaml")
	})
}

func TestRowsAndResponsesStayInTheLog(t *testing.T) {
	t.Parallel()
	daemon, db, chat := newNode(t, server), server.Database(t), webInbox(t)
	db.Exec(`CREATE TABLE customers (name text PRIMARY KEY); INSERT INTO customers VALUES ('Ada Lovelace')`)
	daemon.serve("--connections", fmt.Sprintf("{warehouse: %q}", db.URL),
		"--channels", fmt.Sprintf("{chat: {type: webhook, url: %q}}", chat.url))
	daemon.apply(`defaults: {connection: warehouse, alerts: chat}
tasks:
  - {name: rows, sql: "select name from customers; select 1/0"}
  - {name: duplicate, sql: "insert into customers select name from customers"}
  - {name: cast, sql: "select name::integer from customers"}
  - {name: response, http: {url: "` + vendor(t) + `/broken"}}
  - {name: step, steps: [{name: show, sql: "select name from customers"}, {name: fail, shuffle: show, shell: "false"}]}`)
	for _, name := range []string{"rows", "duplicate", "cast", "response", "step"} {
		t.Run(name, func(t *testing.T) {
			n := daemon.in(t)
			n.refuses("is failed", "run", name, "--wait")
			n.prints("Ada Lovelace", "logs", name+"@today")
			chat.await(name + "@")
			lacks(t, "its reason", n.Text(`SELECT reason FROM report.jobs WHERE task = $1`, name), "Ada")
			lacks(t, "its alert", n.Text(`SELECT body FROM schedule_alert WHERE body->'job'->>'task' = $1`, name), "Ada")
		})
	}
}
