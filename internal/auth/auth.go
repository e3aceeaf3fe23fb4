// Package auth finds out whose a token, a cookie or a link is, and slows down those who guess. What a caller may then do
// is for package access.
package auth

import (
	"context"
	"net/http"
	"strings"
	"time"

	"taierd/internal/access"
	"taierd/internal/refusal"
	"taierd/internal/signon"
	"taierd/internal/store"
)

// Authenticator serves all of one node's routes.
type Authenticator struct {
	Store *store.Store
	// SignOn returns the provider as the settings were last read. It is nil, or returns nil, without single sign-on.
	SignOn func() *signon.Provider

	Throttle Throttle
}

// Provider returns nil without single sign-on.
func (a *Authenticator) Provider() *signon.Provider {
	if a.SignOn == nil {
		return nil
	}
	return a.SignOn()
}

var unknownCredentials = map[access.Credential]refusal.Unauthenticated{
	access.ByToken:  "the token is not valid",
	access.ByLink:   "the link has been used, or is over 15 minutes old",
	access.ByCookie: "the sign-in has ended",
}

// Authenticate returns whose the credential of a request is. It never asks the provider of single sign-on.
func (a *Authenticator) Authenticate(r *http.Request, kind access.Credential, text string) (caller access.Caller, _ error) {
	check := func() (err error) {
		caller, err = a.identify(r.Context(), kind, text)
		return err
	}
	// A sign-in that has ended is no guess, and its holder must be told to sign in again whatever others are doing.
	if kind == access.ByCookie || isSession(text) {
		err := check()
		return caller, err
	}
	err := a.Throttle.Check(r, text, check)
	return caller, err
}

func isSession(text string) bool {
	return strings.HasPrefix(text, access.SessionPrefix) && !access.IsGuessable(text)
}

func (a *Authenticator) identify(ctx context.Context, kind access.Credential, text string) (none access.Caller, err error) {
	hash := access.HashOf(text)
	if kind != access.ByToken {
		if hash, err = a.Store.StandsFor(ctx, kind, hash); err != nil {
			return none, err
		}
	}
	holder, err := a.Store.HolderOf(ctx, hash)
	switch {
	case err != nil:
		return none, err
	case holder == nil && isSession(text):
		return none, refusal.Unauthenticated("the session has ended")
	case holder == nil:
		return none, unknownCredentials[kind]
	case holder.Expired && holder.Person != nil:
		return none, refusal.Unauthenticated("the session has expired")
	case holder.Expired:
		return none, refusal.Unauthenticated("the token has expired; an admin can make another")
	}

	caller, err := a.callerOf(ctx, holder)
	if refusal.Is[refusal.Unauthenticated](err) {
		_ = a.Store.DeleteSignIn(ctx, hash) // its holder is told that it has ended, so no later rule may bring it back
	}
	if err != nil {
		return none, err
	}
	caller.Token = hash
	if holder.UseIsNews {
		noting, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = a.Store.NoteUse(noting, hash) // a database that takes no writes must still be open to reads
	}
	return caller, nil
}

// callerOf applies the rules at each request, so that a change to them holds for the sessions that there are.
func (a *Authenticator) callerOf(ctx context.Context, holder *store.Holder) (none access.Caller, _ error) {
	if holder.Person == nil && holder.Team == nil {
		return access.NewCaller(holder.Actor, nil, holder.Grant), nil
	}
	if holder.Person == nil {
		return access.NewCaller(holder.Actor, access.NewTeams(*holder.Team), holder.Grant), nil
	}

	provider := a.Provider()
	if provider == nil || provider.Issuer != holder.Person.Issuer {
		return none, refusal.Unauthenticated("the session is from a provider that this node does not have in sign_on")
	}
	grants, err := provider.Rules.Admit(*holder.Person)
	if err != nil {
		return none, refusal.Unauthenticated(err.Error())
	}
	caller := access.NewCaller(holder.Actor, nil, grants...)
	caller.IsPerson = true
	names, _ := caller.TeamsFor(access.Read)
	teams, err := a.Store.NamedTeams(ctx, names)
	return caller.Among(teams), err
}
