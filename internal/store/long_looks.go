package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
)

// Long looks.
//
// A round holds up all dealing, so it reads only so many edges (job.Round.Trim). It sets aside the jobs with very many, by
// making them due at awaitsLongLook. Any node then reads their parents without the deal lock, and takes it only to write
// the verdicts.
//
// A verdict still holds by then:
//   - The reader shares the history lock, so no parent that has ended is rerun, marked or purged meanwhile.
//   - An edit of the job, or a parent that breaks, writes the job's row. A job whose row has changed is read again.
//   - The parent that it is to watch may have ended, and its wake-up be gone. So that one is read again, under the lock.

const (
	// edgesPerRound is about how many edges a round reads, besides those of the jobs with few.
	edgesPerRound = 2000
	// veryManyEdges make a job wait for a long look, and not for the next round, if it does not fit.
	veryManyEdges = 100
	// edgesPerLongLook bounds a long look, unless its first job alone has more.
	edgesPerLongLook = 30_000
)

// awaitsLongLook is a time that never comes, and that a time.Duration still reaches.
var awaitsLongLook = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// countWithin returns how many of some jobs, from the first on, have no more than so many edges together.
func (tx ReadTx) countWithin(ctx context.Context, jobs []*job.Candidate, edges int) (count int, _ error) {
	keys := keysOf(jobs, candidateKey)
	err := tx.db.QueryRow(ctx, `
		SELECT COALESCE((
			SELECT c.n - 1 FROM unnest($1::bigint[], $2::date[]) WITH ORDINALITY c (id, day, n),
			LATERAL (SELECT FROM schedule_awake_edge WHERE job_id = c.id AND day = c.day OFFSET 0) e
			ORDER BY c.n OFFSET $3 LIMIT 1
		), cardinality($1))`, keys.ids, keys.days, edges).Scan(&count)
	return count, wrap("counting edges", err)
}

// markVeryManyEdges marks none while a node of the first release runs, which could not take such a job over.
func (tx DealTx) markVeryManyEdges(ctx context.Context, jobs []*job.Candidate) error {
	keys := keysOf(jobs, candidateKey)
	rows, _ := tx.db.Query(ctx, `
		SELECT c.n - 1 FROM unnest($1::bigint[], $2::date[]) WITH ORDINALITY c (id, day, n),
		LATERAL (SELECT FROM schedule_awake_edge WHERE job_id = c.id AND day = c.day OFFSET $3 LIMIT 1) e
		WHERE NOT EXISTS (SELECT FROM schedule_node_session WHERE ended_at IS NULL AND task_format = $4)`,
		keys.ids, keys.days, veryManyEdges, task.FirstFormat)
	var i int
	_, err := pgx.ForEachRow(rows, []any{&i}, func() error {
		jobs[i].VeryManyEdges = true
		return nil
	})
	return wrap("finding the jobs with very many edges", err)
}

// trimRound takes from a round the candidates whose parents it has no time for, and queues the setting aside of some.
func (tx DealTx) trimRound(ctx context.Context, round *job.Round, batch *pgx.Batch) (read roundReading, _ error) {
	var excess []*job.Candidate
	if withMany := round.WithManyEdges(); len(withMany) > 0 {
		fitting, err := tx.countWithin(ctx, withMany, edgesPerRound)
		if err != nil {
			return read, err
		}
		excess = withMany[fitting:]
	}
	if len(excess) > 0 {
		if err := tx.markVeryManyEdges(ctx, excess); err != nil {
			return read, err
		}
	}
	aside, putOff := round.Trim(excess)
	if len(aside) > 0 {
		keys := keysOf(aside, candidateKey)
		batch.Queue(tx.narrow(`
			UPDATE schedule_job j SET due_at = @never, looked = j.looked OR NOT c.early
			FROM unnest(@ids::bigint[], @days::date[], @early::boolean[]) c (id, day, early)
			WHERE j.id = c.id AND j.day = c.day`, "schedule_job", keys),
			args{"ids": keys.ids, "days": keys.days, "early": column(aside, round.Early), "never": awaitsLongLook})
	}
	return roundReading{moreToDo: putOff, setAside: len(aside) > 0}, nil
}

