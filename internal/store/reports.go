package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
)

// Reports lists the views of schema report, by name.
func (r Reader) Reports(ctx context.Context) ([]apitypes.Report, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT relname, COALESCE(obj_description(oid, 'pg_class'), ''), (
			SELECT json_agg(
				json_build_object('name', attname, 'type', format_type(atttypid, NULL), 'comment', col_description(attrelid, attnum))
				ORDER BY attnum)
			FROM pg_attribute WHERE attrelid = c.oid)
		FROM pg_class c WHERE relnamespace = 'report'::regnamespace AND relkind = 'v' ORDER BY relname`)
	reports, err := pgx.CollectRows(rows, pgx.RowToStructByPos[apitypes.Report])
	return reports, wrap("listing reports", err)
}

// reportOrder has the columns that a report is sorted by, if it has them.
var reportOrder = []string{
	"day", "at", "scheduled_at", "applied_at", "job_id", "id", "attempt", "backfill", "task", "owner", "kind", "queue", "status",
}

// ReportQuery is a view, and what is wanted of it.
type ReportQuery struct {
	Report apitypes.Report
	// From and To need a view with the column day. Nil is no bound.
	From, To *cycle.Day

	// Private names the columns that are withheld, except in the rows of OwnTasks.
	Private  []string
	OwnTasks []string
	Audit    *access.AuditScope
}

// source returns a query for the view as it may be seen. It need not use all of its arguments.
func (q ReportQuery) source() (string, pgx.NamedArgs) {
	if q.Report.Name == "audit" {
		return selectAuditInScope, pgx.NamedArgs(auditArgs(q.Audit))
	}
	var columns []string
	for _, c := range q.Report.Columns {
		name := pgx.Identifier{c.Name}.Sanitize()
		if slices.Contains(q.Private, c.Name) {
			name = fmt.Sprintf(`CASE WHEN %s IS NULL OR %s THEN %[1]s ELSE @withheld END AS %[1]s`, name, q.isOpen())
		}
		columns = append(columns, name)
	}
	query := fmt.Sprintf(`SELECT %s FROM %s`, strings.Join(columns, ", "), pgx.Identifier{"report", q.Report.Name}.Sanitize())
	return query, pgx.NamedArgs{"withheld": access.Withheld, "own_tasks": q.OwnTasks, "open_reasons": access.OpenReasons}
}

// isOpen is the condition for a row whose private columns may be seen.
func (q ReportQuery) isOpen() string {
	switch {
	case q.Report.HasColumn("reason_code"):
		return `task = ANY(@own_tasks) OR reason_code = ANY(@open_reasons)`
	case q.Report.HasColumn("task"):
		return `task = ANY(@own_tasks)`
	}
	return `false`
}

// ReadReport passes on a view's rows, each as a JSON object with its times in the cluster's zone.
func (s *Store) ReadReport(ctx context.Context, q ReportQuery, visit func(json.RawMessage) error) error {
	var order []string
	for _, name := range reportOrder {
		if q.Report.HasColumn(name) {
			order = append(order, "r."+name)
		}
	}
	conditions := []string{"true"}
	if q.From != nil {
		conditions = append(conditions, "day >= "+dayConstant(*q.From))
	}
	if q.To != nil {
		conditions = append(conditions, "day <= "+dayConstant(*q.To))
	}
	source, arguments := q.source()
	query := fmt.Sprintf(`SELECT row_to_json(r)::text FROM (%s) r WHERE %s ORDER BY %s`,
		source, strings.Join(conditions, " AND "), cmp.Or(strings.Join(order, ", "), "1"))

	return s.Snapshot(ctx, func(tx ReadTx) error {
		err := tx.exec(ctx, "setting the time zone", `
			SELECT set_config('timezone', $1, true), set_config('intervalstyle', 'postgres', true)`, tx.Zone().String())
		if err != nil {
			return err
		}
		rows, _ := tx.db.Query(ctx, query, pgx.QueryExecModeDescribeExec, arguments)
		var row []byte
		_, err = pgx.ForEachRow(rows, []any{&row}, func() error { return visit(row) })
		return err
	})
}
