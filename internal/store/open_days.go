package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
)

// Open days.
//
// A prepared statement locks and starts up every partition that it might read, which
// with a year of days takes longer than a round of dealing should. So the dealer reads
// views of the open days only: yesterday and later, and each earlier one that has
// work under way. schedule_is_open spells them out as constants, by which the planner
// drops the other partitions, and replacing it has every connection plan again.
//
// It is replaced only under the deal lock. Whoever makes a job of an old day due opens
// that day, and the sweep closes it again. A backfill's parked jobs may lie in closed days.

type openDays struct {
	from    cycle.Day
	earlier []cycle.Day // ascending
	resting []cycle.Day // some of earlier (resting_days.go)
}

func (r Reader) openDays(ctx context.Context) (open openDays, _ error) {
	var earlier, resting []date
	err := r.db.QueryRow(ctx, `SELECT first, earlier, resting FROM schedule_open_days`).Scan((*date)(&open.from), &earlier, &resting)
	open.earlier = toDays(earlier)
	open.resting = toDays(resting)
	return open, wrap("reading the open days", err)
}

// OldOpenDays counts the open days before yesterday.
func (r Reader) OldOpenDays(ctx context.Context) (int, error) {
	open, err := r.openDays(ctx)
	return len(open.earlier), err
}

func (r Reader) isOpen(ctx context.Context, day cycle.Day) (open bool, _ error) {
	err := r.db.QueryRow(ctx, `SELECT schedule_is_open($1)`, date(day)).Scan(&open)
	return open, wrap("asking whether a day is open", err)
}

// readOpenOrClosed makes a read whose query depends on whether a day is open. No snapshot covers schedule_is_open,
// so a day that closes meanwhile is missing from the open days' views. It is then read again, as a closed one.
func (r Reader) readOpenOrClosed(ctx context.Context, day cycle.Day, read func(open bool) error) error {
	open, err := r.isOpen(ctx, day)
	if err != nil {
		return err
	}
	if err := read(open); err != nil || !open {
		return err
	}
	if stillOpen, err := r.isOpen(ctx, day); err != nil || stillOpen {
		return err
	}
	return read(false)
}

// isAmong writes the condition that a day is one of some days.
func isAmong(days []cycle.Day) string {
	if len(days) == 0 { // the planner prunes nothing by an empty array
		return "false"
	}
	return "day = ANY(" + daysConstant(days) + ")"
}

// conditions returns the bodies of the functions that spell the days out, by their names.
func (open openDays) conditions() map[string]string {
	recentOr := func(earlier []cycle.Day) string {
		return "day >= " + dayConstant(open.from) + " OR " + isAmong(earlier)
	}
	awake := "schedule_is_open(day)" // which a node of the first release may replace, while no day rests
	if len(open.resting) > 0 {
		awake = recentOr(without(open.earlier, open.resting))
	}
	return map[string]string{
		"schedule_is_open": recentOr(open.earlier), "schedule_is_awake": awake, "schedule_is_resting": isAmong(open.resting),
	}
}

// changeOpenDays replaces only the functions that change, since each has all that reads it planned again.
func (tx DealTx) changeOpenDays(ctx context.Context, change func(*openDays)) error {
	open, err := tx.openDays(ctx)
	if err != nil {
		return err
	}
	before := open.conditions()
	change(&open)
	var statements strings.Builder
	for name, condition := range open.conditions() {
		if condition != before[name] {
			fmt.Fprintf(&statements, `CREATE OR REPLACE FUNCTION %s(day date) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN %s;`, name, condition)
		}
	}
	if statements.Len() == 0 {
		return nil
	}
	fmt.Fprintf(&statements, `
		UPDATE schedule_open_days SET first = %s, earlier = %s, resting = %s;
		DELETE FROM schedule_resting_watch WHERE NOT schedule_is_resting(day);
		DELETE FROM schedule_resting_line WHERE NOT schedule_is_resting(day)`,
		dayConstant(open.from), daysConstant(open.earlier), daysConstant(open.resting))
	return tx.exec(ctx, "saving the open days", statements.String())
}

func (open *openDays) add(days ...cycle.Day) {
	for _, day := range days {
		if i, listed := slices.BinarySearch(open.earlier, day); !listed && day < open.from {
			open.earlier = slices.Insert(open.earlier, i, day)
		}
	}
}

