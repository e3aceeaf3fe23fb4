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
}

func (s *Server) listTokens(ctx context.Context, in *Paging) (apitypes.Page[apitypes.Token], error) {
	return paged(ctx, *in, func(t apitypes.Token) string { return t.Name }, s.Store.Tokens)
}
