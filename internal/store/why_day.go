package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

const (
	noMaster       = "; there is no master to build it"
	checkZooKeeper = "Check ZooKeeper, and the nodes' logs."
)

// explainDay adds why a day lacks a task's jobs.
func (s *Store) explainDay(ctx context.Context, tx pgx.Tx, x *Explanation, task job.TaskID, day cycle.Day) error {
	var status BuildStatus
	var failure string
	var led bool
	if err := tx.QueryRow(ctx, `
		SELECT COALESCE((SELECT status FROM schedule_job_graph_trigger WHERE day = $1), ''),
		       COALESCE((SELECT error FROM schedule_build_failure WHERE day = $1 AND task_id = $2), ''), `+hasMaster,
		date(day), task).Scan(&status, &failure, &led); err != nil {
		return err
	}
	switch x.Cause = "day_not_built"; {
	case status == Missed:
		x.Cause, x.Advice = "day_missed", "`taierd backfill` runs the slots of a missed day."
	case failure != "":
		x.Text += "; building it failed: " + failure
	case !led:
		x.Text, x.Advice = x.Text+noMaster, checkZooKeeper
	case status == "":
		x.Advice = fmt.Sprintf("It is built the evening before. `taierd build --day %s` builds it now.", day)
	}
	return nil
}

// whyNoJob explains a name that fits no job. Unless the task has such a slot,
// it returns notFound, with the reason if there is one.
func (s *Store) whyNoJob(ctx context.Context, typed string, x *Explanation, notFound error) error {
	ref, err := job.ParseRef(typed)
	if err != nil || ref.Task == "" {
		return notFound
	}
	t, err := s.findTask(ctx, ref.Task)
	if err != nil {
		return err
	}
	now, err := s.Now(ctx)
	if err != nil {
		return err
	}
	return s.snapshot(ctx, func(tx pgx.Tx) error {
		timelines, unreadable, err := loadTimelines(ctx, tx, []job.TaskID{t.id})
		if err != nil || len(unreadable) > 0 {
			return cmp.Or(err, notFound)
		}
		day, timeline := ref.Day.On(t.zone.Day(now)), timelines[t.id]
		slots := slices.DeleteFunc(timeline.ScheduledTimes(t.zone.Start(day), t.zone.Start(day+1)), func(at time.Time) bool {
			return !strings.HasPrefix(t.zone.In(at).Format(time.TimeOnly), ref.Clock)
		})
		i := slices.IndexFunc(slots, timeline.Exists)
		switch {
		case len(slots) == 0:
			return NotFound(notFound.Error() + ": the task does not fire then")
		case i < 0:
			return NotFound(notFound.Error() + ": that is before the task was applied, or after it was removed; `taierd backfill` runs such slots")
		}
		name := job.Name(t.name, t.zone, slots[i])
		var purged *job.Status
		var at time.Time
		var forgotten bool
		if err := tx.QueryRow(ctx, `
			SELECT p.status, at, p.id IS NOT DISTINCT FROM 0 AND schedule_is_forgotten($1, at, day)
			FROM unnest($2::timestamptz[], $3::date[]) slot (at, day), schedule_parent($1, at, day, 0) p
			ORDER BY p.status IS NULL, p.status = 'succeeded', at LIMIT 1`, // of several, one that did not succeed
			t.id, slots, column(slots, func(at time.Time) date { return date(s.zone.Day(at)) })).Scan(&purged, &at, &forgotten); err != nil {
			return err
		} else if purged != nil {
			x.Cause, x.Advice = "purged", "`taierd backfill` runs its slot again."
			x.Text = fmt.Sprintf("%s has been purged; its status was %s", job.Name(t.name, t.zone, at), *purged)
			if forgotten {
				x.Text = fmt.Sprintf("%s has been purged, and %s", job.Name(t.name, t.zone, at), job.NotKept)
			}
			return nil
		}
		x.Text = name + " has no job, since its day is not built yet"
		if err = s.explainDay(ctx, tx, x, t.id, s.zone.Day(slots[i])); x.Cause == "day_missed" {
			x.Text = name + " has no job, since its day was missed in an outage"
		}
		return err
	})
}
