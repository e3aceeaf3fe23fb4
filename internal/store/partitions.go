package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
)

// dayTables have a partition for each of the cluster's days.
var dayTables = []string{
	"schedule_job", "schedule_job_job", "schedule_job_coverage",
	"schedule_job_attempt", "schedule_job_stage_task", "schedule_job_log",
}

// openViews has the view of the open days for some of those tables.
var openViews = map[string]string{
	"schedule_job":            "schedule_open_job",
	"schedule_job_job":        "schedule_open_edge",
	"schedule_job_stage_task": "schedule_open_stage_task",
}

// awakeViews has those of the days that are awake.
var awakeViews = map[string]string{"schedule_job": "schedule_awake_job", "schedule_job_job": "schedule_awake_edge"}

func (r Reader) partition(table string, day cycle.Day) pgx.Identifier {
	suffix := day.UTC().Format("_20060102")
	if day < r.cluster.firstDay {
		suffix = "_before"
	}
	return pgx.Identifier{"schedule_days", strings.TrimPrefix(table, "schedule_") + suffix}
}

// onDay makes a query read one day's partitions of some tables.
func (r Reader) onDay(query string, day cycle.Day, tables ...string) string {
	for _, table := range tables {
		query = fromTable(query, table, r.partition(table, day).Sanitize())
	}
	return query
}

// onOpenDays makes a query read only the open days of some tables.
func onOpenDays(query string, tables ...string) string {
	for _, table := range tables {
		query = fromTable(query, table, openViews[table])
	}
	return query
}

// narrow makes a query read the one partition that some keys lie in or, if there are several, the days that are awake.
// Naming the partition spares the server a search for it at every key.
func (r Reader) narrow(query, table string, keys keyArrays) string {
	first := keys.days[0]
	if slices.ContainsFunc(keys.days, func(day date) bool { return day != first }) {
		return fromTable(query, table, awakeViews[table])
	}
	return r.onDay(query, cycle.Day(first), table)
}

// EnsurePartitions gives a day its tables. They are made apart and then attached, since
// CREATE ... PARTITION OF would stall every writer behind any open report query.
func (s *Store) EnsurePartitions(ctx context.Context, day cycle.Day) error {
	return s.transact(ctx, s.main, lockPartitions.exclusive(), func(tx Tx) error {
		var exists bool
		err := tx.db.QueryRow(ctx, `
			WITH listed AS (
				INSERT INTO schedule_day (day) VALUES ($2)
				ON CONFLICT (day) DO UPDATE SET has_logs = true WHERE NOT schedule_day.has_logs
			)
			SELECT to_regclass($1) IS NOT NULL`, tx.partition(dayTables[0], day).Sanitize(), date(day)).Scan(&exists)
		if err != nil || exists {
			return err
		}
		if err := tx.limitLockWait(ctx, 5*time.Second); err != nil {
			return err
		}
		bounds := fmt.Sprintf(`('%s') TO ('%s')`, day, day+1)
		if day < tx.cluster.firstDay { // they share one, or a backfill of years would slow every statement
			bounds = fmt.Sprintf(`(MINVALUE) TO ('%s')`, tx.cluster.firstDay)
		}
		var statements strings.Builder
		for _, table := range dayTables {
			fmt.Fprintf(&statements, `
				CREATE TABLE %[1]s (LIKE %[2]s INCLUDING DEFAULTS);
				ALTER TABLE %[2]s ATTACH PARTITION %[1]s FOR VALUES FROM %[3]s;`,
				tx.partition(table, day).Sanitize(), table, bounds)
		}
		statements.WriteString(`SELECT schedule_set_replica_identity()`)
		return tx.exec(ctx, "making the tables of "+day.String(), statements.String())
	})
}
