package api

import (
	"cmp"
	"context"

	"github.com/danielgtaylor/huma/v2"

	"taierd/internal/store"
)

// MarkRequest says why a job is marked successful.
type MarkRequest struct {
	Reason string `json:"reason,omitempty" maxLength:"300"`
}

// FreezeRequest names tasks to freeze or unfreeze.
type FreezeRequest struct {
	Tasks []string `json:"tasks" minItems:"1" doc:"Names, or patterns with * and ?."`
}

func (s *Server) actionRoutes(api huma.API) {
	route(s, api, operation("rerun", "POST /rerun", store.Operator, "Run jobs again"),
		func(ctx context.Context, in *body[store.RerunRequest]) (store.Acted, error) {
			return s.Store.Rerun(ctx, in.Body, actor(ctx))
		})
	route(s, api, operation("kill", "POST /kill", store.Operator, "End unfinished jobs"),
		func(ctx context.Context, in *body[store.KillRequest]) (store.Acted, error) {
			return s.Store.Kill(ctx, in.Body, actor(ctx))
		})
	route(s, api, operation("mark-success", "POST /jobs/{job}/mark-success", store.Operator, "Make a job succeeded without running it"),
		func(ctx context.Context, in *struct {
			JobPath
			Body *MarkRequest
		}) (store.Acted, error) {
			return s.Store.MarkSuccess(ctx, in.Job, cmp.Or(in.Body, &MarkRequest{}).Reason, actor(ctx))
		})
	route(s, api, operation("front", "POST /jobs/{job}/front", store.Operator, "Move a job to the front of its queue"),
		func(ctx context.Context, in *struct{ JobPath }) (store.Acted, error) {
			return s.Store.Front(ctx, in.Job, actor(ctx))
		})
	for _, action := range []struct {
		name, summary string
		frozen        bool
	}{{"freeze", "Keep tasks' jobs from starting", true}, {"unfreeze", "Undo a freeze, for the jobs to come", false}} {
		route(s, api, operation(action.name, "POST /"+action.name, store.Operator, action.summary),
			func(ctx context.Context, in *body[FreezeRequest]) (store.Frozen, error) {
				return s.Store.Freeze(ctx, in.Body.Tasks, action.frozen, actor(ctx))
			})
	}
}
