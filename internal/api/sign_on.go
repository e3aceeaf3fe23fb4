package api

import (
	"context"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/refusal"
	"taierd/internal/signon"
)

// The routes of single sign-on need no token.
const (
	signOnPath   = "/sign-on"
	startPath    = signOnPath + "/start"
	callbackPath = signOnPath + "/callback"
)

func isSignOn(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path+"/", apitypes.Prefix+signOnPath+"/")
}

type requestKey struct{}

// openOperation is operation for a route that needs no token. Its handler finds the request by requestOf.
func openOperation(id, route, summary string) huma.Operation {
	method, path, _ := strings.Cut(route, " ")
	keepRequest := func(ctx huma.Context, next func(huma.Context)) {
		request, _ := humachi.Unwrap(ctx)
		next(huma.WithValue(ctx, requestKey{}, request))
	}
	return huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary, Description: "Needs no token.",
		Security: []map[string][]string{{}}, Middlewares: huma.Middlewares{keepRequest},
	}
}

func requestOf(ctx context.Context) *http.Request { return ctx.Value(requestKey{}).(*http.Request) }

func (r router) addSignOnRoutes() {
	plainRoute(r, openOperation("get-sign-on", "GET "+signOnPath, "Whether there is single sign-on"), r.getSignOn)
	browserRoute(r, openOperation("start-sign-on", "GET "+startPath, "Send a browser to the provider"), r.startSignOn)
	browserRoute(r, openOperation("finish-sign-on", "GET "+callbackPath, "Take a browser back from the provider"), r.finishSignOn)
	plainRoute(r, openOperation("start-device-sign-on", "POST "+signOnPath+"/device", "Start a sign-on for the command line"),
		r.startDevice)
	plainRoute(r, openOperation("poll-device-sign-on", "POST "+signOnPath+"/device/poll", "Ask whether that has been completed"),
		r.pollDevice)
}

var failurePage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Not signed in · taierd</title>
<link rel="stylesheet" href="/static/base.css">
<div id="sign-in" class="card">
  <h1>You are not signed in</h1>
  <p class="notice bad" role="alert">{{.}}</p>
  <a class="button" href="/">Back to the console</a>
