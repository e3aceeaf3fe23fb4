package ops

import (
	"context"
	"fmt"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/explain"
	"taierd/internal/plan"
	"taierd/internal/store"
	"taierd/internal/words"
)

// Purge removes the history that the node does not keep, a day at a time.
func (o *Ops) Purge(ctx context.Context, by access.Caller, request apitypes.PurgeRequest) (apitypes.PurgeResult, error) {
	if err := by.Authorize(access.Purge); err != nil {
		return apitypes.PurgeResult{}, err
	}
	p := &purge{by: by.Actor, dryRun: request.DryRun, transact: o.Store.Write}
	return p.run(ctx, o.Store, o.Keep)
}

// PurgeAsMaster is the master's own purge, which writes only within its epoch.
func (o *Ops) PurgeAsMaster(ctx context.Context, epoch store.Epoch) (apitypes.PurgeResult, error) {
	fenced := func(ctx context.Context, do func(store.Tx) error) error { return o.Store.Fenced(ctx, epoch, do) }
	p := &purge{by: access.Daemon.Actor, transact: fenced}
	return p.run(ctx, o.Store, o.Keep)
}

// purge is one that is under way.
type purge struct {
	by       access.Actor
	dryRun   bool
	transact func(context.Context, func(store.Tx) error) error

	oldest plan.OldestKept
	result apitypes.PurgeResult
}

func (p *purge) run(ctx context.Context, db *store.Store, keep apitypes.Retention) (apitypes.PurgeResult, error) {
	p.result = apitypes.PurgeResult{Keep: keep, Days: []apitypes.PurgedDay{}}
	past, err := db.Past(ctx)
	if err != nil {
		return p.result, err
	}
	p.oldest = plan.NewOldestKept(past, keep)
	days, err := db.StoredDays(ctx, max(p.oldest.Jobs, p.oldest.Logs))
	if err != nil {
		return p.result, err
	}
	for _, day := range days {
		held, err := p.purgeJobsOrLogs(ctx, day)
		if err != nil {
			return p.result, fmt.Errorf("purging %s: %w", day.Day, err)
		}
		if held == plan.HeldByLongQuery {
			break
		}
	}
	if err := p.transact(ctx, func(tx store.Tx) error { return p.purgeAudit(ctx, tx) }); err != nil {
		return p.result, err
	}
	err = p.transact(ctx, func(tx store.Tx) error { return p.purgeFiles(ctx, tx) })
	return p.result, err
}

func (p *purge) purgeFiles(ctx context.Context, tx store.Tx) (err error) {
	p.result.Files, err = tx.PurgeFiles(ctx, tx.Zone().Start(p.oldest.Files), p.dryRun)
	if err != nil || p.dryRun || p.result.Files == 0 {
		return err
	}
	return tx.Audit(ctx, store.Change{
		By: p.by, Action: access.Purge, Target: "files", Detail: words.Count(p.result.Files, "file"),
	})
}

// purgeJobsOrLogs tries a day's logs if its jobs stay. It returns why the last that it tried stays, if that does.
func (p *purge) purgeJobsOrLogs(ctx context.Context, day store.StoredDay) (held string, err error) {
	if day.Day < p.oldest.Jobs {
		held, err = p.purgeDay(ctx, day.Day, apitypes.JobHistory, p.oldest.Jobs)
		if err != nil || held == "" || held == plan.HeldByLongQuery {
			return held, err
		}
	}
	if day.Day < p.oldest.Logs && day.HasLogs {
		return p.purgeDay(ctx, day.Day, apitypes.LogHistory, p.oldest.Logs)
	}
	return held, nil
}

func (p *purge) purgeDay(ctx context.Context, day cycle.Day, what apitypes.History, oldestKept cycle.Day) (held string, _ error) {
	entry := apitypes.PurgedDay{Day: day, What: what}
	check := func(tx store.ReadTx) error {
		facts, err := tx.OldDay(ctx, day)
		entry.Jobs = facts.Jobs
		entry.Held = facts.HeldBecause(tx.Zone(), oldestKept)
		return err
	}
	err := p.transact(ctx, func(tx store.Tx) error {
		if p.dryRun {
			return check(tx.ReadTx)
		}
		locked, err := tx.LockForPurge(ctx)
		if err != nil {
			return err
		}
		if err := check(tx.ReadTx); err != nil || entry.Held != "" {
			return err
		}
		if err := locked.PurgeDay(ctx, day, what); err != nil {
			return err
		}
		return tx.Audit(ctx, store.Change{
			By: p.by, Action: access.Purge, Target: day.String(), Detail: fmt.Sprintf("%s: %s", what, words.Count(int(entry.Jobs), "job")),
		})
	})
	if store.LockedOut(err) {
		entry.Held = plan.HeldByLongQuery
	} else if err != nil {
		return "", err
	}
	p.result.Days = append(p.result.Days, entry)
	return entry.Held, nil
}

// purgeAudit also removes old alerts and events, and what purged days have left behind.
func (p *purge) purgeAudit(ctx context.Context, tx store.Tx) (err error) {
	before := tx.Zone().Start(p.oldest.Audit)
	if p.dryRun {
		p.result.Audit, err = tx.CountOldAudit(ctx, before)
		return err
	}
	// The oldest day that is kept is still compared with the days before it.
	if err := tx.TrimRemains(ctx, p.oldest.Jobs-explain.UsualDays, p.oldest.Results); err != nil {
		return err
	}
	if err := tx.DeleteOldEvents(ctx, tx.Zone().Start(p.oldest.Jobs)); err != nil {
		return err
	}
	if p.result.Audit, err = tx.DeleteOldAudit(ctx, before); err != nil || p.result.Audit == 0 {
		return err
	}
	return tx.Audit(ctx, store.Change{
		By: p.by, Action: access.Purge, Target: "audit", Detail: words.Count(int(p.result.Audit), "row"),
	})
}