// LongLook is what LookAtJobsSetAside has done.
type LongLook struct {
	// Looked says that there were jobs to look at. There may be more.
	Looked bool
	// Sensing says that some jobs now wait for checks of their conditions.
	Sensing bool
}

// LookAtJobsSetAside judges the first of the jobs that rounds have set aside, unless another node is doing so. It starts none.
func (s *Store) LookAtJobsSetAside(ctx context.Context) (look LongLook, _ error) {
	if aside, err := (ReadTx{s.through(s.upkeep)}).jobsSetAside(ctx); err != nil || len(aside) == 0 {
		return look, err
	}
	err := s.transact(ctx, s.background, lockHistory.shared(), func(tx Tx) error {
		if ours, err := tx.try(ctx, lockLongLooks); err != nil || !ours {
			return err
		}
		if err := tx.preferIndexes(ctx); err != nil {
			return err
		}
		aside, err := tx.jobsSetAside(ctx)
		if err != nil || len(aside) == 0 {
			return err
		}
		read, err := tx.readWithParents(ctx, aside)
		if err != nil || len(read.Candidates) == 0 {
			return err
		}
		locked, err := tx.StopDealing(ctx)
		if err != nil {
			return err
		}
		look.Looked = true
		look.Sensing, err = locked.writeVerdicts(ctx, aside, read)
		return err
	})
	return look, err
}

// jobSetAside is one version of a job's row.
type jobSetAside struct {
	job.Key
	writtenBy uint32
}

func scanJobSetAside(row pgx.CollectableRow) (j jobSetAside, err error) {
	err = row.Scan(&j.ID, (*date)(&j.Day), &j.writtenBy)
	return j, err
}

func (tx ReadTx) jobsSetAside(ctx context.Context) ([]jobSetAside, error) {
	rows, _ := tx.db.Query(ctx, `
		SELECT id, day, xmin FROM schedule_job WHERE schedule_is_awake(day) AND due_at = $1
		ORDER BY lane, priority DESC, schedule_turn(scheduled_at, newest_first), id LIMIT $2`, awaitsLongLook, roundSize)
	aside, err := pgx.CollectRows(rows, scanJobSetAside)
	return aside, wrap("finding the jobs that were set aside", err)
}

// readJobs returns a round that has some jobs as they are now. None counts as missed, since it only waited its turn here.
func (tx ReadTx) readJobs(ctx context.Context, keys keyArrays) (*job.Round, error) {
	round := &job.Round{Moment: job.Moment{Grace: job.EndlessGrace}}
	var batch pgx.Batch
	batch.Queue(selectCandidatesByKey, candidateArgs(RoundInput{}, keys)).Query(tx.addCandidates(round))
	batch.Queue(`SELECT schedule_now()`).QueryRow(into(&round.Now))
	return round, wrap("reading the jobs that were set aside", tx.send(ctx, &batch))
}

// readWithParents returns as many of some jobs as one look takes. Those that need their parents have been through their gates.
func (tx ReadTx) readWithParents(ctx context.Context, aside []jobSetAside) (*job.Round, error) {
	round, err := tx.readJobs(ctx, keysOf(aside, func(j jobSetAside) job.Key { return j.Key }))
	if err != nil || len(round.Candidates) == 0 {
		return round, err
	}
	fitting, err := tx.countWithin(ctx, round.Candidates, edgesPerLongLook)
	if err != nil {
		return nil, err
	}
	round.Candidates = round.Candidates[:max(fitting, 1)]
	return round, tx.loadParents(ctx, round, &pgx.Batch{})
}

