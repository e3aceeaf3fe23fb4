package api

import (
	"context"
	"net/http"
	"net/http/pprof"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"taierd/internal/access"
)

type profileInput struct {
	Name    string `path:"name" enum:"profile,heap,allocs,goroutine,trace"`
	Seconds int    `query:"seconds" minimum:"1" maximum:"600" doc:"For profile, which is of the CPU, and trace."`
	Debug   int    `query:"debug" doc:"1 or 2 answers in text."`
}

func (r router) addProfileRoute() {
	op := operation("pprof", "GET /debug/pprof/{name}", access.Profile, "A profile of this node, for go tool pprof")
	huma.Register(r.api, op, func(_ context.Context, in *profileInput) (*huma.StreamResponse, error) {
		stream := func(ctx huma.Context) {
			request, w := humachi.Unwrap(ctx)
			profileHandler(in.Name).ServeHTTP(w, request)
		}
		return &huma.StreamResponse{Body: stream}, nil
	})
}

func profileHandler(name string) http.Handler {
	switch name {
	case "profile":
		return http.HandlerFunc(pprof.Profile)
	case "trace":
		return http.HandlerFunc(pprof.Trace)
	}
	return pprof.Handler(name)
}
