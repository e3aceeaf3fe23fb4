// Package taierapi answers Taier's operations routes, for scripts that were written against them.
package taierapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"taierd/internal/access"
	"taierd/internal/ops"
	"taierd/internal/reader"
	"taierd/internal/refusal"
	"taierd/internal/store"
	"taierd/internal/taskfile"
)

// Prefix starts every route.
const Prefix = "/taier/api/"

// Server translates for one node.
type Server struct {
	reader.Source
	Ops     *ops.Ops
	Version string
	Wake    func() // says that there is new work
	Log     *slog.Logger
}

// code is the envelope's. The HTTP status is always 200, as Taier's is.
type code int

const (
	notLoggedIn   code = 0
	success       code = 1
	noPermission  code = 3
	unknownError  code = 10
	serverError   code = 11
	badParameters code = 13
	nameExists    code = 14
	noSuchTask    code = 250
)

type failure struct {
	code code
	error
}

func fail(c code, format string, args ...any) error { return failure{c, fmt.Errorf(format, args...)} }

type envelope struct {
	Code    code            `json:"code"`
	Message *string         `json:"message"`
	Data    json.RawMessage `json:"data"`
	Space   int             `json:"space"`
	Success bool            `json:"success"`
	Version string          `json:"version"`
}

// call is one request.
type call struct {
	*Server
	*catalog
	caller access.Caller
	// reader shows only what the caller may see.
	reader reader.Reader
}

type route struct {
	action access.Action
	bodies Bodies
	answer func(*call, context.Context, []byte) (json.RawMessage, error)
}

// Bodies are the Go types of a route's JSON: its request, and the data within its answer's envelope.
type Bodies struct{ Request, Data reflect.Type }

// Routes returns the bodies of each route, by its path. No OpenAPI document describes these
// routes, so this is how a test sees that a released field is still there.
func Routes() map[string]Bodies {
	all := map[string]Bodies{}
	for path, route := range routes {
		all[Prefix+path] = route.bodies
	}
	return all
}

func to[In, Out any](action access.Action, handle func(*call, context.Context, In) (Out, error)) route {
	bodies := Bodies{Request: reflect.TypeFor[In](), Data: reflect.TypeFor[Out]()}
	return route{action, bodies, func(c *call, ctx context.Context, body []byte) (json.RawMessage, error) {
		var in In
		if err := json.Unmarshal(body, &in); err != nil && len(body) > 0 {
			if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
				return nil, fail(badParameters, "%s cannot be a JSON %s", wrong.Field, wrong.Value)
			}
			return nil, fail(badParameters, "the body is not the JSON object that this route takes: %.200v", err)
		}
		out, err := handle(c, ctx, in)
		if err != nil {
			return nil, err
		}
		return json.Marshal(out)
	}}
}

var routes = map[string]route{
	"scheduleTaskShade/queryTasks":          to(access.Read, (*call).queryTasks),
	"task/frozenTask":                       to(access.Freeze, (*call).frozenTask),
	"scheduleJob/queryJobs":                 to(access.Read, (*call).queryJobs),
	"scheduleJob/queryJobsStatusStatistics": to(access.Read, (*call).statistics),
	"scheduleJobJob/displayOffSpring":       to(access.Read, (*call).displayOffSpring),
	"action/restartJob":                     to(access.Rerun, (*call).restartJob),
	"action/batchStopJobs":                  to(access.Kill, (*call).batchStopJobs),
	"action/stopFillDataJobs":               to(access.KillBackfill, (*call).stopFillDataJobs),
	"action/status":                         to(access.Read, (*call).status),
	"action/queryJobLog":                    to(access.Read, (*call).queryJobLog),
	"fill/fillData":                         to(access.Backfill, (*call).fillData),
	"fill/queryFillDataList":                to(access.Read, (*call).queryFillDataList),
	"fill/queryFillDataJobList":             to(access.Read, (*call).queryFillDataJobList),
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, err := s.answer(w, r)
	e := envelope{Code: success, Data: data, Success: err == nil, Version: s.Version}
	if err != nil {
		f := s.explain(err)
		e.Code, e.Message = f.code, new(f.Error())
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(e)
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) (json.RawMessage, error) {
	ctx := r.Context()
	token, given := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if cookie, err := r.Cookie("token"); !given && err == nil {
		token = cookie.Value
	}
	caller, err := s.Store.Authenticate(ctx, access.ByToken, token)
	route, known := routes[strings.TrimPrefix(r.URL.Path, Prefix)]
	switch {
	case err != nil:
		return nil, err
	case caller == nil:
		return nil, fail(notLoggedIn, "give a token from `taierd token create` as the cookie token; Taier's login is not supported")
	case !known:
		return nil, fail(unknownError, "this route is not supported; these are, below %s: %s", Prefix, strings.Join(slices.Sorted(maps.Keys(routes)), ", "))
	case r.Method != http.MethodPost:
		return nil, fail(badParameters, "this route takes POST")
	case !caller.Role.May(route.action):
		return nil, caller.Authorize(route.action)
	case !given && r.Header.Get("Origin") != "":
		return nil, fail(noPermission, "a page in a browser must give its token as the header Authorization, not as a cookie")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, taskfile.MaxFileBytes))
	if err != nil {
		return nil, fail(badParameters, "the body is cut short, or larger than 64 MiB, which is the limit")
	}
	if route.action != access.Read {
		defer s.Wake()
	}
	return route.answer(&call{Server: s, caller: *caller, reader: s.For(*caller)}, ctx, body)
}

func (s *Server) explain(err error) failure {
	if f, ok := errors.AsType[failure](err); ok {
		return f
	} else if refusal.Is[refusal.Forbidden](err) {
		return failure{noPermission, err}
	} else if refusal.Is[refusal.Invalid](err) || store.BadText(err) {
		return failure{badParameters, err}
	} else if refusal.Is[refusal.NotFound](err) || refusal.Is[refusal.Conflict](err) {
		return failure{unknownError, err}
	}
	s.Log.Error("a request failed", "error", err)
	return failure{serverError, errors.New("the request failed; the server's log says why")}
}
