package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"taierd/internal/access"
	"taierd/internal/apitypes"
)

const signInPath = "/sign-in"

// SignInLink puts the code after #, which a browser sends to no server or proxy.
func SignInLink(console, code string) string { return strings.TrimRight(console, "/") + "/#" + code }

func (r router) addSignInRoutes() {
	route(r, operation("get-sign-in", "GET "+signInPath, access.Read, "Who is calling, and the cluster's time"), r.getSignIn)
	huma.Register(r.api, operation("sign-in", "POST "+signInPath, access.Read,
		"Give a browser a cookie that stands for the token, for 7 days"), r.signIn)
	huma.Register(r.api, operation("sign-out", "DELETE "+signInPath, access.Read,
		"Make the caller's cookie, or its session, useless"), r.signOut)

	link := operation("create-sign-in-link", "POST /sign-in-links", access.Read, "Make a link that signs in to the console as the caller")
	route(r, answering(http.StatusCreated, link), r.createLink)
}

func (s *Server) getSignIn(ctx context.Context, _ *struct{}) (apitypes.SignIn, error) {
	now, err := s.Store.Now(ctx)
	zone := s.Store.Zone()
	return apitypes.SignIn{Caller: callerOf(ctx), Now: now, Today: zone.Day(now), Timezone: zone, Shadow: s.Store.Shadow()}, err
}

type cookieAnswer struct {
	Cookie http.Cookie `header:"Set-Cookie"`
}

// cookie returns one that deletes the browser's. It is named for the cluster, since a browser shares cookies between
// the ports of a host.
func (s *Server) cookie() http.Cookie {
	return http.Cookie{
		Name: "taierd_" + s.Store.ClusterID()[:8], Path: apitypes.Prefix, MaxAge: -1,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: strings.HasPrefix(s.URL, "https:"),
	}
}

func (s *Server) signIn(ctx context.Context, _ *struct{}) (*cookieAnswer, error) {
	text, err := s.Ops.SignIn(ctx, callerOf(ctx), authenticationOf(ctx).shown, access.ByCookie)
	if err != nil {
		return nil, s.problemOf(err)
	}
	cookie := s.cookie()
	cookie.Value = text
	cookie.MaxAge = int(access.ByCookie.Lifetime().Seconds())
	return &cookieAnswer{Cookie: cookie}, nil
}

func (s *Server) signOut(ctx context.Context, _ *struct{}) (*cookieAnswer, error) {
	if err := s.Ops.SignOut(ctx, authenticationOf(ctx).text); err != nil {
		return nil, s.problemOf(err)
	}
	return &cookieAnswer{Cookie: s.cookie()}, nil
}

func (s *Server) createLink(ctx context.Context, _ *struct{}) (apitypes.Link, error) {
	code, err := s.Ops.SignIn(ctx, callerOf(ctx), authenticationOf(ctx).shown, access.ByLink)
	return apitypes.Link{URL: SignInLink(s.URL, code)}, err
}
