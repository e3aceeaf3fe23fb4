package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/words"
)

// Retention is how many days before today each kind of history is kept. 0 is for ever.
// Only the days on which the cluster ran count.
type Retention struct {
	Jobs    int `json:"jobs"`
	Logs    int `json:"logs"`
	Audit   int `json:"audit"`
	Results int `json:"results" doc:"Of the slots of purged days."`
}

// Purged says what a purge removed or, in a dry run, would remove.
type Purged struct {
	Keep  Retention   `json:"keep" doc:"In days. 0 is for ever."`
	Days  []PurgedDay `json:"days" doc:"Those that are old enough, the oldest first. One whose jobs stay may be listed again for its logs."`
	Audit int64       `json:"audit" doc:"Rows."`
}

// History is a part of what a day holds.
type History string

// The parts that are purged apart.
const (
	JobHistory History = "jobs"
	LogHistory History = "logs"
)

// PurgedDay is one old day.
type PurgedDay struct {
	Day  cycle.Day `json:"day"`
	What History   `json:"what" enum:"jobs,logs" doc:"Jobs go with their logs."`
	Jobs int64     `json:"jobs"`
	Held string    `json:"held,omitempty" doc:"Why it stays for now, if it does."`
}

// PurgeRequest says who purges. The master gives its epoch, and a person none.
type PurgeRequest struct {
	Keep   Retention
	DryRun bool
	Epoch  Epoch
	By     Actor
}

// Purge removes old history, a day at a time. A day stays while it has unfinished
// work, and is as old as the last of its jobs to end.
func (s *Store) Purge(ctx context.Context, r PurgeRequest) (Purged, error) {
	done := Purged{Keep: r.Keep, Days: []PurgedDay{}}
	now, err := s.Now(ctx)
	if err != nil {
		return done, err
	}
	past, err := s.past(ctx, s.zone.Day(now))
	if err != nil {
		return done, err
	}
	oldest := past.OldestKept
	rows, _ := s.main.Query(ctx, `SELECT day, has_logs FROM schedule_day WHERE day < $1 OR day < $2 AND has_logs ORDER BY day`,
		date(oldest(r.Keep.Jobs)), date(oldest(r.Keep.Logs)))
	days, err := pgx.CollectRows(rows, pgx.RowToStructByPos[struct {
		Day     date
		HasLogs bool
	}])
	if err != nil {
		return done, err
	}
	blocked := false
	for _, d := range days {
		if blocked { // the same query would keep writers waiting at every other day
			break
		}
		day := cycle.Day(d.Day)
		purge := func(what History, keep int) (gone bool, _ error) {
			if day >= oldest(keep) {
				return false, nil
			}
			p := PurgedDay{Day: day, What: what}
			err := s.purgeDay(ctx, r, &p, s.zone.Start(oldest(keep)))
			done.Days, blocked = append(done.Days, p), blocked || p.Held == string(errLongQuery)
			return p.Held == "", err
		}
		gone, err := purge(JobHistory, r.Keep.Jobs)
		if err == nil && !gone && !blocked && d.HasLogs {
			_, err = purge(LogHistory, r.Keep.Logs)
		}
		if err != nil {
			return done, fmt.Errorf("purging %s: %w", day, err)
		}
	}
	err = s.purging(ctx, r, func(tx pgx.Tx) error {
		old := `FROM schedule_audit WHERE at < $1`
		if r.DryRun {
			return tx.QueryRow(ctx, `SELECT count(*) `+old, s.zone.Start(oldest(r.Keep.Audit))).Scan(&done.Audit)
		}
		if err := trimRemains(ctx, tx, oldest(r.Keep.Jobs), oldest(r.Keep.Results)); err != nil {
			return err
		}
		gone, err := tx.Exec(ctx, `WITH alerts AS (DELETE FROM schedule_alert WHERE at < $1) DELETE `+old, s.zone.Start(oldest(r.Keep.Audit)))
		if done.Audit = gone.RowsAffected(); err != nil || done.Audit == 0 {
			return err
		}
		return r.By.record(ctx, tx, "purge", "audit", words.Count(int(done.Audit), "row"))
	})
	return done, err
}

func (s *Store) past(ctx context.Context, today cycle.Day) (cycle.Past, error) {
	rows, _ := s.main.Query(ctx, `SELECT day FROM schedule_job_graph_trigger WHERE started_at < day_end ORDER BY day`)
	ran, err := pgx.CollectRows(rows, pgx.RowTo[date])
	return cycle.Past{First: s.firstDay, Today: today, Ran: column(ran, func(d date) cycle.Day { return cycle.Day(d) })}, err
}

