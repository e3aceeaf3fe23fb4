// Package taierapi answers Taier's operations routes, for scripts that were written against them.
// It only translates: the actions themselves are in package ops.
package taierapi

import (
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"taierd/internal/access"
	"taierd/internal/auth"
	"taierd/internal/ops"
	"taierd/internal/reader"
	"taierd/internal/refusal"
	"taierd/internal/taskfile"
)

// Server answers the routes on one node.
type Server struct {
	reader.Source
	Ops     *ops.Ops
	Auth    *auth.Authenticator
	Version string
	Wake    func() // says that there is new work
	Log     *slog.Logger
}

// call is the state of one request.
type call struct {
	*Server
	caller access.Caller
	// reader shows only what the caller may see.
	reader reader.Reader
	// catalog is nil until loadCatalog has run.
	catalog *catalog
}

// envelope wraps every answer. The HTTP status is always 200, as Taier's is.
type envelope struct {
	Code    resultCode      `json:"code"`
	Message *string         `json:"message"`
	Data    json.RawMessage `json:"data"`
	Space   int             `json:"space"`
	Success bool            `json:"success"`
	Version string          `json:"version"`
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, err := s.serve(w, r)
	answer := envelope{Code: success, Data: data, Success: err == nil, Version: s.Version}
	if err != nil {
		failed := s.asFailure(err)
		answer.Code = failed.code
		answer.Message = new(failed.Error())
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

// serve checks a request and runs its route. It returns the data for the envelope.
func (s *Server) serve(w http.ResponseWriter, r *http.Request) (json.RawMessage, error) {
	ctx := r.Context()
	token, inHeader := tokenOf(r)
	caller, err := s.authenticate(r, token)
	if err != nil {
		return nil, err
	}
	route, err := findRoute(r)
	if err != nil {
		return nil, err
	}
	if err := caller.Authorize(route.action); err != nil {
		return nil, err
	}
	// A browser sends its cookies also with a request that another site's page makes.
	if !inHeader && r.Header.Get("Origin") != "" {
		return nil, fail(noPermission, "a page in a browser must give its token as the header Authorization, not as a cookie")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, taskfile.MaxFileBytes))
	if err != nil {
		return nil, fail(badParameters, "the body is cut short, or larger than 64 MiB, which is the limit")
	}
	var parameters url.Values
	if route.takesParameters {
		parameters, body, err = parametersOf(r, body)
		if err != nil {
			return nil, err
		}
	}
	if route.action != access.Read {
		defer s.Wake()
	}
	c := &call{Server: s, caller: caller, reader: s.For(caller)}
	return route.handle(c, ctx, body, parameters)
}

func (s *Server) authenticate(r *http.Request, token string) (access.Caller, error) {
	const advice = "give a token from `taierd token create` as the cookie token; Taier's login is not supported"
	if token == "" {
		return access.Caller{}, fail(notLoggedIn, advice)
	}
	caller, err := s.Auth.Authenticate(r, access.ByToken, token)
	if refusal.Is[refusal.Unauthenticated](err) || refusal.Is[refusal.Throttled](err) {
		return caller, fail(notLoggedIn, "%v; %s", err, advice)
	}
	return caller, err
}

// tokenOf returns a request's bearer token, or else its cookie token, which is where Taier's scripts put it.
func tokenOf(r *http.Request) (token string, inHeader bool) {
	token, inHeader = strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if inHeader {
		return token, true
	}
	if cookie, err := r.Cookie("token"); err == nil {
		token = cookie.Value
	}
	return token, false
}

func findRoute(r *http.Request) (route, error) {
	found, known := routes[strings.TrimPrefix(r.URL.Path, Prefix)]
	if !known {
		supported := strings.Join(slices.Sorted(maps.Keys(routes)), ", ")
		return route{}, fail(unknownError, "this route is not supported; these are, below %s: %s", Prefix, supported)
	}
	if r.Method != http.MethodPost {
		return route{}, fail(badParameters, "this route takes POST")
	}
	return found, nil
}
