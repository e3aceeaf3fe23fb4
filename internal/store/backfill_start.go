package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

// BackfillRequest asks for tasks to be run over past days.
type BackfillRequest struct {
	Name        string       `json:"name,omitempty" doc:"The default is backfill-N."`
	Tasks       []string     `json:"tasks" minItems:"1" doc:"Names, or patterns with * and ?."`
	From        cycle.DayRef `json:"from" doc:"In each task's zone."`
	To          cycle.DayRef `json:"to"`
	Downstream  bool         `json:"downstream,omitempty" doc:"Adds every task below them, but for frozen ones."`
	Parallel    int32        `json:"parallel,omitempty" minimum:"1" doc:"How many days run at once. The default is 4."`
	NewestFirst bool         `json:"newest_first,omitempty"`
	Overlap     bool         `json:"overlap,omitempty" doc:"Lets its jobs run beside others of their tasks, whatever those tasks' overlap says."`
	DryRun      bool         `json:"dry_run,omitempty"`
}

// BackfillPlan is what a backfill holds.
type BackfillPlan struct {
	Name        string         `json:"name" doc:"Empty in a dry run that gave none."`
	From        cycle.Day      `json:"from"`
	To          cycle.Day      `json:"to"`
	Days        int            `json:"days" doc:"The cluster's days that have a job."`
	Jobs        int            `json:"jobs"`
	Tasks       map[string]int `json:"jobs_by_task"`
	Parallel    int32          `json:"parallel"`
	NewestFirst bool           `json:"newest_first" doc:"False if the dependencies forbid it."`
	Missing     []string       `json:"missing_parents" doc:"The first 100 parent slots outside it that have no job, and so hold nobody back."`
	MissingAll  int            `json:"missing_parents_count"`
	Frozen      []string       `json:"frozen_tasks" doc:"Those that are left out, since they are frozen and were not named."`
	Notes       []string       `json:"notes"`
}

const (
	maxBackfillDays = 36_600
	errNameTaken    = Refusal("a backfill has that name already; choose another")
)

// survey is a backfill that is being worked out.
type survey struct {
	fill
	plan        BackfillPlan
	zone        cycle.Zone
	days        map[cycle.Day]bool
	outside     map[job.Slot]bool // the parent slots that it has no job for
	chained     []string          // the tasks that need an earlier day of it
	namedFrozen []job.TaskID      // the frozen tasks that were named
	cutOff      []string          // the tasks that only frozen ones lead to
	overlap     bool
}

// StartBackfill records a backfill, whose jobs the master then builds.
func (s *Store) StartBackfill(ctx context.Context, r BackfillRequest, by Actor) (BackfillPlan, error) {
	v, err := s.beginSurvey(ctx, r)
	if err != nil {
		return BackfillPlan{}, err
	}
	if err := s.inspect(ctx, func(tx pgx.Tx) error { return v.run(ctx, tx, r.Downstream) }); err != nil || r.DryRun {
		return v.plan, err
	}
	err = s.write(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, lockHistory.shared()); err != nil {
			return err
		}
		var id job.BackfillID
		err := tx.QueryRow(ctx, `
			WITH next AS (SELECT nextval(pg_get_serial_sequence('schedule_backfill', 'id')) AS id), b AS (
				INSERT INTO schedule_backfill (id, name, task_ids, first_day, last_day, parallel, newest_first, jobs, actor, created_at, overlap)
				OVERRIDING SYSTEM VALUE SELECT id, COALESCE(NULLIF($1, ''), 'backfill-' || id), $2, $3, $4, $5, $6, $7, $8, $9, $11 FROM next
				ON CONFLICT DO NOTHING RETURNING id, name
			), days AS (INSERT INTO schedule_backfill_day (backfill_id, day) SELECT id, unnest($10::date[]) FROM b)
			SELECT id, name FROM b`,
			v.plan.Name, v.tasks, date(v.From), date(v.To), v.plan.Parallel, v.plan.NewestFirst, v.plan.Jobs, by, v.At,
			column(slices.Collect(maps.Keys(v.days)), func(d cycle.Day) date { return date(d) }), r.Overlap).Scan(&id, &v.plan.Name)
		if errors.Is(err, pgx.ErrNoRows) {
			return errNameTaken
		} else if err != nil {
			return err
		}
		exceptions := column(v.namedFrozen, func(task job.TaskID) freezeException { return freezeException{task: task, backfill: id} })
		if err := exceptFromFreeze(ctx, tx, exceptions...); err != nil {
			return err
		}
		return by.record(ctx, tx, "backfill", v.plan.Name, fmt.Sprintf("%s from %s to %s: %s",
			words.List(slices.Sorted(maps.Keys(v.plan.Tasks)), 10), v.From, v.To, words.Count(v.plan.Jobs, "job")))
	})
	return v.plan, err
}

