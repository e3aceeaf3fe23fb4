package api

import (
	"context"
	"net/http"

	"taierd/internal/access"
	"taierd/internal/apitypes"
)

func (r router) addActionRoutes() {
	run := operation("run", "POST /jobs", access.Run, "Run a task now, without its parents, and perhaps the tasks below it")
	actionRoute(r, answering(http.StatusCreated, run), r.Ops.Run)
	actionRoute(r, operation("rerun", "POST /rerun", access.Rerun, "Run jobs again"), r.Ops.Rerun)
	actionRoute(r, operation("kill", "POST /kill", access.Kill, "End unfinished jobs"), r.Ops.Kill)
	route(r, operation("mark-success", "POST /jobs/{job}/mark-success", access.MarkSuccess, "Make a job succeeded without running it"),
		r.markSuccess)
	route(r, operation("mark-range", "POST /tasks/{name}/mark-success", access.MarkSuccess,
		"Have a range of a task's scheduled times count as succeeded"), r.markRange)
	route(r, operation("front", "POST /jobs/{job}/front", access.Front, "Move a job to the front of its queue"), r.front)
	route(r, operation("freeze", "POST /freeze", access.Freeze, "Keep tasks' jobs from starting"), r.freeze)
	route(r, operation("unfreeze", "POST /unfreeze", access.Unfreeze, "Undo a freeze, for the jobs to come"), r.unfreeze)
}

type markInput struct {
	JobPath
	Body *apitypes.MarkRequest
}

func (s *Server) markSuccess(ctx context.Context, in *markInput) (apitypes.ActionResult, error) {
	var request apitypes.MarkRequest
	if in.Body != nil {
		request = *in.Body
	}
	return s.Ops.MarkSuccess(ctx, callerOf(ctx), in.Job, request)
}

type markRangeInput struct {
	NamePath
	Body apitypes.MarkRangeRequest
}

func (s *Server) markRange(ctx context.Context, in *markRangeInput) (apitypes.ActionResult, error) {
	return s.Ops.MarkRange(ctx, callerOf(ctx), in.Name, in.Body)
}

func (s *Server) front(ctx context.Context, in *JobPath) (apitypes.ActionResult, error) {
	return s.Ops.Front(ctx, callerOf(ctx), in.Job)
}

func (s *Server) freeze(ctx context.Context, in *body[apitypes.FreezeRequest]) (apitypes.FreezeResult, error) {
	return s.Ops.Freeze(ctx, callerOf(ctx), in.Body.Tasks)
}

func (s *Server) unfreeze(ctx context.Context, in *body[apitypes.FreezeRequest]) (apitypes.FreezeResult, error) {
	return s.Ops.Unfreeze(ctx, callerOf(ctx), in.Body.Tasks)
}
