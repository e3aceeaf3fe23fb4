//go:build engines

package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// slowSparkApp is the application whose driver runs until the test ends it. Any other finishes at once.
const slowSparkApp = "/slow.py"

// standInSparkMaster answers as the REST API of a standalone master does.
type standInSparkMaster struct {
	url             string
	slowSubmissions atomic.Int32
	slowFinished    atomic.Bool
	kills           atomic.Int32
}

func newStandInSparkMaster(t *testing.T) *standInSparkMaster {
	master := &standInSparkMaster{}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/submissions/create", master.create)
	routes.HandleFunc("GET /v1/submissions/status/{driver}", master.status)
	routes.HandleFunc("POST /v1/submissions/kill/{driver}", master.kill)
	listener := httptest.NewServer(routes)
	t.Cleanup(listener.Close)
	master.url = listener.URL
	return master
}

func (m *standInSparkMaster) create(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	driver := "driver-quick"
	if strings.Contains(string(body), slowSparkApp) {
		driver = "driver-slow"
		m.slowSubmissions.Add(1)
	}
	fmt.Fprintf(w, `{"success": true, "submissionId": %q}`, driver)
}

func (m *standInSparkMaster) status(w http.ResponseWriter, r *http.Request) {
	state := "FINISHED"
	if r.PathValue("driver") == "driver-slow" && !m.slowFinished.Load() {
		state = "RUNNING"
	}
	fmt.Fprintf(w, `{"success": true, "driverState": %q}`, state)
}

func (m *standInSparkMaster) kill(w http.ResponseWriter, _ *http.Request) {
	m.kills.Add(1)
	m.slowFinished.Store(true)
	fmt.Fprint(w, `{"success": true}`)
}