func (s *Store) beginSurvey(ctx context.Context, r BackfillRequest) (*survey, error) {
	name := task.Name(r.Name)
	if name != "" && (!task.IsName(name) || defaultName.MatchString(name)) {
		return nil, Invalid("a backfill's name is up to 128 letters, digits, _ . and -, and is not of the form backfill-N")
	}
	var taken bool
	if err := s.main.QueryRow(ctx, `SELECT EXISTS (SELECT FROM schedule_backfill WHERE name = $1)`, name).Scan(&taken); err != nil {
		return nil, err
	} else if taken {
		return nil, errNameTaken
	}
	tasks, err := s.findLiveTasks(ctx, r.Tasks...)
	if err != nil {
		return nil, err
	} else if len(tasks) == 0 {
		return nil, Refusal("those tasks were removed")
	}
	now, err := s.Now(ctx)
	if err != nil {
		return nil, err
	}
	today := tasks[0].zone.Day(now)
	v := &survey{zone: s.zone, days: map[cycle.Day]bool{}, outside: map[job.Slot]bool{}, overlap: r.Overlap}
	v.Fill = cycle.Fill{From: r.From.On(today), To: r.To.On(today), At: now}
	v.plan = BackfillPlan{
		Name: name, From: v.From, To: v.To, Tasks: map[string]int{}, Parallel: cmp.Or(r.Parallel, 4), NewestFirst: r.NewestFirst,
		Missing: []string{}, Frozen: []string{}, Notes: []string{},
	}
	v.choose(tasks, r.Tasks)
	switch {
	case len(v.tasks) == 0:
		return nil, Refusal("only frozen tasks match; name them, or unfreeze them: " + words.List(v.plan.Frozen, 10))
	case v.To < v.From:
		return nil, Invalid(fmt.Sprintf("the range ends on %s, before it starts on %s", v.To, v.From))
	case v.To-v.From >= maxBackfillDays:
		return nil, Invalid("the range is longer than 36,600 days, which is the limit")
	case slices.ContainsFunc(tasks, func(t foundTask) bool {
		return r.From.On(t.zone.Day(now)) != v.From || r.To.On(t.zone.Day(now)) != v.To
	}):
		return nil, Invalid("it is not the same day in all of these tasks' zones now; give the days as dates")
	case v.To >= today:
		v.plan.Notes = append(v.plan.Notes, "slots whose time has not come are left to their cycle jobs")
	}
	return v, nil
}

// choose takes a frozen task only if it was named.
func (v *survey) choose(tasks []foundTask, typed []string) {
	for _, t := range tasks {
		if t.frozen && !slices.ContainsFunc(typed, func(text string) bool { return task.Name(text) == t.name }) {
			v.plan.Frozen = append(v.plan.Frozen, t.name)
			continue
		}
		if t.frozen {
			v.namedFrozen = append(v.namedFrozen, t.id)
		}
		v.tasks = append(v.tasks, t.id)
	}
}

