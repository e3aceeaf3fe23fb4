package ops

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/explain"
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
	created := apitypes.NewToken{Text: rand.Text()}
	hash := access.HashOf(created.Text)
	err := o.Store.Write(ctx, func(tx store.Tx) error {
		token, err := tx.AddToken(ctx, name, request.Role, hash)
		if err != nil {
			return err
		}
		if token == nil {
			return refusal.Conflict(fmt.Sprintf("there is a token %q already; revoke it first, or choose another name", name))
		}
		created.Token = *token
		return tx.Audit(ctx, by.Actor, access.CreateToken, name, "role "+string(request.Role))
	})
	if err != nil {
		return apitypes.NewToken{}, err
	}
	o.Secrets.HideTokens(hash) // the other nodes learn of it with their next renewal
	return created, nil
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
		return tx.Audit(ctx, by.Actor, access.RevokeToken, name, "")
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

// SignOut makes a cookie useless.
func (o *Ops) SignOut(ctx context.Context, cookie string) error {
	return o.Store.DeleteSignIn(ctx, access.HashOf(cookie))
}
