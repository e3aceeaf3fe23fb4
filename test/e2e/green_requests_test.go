package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// vendor is a service that echoes a request, answers /private with a redirect, and /broken with a customer's name.
func vendor(t *testing.T) string {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); r.URL.Path {
		case "/private":
			http.Redirect(w, r, "/login", http.StatusSeeOther)
		case "/broken":
			http.Error(w, r.URL.RawQuery+" "+r.Header.Get("Authorization")+"\nno invoice for Ada Lovelace", http.StatusInternalServerError)
		default:
			fmt.Fprintf(w, "got %q %s", r.URL.Query(), body)
		}
	}))
	t.Cleanup(service.Close)
	return service.URL
}

func TestARequestSendsWhatItsTaskSays(t *testing.T) {
	t.Parallel()
	daemon := newNode(t, server)
	daemon.serve()
	daemon.apply(strings.ReplaceAll(`defaults: {params: {q: "R&D #1", name: 'say "hi"'}}
tasks:
  - {name: blank, shell: " ", http: {url: "URL/"}}
  - {name: query, http: {url: "URL/?dept=${q}&dry_run=true"}}
  - {name: json, http: {url: "URL/", body: '{"name": "${name}"}'}}
  - {name: get, http: {url: "URL/private"}}
  - {name: post, http: {url: "URL/private", body: x}}`, "URL", vendor(t)))
	for name, want := range map[string]string{
		"blank": `^got map`, "query": `"dept":\["R&D #1"\] "dry_run":\["true"\]`, "json": `\{"name": "say \\"hi\\""\}`,
	} {
		t.Run(name, func(t *testing.T) {
			n := daemon.in(t)
			n.prints(want, "logs", n.runTask(name, "--wait"))
		})
	}
	for _, name := range []string{"get", "post"} {
		t.Run(name, func(t *testing.T) {
			daemon.in(t).refuses("/login; correct the url, or set follow_redirects: true", "run", name, "--wait")
		})
	}
}

func TestAScriptOfSQLIsDoneWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	daemon, db := newNode(t, server), server.Database(t)
	db.Exec(`CREATE TABLE sales (n integer); INSERT INTO sales VALUES (1), (2)`)
	daemon.serve("--connections", fmt.Sprintf("{warehouse: %q}", db.URL))
	daemon.apply(`defaults: {connection: warehouse}
tasks:
  - {name: reload, sql: "delete from sales where n = 1; insert into sales values (1/0)"}
  - {name: oracle, sql: "delete from sales; insert into sales values (1/0); commit"}
  - {name: halves, sql: "insert into sales values (3); commit; delete from sales; select 1/0; commit"}
  - {name: committed, sql: "delete from sales where n = 3; commit; vacuum sales"}
  - {name: alone, sql: "create index concurrently on sales (n)"}`)
	t.Run("a failure keeps the rows", func(t *testing.T) {
		n := daemon.in(t)
		n.refuses("division by zero", "run", "reload", "--wait")
		if got := db.Text(`SELECT count(*) FROM sales`); got != "2" {
			t.Errorf("%s rows are left", got)
		}
	})
	t.Run("a commit with no begin", func(t *testing.T) {
		n := daemon.in(t)
		n.refuses("division by zero", "run", "oracle", "--wait")
		n.refuses("division by zero", "run", "halves", "--wait")
		left := db.Text(`SELECT n FROM sales ORDER BY n`)
		n.run("run", "committed", "--wait")
		if left += " then " + db.Text(`SELECT n FROM sales ORDER BY n`); left != "1; 2; 3 then 1; 2" {
			t.Errorf("the rows were %s", left)
		}
	})
	t.Run("what no transaction can hold", func(t *testing.T) {
		n := daemon.in(t)
		n.run("run", "alone", "--wait")
		n.write("among.yaml", `tasks: [{name: among, connection: warehouse, sql: "select 1; vacuum sales"}]`)
		n.refuses("set autocommit: true", "apply", "among.yaml")
		// Only the server knows that a procedure commits.
		n.apply(`tasks: [{name: among, connection: warehouse,
			sql: "create procedure p() language plpgsql as 'begin commit; end'; call p()"}]`)
		n.refuses("set autocommit: true", "run", "among", "--wait")
		n.apply(`tasks: [{name: among, connection: warehouse, autocommit: true, sql: "select 1; vacuum sales"}]`)
		n.run("run", "among", "--wait")
	})
	for want, fields := range map[string]string{
		"a date with no quotes":   `params: {day: "$[yyyy-MM-dd]"}, sql: "insert into sales values (${day})"`,
		"is no parameter":         `params: {day: "$[yyyy-MM-dd]"}, sql: "select '${dya}'"`,
		"must be the whole value": `params: {day: "dt=$[yyyyMMdd-1]"}, sql: "select '${day}'"`,
		"would count seconds":     `params: {day: "$[format(yyyyMMdd-1,'yyyyMMdd')]"}, sql: "select '${day}'"`,
	} {
		t.Run(want, func(t *testing.T) {
			n := daemon.in(t)
			n.write("wrong.yaml", "tasks: [{name: wrong, connection: warehouse, "+fields+"}]")
			n.refuses(want, "validate", "wrong.yaml")
			n.refuses(want, "apply", "wrong.yaml")
		})
	}
}
