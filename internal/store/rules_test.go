package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/alert/policy"
	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/plan"
	"taierd/internal/testkit/pgtest"
)

// Some rules have a copy in SQL, for speed. These tests run both forms on the same cases.

func asRows[T any](values []T) string {
	var rows []string
	for _, value := range values {
		rows = append(rows, fmt.Sprint(value))
	}
	return strings.Join(rows, "; ")
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func TestSQLKnowsWhichParentBlocks(t *testing.T) {
	_, db := openStore(t)
	db.Expect(asRows(job.Statuses), `SELECT unnest(enum_range(NULL::job_status))`)
	db.Expect(asRows(job.Rules), `SELECT unnest(enum_range(NULL::edge_rule))`)
	for _, status := range job.Statuses {
		db.Expect(fmt.Sprint(status.LookedPast()), `SELECT schedule_is_looked_past($1)::text`, status)
		db.Expect(fmt.Sprint(status.Broken()), `SELECT schedule_is_broken($1)::text`, status)
	}
	for _, rule := range job.Rules {
		db.Expect(fmt.Sprint(rule.CanBeInherited()), `SELECT schedule_can_be_inherited($1)::text`, rule)
		for _, status := range job.Statuses {
			db.Expect(string(rule.Effect(status)), `SELECT schedule_parent_effect($1, $2)`, rule, status)
			if rule.Effect(status) == job.Blocks && !status.Broken() {
				t.Errorf("a parent that is %s blocks under the rule %s, but only a broken one wakes all its children", status, rule)
			}
		}
	}
}

// addQueuedJobs makes so few kinds of job that each key of the order has to break ties. A task has each scheduled time once.
func addQueuedJobs(db *pgtest.Database, tasks, each int) (jobs []job.Candidate) {
	random := rand.New(rand.NewPCG(1, 2))
	addTasks(db, tasks)
	addBackfill(db, "oldest_first", false)
	addBackfill(db, "newest_first", true)
	ids := random.Perm(tasks * each)
	for task := range tasks {
		lanes := pick(random, []job.Lane{job.LaneBackfill}, []job.Lane{job.LaneFront, job.LaneUsual, job.LaneBackfill})
		for _, hour := range random.Perm(2 * each)[:each] {
			var c job.Candidate
			c.ID = job.ID(1 + ids[len(jobs)])
			c.Task = job.TaskID(1 + task)
			c.At = today.UTC().Add(time.Duration(hour) * time.Hour)
			c.Lane = pick(random, lanes...)
			c.Priority = pick[int32](random, -1, 0, 5)
			c.StartBy = pick(random, nil, nil, new(today.UTC()), new(today.UTC().Add(time.Millisecond)))
			if c.Lane == job.LaneBackfill {
				c.Backfill = pick[job.BackfillID](random, 1, 1, 1, 2)
				c.NewestFirst = c.Backfill == 2
			}
			db.Exec(`
				INSERT INTO schedule_job (id, task_id, scheduled_at, backfill_id, lane, priority, start_by, newest_first,
				                          day, queue_id, status, ready)
				SELECT $1, $2, $3, $4, $5, $6, $7, NULLIF($8, false), '2027-03-01', min(id), 'queued', true FROM schedule_queue`,
				c.ID, c.Task, c.At, c.Backfill, c.Lane, c.Priority, c.StartBy, c.NewestFirst)
			jobs = append(jobs, c)
		}
	}
	return jobs
}

func TestARoundReadsAQueueInTheOrderOfPositions(t *testing.T) {
	s, db := openStore(t)
	jobs := addQueuedJobs(db, 50, 4)
	slices.SortFunc(jobs, func(a, b job.Candidate) int { return a.Position().Compare(b.Position()) })

	var round job.Round
	pgtest.Check(t, s.withDealLock(t.Context(), func(tx DealTx) error {
		var batch pgx.Batch
		tx.queueCandidates(&batch, RoundInput{FreeSlots: 149}, &round)
		return tx.send(t.Context(), &batch)
	}))

	got := column(round.Candidates, func(c *job.Candidate) job.ID { return c.ID })
	want := column(jobs[:150], func(c job.Candidate) job.ID { return c.ID })
	if !slices.Equal(got, want) {
		t.Errorf("the round read\n%v, and the first in line are\n%v", got, want)
	}
}

func TestSQLKnowsWhichJobOfATaskIsNext(t *testing.T) {
	_, db := openStore(t)
	for ofTask := range slices.Chunk(addQueuedJobs(db, 60, 4), 4) {
		first := ofTask[0]
		for _, c := range ofTask {
			if c.Position().AheadInTask(first.Position()) {
				first = c
			}
		}
		db.Expect(fmt.Sprint(first.ID), `SELECT id FROM schedule_first_queued($1)`, first.Task)
	}
}

// addChildrenInEveryState gives job 1, of task 1, a child for each combination of the facts that a walk reads.
func addChildrenInEveryState(t *testing.T, db *pgtest.Database) (children map[job.ID]plan.WalkedJob, rules map[job.ID]job.Rule) {
	addTasks(db, 5)
	addBackfill(db, "other", false)
	db.Exec(`
		UPDATE schedule_task_shade SET removed = true WHERE id = 3;
		UPDATE schedule_task_shade SET frozen_at = '2027-02-01' WHERE id = 4;
		UPDATE schedule_task_shade SET redoable = false WHERE id = 5;
		INSERT INTO schedule_backfill_day (backfill_id, day) VALUES (1, '2027-03-01');
		INSERT INTO schedule_job (id, task_id, scheduled_at, day, queue_id, priority, status, ended_at)
		VALUES (1, 1, '2027-03-01', '2027-03-01', 1, 0, 'failed', '2027-03-01');
		CREATE TABLE cases AS
		SELECT 1 + row_number() OVER () AS id, *, status NOT IN ('waiting', 'queued', 'running', 'retrying') AS final
		FROM unnest(enum_range(NULL::job_status)) status, unnest(enum_range(NULL::edge_rule)) rule,
		     generate_series(2, 5) task, generate_series(0, 1) backfill, unnest('{t,f}'::boolean[]) replaced,
		     unnest('{t,f}'::boolean[]) looked, unnest('{t,f}'::boolean[]) has_reason, unnest('{t,f}'::boolean[]) inherited,
		     unnest('{NULL,catchup_skipped,exit_skipped,wait_skipped}'::text[]) code
		WHERE (NOT inherited OR status IN ('upstream_failed', 'skipped'))
		  AND (code IS NULL OR status = 'skipped' AND has_reason AND NOT inherited);
		INSERT INTO schedule_job (id, task_id, scheduled_at, day, queue_id, priority, status, backfill_id, looked, inherited,
		                          reason, reason_code, ended_at)
		SELECT id, task, timestamptz '2027-03-01' + id * interval '1 second', '2027-03-01', 1, 0, status, backfill, looked, inherited,
		       CASE WHEN has_reason THEN 'some' END, code, CASE WHEN final THEN now() END
		FROM cases;
		-- Another job of the same time has succeeded since, or else the child gives that time's result.
		UPDATE schedule_job SET attempt = 1, attempt_ended_at = '2027-03-01' WHERE ended_at IS NOT NULL;
		INSERT INTO schedule_job (id, task_id, scheduled_at, day, queue_id, priority, status, backfill_id, marked, ended_at)
		SELECT 100000 + id, task, timestamptz '2027-03-01' + id * interval '1 second', '2027-03-01', 1, 0, 'succeeded', 1 - backfill, true,
		       '2027-03-02'
		FROM cases WHERE replaced;
		INSERT INTO schedule_job_job (job_id, day, parent_task_id, parent_at, parent_day, match, rule)
		SELECT id, '2027-03-01', 1, '2027-03-01', '2027-03-01', (enum_range(NULL::edge_match))[1], rule FROM cases`)

	children = map[job.ID]plan.WalkedJob{}
	rules = map[job.ID]job.Rule{}
	var c plan.WalkedJob
	var rule job.Rule
	rows, _ := db.Pool.Query(t.Context(), `
		SELECT id, task, status::text, rule::text, task = 3, task = 4, backfill, looked, has_reason, inherited,
		       task <> 5, NOT replaced OR NOT final AND backfill = 0, replaced AND inherited AND backfill = 0,
		       (code IN ('exit_skipped', 'wait_skipped')) IS TRUE
		FROM cases`)
	facts := []any{
		&c.ID, &c.TaskID, &c.Was, &rule, &c.TaskRemoved, &c.TaskFrozen, &c.Backfill, &c.Looked, &c.HasReason, &c.Inherited,
		&c.TaskRedoable, &c.IsResult, &c.Mended, &c.SkippedItself,
	}
	_, err := pgx.ForEachRow(rows, facts, func() error {
		children[c.ID] = c
		rules[c.ID] = rule
		return nil
	})
	pgtest.Check(t, err)
	return children, rules
}

// walkDown starts at job 1, and also returns what it read of each job. A child that it does not visit has no effect.
func walkDown(t *testing.T, s *Store, start plan.RerunEffect, reach plan.Reach) (map[job.ID]plan.RerunEffect, map[job.ID]plan.WalkedJob) {
	effects := map[job.ID]plan.RerunEffect{}
	read := map[job.ID]plan.WalkedJob{}
	starts := []plan.WalkStart{{Key: job.Key{ID: 1, Day: today}, Effect: start}}
	err := s.Snapshot(t.Context(), func(tx ReadTx) error {
		return tx.WalkDown(t.Context(), starts, reach, func(j plan.WalkedJob, effect plan.RerunEffect, _ plan.Arrival) error {
			effects[j.ID] = effect
			read[j.ID] = j
			return nil
		})
	})
	pgtest.Check(t, err)
	return effects, read
}

func TestTheWalkInSQLGivesEachChildTheEffectThatThePlanDoes(t *testing.T) {
	s, db := openStore(t)
	children, rules := addChildrenInEveryState(t, db)

	seen := map[plan.RerunEffect]bool{}
	for _, parentEffect := range []plan.RerunEffect{plan.EffectRerun, plan.EffectRevive} {
		for _, reach := range []plan.Reach{{}, {Downstream: true}, {Downstream: true, OwnTasks: []job.TaskID{1, 4}}} {
			effects, read := walkDown(t, s, parentEffect, reach)
			for id, child := range children {
				arrival := plan.Arrival{ParentEffect: parentEffect, Rule: rules[id]}
				want := arrival.EffectOn(child, reach)
				seen[want] = true
				if effects[id] != want {
					t.Errorf("%+v to %+v, reach %+v: SQL gives %d, and Go %d", arrival, child, reach, effects[id], want)
				}
				if j, visited := read[id]; visited && j.SkippedItself != child.SkippedItself {
					t.Errorf("the walk read %+v of %+v", j, child)
				}
			}
		}
	}
	if len(seen) != int(plan.EffectRerun)+1 {
		t.Errorf("the cases reach only the effects %v", seen)
	}
}

// addIncident stores one as the only incident of a task, but for the later failure that FailedSince needs.
func addIncident(db *pgtest.Database, i policy.Incident) {
	db.Exec(`
		INSERT INTO schedule_incident (task_id, failed_at, untold, mended_id, mended_at, told_at, told_id, failing, flapping,
		                               backfill_id, children, job_id, day, attempt, scheduled_at)
		VALUES ($1, $2, $3, CASE WHEN $4 THEN 9 END, CASE WHEN $4 THEN now() END, $5, NULLIF($6, 0), $7, $8, 0, 0, 1, '2027-03-01', 1, $2)`,
		i.Task, i.FailedAt, i.Untold, i.Mended != nil, i.Told.At, i.Told.Job, i.Told.Failing, i.Told.Flapping)
	if i.FailedSince {
		db.Exec(`
			INSERT INTO schedule_incident (task_id, failed_at, untold, failing, backfill_id, children, job_id, day, attempt, scheduled_at)
			VALUES ($1, $2, 0, true, 0, 1, 2, '2027-03-01', 1, $2)`, i.Task, i.FailedAt.Add(time.Second))
	}
}

func TestSQLKnowsWhichIncidentsAreDue(t *testing.T) {
	s, db := openStore(t)
	const tasks, repeat = 300, time.Hour
	addTasks(db, tasks)
	now := today.UTC()
	times := []time.Time{now.Add(-2 * repeat), now.Add(-repeat), now.Add(-time.Minute)}
	random := rand.New(rand.NewPCG(1, 2))
	want := map[job.TaskID]apitypes.Event{}
	for task := range job.TaskID(tasks) {
		i := policy.Incident{Task: 1 + task, Failed: apitypes.AlertJob{ID: 1}, FailedAt: pick(random, times...), Untold: random.IntN(2)}
		i.Mended = pick(random, nil, &apitypes.AlertJob{})
		i.FailedSince = i.Mended != nil && pick(random, true, false)
		i.Told = policy.Told{
			Failing: pick(random, true, true, false), Flapping: pick(random, true, false),
			At: pick(random, nil, &times[0], &times[1], &times[2]), Job: pick[job.ID](random, 0, 1, 2),
		}
		addIncident(db, i)
		if event := i.Due(now, repeat); event != "" {
			want[i.Task] = event
		}
	}

	due, err := s.DueIncidents(t.Context(), now, repeat, tasks)
	pgtest.Check(t, err)
	got := map[job.TaskID]apitypes.Event{}
	for _, i := range due {
		got[i.Task] = i.Due(now, repeat)
	}
	if !maps.Equal(got, want) || len(want) < tasks/4 {
		t.Errorf("SQL finds\n%v, and Go\n%v", got, want)
	}
}
