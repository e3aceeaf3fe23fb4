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

func authenticationOf(ctx context.Context) authentication {
	return ctx.Value(authenticationKey{}).(authentication)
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
		found, err := s.identify(r)
		if err != nil {
			answer := s.problemOf(err)
			if answer.Status == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", "Bearer")
			}
			writeProblem(w, answer)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), authenticationKey{}, found)))
	})
}

// unknownCredentials say what is wrong with a credential that is nobody's.
var unknownCredentials = map[access.Credential]string{
	access.ByToken:  "the token is not valid",
	access.ByLink:   "the link has been used, or is over 15 minutes old",
	access.ByCookie: "the sign-in has ended",
}

func (s *Server) identify(r *http.Request) (authentication, error) {
	shown, text, err := s.credentialOf(r)
	if err != nil {
		return authentication{}, err
	}
	caller, err := s.Store.Authenticate(r.Context(), shown, text)
	if err != nil {
		return authentication{}, err
	}
	if caller == nil {
		return authentication{}, problem(http.StatusUnauthorized, unknownCredentials[shown])
	}
	return authentication{caller: *caller, shown: shown, text: text}, nil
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
