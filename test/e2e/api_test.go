package e2e_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"taierd/internal/apitypes"
)

func (n *node) url() string   { return strings.TrimSpace(n.read(n.folder + "/server.url")) }
func (n *node) token() string { return strings.TrimSpace(n.read(n.folder + "/admin.token")) }

type answer struct {
	status            int
	contentType, body string
}

func (n *node) send(token, method, path, body string) (answer, error) {
	request, err := http.NewRequestWithContext(n.t.Context(), method, n.url()+path, strings.NewReader(body))
	if err != nil {
		return answer{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header.Get("Content-Type"), string(text)}, err
}

func (n *node) request(token, method, path, body string) answer {
	n.t.Helper()
	got, err := n.send(token, method, path, body)
	check(n.t, err)
	return got
}

func (n *node) ready() error {
	got, err := n.send("", "GET", "/readyz", "")
	if err == nil && got.status != http.StatusOK {
		err = errors.New(got.body)
	}
	return err
}

func TestBadRequestsNameTheCauseAndChangeNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	for _, c := range []struct {
		request, body string
		status        int
		want          string
	}{
		{"GET /nothing", "", 404, "no such route"},
		{"DELETE /jobs", "", 405, "does not take DELETE"},
		{"GET /jobs?task=%00", "", 400, "no NUL"},
		{"GET /jobs/%ff@2027-03-01", "", 400, "UTF-8"},
		{"GET /jobs?stauts=failed", "", 422, "stauts"},
		{"GET /jobs?status=faild", "", 422, "did you mean"},
		{"GET /jobs?day=01/03/2027", "", 422, "year first"},
		{"GET /jobs?limit=0", "", 422, "limit"},
		{"GET /jobs?cursor=x", "", 422, "cursor"},
		{"GET /jobs/7", "", 404, "there is no job 7"},
		{"GET /jobs/seven", "", 422, "names no job"},
		{"POST /jobs", `{"task": "x' OR '1"}`, 404, "there is no task"},
		{"POST /jobs", `{"task": "a\u0000"}`, 422, "NUL"},
		{"POST /builds", `{"day": "2027-02-28"}`, 409, "in the past"},
		{"POST /rerun", `{}`, 422, "name some jobs"},
		{"POST /rerun", `{"jobs": ["soon"]}`, 422, "names no job"},
		{"POST /kill", `{"status": "faild"}`, 422, "did you mean"},
		{"POST /kill", `{"day": "03/01/2027"}`, 422, "year first"},
		{"POST /freeze", `{"tasks": ["%"]}`, 404, "there is no task"},
		{"POST /tokens", `{"name": "a", "role": "root"}`, 422, "not one of viewer, operator, deployer, admin"},
		{"POST /tokens", `{"name": "a", "role": ""}`, 422, "not one of viewer, operator, deployer, admin"},
		{"POST /tokens", `{"name": "a", "role": "viewer", "team": ""}`, 422, "team"},
		{"POST /tokens", `{"name": "a", "role": "viewer", "tasks": []}`, 422, "tasks"},
		{"POST /backfills", `{"tasks": ["a"], "from": "today", "to": "today", "parallel": -1}`, 422, "parallel"},
		{"GET /tasks?cursor=Ilx1MDAwMCI", "", 422, "NUL"},
		{"POST /apply", `tasks: []`, 400, "not a JSON object"},
		{"POST /apply", `{"tasks": []} {"tasks": []}`, 400, "more follows"},
		{"POST /apply", `{"tasks": [{"name": "a", "virtual": true}, {"name": "b", "shel": "x"}]}`, 422, `"location":"tasks.1"`},
		{"POST /apply", `{"tasks": [{"name": "a", "virtual": true, "retries": "2"}]}`, 422, "retries cannot be a JSON string"},
		{"POST /apply", `{"tasks": [{"name": "a", "virtual": true, "schedule": [null]}]}`, 422, "a schedule is empty"},
		{"POST /apply", `{"tasks": [{"name": "a", "virtual": true, "depends": [{"task": "a"}]}]}`, 422, "loop"},
		{"POST /apply", `{"tasks": [` + strings.Repeat("{},", 200_000) + `{}]}`, 422, "200,000"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		got := n.request(n.token(), method, apitypes.Prefix+path, c.body)
		if got.status != c.status || got.contentType != "application/problem+json" || !strings.Contains(got.body, c.want) {
			t.Errorf("%s %.60s: got %+v", c.request, c.body, got)
		}
	}
	n.Expect("0", `SELECT count(*) FROM report.audit`)
}

func TestPagesHoldEveryJobOnce(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(chains(12))
	n.run("build", "--day", "today")
	n.run("build", "--day", "tomorrow")
	var ids []int64
	for cursor := ""; ; {
		var page apitypes.Page[apitypes.Job]
		check(t, json.Unmarshal([]byte(n.request(n.token(), "GET", "/api/v1/jobs?limit=5&cursor="+cursor, "").body), &page))
		for _, j := range page.Items {
			ids = append(ids, int64(j.ID))
		}
		if cursor = page.NextCursor; cursor == "" {
			break
		}
	}
	n.Expect("48|t", `SELECT count(*), array_agg(id ORDER BY scheduled_at, id) = $1::bigint[] FROM report.jobs`, ids)
}
