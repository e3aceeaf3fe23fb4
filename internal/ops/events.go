package ops

import (
	"context"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/store"
)

// SendEvent records an event, and makes due the waits that lack it. Sent again, it gets new values.
func (o *Ops) SendEvent(ctx context.Context, by access.Caller, request apitypes.EventRequest) (apitypes.SentEvent, error) {
	sent := apitypes.SentEvent{UsedBy: []job.Target{}}
	if err := by.Authorize(access.SendEvent); err != nil {
		return sent, err
	}
	event, err := plan.NewEvent(request)
	if err != nil {
		return sent, err
	}
	if err := by.AuthorizeOn(access.SendEvent, event.Name); err != nil {
		return sent, err
	}
	teams, err := o.Store.Teams(ctx)
	if err != nil {
		return sent, err
	}
	listeners, err := o.Store.EventListeners(ctx, event.Name)
	if err != nil {
		return sent, err
	}
	if sent.Warnings, err = listeners.Check(event); err != nil {
		return sent, err
	}
	err = o.Store.WithDealingStopped(ctx, func(tx store.DealTx) (err error) {
		if sent.DataEvent, sent.Woken, err = tx.SaveEvent(ctx, event, by.Actor); err != nil {
			return err
		}
		detail := "key " + event.Key
		if len(event.Vars) > 0 {
			detail += ", " + describeVars(event.Vars)
		}
		return tx.Audit(ctx, store.Change{
			By: by.Actor, Action: access.SendEvent, Target: event.Name, Detail: detail, Teams: teams.OwnersOf(event.Name),
		})
	})
	if err != nil {
		return sent, err
	}
	if sent.Woken > 0 {
		_ = o.Store.WakeSensors(ctx) // they look within a second in any case
	}
	if sent.Sends > 1 {
		// After the commit, so that any job which is not listed reads the new values.
		err = o.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) (err error) {
			sent.UsedBy, err = tx.UsersOfEvent(ctx, sent.ID)
			return err
		})
	}
	return sent, err
}