// writeVerdicts writes what still holds of a reading. It hands back to the rounds the jobs whose parents no longer matter.
func (tx DealTx) writeVerdicts(ctx context.Context, aside []jobSetAside, read *job.Round) (sensing bool, _ error) {
	unchanged, err := tx.unchanged(ctx, aside, read.Candidates)
	if err != nil {
		return false, err
	}
	outdated, err := tx.watchesOutdated(ctx, unchanged)
	if err != nil {
		return false, err
	}
	round, err := tx.readJobs(ctx, keysOf(unchanged, candidateKey))
	if err != nil {
		return false, err
	}
	if err := tx.loadWaits(ctx, round); err != nil {
		return false, err
	}

	asRead := map[job.ID]*job.Candidate{}
	for _, c := range unchanged {
		asRead[c.ID] = c
	}
	var changes []job.Change
	var forRounds []job.ID
	for _, c := range round.Candidates {
		before := asRead[c.ID]
		switch {
		case !read.NeedsParents(before) || !round.NeedsParents(c) || c.Version != before.Version:
			forRounds = append(forRounds, c.ID)
		case !outdated[c.ID]:
			c.Gate = before.Gate
			changes = append(changes, round.Release(c))
		}
	}

	var batch pgx.Batch
	if forRounds != nil {
		batch.Queue(`UPDATE schedule_awake_job SET due_at = LEAST(scheduled_at, (SELECT schedule_now())) WHERE id = ANY($1)`, forRounds)
	}
	if changes != nil {
		tx.queueChanges(&batch, changes)
		sensing = tx.queueWaitSteps(&batch, changes)
	}
	return sensing, wrap("writing a long look", tx.send(ctx, &batch))
}

// unchanged returns the jobs whose rows are still those that were found set aside.
func (tx DealTx) unchanged(ctx context.Context, aside []jobSetAside, jobs []*job.Candidate) ([]*job.Candidate, error) {
	rows, _ := tx.db.Query(ctx, `SELECT id, day, xmin FROM schedule_job WHERE schedule_is_awake(day) AND id = ANY($1)`,
		column(jobs, func(c *job.Candidate) job.ID { return c.ID }))
	now, err := pgx.CollectRows(rows, scanJobSetAside)
	same := map[job.ID]bool{}
	for _, j := range now {
		same[j.ID] = slices.Contains(aside, j)
	}
	return slices.DeleteFunc(slices.Clone(jobs), func(c *job.Candidate) bool { return !same[c.ID] }), wrap("rereading jobs", err)
}

// watchesOutdated finds the jobs that would watch a parent which no longer holds them.
func (tx DealTx) watchesOutdated(ctx context.Context, jobs []*job.Candidate) (map[job.ID]bool, error) {
	var children []*job.Candidate
	var parents []job.Parent
	for _, c := range jobs {
		if parent := c.Gate.Culprit(); parent != nil && parent.Effect() == job.Holds {
			children = append(children, c)
			parents = append(parents, *parent)
		}
	}
	if children == nil {
		return nil, nil
	}
	days := column(parents, func(p job.Parent) cycle.Day { return p.Job.Day })
	query := substitute(`
		SELECT e.n - 1, COALESCE(p.status::text, ''),
		       CASE WHEN p.id IS NULL THEN COALESCE((schedule_without_job(e.task_id, e.at, e.day)).absence, '') ELSE '' END
		FROM unnest(@tasks::integer[], @times::timestamptz[], @days::date[], @backfills::integer[])
		     WITH ORDINALITY e (task_id, at, day, backfill_id, n)
		LEFT JOIN LATERAL schedule_parent_job(e.task_id, e.at, e.day, e.backfill_id, only_days => @only_days) p ON true`,
		"@only_days", daysConstant(slices.Compact(slices.Sorted(slices.Values(days)))))
	rows, _ := tx.db.Query(ctx, query, args{
		"tasks":     column(parents, func(p job.Parent) job.TaskID { return p.Task }),
		"times":     column(parents, func(p job.Parent) time.Time { return p.At }),
		"days":      toDates(days),
		"backfills": column(children, func(c *job.Candidate) job.BackfillID { return c.Backfill }),
	})
	outdated := map[job.ID]bool{}
	err := forEach(rows, func(row pgx.Row) error {
		var i int
		var status job.Status
		var absence job.Absence
		err := row.Scan(&i, &status, &absence)
		outdated[children[i].ID] = absence != job.Unbuilt && !slices.Contains(job.Unfinished, status)
		return err
	})
	return outdated, wrap("rereading the parents to watch", err)
}
