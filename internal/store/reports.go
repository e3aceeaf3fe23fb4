package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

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

// ReadReport passes on a view's rows, each as a JSON object with its times in the cluster's zone.
// A first or a last day needs a view with the column day.
func (s *Store) ReadReport(ctx context.Context, report apitypes.Report, from, to *cycle.Day, visit func(json.RawMessage) error) error {
	var order []string
	for _, name := range reportOrder {
		if report.HasColumn(name) {
			order = append(order, "r."+name)
		}
	}
	conditions := []string{"true"}
	if from != nil {
		conditions = append(conditions, "day >= "+dayConstant(*from))
	}
	if to != nil {
		conditions = append(conditions, "day <= "+dayConstant(*to))
	}
	query := fmt.Sprintf(`SELECT row_to_json(r)::text FROM %s r WHERE %s ORDER BY %s`,
		pgx.Identifier{"report", report.Name}.Sanitize(), strings.Join(conditions, " AND "), cmp.Or(strings.Join(order, ", "), "1"))

	return s.Snapshot(ctx, func(tx ReadTx) error {
		err := tx.exec(ctx, "setting the time zone", `
			SELECT set_config('timezone', $1, true), set_config('intervalstyle', 'postgres', true)`, tx.Zone().String())
		if err != nil {
			return err
		}
		rows, _ := tx.db.Query(ctx, query, pgx.QueryExecModeDescribeExec)
		var row []byte
		_, err = pgx.ForEachRow(rows, []any{&row}, func() error { return visit(row) })
		return err
	})
}
