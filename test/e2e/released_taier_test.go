package e2e_test

import (
	"net/http"
	"slices"

	"taierd/internal/taierapi"
)

// addTaierRoutes takes the fields from the handlers' types, and asks the node which methods reach those handlers.
func (s surface) addTaierRoutes(n *node) {
	methods := []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodDelete}
	for path, bodies := range taierapi.Routes() {
		names := slices.Concat(takenNames("body", bodies.Request), sentNames("data", bodies.Data))
		for _, method := range methods {
			if reachesTaierHandler(n, method, path) {
				s[method+" "+path] = names
			}
		}
	}

	const path = "/taier/api/action/status"
	success := n.request(n.token(), http.MethodPost, path, `{"jobId": "1"}`)
	s["taier envelope of a success"] = topLevelNames(n, success.body)
	refusal := n.request("", http.MethodPost, path, `{}`)
	s["taier envelope of a refusal"] = topLevelNames(n, refusal.body)
}

// reachesTaierHandler cannot go by the HTTP status, which is always 200. But only
// a handler reads the body, so only a handler answers broken JSON in another way.
func reachesTaierHandler(n *node, method, path string) bool {
	toBroken := n.request(n.token(), method, path, `{`)
	toWhole := n.request(n.token(), method, path, `{}`)
	return toBroken.body != toWhole.body
}