// OpenDays makes sure that some days are open and awake.
func (tx DealTx) OpenDays(ctx context.Context, days ...cycle.Day) error {
	return tx.changeOpenDays(ctx, func(open *openDays) {
		open.add(days...)
		open.resting = without(open.resting, days)
	})
}

// selectBusyDays finds the days before $1 that must be open.
const selectBusyDays = `
		SELECT day FROM schedule_day d WHERE day < $1 AND schedule_is_open(day) AND (
			EXISTS (SELECT FROM schedule_open_job WHERE day = d.day AND due_at IS NOT NULL OFFSET 0)
			OR EXISTS (SELECT FROM schedule_open_job WHERE day = d.day AND status IN ('running', 'retrying') OFFSET 0)
			-- A backfill's parked jobs do not count.
			OR EXISTS (SELECT FROM schedule_open_job WHERE day = d.day AND status IN ('waiting', 'queued') AND due_at IS NULL
			           AND (backfill_id > 0 AND status = 'waiting' AND watch_task_id IS NULL) IS NOT TRUE OFFSET 0)
			OR EXISTS (SELECT FROM schedule_open_stage_task WHERE day = d.day AND outcome = 'running' OFFSET 0)
			OR EXISTS (SELECT FROM report.builds WHERE day = d.day AND status IN ('building', 'partial') OFFSET 0))
		UNION
		SELECT d.day FROM schedule_backfill b JOIN schedule_backfill_day d ON d.backfill_id = b.id
		WHERE b.ended_at IS NULL AND b.state <> 'killed' AND d.state = 'open' AND d.day < $1
		ORDER BY 1`

// selectBusyDaysAwake passes over those that rest.
var selectBusyDaysAwake = substitute(selectBusyDays, "schedule_is_open", "schedule_is_awake", "schedule_open_", "schedule_awake_")

func (tx ReadTx) busyDays(ctx context.Context, query string, before cycle.Day) ([]cycle.Day, error) {
	rows, _ := tx.db.Query(ctx, query, date(before))
	days, err := pgx.CollectRows(rows, pgx.RowTo[date])
	return toDays(days), wrap("finding the days with work", err)
}

// moveOnToDays is OpenDays for a backfill's next days. It closes those that are done in the same change.
func (tx DealTx) moveOnToDays(ctx context.Context, days []cycle.Day) error {
	open, err := tx.openDays(ctx)
	if err != nil {
		return err
	}
	busy, err := tx.busyDays(ctx, selectBusyDaysAwake, open.from)
	if err != nil {
		return err
	}
	return tx.changeOpenDays(ctx, func(open *openDays) {
		open.resting = without(open.resting, days)
		open.earlier = busy
		open.add(open.resting...)
	})
}

// wantedDays returns the days that should be open, and whether others are.
func (tx ReadTx) wantedDays(ctx context.Context) (wanted openDays, differs bool, _ error) {
	open, err := tx.openDays(ctx)
	if err != nil {
		return wanted, false, err
	}
	today, err := tx.Today(ctx)
	if err != nil {
		return wanted, false, err
	}
	wanted.from = today - 1
	wanted.earlier, err = tx.busyDays(ctx, selectBusyDays, wanted.from)
	return wanted, wanted.from != open.from || !slices.Equal(wanted.earlier, open.earlier), err
}

// updateOpenDays opens and closes days as their work demands.
func (tx DealTx) updateOpenDays(ctx context.Context) error {
	wanted, differs, err := tx.wantedDays(ctx)
	if err != nil || !differs {
		return err
	}
	return tx.changeOpenDays(ctx, func(open *openDays) {
		wanted.resting = without(open.resting, without(open.earlier, wanted.earlier))
		*open = wanted
	})
}

// CloseDays closes the open days that have nothing left to do. It takes the lock only if there are any.
func (s *Store) CloseDays(ctx context.Context) error {
	var differs bool
	err := s.IndexedSnapshot(ctx, func(tx ReadTx) (err error) {
		_, differs, err = tx.wantedDays(ctx)
		return err
	})
	if err != nil || !differs {
		return err
	}
	return s.withDealLock(ctx, func(tx DealTx) error { return tx.updateOpenDays(ctx) })
}

// lockAndOpen takes the deal lock, and opens a day. One that rests is left to TendDays, since most builds change nothing in it.
func (tx Tx) lockAndOpen(ctx context.Context, day cycle.Day) error {
	locked, err := tx.StopDealing(ctx)
	if err != nil {
		return err
	}
	return locked.changeOpenDays(ctx, func(open *openDays) { open.add(day) })
}
