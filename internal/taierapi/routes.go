package taierapi

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"reflect"

	"taierd/internal/access"
)

// Prefix starts every route.
const Prefix = "/taier/api/"

// routes has each handler by its path. A handler is named after Taier's.
var routes = map[string]route{
	"scheduleTaskShade/queryTasks":          newRoute(access.Read, (*call).queryTasks),
	"task/frozenTask":                       newRoute(access.Freeze, (*call).frozenTask),
	"scheduleJob/queryJobs":                 newRoute(access.Read, (*call).queryJobs),
	"scheduleJob/queryJobsStatusStatistics": newRoute(access.Read, (*call).queryJobsStatusStatistics),
	"scheduleJobJob/displayOffSpring":       newRoute(access.Read, (*call).displayOffSpring),
	"action/restartJob":                     newRoute(access.Rerun, (*call).restartJob).withParameters(),
	"action/batchStopJobs":                  newRoute(access.Kill, (*call).batchStopJobs).withParameters(),
	"action/stopFillDataJobs":               newRoute(access.KillBackfill, (*call).stopFillDataJobs).withParameters(),
	"action/status":                         newRoute(access.Read, (*call).status).withParameters(),
	"action/queryJobLog":                    newRoute(access.Read, (*call).queryJobLog),
	"fill/fillData":                         newRoute(access.Backfill, (*call).fillData),
	"fill/queryFillDataList":                newRoute(access.Read, (*call).queryFillDataList),
	"fill/queryFillDataJobList":             newRoute(access.Read, (*call).queryFillDataJobList),
}

type route struct {
	action access.Action // what the caller's role must allow
	bodies Bodies
	handle func(*call, context.Context, []byte, url.Values) (json.RawMessage, error)
	// takesParameters says that Taier also reads this request from the query, or from a form.
	takesParameters bool
}

func (r route) withParameters() route {
	r.takesParameters = true
	return r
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

// newRoute wraps a typed handler in the decoding of its request and the encoding of its data.
func newRoute[Request, Data any](action access.Action, handler func(*call, context.Context, Request) (Data, error)) route {
	return route{
		action: action,
		bodies: Bodies{Request: reflect.TypeFor[Request](), Data: reflect.TypeFor[Data]()},
		handle: func(c *call, ctx context.Context, body []byte, parameters url.Values) (json.RawMessage, error) {
			request, err := decode[Request](body)
			if err != nil {
				return nil, err
			}
			request, err = addParameters(request, body, parameters)
			if err != nil {
				return nil, err
			}
			data, err := handler(c, ctx, request)
			if err != nil {
				return nil, err
			}
			return json.Marshal(data)
		},
	}
}

// decode reads a request, and takes an empty body for {}. For a body that is not an object, the error
// prints the request's type. It lists the fields if that type is an alias of a struct, as most are here.
func decode[Request any](body []byte) (Request, error) {
	var request Request
	if len(body) == 0 {
		return request, nil
	}
	err := json.Unmarshal(body, &request)
	if err == nil {
		return request, nil
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		return request, fail(badParameters, "%s cannot be a JSON %s", wrong.Field, wrong.Value)
	}
	return request, fail(badParameters, "the body is not the JSON object that this route takes: %.200v", err)
}
