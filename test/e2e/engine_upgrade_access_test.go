//go:build engines

package e2e_test

import (
	"encoding/json"
	"net/http"
	"strings"
)

// storedCredentials are what the release gave out.
type storedCredentials struct {
	viewer, operator, admin, revoked string
	// nodeToken is the admin token in the first node's data folder.
	nodeToken string
	// cookie is a browser's sign-in to the console.
	cookie *http.Cookie
}

func (u *upgrade) makeCredentials() storedCredentials {
	c := storedCredentials{
		viewer:   u.first.newToken("vic", "viewer"),
		operator: u.first.newToken("olga", "operator"),
		// All that the test does during the upgrade is audited under this name.
		admin:     u.first.newToken("moving_admin", "admin"),
		revoked:   u.first.newToken("gone", "admin"),
		nodeToken: u.first.token(),
	}
	u.first.run("token", "revoke", "gone")

	_, code, _ := strings.Cut(u.first.run("console", "--token", c.viewer), "#")
	request := signInRequest(u.first, http.MethodPost)
	request.Header.Set("Authorization", "Link "+strings.TrimSpace(code))
	response, err := http.DefaultClient.Do(request)
	check(u.t, err)
	defer response.Body.Close()
	if len(response.Cookies()) != 1 {
		u.t.Fatalf("signing in gave %s and the cookies %v", response.Status, response.Cookies())
	}
	c.cookie = response.Cookies()[0]
	return c
}

// expectAccepted checks that each node takes every credential for what it was, and the revoked one for nothing.
func (c storedCredentials) expectAccepted(members ...*member) {
	callers := map[string]string{
		c.viewer:    "vic as viewer",
		c.operator:  "olga as operator",
		c.admin:     "moving_admin as admin",
		c.nodeToken: "admin as admin",
		c.revoked:   "401 Unauthorized",
	}
	for _, m := range members {
		m.t.Helper()
		for token, want := range callers {
			request := signInRequest(m, http.MethodGet)
			request.Header.Set("Authorization", "Bearer "+token)
			if got := whoIsCalling(m, request); got != want {
				m.t.Errorf("%s takes a token for %q, want %q", m.name, got, want)
			}
		}
		request := signInRequest(m, http.MethodGet)
		request.AddCookie(c.cookie)
		if got, want := whoIsCalling(m, request), callers[c.viewer]; got != want {
			m.t.Errorf("%s takes the console's cookie for %q, want %q", m.name, got, want)
		}
	}
}

func signInRequest(m *member, method string) *http.Request {
	request, err := http.NewRequestWithContext(m.t.Context(), method, m.url()+"/api/v1/sign-in", nil)
	check(m.t, err)
	return request
}

// whoIsCalling returns the caller's name and role, or the status of a refusal.
func whoIsCalling(m *member, request *http.Request) string {
	response, err := http.DefaultClient.Do(request)
	check(m.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return response.Status
	}
	var caller struct{ Actor, Role string }
	check(m.t, json.NewDecoder(response.Body).Decode(&caller))
	return caller.Actor + " as " + caller.Role
}
