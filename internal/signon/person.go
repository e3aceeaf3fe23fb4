package signon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"taierd/internal/access"
	"taierd/internal/refusal"
)

// claims are what a provider says of a person, by name.
type claims map[string]json.RawMessage

func (c claims) text(name string) (text string) {
	_ = json.Unmarshal(c[name], &text) // one that is missing, or no text, says nothing
	return text
}

// list also takes a lone text, which some providers give for a list of one.
func (c claims) list(name string) []string {
	if one := c.text(name); one != "" {
		return []string{one}
	}
	var all []string
	_ = json.Unmarshal(c[name], &all)
	return append([]string{}, all...)
}

// verifiedEmail returns nothing unless the provider vouches for it. At many, a person may type in any address.
func (c claims) verifiedEmail() string {
	if string(c["email_verified"]) != "true" && c.text("email_verified") != "true" {
		return ""
	}
	return c.text("email")
}

// personOf verifies the ID token in a provider's answer. nonce is empty in the device flow, which has none.
func (e *exchange) personOf(ctx context.Context, token *oauth2.Token, nonce string) (none access.Person, _ error) {
	raw, _ := token.Extra("id_token").(string)
	if raw == "" {
		return none, e.unavailable(errors.New("the provider has given no ID token"))
	}
	id, err := e.discovery.Verifier(&oidc.Config{ClientID: e.ClientID}).Verify(ctx, raw)
	if err != nil {
		return none, e.unavailable(err)
	}
	if id.Subject == "" || nonce != "" && id.Nonce != nonce {
		return none, refusal.Unauthenticated("the provider's answer is not for this sign-on; start again")
	}
	var said claims
	if err := id.Claims(&said); err != nil {
		return none, e.unavailable(err)
	}

	person := access.Person{Issuer: e.Issuer, Subject: id.Subject, Email: said.verifiedEmail()}
	if said[e.GroupsClaim] == nil || person.Email == "" {
		more, err := e.userInfo(ctx, token, id.Subject)
		if err != nil {
			return none, e.unavailable(err)
		}
		person.Email = cmp.Or(person.Email, more.verifiedEmail())
		maps.Copy(more, said)
		said = more
	}
	person.Username = said.text("preferred_username")
	person.Groups = said.list(e.GroupsClaim)
	return person, nil
}

// userInfo returns the claims that many providers leave out of the ID token.
func (e *exchange) userInfo(ctx context.Context, token *oauth2.Token, subject string) (claims, error) {
	more := claims{}
	if e.discovery.UserInfoEndpoint() == "" {
		return more, nil
	}
	info, err := e.discovery.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return nil, err
	}
	if info.Subject != subject {
		return nil, errors.New("the provider's userinfo is of another person than its ID token")
	}
	return more, info.Claims(&more)
}
