// Package api is the HTTP face. No scheduling rule lives in it.
package api

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"taierd/internal/alert"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/task"
)

// Prefix starts every route that needs a token.
const Prefix = "/api/v1"

// ShadowHeader is on every answer of a shadow cluster.
const ShadowHeader = "Taierd-Shadow"

const openAPIPath = "/openapi.json"

// Server answers for one node.
type Server struct {
	Store   *store.Store
	Secrets *secret.Vault
	Node    *task.Node
	Keep    store.Retention
	Version string

	Forecaster *alert.Forecaster
	Sender     *alert.Sender
	Metrics    http.Handler
	// Console answers for the paths that are not ours, or passes them on.
	Console func(otherwise http.Handler) http.Handler
	// Taier answers below /taier, and checks tokens itself.
	Taier http.Handler
	URL   string // where people reach it
	// Ready returns why the node cannot work, or nil.
	Ready func() error
	// WakeTrigger and WakeDealer say that there is new work.
	WakeTrigger, WakeDealer func()
	Log                     *slog.Logger
}

// Handler returns every route.
func (s *Server) Handler() http.Handler {
	root := chi.NewRouter()
	root.Use(requireText)
	if s.Store.Shadow() {
		root.Use(middleware.SetHeader(ShadowHeader, "true"))
	}
	root.NotFound(s.Console(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		problem(http.StatusNotFound, "there is no such route; "+Prefix+openAPIPath+" lists them").write(w)
	})).ServeHTTP)
	root.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
		problem(http.StatusMethodNotAllowed, "this route does not take "+r.Method).write(w)
	})
	root.Get("/healthz", answerOK)
	root.Get("/readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := s.Ready(); err != nil {
			problem(http.StatusServiceUnavailable, err.Error()).write(w)
			return
		}
		answerOK(w, r)
	})
	root.With(s.authenticate).Method(http.MethodGet, "/metrics", s.Metrics)
	gates := newGates()
	root.With(gates.admit).Handle("/taier/*", s.Taier)
	root.Route(Prefix, func(router chi.Router) {
		router.Use(s.authenticate, gates.admit)
		config := huma.DefaultConfig("taierd", s.Version)
		// The docs page would load scripts from the internet, and the hooks add $schema to every answer.
		config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
		config.RejectUnknownQueryParameters = true // a misspelt filter would widen a list
		config.Servers = []*huma.Server{{URL: Prefix}}
		config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
		config.Security = []map[string][]string{{"token": {}}}
		config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
		config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[task.Partitions](), reflect.TypeFor[partitionsSchema]())
		api := humachi.New(router, config)
		s.clusterRoutes(api)
		s.taskRoutes(api)
		s.jobRoutes(api)
		s.stageRoutes(api)
		s.actionRoutes(api)
		s.backfillRoutes(api)
		s.forecastRoutes(api)
		s.overviewRoutes(api)
		s.reportRoutes(api)
		s.signInRoutes(api)
		s.tokenRoutes(api)
		s.profileRoute(api)
	})
	return root
}

// schemaName renames the types whose own names mean little without their packages.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, hint)
	return cmp.Or(map[string]string{"Problem": "ValidationError", "Slots": "FireTimes", "Set": "TaskSet", "Shape": "Stage", "Summary": "StageProgress"}[name], name)
}

func answerOK(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = w.Write([]byte("ok\n"))
}

// isText reports whether PostgreSQL can take s.
func isText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

func requireText(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if query, err := url.QueryUnescape(r.URL.RawQuery); err != nil || !isText(query) || !isText(r.URL.Path) {
			problem(http.StatusBadRequest, "the URL must be percent-encoded UTF-8, with no NUL").write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// body is an answer with nothing but a body.
type body[T any] struct{ Body T }

// route registers a handler, and makes problems of its errors.
func route[In, Out any](s *Server, api huma.API, op huma.Operation, handle func(context.Context, *In) (Out, error)) {
	huma.Register(api, op, func(ctx context.Context, in *In) (*body[Out], error) {
		if op.Method != http.MethodGet { // after an error too: the commit may have gone through
			defer s.WakeDealer()
			defer s.WakeTrigger()
		}
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.explain(err)
		}
		return &body[Out]{out}, nil
	})
}
