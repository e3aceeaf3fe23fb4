package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

// RollbackRequest names the version to go back to.
type RollbackRequest struct {
	Version int `json:"version" minimum:"1"`
}

// TaskFilter is the parameter that picks tasks.
type TaskFilter struct {
	Task string `query:"task" doc:"A name, or a pattern with * and ?."`
}

func (s *Server) taskRoutes(api huma.API) {
	route(s, api, operation("list-tasks", "GET /tasks", store.Viewer, "List tasks by name"),
		func(ctx context.Context, in *struct {
			Paging
			TaskFilter
		}) (Page[store.StoredTask], error) {
			return paged(in.Paging, func(t store.StoredTask) string { return t.Name },
				func(after string, limit int) ([]store.StoredTask, error) {
					return s.reader(ctx).Tasks(ctx, in.Task, after, limit)
				})
		})
	route(s, api, operation("get-task", "GET /tasks/{name}", store.Viewer, "A task, its next fire times and its recent days"),
		func(ctx context.Context, in *struct{ NamePath }) (store.TaskDetail, error) {
			return s.reader(ctx).TaskDetail(ctx, in.Name)
		})
	definitionsRoute(s, api, operation("plan", "POST /plan", store.Viewer, "What an apply would do"),
		func(ctx context.Context, d store.Definitions) (store.ApplyPlan, error) {
			return s.reader(ctx).PlanApply(ctx, d)
		})
	definitionsRoute(s, api, operation("apply", "POST /apply", store.Admin, "Store tasks, queues and calendars, all or nothing"),
		func(ctx context.Context, d store.Definitions) (store.Applied, error) {
			applied, err := s.Store.Apply(ctx, d, actor(ctx))
			if led, ledErr := s.Store.HasMaster(ctx); ledErr == nil && !led && !applied.Empty() {
				const warning = "there is no master, so new tasks and new scheduled times get no jobs until there is one"
				applied.Warnings = append(applied.Warnings, task.Problem{Message: warning})
			}
			return applied, err
		})
	route(s, api, operation("list-versions", "GET /tasks/{name}/versions", store.Viewer, "List a task's versions, the newest first"),
		func(ctx context.Context, in *struct {
			NamePath
			Paging
		}) (Page[store.Version], error) {
			return paged(in.Paging, func(v store.Version) int { return v.Version },
				func(before, limit int) ([]store.Version, error) {
					return s.reader(ctx).Versions(ctx, in.Name, before, limit)
				})
		})
	route(s, api, operation("diff", "GET /tasks/{name}/diff", store.Viewer, "Compare two versions of a task"),
		func(ctx context.Context, in *struct {
			NamePath
			From int `query:"from" doc:"The default is the one before to."`
			To   int `query:"to" doc:"The default is the newest."`
		}) (store.Comparison, error) {
			return s.reader(ctx).Compare(ctx, in.Name, in.From, in.To)
		})
	route(s, api, operation("rollback", "POST /tasks/{name}/rollback", store.Admin, "Apply an earlier version of a task as a new one"),
		func(ctx context.Context, in *struct {
			NamePath
			Body RollbackRequest
		}) (store.Applied, error) {
			return s.Store.Rollback(ctx, in.Name, in.Body.Version, s.Node, actor(ctx))
		})
	route(s, api, operation("export", "GET /export", store.Viewer, "Tasks with their queues and calendars, as apply takes them"),
		func(ctx context.Context, in *struct {
			Tasks   []string `query:"task" doc:"Names or patterns, with commas between. The default is all."`
			Version int      `query:"version" doc:"Of one task. The default is the newest."`
		}) (task.Set, error) {
			return s.reader(ctx).Export(ctx, in.Tasks, in.Version)
		})
}

// definitionsRoute reads the body raw: huma's validation would hold it in memory many times over.
func definitionsRoute[Out any](s *Server, api huma.API, op huma.Operation, handle func(context.Context, store.Definitions) (Out, error)) {
	op.MaxBodyBytes, op.BodyReadTimeout = taskfile.MaxFileBytes+1, 5*time.Minute
	op.Middlewares = append(op.Middlewares, func(ctx huma.Context, next func(huma.Context)) {
		if request, _ := humachi.Unwrap(ctx); request.ContentLength > taskfile.MaxFileBytes {
			_ = huma.WriteErr(api, ctx, http.StatusRequestEntityTooLarge, "the request is larger than 64 MiB, which is the limit")
			return
		}
		next(ctx)
	})
	route(s, api, op, func(ctx context.Context, in *struct{ RawBody []byte }) (none Out, _ error) {
		definitions, err := decodeDefinitions(in.RawBody)
		if err != nil {
			return none, err
		}
		definitions.Node = s.Node
		return handle(ctx, definitions)
	})
	schema := api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[store.Definitions](), true, "")
	api.OpenAPI().Paths[op.Path].Post.RequestBody.Content = map[string]*huma.MediaType{"application/json": {Schema: schema}}
}

// decodeDefinitions reads the items one by one, so that it can say where each problem is.
func decodeDefinitions(text []byte) (d store.Definitions, err error) {
	var raw struct {
		Queues, Calendars, Tasks []json.RawMessage
		Prune                    []string
		Commit                   string
		IfRevision               *store.Revision `json:"if_revision"`
	}
	if !utf8.Valid(text) {
		return d, problem(http.StatusBadRequest, "the body is not UTF-8")
	}
	if err := taskfile.CheckRequest(text); err != nil {
		if problems, located := errors.AsType[task.Problems](err); located {
			return d, problems
		}
		return d, invalid(err)
	}
	if err := decodeStrictly(bytes.TrimPrefix(text, []byte("\uFEFF")), &raw); err != nil {
		return d, problem(http.StatusBadRequest, "the body is not a JSON object of tasks, queues and calendars: "+err.Error())
	}
	var problems task.Problems
	d.Queues = decodeEach[task.Queue]("queues", raw.Queues, &problems)
	d.Calendars = decodeEach[task.Calendar]("calendars", raw.Calendars, &problems)
	d.Tasks = decodeEach[task.Task]("tasks", raw.Tasks, &problems)
	d.Prune, d.IfRevision = raw.Prune, raw.IfRevision
	// Only the start of a commit's text is recorded, and tidying all of a huge one would take gigabytes.
	d.Commit = fmt.Sprintf("%.10000s", raw.Commit)
	return d, problems.Err()
}

func decodeEach[T any](section string, raw []json.RawMessage, problems *task.Problems) []T {
	items := make([]T, len(raw))
	for i := range raw {
		err := decodeStrictly(raw[i], &items[i])
		if err == nil {
			continue
		}
		location := task.Location(fmt.Sprintf("%s.%d", section, i))
		if !problems.Add(task.Problem{Location: location, Message: fmt.Sprintf("%.1000v", err)}) {
			break
		}
	}
	return items
}

func decodeStrictly[T any](text []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := cmp.Or(wrong.Field[strings.LastIndex(wrong.Field, ".")+1:], "it")
		if wrong.Type.Kind() == reflect.Slice {
			return fmt.Errorf("%s cannot be a JSON %s: it takes a list", field, wrong.Value)
		}
		return fmt.Errorf("%s cannot be a JSON %s", field, wrong.Value)
	} else if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	if len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return errors.New("more follows its end")
	}
	return nil
}
