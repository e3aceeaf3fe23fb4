package store

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// substitute changes a query only for the planner's sake: it names a day's partition in place of its table, or writes
// a constant in place of an argument. Either lets the planner leave out the other days. pairs are each old and new.
func substitute(query string, pairs ...string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if !strings.Contains(query, pair[0]) {
			panic("the query has no " + pair[0])
		}
		query = strings.ReplaceAll(query, pair[0], pair[1])
	}
	return query
}

// fromTable is a substitute that reads another table, or view, wherever a query names a table.
func fromTable(query, table, instead string) string {
	pieces := strings.Split(query, table)
	var changed strings.Builder
	changed.WriteString(pieces[0])
	found := false
	for _, rest := range pieces[1:] {
		if strings.HasPrefix(rest, "_") { // another table's name starts with this one's
			changed.WriteString(table)
		} else {
			changed.WriteString(instead)
			found = true
		}
		changed.WriteString(rest)
	}
	if !found {
		panic("the query does not name " + table)
	}
	return changed.String()
}

// date carries a cycle.Day to and from a date column.
type date cycle.Day

func (d *date) ScanDate(v pgtype.Date) error {
	*d = date(cycle.DayOf(v.Time))
	return nil
}

func (d date) DateValue() (pgtype.Date, error) {
	return pgtype.Date{Time: cycle.Day(d).UTC(), Valid: true}, nil
}

func toDates(days []cycle.Day) []date { return column(days, func(d cycle.Day) date { return date(d) }) }

func toDays(dates []date) []cycle.Day {
	return column(dates, func(d date) cycle.Day { return cycle.Day(d) })
}

// dayConstant and daysConstant write days as SQL.
func dayConstant(day cycle.Day) string { return "'" + day.String() + "'::date" }

func daysConstant(days []cycle.Day) string {
	return "'{" + strings.Join(column(days, cycle.Day.String), ",") + "}'::date[]"
}

// zoneName reads a cycle.Zone from a text column. NULL leaves it as it is.
type zoneName struct{ to *cycle.Zone }

func (z zoneName) ScanText(v pgtype.Text) error {
	if !v.Valid {
		return nil
	}
	return z.to.UnmarshalText([]byte(v.String))
}

// kindOf reads the column backfill_id, which is 0 for a cycle job and NULL for a manual one.
func kindOf(backfill *job.BackfillID) (job.Kind, job.BackfillID) {
	switch {
	case backfill == nil:
		return job.Manual, 0
	case *backfill == 0:
		return job.Cycle, 0
	}
	return job.Backfill, *backfill
}

// asJSON encodes what is stored as JSON, which always can be.
func asJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// column returns one field of every row, as an array for unnest.
func column[Row, Field any](rows []Row, field func(Row) Field) []Field {
	values := make([]Field, len(rows))
	for i, row := range rows {
		values[i] = field(row)
	}
	return values
}

// keyArrays are jobs' keys as two arrays for unnest.
type keyArrays struct {
	ids  []int64
	days []date
}

func keysOf[Row any](rows []Row, key func(Row) job.Key) keyArrays {
	keys := keyArrays{ids: make([]int64, len(rows)), days: make([]date, len(rows))}
	for i, row := range rows {
		keys.ids[i] = int64(key(row).ID)
		keys.days[i] = date(key(row).Day)
	}
	return keys
}

func splitKeys(keys []job.Key) keyArrays {
	return keysOf(keys, func(key job.Key) job.Key { return key })
}

// distinctDays is for a condition by which the planner can leave out the other days.
func (k keyArrays) distinctDays() []date { return slices.Compact(slices.Sorted(slices.Values(k.days))) }

func scanKey(row pgx.CollectableRow) (key job.Key, err error) {
	err = row.Scan(&key.ID, (*date)(&key.Day))
	return key, err
}

// forEach scans every row of a query. A failed query shows as its rows' error.
func forEach(rows pgx.Rows, scan func(pgx.Row) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// each makes a callback for a batch's query out of one for a row.
func each(scan func(pgx.Row) error) func(pgx.Rows) error {
	return func(rows pgx.Rows) error { return forEach(rows, scan) }
}

// collect makes a callback for a batch's query that keeps all of its rows.
func collect[T any](to *[]T, scan pgx.RowToFunc[T]) func(pgx.Rows) error {
	return func(rows pgx.Rows) (err error) {
		*to, err = pgx.CollectRows(rows, scan)
		return err
	}
}

// into makes a callback for a batch's query that has one row.
func into(fields ...any) func(pgx.Row) error {
	return func(row pgx.Row) error { return row.Scan(fields...) }
}
