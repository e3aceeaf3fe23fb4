package store

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
)

// staleJob is a candidate whose task was edited, and what the edit makes of it.
type staleJob struct {
	candidate *job.Candidate
	planned
}

// refreshStale mends the stale candidates of a round, as job_edits.go describes. It leaves stale, for the
// builder, one that the edit drops or whose edges are too many. It reports whether it put any off to the next round.
func (s *Store) refreshStale(ctx context.Context, tx pgx.Tx, round *job.Round) (more bool, _ error) {
	stale := slices.DeleteFunc(slices.Clone(round.Candidates), func(c *job.Candidate) bool { return !c.Stale || round.Early(c) })
	if len(stale) == 0 {
		return false, nil
	}
	planner, err := newJobPlanner(ctx, tx, stale)
	if err != nil {
		return false, err
	}
	byDay, putOff := map[cycle.Day][]staleJob{}, map[*job.Candidate]bool{}
	edges := 0
	for _, c := range stale {
		if edges > edgesPerStep {
			putOff[c] = true
		} else if p := planner.plan(c); p.Instance != nil {
			byDay[c.Day] = append(byDay[c.Day], staleJob{c, p})
			edges += len(p.Edges)
		}
	}
	round.Candidates = slices.DeleteFunc(round.Candidates, func(c *job.Candidate) bool { return putOff[c] })
	for day, jobs := range byDay {
		if err := s.refreshDay(ctx, tx, day, jobs); err != nil {
			return false, err
		}
	}
	return len(putOff) > 0, nil
}

func (s *Store) refreshDay(ctx context.Context, tx pgx.Tx, day cycle.Day, jobs []staleJob) error {
	digests, err := s.storedDigests(ctx, tx, day, column(jobs, func(j staleJob) job.ID { return j.id }))
	if err != nil {
		return err
	}
	var edits []jobEdit
	for _, j := range jobs {
		c := j.candidate
		e := compare(j.planned, digests[j.id], true, c.Status, c.Queue)
		if e.rewire {
			if e.edges > edgesPerStep {
				continue
			}
			if mine, err := lockEdges.try(ctx, tx); err != nil {
				return err
			} else if !mine {
				c.EdgesBusy = true
				continue
			}
		}
		if e.recheck || c.Queue != j.queue || c.Priority != j.priority {
			edits = append(edits, e)
		}
		c.Stale, c.Queue, c.Priority = false, j.queue, j.priority
		if e.recheck {
			c.Status, c.Ready = job.Waiting, false
		}
	}
	if edits == nil {
		return nil
	}
	if err := s.editEdges(ctx, tx, day, edits); err != nil {
		return err
	}
	return s.editJobs(ctx, tx, day, edits)
}

// jobPlanner works out single jobs as a pass would.
type jobPlanner struct {
	blueprints map[job.TaskID]*Blueprint
	fills      map[job.BackfillID]*fill
}

func newJobPlanner(ctx context.Context, tx pgx.Tx, candidates []*job.Candidate) (*jobPlanner, error) {
	blueprints, err := loadBlueprints(ctx, tx, column(candidates, func(c *job.Candidate) job.TaskID { return c.Task }))
	if err != nil {
		return nil, err
	}
	p := &jobPlanner{blueprints: map[job.TaskID]*Blueprint{}, fills: map[job.BackfillID]*fill{}}
	for _, b := range blueprints {
		p.blueprints[b.Task] = b
	}
	for _, c := range candidates {
		if c.Backfill != 0 && p.fills[c.Backfill] == nil {
			if p.fills[c.Backfill], err = loadFill(ctx, tx, c.Backfill); err != nil {
				return nil, err
			}
		}
	}
	return p, nil
}

// plan gives no Instance if the job is dropped, or cannot be planned.
func (p *jobPlanner) plan(c *job.Candidate) planned {
	b := p.blueprints[c.Task]
	if b.Err != nil {
		return planned{}
	}
	timeline, upstreams := b.Timeline, b.Upstreams
	if f := p.fills[c.Backfill]; f != nil {
		timeline, upstreams = f.Timeline(timeline), f.upstreams(b)
	}
	return planned{b, cycle.InstanceAt(timeline, upstreams, c.At), c.ID}
}
