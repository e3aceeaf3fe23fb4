package apitypes

import (
	"fmt"
	"slices"
	"strings"

	"taierd/internal/refusal"
	"taierd/internal/words"
)

// Report is a view of schema report.
type Report struct {
	Name    string         `json:"name"`
	Comment string         `json:"comment"`
	Columns []ReportColumn `json:"columns"`
}

// ReportColumn is one column of a view.
type ReportColumn struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Comment string `json:"comment"`
}

// HasColumn reports whether the view has a column of that name.
func (r Report) HasColumn(name string) bool {
	return slices.ContainsFunc(r.Columns, func(column ReportColumn) bool { return column.Name == name })
}

// FindReport returns the view that a name means, with or without its schema.
func FindReport(reports []Report, typed string) (Report, error) {
	name := strings.TrimPrefix(strings.ToLower(typed), "report.")
	name = strings.ReplaceAll(name, "-", "_")
	var names []string
	for _, report := range reports {
		if report.Name == name {
			return report, nil
		}
		names = append(names, report.Name)
	}
	suggestion := words.Suggest(name, slices.Values(names))
	return Report{}, refusal.NotFound(fmt.Sprintf("there is no report %q among %s%s", typed, strings.Join(names, ", "), suggestion))
}
