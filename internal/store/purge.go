package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/plan"
)

// Past returns the days before today on which the cluster ran.
func (r Reader) Past(ctx context.Context) (cycle.Past, error) {
	today, err := r.Today(ctx)
	if err != nil {
		return cycle.Past{}, err
	}
	rows, _ := r.db.Query(ctx, `SELECT day FROM schedule_job_graph_trigger WHERE started_at < day_end ORDER BY day`)
	ran, err := pgx.CollectRows(rows, pgx.RowTo[date])
	return cycle.Past{First: r.cluster.firstDay, Today: today, Ran: toDays(ran)}, wrap("reading the days that ran", err)
}

// StoredDay is a day that has its tables.
type StoredDay struct {
	Day     cycle.Day
	HasLogs bool // it may have, since they were last purged
}

// StoredDays returns those before a day, the oldest first.
func (r Reader) StoredDays(ctx context.Context, before cycle.Day) ([]StoredDay, error) {
	rows, _ := r.db.Query(ctx, `SELECT day, has_logs FROM schedule_day WHERE day < $1 ORDER BY day`, date(before))
	days, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (d StoredDay, err error) {
		err = row.Scan((*date)(&d.Day), &d.HasLogs)
		return d, err
	})
	return days, wrap("listing old days", err)
}

// PurgeTx holds lockHistory. So two purges take turns, and the second finds the day gone.
type PurgeTx struct{ Tx }

// LockForPurge makes reruns and builds wait until the transaction ends. Dealing goes on.
func (tx Tx) LockForPurge(ctx context.Context) (PurgeTx, error) {
	return PurgeTx{tx}, tx.take(ctx, lockHistory.exclusive())
}

// OldDay reads what decides whether a day may be purged.
func (tx ReadTx) OldDay(ctx context.Context, day cycle.Day) (facts plan.OldDay, _ error) {
	err := tx.db.QueryRow(ctx, `
		SELECT count(*), max(ended_at), EXISTS (SELECT FROM schedule_day WHERE day = $1), EXISTS (
			SELECT FROM schedule_backfill b JOIN schedule_backfill_day d ON d.backfill_id = b.id WHERE b.ended_at IS NULL AND d.day = $1)
		FROM schedule_job WHERE day = $1`,
		pgx.QueryExecModeDescribeExec, date(day)).Scan(&facts.Jobs, &facts.LastEndedAt, &facts.Exists, &facts.Backfilling)
	if err != nil {
		return facts, wrap("reading an old day", err)
	}
	busy, err := tx.busyDays(ctx, selectBusyDays, day+1)
	facts.Busy = slices.Contains(busy, day)
	return facts, err
}

// purgeWait is the longest that a purge keeps anyone waiting behind a reader.
const purgeWait = 50 * time.Millisecond

// PurgeDay removes a day's logs, or its jobs with their logs. It does what is slow first, and only then takes the
// dealer's locks. If a long query is reading the day, the error is one for which LockedOut holds.
func (tx PurgeTx) PurgeDay(ctx context.Context, day cycle.Day, what apitypes.History) error {
	tables := []string{"schedule_job_log"}
	if what == apitypes.JobHistory {
		if err := tx.keepRemains(ctx, day); err != nil {
			return err
		}
		tables = dayTables
	}
	var slow, quick strings.Builder
	for _, table := range tables {
		switch partition := tx.partition(table, day).Sanitize(); {
		case day < tx.cluster.firstDay: // it shares them with other days
			fmt.Fprintf(&slow, `DELETE FROM %s WHERE day = %s;`, partition, dayConstant(day))
		case what == apitypes.LogHistory:
			fmt.Fprintf(&quick, `TRUNCATE %s;`, partition)
		default:
			fmt.Fprintf(&quick, `DROP TABLE %s;`, partition)
		}
	}
	record := `UPDATE schedule_day SET has_logs = false, logs_purged_at = schedule_now() WHERE day = @day`
	if what == apitypes.JobHistory {
		record = `
			DELETE FROM schedule_day WHERE day = @day;
			UPDATE schedule_job_graph_trigger SET purged_at = COALESCE(purged_at, schedule_now()) WHERE day = @day`
	}
	quick.WriteString(substitute(record, "@day", dayConstant(day)))

	if err := tx.exec(ctx, "deleting a day's rows", slow.String()); err != nil {
		return err
	}
	if err := tx.take(ctx, lockPartitions.exclusive()+stopJobs); err != nil {
		return err
	}
	if err := tx.limitLockWait(ctx, purgeWait); err != nil {
		return err
	}
	if err := tx.exec(ctx, "dropping a day's tables", quick.String()); err != nil {
		return err
	}
	return tx.limitLockWait(ctx, 0)
}

// CountOldAudit counts the audit's rows from before a time.
func (r Reader) CountOldAudit(ctx context.Context, before time.Time) (rows int64, _ error) {
	err := r.db.QueryRow(ctx, `SELECT count(*) FROM schedule_audit WHERE at < $1`, before).Scan(&rows)
	return rows, wrap("counting the old audit", err)
}

// DeleteOldAudit deletes and counts those rows. Alerts from before then go with them.
func (tx Tx) DeleteOldAudit(ctx context.Context, before time.Time) (rows int64, _ error) {
	deleted, err := tx.db.Exec(ctx, `
		WITH alerts AS (DELETE FROM schedule_alert WHERE at < $1) DELETE FROM schedule_audit WHERE at < $1`, before)
	return deleted.RowsAffected(), wrap("deleting the old audit", err)
}
