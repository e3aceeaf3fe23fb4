package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// Counts is how many jobs have each status.
type Counts map[job.Status]int

// DaySummary is how one of the cluster's days stands.
type DaySummary struct {
	Day      cycle.Day `json:"day"`
	StartsAt time.Time `json:"starts_at"`
	EndsAt   time.Time `json:"ends_at"`
	Build    *Build    `json:"build" doc:"Null if it has not been built."`
	Next     *Build    `json:"next_build" doc:"That of the day after."`
	Jobs     Counts    `json:"counts" doc:"Of every kind, by status."`
	Progress []float64 `json:"progress" doc:"The share of its cycle jobs that had succeeded by the end of each quarter of an hour so far."`
	Usual    []float64 `json:"usual" doc:"The median of that over the 7 days before. Empty if none of them was built."`
}

// noteProgress adds rows of a day, a time and a count to schedule_progress.
func noteProgress(undone bool, rows string) string {
	return fmt.Sprintf(`
		INSERT INTO schedule_progress AS p SELECT day, date_bin('15 minutes', at, 'epoch'), %t, sum(jobs) FROM (%s) r (day, at, jobs) GROUP BY 1, 2
		ON CONFLICT (day, at, undone) DO UPDATE SET jobs = p.jobs + excluded.jobs`, undone, rows)
}

const (
	quarter   = 15 * time.Minute
	usualDays = 7
)

// DaySummary reads a day, whether or not it is built, or purged.
func (s *Store) DaySummary(ctx context.Context, day cycle.Day) (DaySummary, error) {
	d := DaySummary{Day: day, StartsAt: s.zone.Start(day), EndsAt: s.zone.Start(day + 1), Jobs: Counts{}, Usual: []float64{}}
	builds, err := s.Builds(ctx, new(day+2), usualDays+2)
	if err != nil {
		return d, err
	}
	curves, totals := map[cycle.Day][]float64{day: make([]float64, d.EndsAt.Sub(d.StartsAt)/quarter)}, map[cycle.Day]int{}
	for _, b := range builds {
		switch totals[b.Day] = b.Jobs; {
		case b.Day == day:
			d.Build = &b
		case b.Day == day+1:
			d.Next = &b
		case b.Jobs > 0 && b.Day >= day-usualDays:
			curves[b.Day] = slices.Clone(curves[day])
		}
	}
	var now time.Time
	var batch pgx.Batch
	batch.Queue(`SELECT schedule_now()`).QueryRow(func(row pgx.Row) error { return row.Scan(&now) })
	batch.Queue(countDay(day)).QueryRow(func(row pgx.Row) error { return row.Scan(&d.Jobs) })
	batch.Queue(`SELECT day, at, CASE WHEN undone THEN -jobs ELSE jobs END FROM schedule_progress WHERE day BETWEEN $1 AND $2`, date(day-usualDays), date(day)).
		Query(each(func(row pgx.Row) error {
			var of cycle.Day
			var at time.Time
			var jobs float64
			err := row.Scan((*date)(&of), &at, &jobs)
			for i := max(int(at.Sub(s.zone.Start(of))/quarter), 0); i < len(curves[of]); i++ {
				curves[of][i] += jobs / float64(max(totals[of], 1))
			}
			return err
		}))
	if err := s.main.SendBatch(ctx, &batch).Close(); err != nil {
		return d, err
	}
	own := curves[day]
	d.Progress = own[:min(max(int((now.Sub(d.StartsAt)+quarter)/quarter), 0), len(own))]
	if d.Build != nil && d.Build.PurgedAt != nil && slices.Max(own) == 0 { // its progress has been purged too
		d.Progress = []float64{}
	}
	for delete(curves, day); len(curves) > 0 && len(d.Usual) < len(own); {
		var shares []float64
		for _, curve := range curves {
			shares = append(shares, curve[len(d.Usual)])
		}
		slices.Sort(shares)
		d.Usual = append(d.Usual, shares[len(shares)/2])
	}
	return d, nil
}

// countDay returns one row of Counts. The day is spelt out, so that the plan is its partition's.
func countDay(day cycle.Day) string {
	return fmt.Sprintf(`
		SELECT COALESCE(json_object_agg(status, jobs), '{}') FROM (SELECT status, sum(jobs) AS jobs FROM (
			SELECT status, count(*) AS jobs FROM schedule_job WHERE day = '%s' GROUP BY status
			UNION ALL SELECT status, jobs FROM schedule_day_total WHERE day = '%[1]s') c GROUP BY status) c`, day)
}
