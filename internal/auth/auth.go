// Package auth finds out whose a token, a cookie or a link is, and slows down those who guess. What a caller may then do
// is for package access.
package auth

import (
	"context"
	"net/http"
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
	hash := access.HashOf(text)
	err := a.Throttle.Check(r, hash, func() (err error) {
		caller, err = a.identify(r.Context(), kind, hash)
		return err
	})
	return caller, err
}

func (a *Authenticator) identify(ctx context.Context, kind access.Credential, hash access.Hash) (none access.Caller, err error) {
	if kind != access.ByToken {
		if hash, err = a.Store.StandsFor(ctx, kind, hash); err != nil {
			return none, err
		}
	}
	holder, err := a.Store.HolderOf(ctx, hash)
	switch {
	case err != nil:
		return none, err
	case holder == nil:
		return none, unknownCredentials[kind]
	case holder.Expired && holder.Person != nil:
		return none, refusal.Unauthenticated("the session has expired; sign on again")
	case holder.Expired:
		return none, refusal.Unauthenticated("the token has expired; an admin can make another")
	}

	caller, err := a.callerOf(ctx, holder)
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
