package api

import (
	"net/http"
	"slices"
	"strings"

	"taierd/internal/apitypes"
)

// gates keep each kind of request from starving the others. The store has 8 connections for
// requests, and the four kinds that may hold one for long take 6, so a kill always finds one.
type gates struct {
	reports, plans, applies, reruns, logs, urgent, others *gate
}

func newGates() *gates {
	return &gates{
		reports: newGate("reports", 2),
		plans:   newGate("plans and exports", 1),
		applies: newGate("applies", 1),
		reruns:  newGate("reruns and backfills", 2),
		logs:    newGate("logs", 4),
		urgent:  newGate("actions", 8),
		others:  newGate("requests", 16),
	}
}

// of returns the gate of a request, or nil for one that mostly sleeps.
func (g *gates) of(r *http.Request) *gate {
	path, isOurs := strings.CutPrefix(r.URL.Path, apitypes.Prefix)
	changes := isOurs && r.Method != http.MethodGet
	switch last := path[strings.LastIndex(path, "/")+1:]; {
	case strings.HasPrefix(path, "/debug/") || changes && path == "/builds":
		return nil
	case strings.HasPrefix(path, "/reports/"):
		return g.reports
	case path == "/plan" || path == "/export":
		return g.plans
	case changes && slices.Contains([]string{"apply", "rollback", "freeze", "unfreeze"}, last):
		return g.applies
	case changes && (last == "pause" || last == "kill"):
		return g.urgent
	case changes && (strings.HasPrefix(path, "/backfills") || slices.Contains([]string{"rerun", "mark-success", "purge"}, last)):
		return g.reruns
	case changes || path == "/status":
		return g.urgent
	case last == "log" || last == "queryJobLog":
		return g.logs
	}
	return g.others
}

func (g *gates) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gate := g.of(r); gate != nil {
			gate.pass(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
