package reader

import (
	"context"
	"fmt"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/refusal"
)

// ReportRows is a view, and the days that are wanted of it. A nil day is no bound.
type ReportRows struct {
	Report   apitypes.Report
	From, To *cycle.Day
}

// FindReport returns a view by its name. It refuses days that the view cannot be cut by.
func (r Reader) FindReport(ctx context.Context, name string, from, to *cycle.Day) (ReportRows, error) {
	reports, err := r.Store.Reports(ctx)
	if err != nil {
		return ReportRows{}, err
	}
	report, err := apitypes.FindReport(reports, name)
	switch {
	case err != nil:
		return ReportRows{}, err
	case (from != nil || to != nil) && !report.HasColumn("day"):
		return ReportRows{}, refusal.Invalid(fmt.Sprintf("report %s has no column day, so it takes no first or last day", report.Name))
	case from != nil && to != nil && *to < *from:
		return ReportRows{}, refusal.Invalid(fmt.Sprintf("the last day, %s, is before the first, %s", to, from))
	}
	return ReportRows{Report: report, From: from, To: to}, nil
}
