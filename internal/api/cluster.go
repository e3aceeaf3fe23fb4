package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"taierd/internal/cycle"
	"taierd/internal/store"
)

// BuildRequest names a day to build.
type BuildRequest struct {
	Day cycle.DayRef `json:"day" doc:"Today or a later day, in the cluster's zone." example:"2027-03-01"`
}

// DrainRequest names a node to drain.
type DrainRequest struct {
	Node    string          `json:"node"`
	Timeout *cycle.Duration `json:"timeout,omitempty" doc:"As in 10m. Jobs that are still running then are interrupted. The default is no limit."`
}

// PurgeRequest asks for old history to be removed now.
type PurgeRequest struct {
	DryRun bool `json:"dry_run,omitempty"`
}

// DayPath is the part of a route that names one of the cluster's days.
type DayPath struct {
	Day cycle.DayRef `path:"day" doc:"A date, or today, yesterday or tomorrow."`
}

func (s *Server) day(ctx context.Context, ref cycle.DayRef) (cycle.Day, error) {
	now, err := s.Store.Now(ctx)
	return ref.On(s.Store.Zone().Day(now)), err
}

// masterWait is how long a build waits for there to be a master.
const masterWait = time.Minute

func (s *Server) clusterRoutes(api huma.API) {
	route(s, api, operation("status", "GET /status", store.Viewer, "The cluster at a glance"),
		func(ctx context.Context, _ *struct{}) (store.Status, error) { return s.Store.Status(ctx) })
	route(s, api, operation("list-builds", "GET /builds", store.Viewer, "List days, the newest first"),
		func(ctx context.Context, in *struct{ Paging }) (Page[store.Build], error) {
			return paged(in.Paging, func(b store.Build) *cycle.Day { return &b.Day },
				func(before *cycle.Day, limit int) ([]store.Build, error) { return s.Store.Builds(ctx, before, limit) })
		})
	dayRoute(s, api, operation("get-build", "GET /builds/{day}", store.Viewer, "How far one day is built"), s.Store.Build)
	route(s, api, operation("build", "POST /builds", store.Operator, "Build a day now, and wait for it"), s.build)
	route(s, api, operation("list-audit", "GET /audit", store.Viewer, "List the changes that people made, the newest first"),
		func(ctx context.Context, in *struct{ Paging }) (Page[store.AuditRow], error) {
			return paged(in.Paging, func(r store.AuditRow) int64 { return r.ID },
				func(before int64, limit int) ([]store.AuditRow, error) { return s.Store.Audit(ctx, before, limit) })
		})
	route(s, api, operation("purge", "POST /purge", store.Admin, "Remove the history that this node's settings do not keep"),
		func(ctx context.Context, in *body[PurgeRequest]) (store.Purged, error) {
			return s.Store.Purge(ctx, store.PurgeRequest{Keep: s.Keep, DryRun: in.Body.DryRun, By: actor(ctx)})
		})
	route(s, api, answering(http.StatusAccepted, operation("drain", "POST /drains", store.Admin, "Have a node finish its jobs, and stop")),
		func(ctx context.Context, in *body[DrainRequest]) (store.NodeStatus, error) {
			return s.Store.Drain(ctx, in.Body.Node, (*time.Duration)(in.Body.Timeout), actor(ctx))
		})
}

func (s *Server) build(ctx context.Context, in *body[BuildRequest]) (store.Build, error) {
	day, err := s.day(ctx, in.Body.Day)
	if err != nil {
		return store.Build{}, err
	}
	revision, err := s.Store.RequestBuild(ctx, day, actor(ctx))
	if s.WakeTrigger(); err != nil {
		return store.Build{}, err
	}
	for led := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		build, err := s.Store.Build(ctx, day)
		if err != nil || build.Status != store.Building && build.Revision >= revision {
			return build, err
		}
		if master, err := s.Store.HasMaster(ctx); err != nil {
			return build, err
		} else if master {
			led = time.Now()
		} else if time.Since(led) > masterWait {
			return build, problem(http.StatusServiceUnavailable,
				"there has been no master for 60 s, so check ZooKeeper; the next master will build "+day.String())
		}
	}
}
