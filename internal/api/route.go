package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"taierd/internal/access"
)

// router is what routes are added to.
type router struct {
	*Server
	api huma.API
}

// operation describes a route, given as "GET /jobs". Every route but those of signing on comes through here,
// so none lacks an action.
// The caller's right to it is checked before a body is read.
func operation(id, route string, action access.Action, summary string) huma.Operation {
	method, path, _ := strings.Cut(route, " ")
	authorize := func(ctx huma.Context, next func(huma.Context)) {
		if err := callerOf(ctx.Context()).Authorize(action); err != nil {
			_, w := humachi.Unwrap(ctx)
			writeProblem(w, problem(http.StatusForbidden, err.Error()))
			return
		}
		next(ctx)
	}
	return huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary,
		Description: fmt.Sprintf("Needs the role %s.", action.LeastRole()),
		Middlewares: huma.Middlewares{authorize},
	}
}

// answering gives an operation another status than 200.
func answering(status int, op huma.Operation) huma.Operation {
	op.DefaultStatus = status
	return op
}

// body is a request, or an answer, with nothing but a body.
type body[T any] struct{ Body T }

// NamePath is the part of a route that names a task, a queue, a backfill, a token, a person or a report.
type NamePath struct {
	Name string `path:"name"`
}

// route is plainRoute, but one that may change something then wakes the dealer and the trigger.
func route[In, Out any](r router, op huma.Operation, handle func(context.Context, *In) (Out, error)) {
	plainRoute(r, op, func(ctx context.Context, in *In) (Out, error) {
		if op.Method != http.MethodGet { // after an error too: the commit may have gone through
			defer r.WakeDealer()
			defer r.WakeTrigger()
		}
		return handle(ctx, in)
	})
}

// plainRoute adds one whose answer is JSON, and makes problems of its errors.
func plainRoute[In, Out any](r router, op huma.Operation, handle func(context.Context, *In) (Out, error)) {
	huma.Register(r.api, op, func(ctx context.Context, in *In) (*body[Out], error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, r.problemOf(err)
		}
		return &body[Out]{Body: out}, nil
	})
}

// actionRoute adds one that passes its body to a function of package ops.
func actionRoute[In, Out any](r router, op huma.Operation, act func(context.Context, access.Caller, In) (Out, error)) {
	route(r, op, func(ctx context.Context, in *body[In]) (Out, error) { return act(ctx, callerOf(ctx), in.Body) })
}

// namedActionRoute adds one that passes the name in its path to a function of package ops.
func namedActionRoute[Out any](r router, op huma.Operation, act func(context.Context, access.Caller, string) (Out, error)) {
	route(r, op, func(ctx context.Context, in *NamePath) (Out, error) { return act(ctx, callerOf(ctx), in.Name) })
}
