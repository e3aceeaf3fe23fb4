package api

import (
	"context"
	"net/http"
	"strings"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/reader"
)

// authentication is whose a request is, and by which credential.
type authentication struct {
	caller access.Caller
	shown  access.Credential
	text   string // of the credential
}

type authenticationKey struct{}

// authenticationOf gives a request that has shown nothing a caller who may do nothing.
func authenticationOf(ctx context.Context) authentication {
	found, _ := ctx.Value(authenticationKey{}).(authentication)
	return found
}

func callerOf(ctx context.Context) access.Caller { return authenticationOf(ctx).caller }

// reader shows only what the caller may see. Every route that shows a task or a log reads through it.
func (s *Server) reader(ctx context.Context) reader.Reader { return s.For(callerOf(ctx)) }

// consoleHeader must come with a cookie's changes. No other site can have a browser send it, since we allow none to.
const consoleHeader = "Taierd-Console"

func (s *Server) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == apitypes.Prefix+openAPIPath {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		if isSignOn(r) {
			next.ServeHTTP(w, r)
			return
		}
		found, err := s.identify(r)
		if err != nil {
			writeProblem(w, s.problemOf(err))
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), authenticationKey{}, found)))
	})
}

func (s *Server) identify(r *http.Request) (authentication, error) {
	shown, text, err := s.credentialOf(r)
	if err != nil {
		return authentication{}, err
	}
	caller, err := s.Auth.Authenticate(r, shown, text)
	return authentication{caller: caller, shown: shown, text: text}, err
}

func (s *Server) credentialOf(r *http.Request) (_ access.Credential, text string, _ error) {
	header := strings.Fields(r.Header.Get("Authorization"))
	cookie, noCookie := r.Cookie(s.cookie().Name)
	signsIn := r.Method == http.MethodPost && r.URL.Path == apitypes.Prefix+signInPath
	switch {
	case len(header) == 2 && strings.EqualFold(header[0], "Bearer"):
		return access.ByToken, header[1], nil
	case len(header) == 2 && header[0] == "Link" && signsIn:
		return access.ByLink, header[1], nil
	case len(header) > 0 || noCookie != nil:
		return 0, "", problem(http.StatusUnauthorized, "a token is needed, as the header Authorization: Bearer TOKEN")
	case r.Method != http.MethodGet && r.Header.Get(consoleHeader) == "":
		return 0, "", problem(http.StatusForbidden, "a change that is signed by a cookie must come from the console")
	}
	return access.ByCookie, cookie.Value, nil
}
