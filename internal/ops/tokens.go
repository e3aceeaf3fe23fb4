package ops

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/explain"
	"taierd/internal/plan"
	"taierd/internal/refusal"
	"taierd/internal/store"
	"taierd/internal/task"
)

// CreateToken makes a token. Only its hash is stored.
func (o *Ops) CreateToken(ctx context.Context, by access.Caller, request apitypes.TokenRequest) (apitypes.NewToken, error) {
	if err := by.Authorize(access.CreateToken); err != nil {
		return apitypes.NewToken{}, err
	}
	name := task.Name(request.Name)
	if err := access.CheckTokenName(name); err != nil {
		return apitypes.NewToken{}, err
	}
	grant, err := access.Grant{Role: request.Role, Team: request.Team, Tasks: request.Tasks}.Normalized()
	if err != nil {
		return apitypes.NewToken{}, err
	}
	lifetime := (*time.Duration)(request.Expires)
	if lifetime != nil && *lifetime < time.Second {
		return apitypes.NewToken{}, refusal.Invalid("expires is how long the token works, as in 90d; leave it out for no limit")
	}
	created := apitypes.NewToken{Text: rand.Text()}
	hash := access.HashOf(created.Text)
	err = o.Store.Write(ctx, func(tx store.Tx) error {
		if err := checkTokenCanBeMade(ctx, tx, grant, lifetime != nil); err != nil {
			return err
		}
		token, err := tx.AddToken(ctx, name, grant, hash, lifetime)
		if err != nil {
			return err
		}
		if token == nil {
			return refusal.Conflict(fmt.Sprintf("there is a token %q already; revoke it first, or choose another name", name))
		}
		created.Token = *token
		change := store.Change{By: by.Actor, Action: access.CreateToken, Target: name, Detail: "role " + grant.String()}
		if request.Expires != nil {
			change.Detail += ", which expires in " + request.Expires.String()
		}
		return tx.Audit(ctx, change)
	})
	if err != nil {
		return apitypes.NewToken{}, err
	}
	o.Secrets.HideTokens(hash) // the other nodes learn of it with their next renewal
	return created, nil
}

// checkTokenCanBeMade refuses an unknown team, and keeps out the nodes that would let the token do more than it may.
func checkTokenCanBeMade(ctx context.Context, tx store.Tx, grant access.Grant, expires bool) error {
	if grant.IsFromFirstRelease() && !expires {
		return nil
	}
	teams, err := tx.Teams(ctx)
	if err != nil {
		return err
	}
	if grant.Team != "" && teams.Find(grant.Team) == nil {
		return explain.UnknownName("team", string(grant.Team), teams.Names())
	}
	if err := grant.CheckWithin(teams.Find(grant.Team)); err != nil {
		return err
	}
	older, err := keepOutOlderNodes(ctx, tx, task.SecondFormat)
	if err != nil {
		return err
	}
	return plan.CheckTokenReaders(older)
}

// RevokeToken makes a token useless at once, on every node. A running node keeps its own.
func (o *Ops) RevokeToken(ctx context.Context, by access.Caller, typed string) (apitypes.Token, error) {
	if err := by.Authorize(access.RevokeToken); err != nil {
		return apitypes.Token{}, err
	}
	name := task.Name(typed)
	var revoked *apitypes.Token
	err := o.Store.Write(ctx, func(tx store.Tx) (err error) {
		if revoked, err = tx.DeleteToken(ctx, name); err != nil {
			return err
		}
		if revoked == nil {
			return whyNotRevoked(ctx, tx, name)
		}
		return tx.Audit(ctx, store.Change{By: by.Actor, Action: access.RevokeToken, Target: name})
	})
	if err != nil {
		return apitypes.Token{}, err
	}
	return *revoked, nil
}

func whyNotRevoked(ctx context.Context, tx store.Tx, name string) error {
	tokens, err := tx.Tokens(ctx, "", 0)
	if err != nil {
		return err
	}
	var known []string
	for _, token := range tokens {
		known = append(known, token.Name)
	}
	if !slices.Contains(known, name) {
		return explain.UnknownName("token", name, known)
	}
	return refusal.Conflict(name + " belongs to a running node; " +
		"to replace it, restart the node with another admin_token, or without the file admin.token")
}

// SignIn returns the text of a new cookie or link, which stands for the caller's token.
// shown is the kind of credential that the caller has shown.
func (o *Ops) SignIn(ctx context.Context, by access.Caller, shown, wanted access.Credential) (string, error) {
	if err := shown.AuthorizeSignIn(); err != nil {
		return "", err
	}
	text := rand.Text()
	err := o.Store.Write(ctx, func(tx store.Tx) error {
		return tx.AddSignIn(ctx, wanted, access.HashOf(text), by.Token, wanted.Lifetime())
	})
	return text, err
}

// SignOut makes a cookie useless, or a person's session at the command line. A token stays as it is.
func (o *Ops) SignOut(ctx context.Context, credential string) error {
	return o.Store.DeleteSignIn(ctx, access.HashOf(credential))
}
