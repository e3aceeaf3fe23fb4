package client

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/task"
)

// serve returns a client for a server that answers every request with handler.
func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return New(Config{URL: server.URL, Token: "secret"})
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func TestServerURL(t *testing.T) {
	valid := map[string]string{
		"127.0.0.1:8090":               "http://127.0.0.1:8090",
		"https://example.test/taierd/": "https://example.test/taierd",
	}
	for typed, want := range valid {
		if got, err := ServerURL(typed); got != want || err != nil {
			t.Errorf("%q: got %q and %v, want %q", typed, got, err, want)
		}
	}
	for _, typed := range []string{"ftp://example.test", "http:///path", "two words", "/"} {
		if got, err := ServerURL(typed); err == nil {
			t.Errorf("%q was taken as %q", typed, got)
		}
	}
}

func TestARequestCarriesItsTokenAndBody(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got := fmt.Sprintf("%s %s, %s, %s", r.Method, r.URL, r.Header.Get("Authorization"), body)
		want := `POST /api/v1/rerun, Bearer secret, {"jobs":["a&b"],"dry_run":true}` + "\n"
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		fmt.Fprint(w, `{"jobs": [{"id": 7}]}`)
	})
	request := apitypes.RerunRequest{Selection: apitypes.Selection{Jobs: []string{"a&b"}}, DryRunOptions: apitypes.DryRunOptions{DryRun: true}}
	result, err := c.Rerun(t.Context(), request)
	if err != nil || len(result.Jobs) != 1 || result.Jobs[0].ID != 7 {
		t.Errorf("got %+v and %v, want job 7", result, err)
	}
}

func TestAListReadsEveryPageWithItsFilter(t *testing.T) {
	pages := map[string]string{
		"":    `{"items": [{"task": "a"}, {"task": "b"}], "next_cursor": "b+1"}`,
		"b+1": `{"items": [{"task": "c"}]}`,
	}
	var requests atomic.Int32
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if got := r.URL.Query().Get("task"); got != "x&*" {
			t.Errorf("the filter came as %q", got)
		}
		fmt.Fprint(w, pages[r.URL.Query().Get("cursor")])
	})
	jobs := c.Jobs(t.Context(), apitypes.Filter{Task: "x&*"})

	for range jobs {
		break
	}
	if got := requests.Load(); got != 1 {
		t.Errorf("reading one item took %d requests", got)
	}

	var tasks []string
	for j, err := range jobs {
		if err != nil {
			t.Fatal(err)
		}
		tasks = append(tasks, j.Task)
	}
	if want := []string{"a", "b", "c"}; !slices.Equal(tasks, want) {
		t.Errorf("got %v, want %v", tasks, want)
	}
}

func TestAListEndsWithTheErrorOfALaterPage(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("cursor") {
			answer(http.StatusInternalServerError, `{"detail": "broken"}`)(w, r)
			return
		}
		fmt.Fprint(w, `{"items": [{"name": "a"}], "next_cursor": "next"}`)
	})
	var got []string
	for name, err := range c.TaskNames(t.Context()) {
		got = append(got, fmt.Sprintf("%q %v", name, err))
	}
	if want := []string{`"a" <nil>`, `"" broken`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARefusalIsReturnedAsItsProblem(t *testing.T) {
	want := &apitypes.ProblemDetails{
		Title:  "Unprocessable Entity",
		Status: http.StatusUnprocessableEntity,
		Detail: "the definitions have 1 problem",
		Errors: task.Problems{{Location: "tasks[0].name", Message: "it is missing"}},
	}
	body, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	c := serve(t, answer(want.Status, string(body)))
	_, err = c.Apply(t.Context(), apitypes.Definitions{})
	if got, _ := errors.AsType[*apitypes.ProblemDetails](err); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", err, want)
	}
}

func TestAProxysPageIsNotShown(t *testing.T) {
	messages := map[int]string{
		http.StatusBadGateway: "answered 502 Bad Gateway; is it a taierd?",
		http.StatusOK:         "cannot be read; is it a taierd?",
	}
	for status, message := range messages {
		c := serve(t, answer(status, "<html>Please sign in</html>"))
		_, err := c.Status(t.Context())
		wantError(t, err, message)
		if strings.Contains(err.Error(), "Please sign in") {
			t.Errorf("the error holds the page: %v", err)
		}
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/elsewhere" {
			fmt.Fprint(w, "{}")
			return
		}
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	})
	_, err := c.Kill(t.Context(), apitypes.KillRequest{})
	wantError(t, err, "answered 302 Found")
}

