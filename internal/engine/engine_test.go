package engine

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"taierd/internal/task"
)

func TestWrongConnectionsAreRefusedWithoutTheirPasswords(t *testing.T) {
	for text, want := range map[string]string{
		"a: postgres://u:hunter2@h/d":                           "",
		"a: {url: 'mysql://u:hunter2@h/d?tls=true'}":            "",
		"a: {master: yarn, conf: {spark.cores.max: 4}}":         "",
		"a: {master: 'spark://h:1', rest: 'http://h:2'}":        "",
		"a: mysql://u:hunter2#@h/d":                             "its url is not valid",
		"a: oracle://u:hunter2@h":                               "starts with postgres:// or mysql://",
		"a: {url: 'mysql://h', password: hunter2}":              `unknown key "password"`,
		"a: {master: yarn, deploy_mode: cluster}":               "cluster mode is refused",
		"a: {master: 'k8s://h', deploy_mode: Cluster}":          "cluster mode is refused",
		"a: {master: 'spark://h:1', deploy_mode: cluster}":      "needs the master's REST address",
		"a: {master: yarn, conf: {spark.submit.deployMode: x}}": "conf may not set",
		"a: {}":                       "give url for a database",
		"a: [postgres://u:hunter2@h]": "its keys each take one value",
		"a: postgres://u:hunter2@h/d\na: postgres://u:hunter2@h/d": "once",
	} {
		err := new(Connections).UnmarshalText([]byte(text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || (want == "") != (err == nil) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestTheSchedulersOwnPasswordGoesToNoConnection(t *testing.T) {
	t.Setenv("PGPASSWORD", "own!")
	for address, want := range map[string]string{"u@h:1/d": "", "u:own%21@h/d": "own!", "h/d?password=other": "other"} {
		if config, err := postgresConfig("postgres://" + address); err != nil || config.Password != want {
			t.Errorf("%s: got %+v, %v", address, config, err)
		}
	}
}

func send(t *testing.T, request task.HTTP) (string, error) {
	var log strings.Builder
	c := &Call{Body: task.Body{HTTP: &request}, Variables: task.Variables{"K": `a"&/ <b`}, Log: &log, IdempotencyKey: "key"}
	err := c.HTTP(t.Context())
	return log.String(), err
}

func echo(w http.ResponseWriter, r *http.Request) {
	switch to := r.URL.Query().Get("to"); {
	case to != "":
		var status int
		_, _ = fmt.Sscanf(r.URL.Path, "/%d", &status)
		http.Redirect(w, r, to, status)
	case r.URL.Path == "/large":
		fmt.Fprint(w, strings.Repeat("x", 1<<20))
	default:
		body, _ := io.ReadAll(r.Body)
		user, _, _ := r.BasicAuth()
		fmt.Fprintf(w, "got %s %s [%s%s%s] %s", r.Method, r.RequestURI, r.Header.Get("X-Key"), user, r.Referer(), body)
	}
}

func TestHTTP(t *testing.T) {
	home, other := httptest.NewServer(http.HandlerFunc(echo)), httptest.NewServer(http.HandlerFunc(echo))
	defer home.Close()
	defer other.Close()
	secret := map[string]string{"X-Key": "${K}"}
	for want, request := range map[string]task.HTTP{
		`got GET /a%22%26%2F%20%3Cb?q=a%22%26%2F%20%3Cb [a"&/ <b]`: {Method: "GET", URL: home.URL + "/${K}?q=${K}", Headers: secret},
		`got POST / [] {"k": "a\"\u0026/ \u003cb"}`:                {Method: "POST", URL: home.URL, Body: `{"k": "${K}"}`},
		`got PUT / [] k=a%22%26%2F+%3Cb`:                           {Method: "PUT", URL: home.URL, Body: "k=${K}", Headers: map[string]string{"content-type": "application/x-www-form-urlencoded"}},
		`got GET /here [a"&/ <b`:                                   {Method: "GET", URL: home.URL + "/302?to=/here", Headers: secret},
		"got GET /there [] ":                                       {Method: "GET", URL: strings.Replace(home.URL, "//", "//user:pass@", 1) + "/302?to=" + other.URL + "/there", Headers: secret},
		"where its body is not sent":                               {Method: "POST", URL: home.URL + "/307?to=" + other.URL, Body: "${K}"},
		"would turn its POST into a GET":                           {Method: "POST", URL: home.URL + "/301?to=/here", Body: "x"},
		"would turn its PUT into a GET":                            {Method: "PUT", URL: home.URL + "/302?to=/login", Body: "x"},
		"got GET /result":                                          {Method: "POST", URL: home.URL + "/303?to=/result", Body: "x"},
		"x\n[taierd: the response goes on beyond 64 KiB]\n<nil>":   {Method: "GET", URL: home.URL + "/large"},
	} {
		request.FollowRedirects = true
		if log, err := send(t, request); !strings.Contains(fmt.Sprint(log, err), want) || len(log) > 65<<10 {
			t.Errorf("got %.300s %v, want %s", log, err, want)
		}
	}
}

func TestARedirectFailsAndSaysWhereItLed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(echo))
	defer server.Close()
	for _, request := range []task.HTTP{
		{Method: "GET", URL: server.URL + "/302?to=/login%3Fsession=hunter2"},
		{Method: "POST", URL: server.URL + "/303?to=/login%3Fsession=hunter2", Body: "x"},
	} {
		_, err := send(t, request)
		if got := fmt.Sprint(err); !strings.Contains(got, "leads to "+server.URL+"/login; ") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %v", request.Method, err)
		}
	}
}