// addDownstream stops at a frozen task, since what lies only below that would run on its old output.
func (v *survey) addDownstream(ctx context.Context, tx pgx.Tx) error {
	var frozen []string
	err := tx.QueryRow(ctx, `
		WITH RECURSIVE below (id, name, frozen, below_frozen) AS (
			SELECT unnest($1::integer[]), '' COLLATE "C", false, false
			UNION
			SELECT t.id, t.name, t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL AND t.id <> ALL($2::integer[]),
			       below.frozen OR below.below_frozen
			FROM below,
			     LATERAL (SELECT task_id FROM schedule_task_task_shade WHERE parent_task_id = below.id OFFSET 0) d,
			     LATERAL (SELECT * FROM schedule_task_shade WHERE id = d.task_id OFFSET 0) t
		), tasks AS (
			SELECT id, max(name) AS name, bool_or(frozen) AS frozen, bool_and(below_frozen) AS cut_off FROM below GROUP BY id
		)
		SELECT array_agg(id) FILTER (WHERE NOT frozen AND NOT cut_off), array_agg(name) FILTER (WHERE frozen),
		       array_agg(name ORDER BY name) FILTER (WHERE cut_off AND NOT frozen)
		FROM tasks`,
		v.tasks, append([]job.TaskID{}, v.namedFrozen...)).Scan(&v.tasks, &frozen, &v.cutOff)
	slices.Sort(v.tasks)
	v.plan.Frozen = append(v.plan.Frozen, frozen...)
	return err
}

var defaultName = regexp.MustCompile(`^backfill-\d+$`)

func (v *survey) run(ctx context.Context, tx pgx.Tx, downstream bool) error {
	if downstream {
		if err := v.addDownstream(ctx, tx); err != nil {
			return err
		}
	}
	slices.Sort(v.plan.Frozen)
	if v.plan.Frozen = slices.Compact(v.plan.Frozen); len(v.plan.Frozen) > 0 {
		v.plan.Notes = append(v.plan.Notes, "these tasks are frozen, and are left out unless they are named: "+words.List(v.plan.Frozen, 20))
	}
	if len(v.cutOff) > 0 {
		v.plan.Notes = append(v.plan.Notes, "these are left out with them, since they lie only below those: "+words.List(v.cutOff, 20))
	}
	blueprints, err := loadBlueprints(ctx, tx, v.tasks)
	if err != nil {
		return err
	}
	if err := v.count(ctx, blueprints); err != nil {
		return err
	}
	spans := map[job.TaskID][2]time.Time{}
	for _, b := range blueprints {
		from, to := v.Span(b.Timeline)
		spans[b.Task] = [2]time.Time{from, to}
	}
	for _, b := range blueprints {
		if err := cmp.Or(ctx.Err(), v.follow(b, spans)); err != nil {
			return err
		}
	}
	if v.chained != nil {
		v.plan.NewestFirst = false
		v.plan.Notes = append(v.plan.Notes, "it goes oldest first, since jobs of these tasks need an earlier day of it: "+words.List(v.chained, 5))
	}
	if err := v.noteSerial(ctx, tx); err != nil {
		return err
	}
	return v.findMissing(ctx, tx)
}

// noteSerial says why days that are open at once may still run one after another.
func (v *survey) noteSerial(ctx context.Context, tx pgx.Tx) error {
	if v.overlap || v.plan.Parallel == 1 || v.plan.Days == 1 {
		return nil
	}
	var serial []string
	err := tx.QueryRow(ctx, `SELECT array_agg(name ORDER BY name) FROM schedule_task_shade WHERE id = ANY($1) AND overlap <> 'allow'`,
		v.tasks).Scan(&serial)
	if len(serial) > 0 {
		v.plan.Notes = append(v.plan.Notes, "each of these tasks runs one job at a time, unless you give --overlap: "+words.List(serial, 5))
	}
	return err
}

