package reader

import (
	"context"
	"fmt"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/refusal"
	"taierd/internal/store"
)

// FindReport returns the query for a view, as the caller may see it. It refuses days that the view cannot be cut by.
// A nil day is no bound.
func (r Reader) FindReport(ctx context.Context, name string, from, to *cycle.Day) (none store.ReportQuery, _ error) {
	reports, err := r.Store.Reports(ctx)
	if err != nil {
		return none, err
	}
	report, err := apitypes.FindReport(reports, name)
	switch {
	case err != nil:
		return none, err
	case (from != nil || to != nil) && !report.HasColumn("day"):
		return none, refusal.Invalid(fmt.Sprintf("report %s has no column day, so it takes no first or last day", report.Name))
	case from != nil && to != nil && *to < *from:
		return none, refusal.Invalid(fmt.Sprintf("the last day, %s, is before the first, %s", to, from))
	}

	query := store.ReportQuery{Report: report, From: from, To: to, Audit: r.caller.AuditScope()}
	if query.Private, err = r.caller.PrivateColumns(report.Name); err != nil || query.Private == nil {
		return query, err
	}
	own, err := r.Store.OwnedTasks(ctx, r.caller.Owned(access.Read))
	for _, t := range own {
		query.OwnTasks = append(query.OwnTasks, t.Name)
	}
	return query, err
}
