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
	actionRoute(r, operation("hold", "POST /hold", access.Hold, "Keep jobs from starting, and leave them unfinished"), r.Ops.Hold)
	actionRoute(r, operation("release", "POST /release", access.Release, "Let held jobs start"), r.Ops.Release)
	actionRoute(r, operation("freeze", "POST /freeze", access.Freeze, "Keep tasks' jobs from starting"), r.Ops.Freeze)
	actionRoute(r, operation("unfreeze", "POST /unfreeze", access.Unfreeze, "Undo a freeze, for the jobs to come"), r.Ops.Unfreeze)
	route(r, operation("limit-queue", "POST /queues/{name}/limit", access.LimitQueue, "Override a queue's limit"), r.limitQueue)
	namedActionRoute(r, operation("reset-queue", "POST /queues/{name}/reset", access.ResetQueue, "End that override"), r.Ops.ResetQueue)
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

type overrideInput struct {
	NamePath
	Body apitypes.OverrideRequest
}

func (s *Server) limitQueue(ctx context.Context, in *overrideInput) (apitypes.QueueStatus, error) {
	return s.Ops.OverrideQueue(ctx, callerOf(ctx), in.Name, in.Body)
}