// count is quick to refuse, since it expands no edge and each schedule only once.
func (v *survey) count(ctx context.Context, blueprints []*Blueprint) error {
	counts := map[*cycle.Schedule]int{}
	var idle []string
	for _, b := range blueprints {
		if err := cmp.Or(ctx.Err(), b.Err); err != nil {
			return fmt.Errorf("task %q: %w", b.Name, err)
		}
		schedule := v.Schedule(b.Timeline)
		count, known := counts[schedule]
		from, to := v.Span(b.Timeline)
		for day := v.zone.Day(from); !known && day <= v.zone.Day(to) && count <= task.MaxJobs; day++ {
			start, end := slices.MaxFunc([]time.Time{from, v.zone.Start(day)}, time.Time.Compare), slices.MinFunc([]time.Time{to, v.zone.Start(day + 1)}, time.Time.Compare)
			if fires := len(schedule.Fires(start, end)); fires > 0 {
				count, v.days[day] = count+fires, true
			}
		}
		counts[schedule], v.plan.Tasks[b.Name] = count, count
		if v.plan.Jobs += count; v.plan.Jobs > task.MaxJobs {
			return Invalid("that range has more than 5,000,000 jobs, which is the limit")
		} else if count == 0 {
			idle = append(idle, b.Name)
		}
	}
	why := fmt.Sprintf("no slot from %s to %s has come for %s, by its schedule, start, end and calendar", v.From, v.To, words.List(idle, 5))
	if v.plan.Days = len(v.days); v.plan.Jobs == 0 {
		return Refusal("there is nothing to backfill: " + why)
	} else if idle != nil {
		v.plan.Notes = append(v.plan.Notes, why)
	}
	return nil
}

// follow notes where a task's edges lead.
func (v *survey) follow(b *Blueprint, spans map[job.TaskID][2]time.Time) error {
	if len(b.depends) == 0 {
		return nil
	}
	chained := false
	for day := range v.days {
		instances, err := v.expand(b, v.zone, day)
		if err != nil {
			return Invalid(fmt.Sprintf("task %q on %s: %v", b.Name, day, err))
		}
		for _, instance := range instances {
			for _, edge := range instance.Edges {
				parent := b.depends[edge.Upstream].parent
				if span := spans[parent]; !edge.At.Before(span[0]) && edge.At.Before(span[1]) {
					chained = chained || v.zone.Day(edge.At) < day
				} else if v.outside[job.Slot{Task: parent, At: edge.At}] = true; len(v.outside) > task.MaxJobs {
					return Invalid("its jobs have more than 5,000,000 parents outside it, which is the limit")
				}
			}
		}
	}
	if chained {
		v.chained = append(v.chained, b.Name)
	}
	return nil
}

// findMissing also notes the parents outside that are broken, since they would block it.
func (v *survey) findMissing(ctx context.Context, tx pgx.Tx) error {
	slots := slices.SortedFunc(maps.Keys(v.outside), func(a, b job.Slot) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Task, b.Task)) })
	rows, _ := tx.Query(ctx, `
		SELECT t.name, t.timezone, e.parent_at, p.status IS NULL
		FROM (SELECT 2147483647 AS backfill_id) c -- one with no job of its own
		CROSS JOIN unnest($1::integer[], $2::timestamptz[], $3::date[]) e (parent_task_id, parent_at, parent_day)
		LEFT JOIN LATERAL (`+parentResult("schedule_job")+`) p ON true
		CROSS JOIN LATERAL (SELECT name, timezone FROM schedule_task_shade WHERE id = e.parent_task_id OFFSET 0) t
		WHERE p.status IS NULL OR p.status IN ('failed', 'upstream_failed', 'killed', 'frozen')`,
		column(slots, func(s job.Slot) job.TaskID { return s.Task }),
		column(slots, func(s job.Slot) time.Time { return s.At }),
		column(slots, func(s job.Slot) date { return date(v.zone.Day(s.At)) }))
	var p job.Parent
	var missing bool
	var broken []string
	_, err := pgx.ForEachRow(rows, []any{&p.TaskName, zoneName{&p.Zone}, &p.At, &missing}, func() error {
		if !missing {
			broken = append(broken, p.Name())
		} else if v.plan.MissingAll++; len(v.plan.Missing) < 100 {
			v.plan.Missing = append(v.plan.Missing, p.Name())
		}
		return nil
	})
	if broken != nil {
		v.plan.Notes = append(v.plan.Notes, "these parents outside it did not succeed, and block the jobs that need them to: "+words.List(broken, 5))
	}
	return err
}