func TestNamesAreEscapedInPaths(t *testing.T) {
	const (
		name    = "a/b ?#%订"
		escaped = "a%2Fb%20%3F%23%25%E8%AE%A2"
	)
	// The server refuses each request, with its path as the message.
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body := fmt.Sprintf(`{"detail": %q}`, r.URL.EscapedPath())
		answer(http.StatusNotFound, body)(w, r)
	})
	ctx := t.Context()

	_, err := c.Why(ctx, name)
	wantError(t, err, "/api/v1/jobs/"+escaped+"/why")
	_, err = c.Diff(ctx, name, 1, 2)
	wantError(t, err, "/api/v1/tasks/"+escaped+"/diff")
	_, err = c.PauseBackfill(ctx, name)
	wantError(t, err, "/api/v1/backfills/"+escaped+"/pause")
	_, err = c.RevokeToken(ctx, name)
	wantError(t, err, "/api/v1/tokens/"+escaped)
	_, err = c.OpenReport(ctx, name, nil, nil)
	wantError(t, err, "/api/v1/reports/"+escaped)
}

func TestALogComesWithItsNextOffset(t *testing.T) {
	c := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(apitypes.NextOffsetHeader, "42")
		fmt.Fprint(w, r.URL)
	})
	chunk, err := c.AttemptLog(t.Context(), 7, 2, LogQuery{Offset: 10, Tail: new(uint(0))})
	const want = "/api/v1/jobs/7/log?attempt=2&offset=10&tail=0"
	if err != nil || string(chunk.Text) != want || chunk.NextOffset != 42 {
		t.Errorf("got %q up to %d and %v, want %q up to 42", chunk.Text, chunk.NextOffset, err, want)
	}
}

func TestAReportThatIsCutShortEndsWithAnError(t *testing.T) {
	cases := map[string][]string{
		`[]`:                   nil,
		`[{"n": 1}, {"n": 2}]`: {"1", "2"},
		`[{"n": 1}, {"n"`:      {"1", "error"},
		`[{"n": 1}`:            {"1", "error"},
		``:                     {"error"},
	}
	for body, want := range cases {
		c := serve(t, answer(http.StatusOK, body))
		stream, err := c.OpenReport(t.Context(), "jobs", nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for row, err := range RowsOf[ReportRow](stream) {
			if err != nil {
				got = append(got, "error")
			} else {
				got = append(got, string(row["n"]))
			}
		}
		stream.Close()
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", body, got, want)
		}
	}
}

func TestShadowModeIsReportedOnce(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(apitypes.ShadowHeader, "true")
		fmt.Fprint(w, "{}")
	}))
	defer server.Close()
	calls := 0
	c := New(Config{URL: server.URL, OnShadow: func() { calls++ }})
	for range 2 {
		if _, err := c.Status(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if calls != 1 {
		t.Errorf("it was reported %d times", calls)
	}
}

func TestWhichCertificatesAreTrusted(t *testing.T) {
	server := httptest.NewUnstartedServer(answer(http.StatusOK, "{}"))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // refused handshakes are expected
	server.StartTLS()
	defer server.Close()
	own := x509.NewCertPool()
	own.AddCert(server.Certificate())
	empty := x509.NewCertPool()

	cases := []struct {
		name      string
		config    Config
		hostName  string // the name by which the client knows the server, if not its address
		wantError string
	}{
		{name: "its authority", config: Config{Authorities: own}},
		{name: "an unknown authority", config: Config{Authorities: empty}, wantError: "--server-ca names its authority"},
		{name: "another host's", config: Config{Authorities: own}, hostName: "other.test", wantError: "is not trusted"},
		{name: "pinned, for another host", config: Config{PinnedCertificate: own}, hostName: "other.test"},
		{name: "not the pinned one", config: Config{PinnedCertificate: empty, Authorities: own}, wantError: "unknown authority"},
	}
	for _, test := range cases {
		t.Run(test.name, func(t *testing.T) {
			test.config.URL = server.URL
			c := New(test.config)
			tlsConfigOf(c).ServerName = test.hostName
			_, err := c.Status(t.Context())
			if test.wantError != "" {
				wantError(t, err, test.wantError)
			} else if err != nil {
				t.Error(err)
			}
		})
	}

	t.Run("plain HTTP", func(t *testing.T) {
		c := New(Config{URL: strings.Replace(server.URL, "https:", "http:", 1)})
		_, err := c.Status(t.Context())
		wantError(t, err, "wants TLS")
	})
}

func tlsConfigOf(c *Client) *tls.Config { return c.http.Transport.(*http.Transport).TLSClientConfig }
