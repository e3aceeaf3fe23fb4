package api

import (
	"context"
	"net/http"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/store"
	"taierd/internal/task"
)

func (r router) addEventRoutes() {
	send := operation("send-event", "POST /events", access.SendEvent, "Record an event, for the jobs that wait for it")
	plainRoute(r, answering(http.StatusCreated, send), r.sendEvent)
	route(r, operation("list-events", "GET /events", access.Read, "List events, the newest first"), r.listEvents)
}

// sendEvent wakes neither the dealer nor the trigger, which would only hold up the job that waits for it.
func (s *Server) sendEvent(ctx context.Context, in *body[apitypes.EventRequest]) (apitypes.SentEvent, error) {
	defer s.WakeSensor()
	return s.Ops.SendEvent(ctx, callerOf(ctx), in.Body)
}

type eventsInput struct {
	Paging
	Name string `query:"name" doc:"Only the events of this name."`
}

func (s *Server) listEvents(ctx context.Context, in *eventsInput) (apitypes.Page[apitypes.DataEvent], error) {
	read := func(ctx context.Context, before apitypes.EventID, limit int) ([]apitypes.DataEvent, error) {
		return s.reader(ctx).Events(ctx, store.EventQuery{Name: task.Name(in.Name), Before: before, Limit: limit})
	}
	return paged(ctx, in.Paging, func(e apitypes.DataEvent) apitypes.EventID { return e.ID }, read)
}