func (s *Store) purging(ctx context.Context, r PurgeRequest, do func(pgx.Tx) error) error {
	if r.Epoch != 0 {
		return s.fenced(ctx, r.Epoch, do)
	}
	return s.write(ctx, do)
}

// held is the error for a day that must stay for now.
type held string

func (h held) Error() string { return string(h) }

const errLongQuery = held("a long query is reading its tables, so later days were not tried")

// purgeDay does what is slow first, while only people's actions wait. Then it takes the dealer's locks, briefly.
func (s *Store) purgeDay(ctx context.Context, r PurgeRequest, p *PurgedDay, before time.Time) error {
	err := s.purging(ctx, r, func(tx pgx.Tx) error {
		var ended *time.Time
		if !r.DryRun { // two purges take turns, and the second finds the day gone
			if err := lockHistory.take(ctx, tx); err != nil {
				return err
			}
		}
		var there, filling bool
		if err := tx.QueryRow(ctx, `
			SELECT count(*), max(ended_at), EXISTS (SELECT FROM schedule_day WHERE day = $1),
			       EXISTS (SELECT FROM schedule_backfill b JOIN schedule_backfill_day d ON d.backfill_id = b.id WHERE b.ended_at IS NULL AND d.day = $1)
			FROM schedule_job WHERE day = $1`,
			pgx.QueryExecModeDescribeExec, date(p.Day)).Scan(&p.Jobs, &ended, &there, &filling); err != nil {
			return err
		} else if !there {
			return held("another purge has taken it")
		}
		switch busy, err := busyDays(ctx, tx, p.Day+1); {
		case err != nil:
			return err
		case filling:
			return held("a backfill of it has not ended")
		case slices.Contains(busy, p.Day):
			return held("it has unfinished jobs, or is not wholly built")
		case ended != nil && !ended.Before(before):
			return held("its last job ended on " + s.zone.Day(*ended).String())
		case r.DryRun:
			return nil
		}
		tables := []string{"schedule_job_log"}
		if p.What == JobHistory {
			if err := remember(ctx, tx, p.Day); err != nil {
				return err
			}
			tables = dayTables
		}
		if err := s.remove(ctx, tx, p, tables); err != nil {
			return err
		}
		return r.By.record(ctx, tx, "purge", p.Day.String(), fmt.Sprintf("%s: %s", p.What, words.Count(int(p.Jobs), "job")))
	})
	reason, isHeld := errors.AsType[held](err)
	if errorCode(err) == pgerrcode.LockNotAvailable {
		reason, isHeld = errLongQuery, true
	}
	if p.Held = string(reason); isHeld {
		return nil
	}
	return err
}

// purgeWait is the longest that a purge keeps anyone waiting behind a reader.
const purgeWait = 50 * time.Millisecond

// remove empties or drops a day's part of some tables.
func (s *Store) remove(ctx context.Context, tx pgx.Tx, p *PurgedDay, tables []string) error {
	var rows, locked strings.Builder
	for _, table := range tables {
		switch name := s.partition(table, p.Day).Sanitize(); {
		case p.Day < s.firstDay: // it shares them
			fmt.Fprintf(&rows, `DELETE FROM %s WHERE day = '%s';`, name, p.Day)
		case p.What == LogHistory:
			fmt.Fprintf(&locked, `TRUNCATE %s;`, name)
		default:
			fmt.Fprintf(&locked, `DROP TABLE %s;`, name)
		}
	}
	if _, err := tx.Exec(ctx, rows.String()); err != nil {
		return err
	}
	for _, l := range []lock{lockPartitions, lockEndings, lockDeal} {
		if err := l.take(ctx, tx); err != nil {
			return err
		}
	}
	if err := limitLockWait(ctx, tx, purgeWait); err != nil {
		return err
	}
	if p.What == LogHistory {
		fmt.Fprintf(&locked, `UPDATE schedule_day SET has_logs = false, logs_purged_at = schedule_now() WHERE day = '%s';`, p.Day)
	} else {
		fmt.Fprintf(&locked, `
			DELETE FROM schedule_day WHERE day = '%s';
			UPDATE schedule_job_graph_trigger SET purged_at = COALESCE(purged_at, schedule_now()) WHERE day = '%[1]s';`, p.Day)
	}
	if _, err := tx.Exec(ctx, locked.String()); err != nil {
		return err
	}
	return limitLockWait(ctx, tx, 0)
}
