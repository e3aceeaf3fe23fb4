package http

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"taierd/internal/body"
	"taierd/internal/task"
)

func try(t *testing.T, request task.HTTP) (string, error) {
	var log strings.Builder
	work := &body.Work{Body: task.Body{HTTP: &request}, Variables: task.Variables{"K": `a"&/ <b`}, Log: &log, IdempotencyKey: "key"}
	err := send(t.Context(), work)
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
		content, _ := io.ReadAll(r.Body)
		user, _, _ := r.BasicAuth()
		fmt.Fprintf(w, "got %s %s [%s%s%s] %s", r.Method, r.RequestURI, r.Header.Get("X-Key"), user, r.Referer(), content)
	}
}

func TestHTTP(t *testing.T) {
	home, other := httptest.NewServer(http.HandlerFunc(echo)), httptest.NewServer(http.HandlerFunc(echo))
	defer home.Close()
	defer other.Close()
	secret := map[string]string{"X-Key": "${K}"}
	form := map[string]string{"content-type": "application/x-www-form-urlencoded"}
	homeWithUser := strings.Replace(home.URL, "//", "//user:pass@", 1)
	for _, c := range []struct {
		request task.HTTP
		want    string
	}{
		{task.HTTP{Method: "GET", URL: home.URL + "/${K}?q=${K}", Headers: secret},
			`got GET /a%22%26%2F%20%3Cb?q=a%22%26%2F%20%3Cb [a"&/ <b]`},
		{task.HTTP{Method: "POST", URL: home.URL, Body: `{"k": "${K}"}`}, `got POST / [] {"k": "a\"\u0026/ \u003cb"}`},
		{task.HTTP{Method: "PUT", URL: home.URL, Body: "k=${K}", Headers: form}, `got PUT / [] k=a%22%26%2F+%3Cb`},
		{task.HTTP{Method: "GET", URL: home.URL + "/302?to=/here", Headers: secret}, `got GET /here [a"&/ <b`},
		{task.HTTP{Method: "GET", URL: homeWithUser + "/302?to=" + other.URL + "/there", Headers: secret}, "got GET /there [] "},
		{task.HTTP{Method: "POST", URL: home.URL + "/307?to=" + other.URL, Body: "${K}"}, "where its body is not sent"},
		{task.HTTP{Method: "POST", URL: home.URL + "/301?to=/here", Body: "x"}, "would turn its POST into a GET"},
		{task.HTTP{Method: "PUT", URL: home.URL + "/302?to=/login", Body: "x"}, "would turn its PUT into a GET"},
		{task.HTTP{Method: "POST", URL: home.URL + "/303?to=/result", Body: "x"}, "got GET /result"},
		{task.HTTP{Method: "GET", URL: home.URL + "/large"}, "x\n[taierd: the response goes on beyond 64 KiB]\n<nil>"},
	} {
		request, want := c.request, c.want
		request.FollowRedirects = true
		if log, err := try(t, request); !strings.Contains(fmt.Sprint(log, err), want) || len(log) > 65<<10 {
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
		_, err := try(t, request)
		if got := fmt.Sprint(err); !strings.Contains(got, "leads to "+server.URL+"/login; ") || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %v", request.Method, err)
		}
	}
}
