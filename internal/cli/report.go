package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
)

type reportCommand struct {
	Name string        `arg:"" optional:"" help:"A view of schema report. Without it, they are listed."`
	From *cycle.DayRef `placeholder:"DAY" help:"The first day, in the cluster's zone."`
	To   *cycle.DayRef `placeholder:"DAY" help:"The last day."`
	CSV  bool          `name:"csv" help:"Print CSV. Text that a spreadsheet would run as a formula gets an apostrophe in front."`
}

func (c *reportCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	if c.CSV && inv.JSON {
		return newUsageError("give --csv or --json, not both")
	}
	reports, err := server.Reports(ctx)
	if err != nil {
		return err
	}
	if c.Name == "" {
		return show(inv, reports, func(w io.Writer) { printReportNames(w, reports) })
	}
	report, err := apitypes.FindReport(reports, c.Name)
	if err != nil {
		return err
	}

	stream, err := server.OpenReport(ctx, report.Name, c.From, c.To)
	if err != nil {
		return err
	}
	defer stream.Close()
	out := bufio.NewWriter(inv.stdout)
	switch {
	case inv.JSON:
		_, err = io.Copy(out, stream)
	case c.CSV:
		err = printReportCSV(out, report.Columns, stream)
	default:
		err = printReportTable(out, report.Columns, stream)
	}
	// The rows that came before an error are printed all the same.
	flushErr := out.Flush()
	if err := cmp.Or(err, flushErr); err != nil {
		return fmt.Errorf("the report was cut short: %w", err)
	}
	return nil
}

func printReportNames(w io.Writer, reports []apitypes.Report) {
	table := newTable(w, "NAME", "HOLDS")
	for _, report := range reports {
		table.add(report.Name, report.Comment)
	}
	table.flush()
}

func printReportTable(w io.Writer, columns []apitypes.ReportColumn, stream *client.ReportStream) error {
	cells := make([]string, len(columns))
	for i, column := range columns {
		cells[i] = strings.ToUpper(column.Name)
	}
	table := newTable(w, cells...)
	defer table.flush()
	for row, err := range client.RowsOf[client.ReportRow](stream) {
		if err != nil {
			return err
		}
		for i, column := range columns {
			cells[i] = cmp.Or(cellText(row[column.Name]), "-")
		}
		table.add(cells...)
	}
	return nil
}

func printReportCSV(w io.Writer, columns []apitypes.ReportColumn, stream *client.ReportStream) error {
	writer := csv.NewWriter(w)
	defer writer.Flush()
	cells := make([]string, len(columns))
	for i, column := range columns {
		cells[i] = column.Name
	}
	if err := writer.Write(cells); err != nil {
		return err
	}
	for row, err := range client.RowsOf[client.ReportRow](stream) {
		if err != nil {
			return err
		}
		for i, column := range columns {
			cells[i] = cellText(row[column.Name])
			if column.Type == "text" && looksLikeFormula(cells[i]) {
				cells[i] = "'" + cells[i]
			}
		}
		if err := writer.Write(cells); err != nil {
			return err
		}
	}
	return nil
}

// cellText writes a string without its quotes, null as nothing, and any other value as its JSON.
func cellText(value json.RawMessage) string {
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		return string(value)
	}
	return text
}

// looksLikeFormula reports whether a spreadsheet might run the text.
func looksLikeFormula(text string) bool {
	text = strings.TrimLeft(text, " \n")
	return text != "" && strings.ContainsAny(text[:1], "=+-@\t\r")
}
