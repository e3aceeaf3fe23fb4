package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/reader"
)

// DayPath is the part of a route that names one of the cluster's days.
type DayPath struct {
	Day cycle.DayRef `path:"day" doc:"A date, or today, yesterday or tomorrow."`
}

// dayRoute adds one that passes the day in its path to a method of the caller's reader.
func dayRoute[Out any](r router, op huma.Operation, read func(reader.Reader, context.Context, cycle.Day) (Out, error)) {
	route(r, op, func(ctx context.Context, in *DayPath) (none Out, _ error) {
		day, err := r.reader(ctx).FindDay(ctx, in.Day)
		if err != nil {
			return none, err
		}
		return read(r.reader(ctx), ctx, day)
	})
}

func (r router) addDayRoutes() {
	dayRoute(r, operation("get-day", "GET /days/{day}", access.Read, "A day's counts, and its progress beside the usual"),
		reader.Reader.DaySummary)
	dayRoute(r, operation("list-failures", "GET /days/{day}/failures", access.Read, "A day's failures, by root cause"),
		reader.Reader.Failures)
	route(r, operation("get-timeline", "GET /days/{day}/timeline", access.Read, "When each task's jobs waited and ran, or are expected to"),
		r.timeline)
}

type timelineInput struct {
	DayPath
	TaskFilter
	Status   job.Status `query:"status" enum:"waiting,queued,running,retrying,succeeded,failed,upstream_failed,killed,frozen,skipped" doc:"Only the tasks with such a job."`
	FromHour int        `query:"from_hour" minimum:"0" maximum:"23" doc:"Only the jobs scheduled from this hour on."`
	ToHour   int        `query:"to_hour" minimum:"1" maximum:"24" default:"24" doc:"And before this one."`
	Paging
}

func (s *Server) timeline(ctx context.Context, in *timelineInput) (none apitypes.Page[apitypes.Track], _ error) {
	day, err := s.reader(ctx).FindDay(ctx, in.Day)
	if err != nil {
		return none, err
	}
	read := func(ctx context.Context, after string, limit int) ([]apitypes.Track, error) {
		return s.reader(ctx).Timeline(ctx, reader.TimelineQuery{
			Day: day, FromHour: in.FromHour, ToHour: in.ToHour, Task: in.Task, Status: in.Status, After: after, Limit: limit,
		})
	}
	return paged(ctx, in.Paging, func(t apitypes.Track) string { return t.Task }, read)
}
