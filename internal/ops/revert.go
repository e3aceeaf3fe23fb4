package ops

import (
	"context"
	"fmt"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/plan"
	"taierd/internal/refusal"
	"taierd/internal/store"
)

// Revert undoes one whole apply, as a new one.
func (o *Ops) Revert(ctx context.Context, by access.Caller, revision apitypes.Revision) (apitypes.ApplyResult, error) {
	if err := by.Authorize(access.Revert); err != nil {
		return apitypes.ApplyResult{}, err
	}
	note := fmt.Sprintf("revision %d, as ", revision)
	return o.apply(ctx, &applyRequest{by: by, action: access.Revert, note: note, revert: plan.Revert{Of: revision}})
}

// PlanRevert works out what Revert would do, and changes nothing.
func (o *Ops) PlanRevert(ctx context.Context, by access.Caller, revision apitypes.Revision) (apitypes.ApplyPlan, error) {
	return o.plan(ctx, &applyRequest{by: by, action: by.ApplyOrRead(), revert: plan.Revert{Of: revision}})
}

// workOutRevert gives the request its definitions.
func (r *applyRequest) workOutRevert(ctx context.Context, tx store.ReadTx, by access.Caller, catalog *plan.Catalog) error {
	past, err := tx.PastApply(ctx, r.revert.Of)
	if err != nil {
		return err
	}
	if past == nil {
		return refusal.NotFound(fmt.Sprintf("there is no revision %d; `taierd revisions` lists them", r.revert.Of))
	}
	if r.revert, err = plan.NewRevert(catalog, *past); err != nil {
		return err
	}
	r.Definitions = r.revert.Definitions
	if r.revert.ChangesTeams() && !by.MayOnAll(r.action) {
		return refusal.Forbidden("that apply changed teams, so only an admin can revert it")
	}
	return by.AuthorizeOn(r.action, r.revert.Names()...)
}
