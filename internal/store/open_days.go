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
}

func (o *openDays) scan(row pgx.Row) error {
	var earlier []date
	err := row.Scan((*date)(&o.from), &earlier)
	o.earlier = column(earlier, func(d date) cycle.Day { return cycle.Day(d) })
	return err
}

const selectOpenDays = `SELECT first, earlier FROM schedule_open_days`

// dayList writes days as an SQL constant, by which the planner can drop partitions.
func dayList(days []cycle.Day) string {
	return "'{" + strings.Join(column(days, cycle.Day.String), ",") + "}'::date[]"
}

func (o *openDays) save(ctx context.Context, tx pgx.Tx) error {
	list, condition := dayList(o.earlier), fmt.Sprintf(`day >= '%s'`, o.from)
	if len(o.earlier) > 0 { // the planner prunes nothing by an empty array
		condition += fmt.Sprintf(` OR day = ANY(%s)`, list)
	}
	_, err := tx.Exec(ctx, fmt.Sprintf(`
		CREATE OR REPLACE FUNCTION schedule_is_open(day date) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN %s;
		UPDATE schedule_open_days SET first = '%s', earlier = %s`, condition, o.from, list))
	return err
}

// open makes sure that days are open. It needs the deal lock.
func open(ctx context.Context, tx pgx.Tx, days ...cycle.Day) error {
	var o openDays
	if err := o.scan(tx.QueryRow(ctx, selectOpenDays)); err != nil {
		return err
	}
	before := len(o.earlier)
	for _, day := range days {
		if i, found := slices.BinarySearch(o.earlier, day); !found && day < o.from {
			o.earlier = slices.Insert(o.earlier, i, day)
		}
	}
	if len(o.earlier) == before {
		return nil
	}
	return o.save(ctx, tx)
}

// busyDays returns the days before a day that must be open, in order.
func busyDays(ctx context.Context, tx pgx.Tx, before cycle.Day) ([]cycle.Day, error) {
	rows, _ := tx.Query(ctx, `
		SELECT day FROM schedule_day d WHERE day < $1 AND schedule_is_open(day) AND (
			EXISTS (SELECT FROM schedule_open_job WHERE day = d.day AND due_at IS NOT NULL OFFSET 0)
			OR EXISTS (SELECT FROM schedule_open_job WHERE day = d.day AND status IN ('running', 'retrying') OFFSET 0)
			OR EXISTS (SELECT FROM schedule_open_job WHERE day = d.day AND status IN ('waiting', 'queued') AND due_at IS NULL
			           AND (`+parked+`) IS NOT TRUE OFFSET 0)
			OR EXISTS (SELECT FROM schedule_open_stage_task WHERE day = d.day AND outcome = 'running' OFFSET 0)
			OR EXISTS (SELECT FROM report.builds WHERE day = d.day AND status IN ('building', 'partial') OFFSET 0))
		UNION
		SELECT d.day FROM schedule_backfill b JOIN schedule_backfill_day d ON d.backfill_id = b.id
		WHERE b.ended_at IS NULL AND b.state <> 'killed' AND d.state = 'open' AND d.day < $1
		ORDER BY 1`, date(before))
	days, err := pgx.CollectRows(rows, pgx.RowTo[date])
	return column(days, func(d date) cycle.Day { return cycle.Day(d) }), err
}

// wantedDays returns the days that should be open, and whether others are.
func (s *Store) wantedDays(ctx context.Context, tx pgx.Tx) (wanted openDays, differs bool, err error) {
	var o openDays
	if err := o.scan(tx.QueryRow(ctx, selectOpenDays)); err != nil {
		return wanted, false, err
	}
	now, err := s.readClock(ctx, tx)
	if err != nil {
		return wanted, false, err
	}
	wanted.from = s.zone.Day(now) - 1
	wanted.earlier, err = busyDays(ctx, tx, wanted.from)
	return wanted, wanted.from != o.from || !slices.Equal(wanted.earlier, o.earlier), err
}

// settleDays opens and closes days as their work demands. It needs the deal lock.
func (s *Store) settleDays(ctx context.Context, tx pgx.Tx) error {
	wanted, differs, err := s.wantedDays(ctx, tx)
	if err != nil || !differs {
		return err
	}
	return wanted.save(ctx, tx)
}

// CloseDays closes the open days that have nothing left to do. It takes the lock only if there are any.
func (s *Store) CloseDays(ctx context.Context) error {
	var differs bool
	if err := s.inspect(ctx, func(tx pgx.Tx) (err error) { _, differs, err = s.wantedDays(ctx, tx); return err }); err != nil || !differs {
		return err
	}
	return s.locking(ctx, takeDeal, func(tx pgx.Tx) error { return s.settleDays(ctx, tx) })
}

// openLocking is open for one who does not hold the lock yet.
func openLocking(ctx context.Context, tx pgx.Tx, day cycle.Day) error {
	if err := lockDeal.take(ctx, tx); err != nil {
		return err
	}
	return open(ctx, tx, day)
}

// narrow returns the one partition of a table that some keys lie in, or else its view of
// the open days. Naming the partition spares the server a search for it at every key.
func (s *Store) narrow(table, view string, k keys) string {
	if slices.ContainsFunc(k.days, func(day date) bool { return day != k.days[0] }) {
		return view
	}
	return s.partition(table, cycle.Day(k.days[0])).Sanitize()
}
