package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/store"
)

// RunRequest names a task to run by hand.
type RunRequest struct {
	Task string `json:"task"`
}

// JobPath is the part of a route that names a job.
type JobPath struct {
	Job string `path:"job" doc:"An id, TASK@DAY or TASK@DAYTHH:MM[:SS]."`
}

func (s *Server) jobRoutes(api huma.API) {
	route(s, api, operation("list-jobs", "GET /jobs", store.Viewer, "List jobs by scheduled time"), s.listJobs)
	route(s, api, answering(http.StatusCreated, operation("run", "POST /jobs", store.Operator, "Run a task now, without its parents")),
		func(ctx context.Context, in *body[RunRequest]) (store.Job, error) {
			return s.Store.AddManualJob(ctx, in.Body.Task, actor(ctx))
		})
	route(s, api, operation("get-job", "GET /jobs/{job}", store.Viewer, "A job, its command and its attempts"),
		func(ctx context.Context, in *struct{ JobPath }) (store.JobDetail, error) {
			detail, err := s.reader(ctx).JobDetail(ctx, in.Job)
			detail.Command = s.Secrets.Mask(detail.Command)
			for name, value := range detail.Params {
				detail.Params[name] = s.Secrets.Mask(value)
			}
			return detail, err
		})
	route(s, api, operation("why", "GET /jobs/{job}/why", store.Viewer, "The root cause of a job's status"), s.why)
	logRoute(s, api, operation("get-log", "GET /jobs/{job}/log", store.Viewer, "An attempt's output"), s.readLog)
}

type jobQuery struct {
	Paging
	TaskFilter
	Day      string  `query:"day" doc:"A day of the cluster's zone, or today, yesterday or tomorrow."`
	Status   string  `query:"status"`
	Backfill string  `query:"backfill"`
	IDs      []int64 `query:"id" maxItems:"1000" doc:"Only these, with commas between."`
}

type jobCursor struct {
	At time.Time
	ID job.ID
}

func (s *Server) listJobs(ctx context.Context, in *jobQuery) (none Page[store.Job], _ error) {
	filter := store.JobQuery{Filter: store.Filter{Task: in.Task, Backfill: in.Backfill}}
	for _, id := range in.IDs {
		filter.IDs = append(filter.IDs, job.ID(id))
	}
	if in.Day != "" {
		filter.Day = &cycle.DayRef{}
		if err := filter.Day.UnmarshalText([]byte(in.Day)); err != nil {
			return none, invalid(err)
		}
	}
	if in.Status != "" {
		if err := filter.Status.UnmarshalText([]byte(in.Status)); err != nil {
			return none, invalid(err)
		}
	}
	return paged(in.Paging, func(j store.Job) jobCursor { return jobCursor{j.ScheduledAt, j.ID} },
		func(after jobCursor, limit int) ([]store.Job, error) {
			filter.AfterTime, filter.AfterID, filter.Limit = after.At, after.ID, limit
			return s.Store.Jobs(ctx, filter)
		})
}
