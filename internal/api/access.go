package api

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"taierd/internal/store"
)

type caller struct {
	*store.Caller
	shown store.Credential
	text  string
}

type callerKey struct{}

func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

func actor(ctx context.Context) store.Actor { return callerOf(ctx).Actor }

// reader returns the store as the caller may see it. Every route that shows a task or a log reads through it.
func (s *Server) reader(ctx context.Context) *store.Store {
	return s.Store.Through(callerOf(ctx).Role.View(s.Secrets.MaskWith))
}

// consoleHeader must come with a cookie's changes. No other site can have a browser send it, since we allow none to.
const consoleHeader = "Taierd-Console"

func (s *Server) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == Prefix+openAPIPath {
			next.ServeHTTP(w, r)
			return
		}
		c, err := s.identify(r)
		if w.Header().Set("Cache-Control", "no-store"); err == nil {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, c)))
			return
		}
		refusal := s.explain(err)
		if refusal.Status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		refusal.write(w)
	})
}

func (s *Server) identify(r *http.Request) (c caller, err error) {
	var unknown string
	header := strings.Fields(r.Header.Get("Authorization"))
	switch cookie, noCookie := r.Cookie(s.cookie().Name); {
	case len(header) == 2 && strings.EqualFold(header[0], "Bearer"):
		c.shown, c.text, unknown = store.ByToken, header[1], "the token is not valid"
	case len(header) == 2 && header[0] == "Link" && r.Method == http.MethodPost && r.URL.Path == Prefix+signInPath:
		c.shown, c.text, unknown = store.ByLink, header[1], "the link has been used, or is over 15 minutes old"
	case len(header) > 0 || noCookie != nil:
		return c, problem(http.StatusUnauthorized, "a token is needed, as the header Authorization: Bearer TOKEN")
	case r.Method != http.MethodGet && r.Header.Get(consoleHeader) == "":
		return c, problem(http.StatusForbidden, "a change that is signed by a cookie must come from the console")
	default:
		c.shown, c.text, unknown = store.ByCookie, cookie.Value, "the sign-in has ended"
	}
	if c.Caller, err = s.Store.Authenticate(r.Context(), c.shown, c.text); err == nil && c.Caller == nil {
		err = problem(http.StatusUnauthorized, unknown)
	}
	return c, err
}

// operation describes a route, given as "GET /jobs". Every route comes through
// here, so none lacks a role, and the role is checked before a body is read.
func operation(id, route string, needs store.Role, summary string) huma.Operation {
	method, path, _ := strings.Cut(route, " ")
	return huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary, Description: fmt.Sprintf("Needs the role %s.", needs),
		Middlewares: huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
			if c := callerOf(ctx.Context()); !c.Role.Covers(needs) {
				_, w := humachi.Unwrap(ctx)
				problem(http.StatusForbidden, fmt.Sprintf("this needs the role %s, and the token %q has the role %s", needs, c.Actor, c.Role)).write(w)
				return
			}
			next(ctx)
		}},
	}
}

func answering(status int, op huma.Operation) huma.Operation {
	op.DefaultStatus = status
	return op
}

// TokenRequest asks for a token.
type TokenRequest struct {
	Name string     `json:"name"`
	Role store.Role `json:"role" doc:"viewer, operator or admin."`
}

// NamePath is the part of a route that names a task, a backfill or a token.
type NamePath struct {
	Name string `path:"name"`
}

func (s *Server) tokenRoutes(api huma.API) {
	route(s, api, operation("list-tokens", "GET /tokens", store.Admin, "List tokens by name"),
		func(ctx context.Context, in *struct{ Paging }) (Page[store.Token], error) {
			return paged(in.Paging, func(t store.Token) string { return t.Name },
				func(after string, limit int) ([]store.Token, error) { return s.Store.Tokens(ctx, after, limit) })
		})
	route(s, api, answering(http.StatusCreated, operation("create-token", "POST /tokens", store.Admin, "Make a token")),
		func(ctx context.Context, in *body[TokenRequest]) (store.NewToken, error) {
			token, err := s.Store.CreateToken(ctx, in.Body.Name, in.Body.Role, actor(ctx))
			s.Secrets.HideTokens(token.Hash()) // the other nodes learn of it with their next renewal
			return token, err
		})
	route(s, api, operation("revoke-token", "DELETE /tokens/{name}", store.Admin, "Revoke a token"),
		func(ctx context.Context, in *struct{ NamePath }) (store.Token, error) {
			return s.Store.RevokeToken(ctx, in.Name, actor(ctx))
		})
}
