package api

import (
	"context"
	"net/http"

	"taierd/internal/access"
	"taierd/internal/apitypes"
)

func (r router) addTokenRoutes() {
	route(r, operation("list-tokens", "GET /tokens", access.ListTokens, "List tokens by name"), r.listTokens)
	create := operation("create-token", "POST /tokens", access.CreateToken, "Make a token")
	actionRoute(r, answering(http.StatusCreated, create), r.Ops.CreateToken)
	namedActionRoute(r, operation("revoke-token", "DELETE /tokens/{name}", access.RevokeToken, "Revoke a token"), r.Ops.RevokeToken)

	route(r, operation("list-sessions", "GET /sessions", access.ListSessions, "List the people who are signed on"), r.listSessions)
	namedActionRoute(r, operation("end-sessions", "DELETE /sessions/{name}", access.EndSessions, "End all of a person's sessions"),
		r.Ops.EndSessions)
}

func (s *Server) listTokens(ctx context.Context, in *Paging) (apitypes.Page[apitypes.Token], error) {
	return paged(ctx, *in, func(t apitypes.Token) string { return t.Name }, s.Store.Tokens)
}

func (s *Server) listSessions(ctx context.Context, in *Paging) (apitypes.Page[apitypes.PersonSessions], error) {
	return paged(ctx, *in, func(p apitypes.PersonSessions) access.Actor { return p.Person }, s.Store.PeopleSignedOn)
}