</div>
</html>
`))

// browserRoute adds one that answers with a redirect, or else with a page. It takes any parameters, since providers add their own.
func browserRoute(r router, op huma.Operation, handle func(http.ResponseWriter, *http.Request) (next string, _ error)) {
	op.DefaultStatus = http.StatusFound
	op.Responses = map[string]*huma.Response{"302": {Description: "The next page."}}
	r.api.OpenAPI().AddOperation(&op)
	r.api.Adapter().Handle(&op, func(ctx huma.Context) {
		request, w := humachi.Unwrap(ctx)
		w.Header().Set("Referrer-Policy", "no-referrer")
		next, err := handle(w, request)
		if err == nil {
			http.Redirect(w, request, next, http.StatusFound)
			return
		}
		failure := r.problemOf(err)
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; img-src 'self'; frame-ancestors 'none'")
		w.WriteHeader(failure.Status)
		_ = failurePage.Execute(w, failure.Detail)
	})
}

func (s *Server) publicURL(path string) string { return strings.TrimRight(s.URL, "/") + path }

func (s *Server) provider() (*signon.Provider, error) {
	provider := s.Auth.Provider()
	if provider == nil {
		return nil, refusal.NotFound("this node has no single sign-on, which the setting sign_on sets up; ask an admin for a token")
	}
	return provider, nil
}

func (s *Server) getSignOn(context.Context, *struct{}) (apitypes.SignOn, error) {
	if s.Auth.Provider() == nil {
		return apitypes.SignOn{}, nil
	}
	return apitypes.SignOn{URL: s.publicURL(apitypes.Prefix + startPath)}, nil
}

// attemptCookie returns one that deletes the browser's. Its name holds the attempt's state, so that only the browser
// that began an attempt can finish it, and two tabs can have one each. It is Lax, since it must come back with a redirect
// from another site.
func (s *Server) attemptCookie(state string) http.Cookie {
	cookie := s.cookie()
	cookie.Name += "_" + state
	cookie.Path = apitypes.Prefix + callbackPath
	cookie.SameSite = http.SameSiteLaxMode
	return cookie
}

func (s *Server) startSignOn(w http.ResponseWriter, r *http.Request) (next string, _ error) {
	const timeToSignOn, longestPage = 15 * time.Minute, 1000
	provider, err := s.provider()
	if err != nil {
		return "", err
	}
	next, attempt, err := provider.Start(r.Context(), s.publicURL(apitypes.Prefix+callbackPath))
	if err != nil {
		return "", err
	}
	kept := url.Values{"nonce": {attempt.Nonce}, "verifier": {attempt.Verifier}}
	if page := r.URL.Query().Get("to"); len(page) <= longestPage {
		kept.Set("to", page)
	}
	cookie := s.attemptCookie(attempt.State)
	cookie.Value = kept.Encode()
	cookie.MaxAge = int(timeToSignOn.Seconds())
	http.SetCookie(w, &cookie)
	return next, nil
}

func (s *Server) finishSignOn(w http.ResponseWriter, r *http.Request) (next string, _ error) {
	provider, err := s.provider()
	if err != nil {
		return "", err
	}
	var session apitypes.NewSession
	var page string
	err = s.Auth.Throttle.Check(r, "", func() error {
		answer := r.URL.Query()
		var attempt signon.Attempt
		if attempt, page, err = s.takeAttempt(w, r, answer.Get("state")); err != nil {
			return err
		}
		if answer.Has("error") {
			return signon.Refused(answer.Get("error"), answer.Get("error_description"))
		}
		person, err := provider.Finish(r.Context(), s.publicURL(apitypes.Prefix+callbackPath), attempt, answer.Get("code"))
		if err != nil {
			return err
		}
		session, err = s.admit(r.Context(), provider, person, access.ByCookie)
		return err
	})
	if err != nil {
		return "", err
	}

	cookie := s.cookie()
	cookie.Value = session.Text
	cookie.MaxAge = int(time.Duration(provider.Session).Seconds())
	http.SetCookie(w, &cookie)
	// After the console's own address and a slash, no text can lead to another site.
	return s.publicURL("/" + strings.TrimPrefix(page, "/")), nil
}

// admit logs a refusal, which leaves no row in the audit.
func (s *Server) admit(
	ctx context.Context, provider *signon.Provider, person access.Person, wanted access.Credential,
) (apitypes.NewSession, error) {
	session, err := s.Ops.SignOn(ctx, person, provider.Rules, time.Duration(provider.Session), wanted)
	if refusal.Is[refusal.Forbidden](err) {
		s.Log.Warn("a sign-on was refused", "cause", err)
	}
	return session, err
}

// takeAttempt also returns the page of the console that the person has asked for.
func (s *Server) takeAttempt(w http.ResponseWriter, r *http.Request, state string) (_ signon.Attempt, page string, _ error) {
	deletion := s.attemptCookie(state)
	var kept url.Values
	if cookie, err := r.Cookie(deletion.Name); err == nil {
		kept, _ = url.ParseQuery(cookie.Value)
		http.SetCookie(w, &deletion)
	}
	attempt := signon.Attempt{State: state, Nonce: kept.Get("nonce"), Verifier: kept.Get("verifier")}
	if attempt.Nonce == "" {
		return attempt, "", refusal.Unauthenticated("this browser has not begun that sign-on in the last 15 minutes, " +
			"or began it at another address than " + s.URL)
	}
	return attempt, kept.Get("to"), nil
}

func (s *Server) startDevice(ctx context.Context, _ *struct{}) (started apitypes.DeviceSignOn, _ error) {
	provider, err := s.provider()
	if err != nil {
		return started, err
	}
	if err := s.Auth.Throttle.AllowStart(requestOf(ctx)); err != nil {
		return started, err
	}
	return provider.StartDevice(ctx)
}

func (s *Server) pollDevice(ctx context.Context, in *body[apitypes.DevicePoll]) (answer apitypes.DeviceAnswer, _ error) {
	provider, err := s.provider()
	if err != nil {
		return answer, err
	}
	var person *access.Person
	err = s.Auth.Throttle.Check(requestOf(ctx), "", func() (err error) {
		person, answer.SlowDown, err = provider.PollDevice(ctx, in.Body.DeviceCode)
		return err
	})
	if person == nil {
		return answer, err
	}
	session, err := s.admit(ctx, provider, *person, access.ByToken)
	answer.Session = &session
	return answer, err
}
