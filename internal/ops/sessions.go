package ops

import (
	"context"
	"crypto/rand"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/explain"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

// SignOn starts a session for a person whom the provider has vouched for, if some rule lets that person in. Its text is a
// cookie's for ByCookie, and otherwise one to send as a token.
func (o *Ops) SignOn(
	ctx context.Context, person access.Person, rules access.Rules, lifetime time.Duration, wanted access.Credential,
) (apitypes.NewSession, error) {
	grants, err := rules.Admit(person)
	if err != nil {
		return apitypes.NewSession{}, err
	}
	session := apitypes.NewSession{Caller: access.NewCaller(person.Actor(), nil, grants...), Text: access.SessionPrefix + rand.Text()}
	hash := access.HashOf(session.Text)
	inBrowser := wanted == access.ByCookie
	change := store.Change{By: session.Actor, Action: access.SignOn, Target: "command line", Detail: "subject " + words.Line(person.Subject)}
	err = o.Store.Write(ctx, func(tx store.Tx) (err error) {
		if session.ExpiresAt, err = tx.AddPersonSession(ctx, hash, person, inBrowser, lifetime); err != nil {
			return err
		}
		if inBrowser { // nobody learns the session's own text, so the cookie cannot be used as a token
			session.Text = rand.Text()
			change.Target = "console"
			if err := tx.AddSignIn(ctx, access.ByCookie, access.HashOf(session.Text), hash, lifetime); err != nil {
				return err
			}
		}
		return tx.Audit(ctx, change)
	})
	return session, err
}

// EndSessions ends all of a person's sessions at once, on every node.
func (o *Ops) EndSessions(ctx context.Context, by access.Caller, typed string) (apitypes.EndedSessions, error) {
	ended := apitypes.EndedSessions{Person: access.Actor(task.Name(typed))}
	if err := by.Authorize(access.EndSessions); err != nil {
		return ended, err
	}
	err := o.Store.Write(ctx, func(tx store.Tx) (err error) {
		if ended.Sessions, err = tx.EndPersonSessions(ctx, ended.Person); err != nil {
			return err
		}
		if ended.Sessions == 0 {
			return whyNoSession(ctx, tx, ended.Person)
		}
		return tx.Audit(ctx, store.Change{
			By: by.Actor, Action: access.EndSessions, Target: string(ended.Person), Detail: words.Count(ended.Sessions, "session"),
		})
	})
	return ended, err
}

func whyNoSession(ctx context.Context, tx store.Tx, person access.Actor) error {
	people, err := tx.PeopleSignedOn(ctx, "", 0)
	if err != nil {
		return err
	}
	var known []string
	for _, other := range people {
		known = append(known, string(other.Person))
	}
	return explain.UnknownName("session of", string(person), known)
}
