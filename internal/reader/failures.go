package reader

import (
	"cmp"
	"context"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/explain"
	"taierd/internal/job"
	"taierd/internal/store"
)

// These bound the time that Failures takes.
const (
	mostFailures     = 50
	mostEarlierRoots = 5
	mostBlocked      = 10_000
)

// Failures finds the failed, killed and frozen jobs of a day, and those of earlier days that block it.
func (r Reader) Failures(ctx context.Context, day cycle.Day) (apitypes.Failures, error) {
	search := &failureSearch{day: day, found: apitypes.Failures{Items: []apitypes.Failure{}}, accountedFor: []job.ID{}}
	if exists, err := r.Store.HasTables(ctx, day); err != nil || !exists {
		return search.found, err
	}
	err := r.Store.IndexedSnapshot(ctx, func(tx store.ReadTx) error {
		search.tx = tx
		if err := search.addOwnRoots(ctx); err != nil {
			return err
		}
		return search.addEarlierRoots(ctx)
	})
	for i := range search.found.Items {
		r.hideReason(&search.found.Items[i].Job)
	}
	slices.SortStableFunc(search.found.Items, func(a, b apitypes.Failure) int { return cmp.Compare(b.Blocked, a.Blocked) })
	return search.found, err
}

type failureSearch struct {
	tx           store.ReadTx
	day          cycle.Day
	found        apitypes.Failures
	accountedFor []job.ID // the blocked jobs whose root is known
	cutShort     bool     // some bound was reached, so not all that is left over has an earlier root
}

func (s *failureSearch) addOwnRoots(ctx context.Context) error {
	groups, total, err := s.tx.BrokenGroups(ctx, s.day, mostFailures)
	if err != nil {
		return err
	}
	var firsts []job.Key
	var blockers []store.Blocker
	sizes := map[job.ID]int{}
	for _, group := range groups {
		firsts = append(firsts, job.Key{ID: group.First, Day: s.day})
		sizes[group.First] = len(group.Jobs)
		for _, id := range group.Jobs {
			blockers = append(blockers, store.Blocker{Key: job.Key{ID: id, Day: s.day}, Root: group.First})
		}
	}
	roots, err := s.tx.JobsByKey(ctx, firsts)
	if err != nil {
		return err
	}
	blocked, err := s.countBlocked(ctx, blockers)
	if err != nil {
		return err
	}

	slices.SortFunc(roots, func(a, b apitypes.Job) int {
		return cmp.Or(a.ScheduledAt.Compare(b.ScheduledAt), cmp.Compare(a.Task, b.Task), cmp.Compare(a.ID, b.ID))
	})
	for _, root := range roots {
		count := blocked[root.ID]
		failure := apitypes.Failure{Job: root, Jobs: sizes[root.ID], Blocked: count, More: s.cutShort && count > 0}
		s.found.Items = append(s.found.Items, failure)
	}
	s.found.Count = total
	s.cutShort = s.cutShort || total > mostFailures
	return nil
}

// addEarlierRoots climbs from the day's blocked jobs that none of its own failures accounts for.
func (s *failureSearch) addEarlierRoots(ctx context.Context) error {
	for i := 0; i < mostEarlierRoots && !s.cutShort; i++ {
		id, err := s.tx.OtherBlockedJob(ctx, s.day, s.accountedFor)
		if err != nil || id == nil {
			return err
		}
		if err := s.addRootOf(ctx, job.Key{ID: *id, Day: s.day}); err != nil {
			return err
		}
	}
	return nil
}

func (s *failureSearch) addRootOf(ctx context.Context, blockedJob job.Key) error {
	path, absent, err := climb(ctx, s.tx, blockedJob)
	if err != nil {
		return err
	}
	now, err := s.tx.Now(ctx)
	if err != nil {
		return err
	}
	if !explain.IsHeldByParents(path, absent, now) {
		path = path[:1]
	}
	root := path[len(path)-1]
	var blockers []store.Blocker
	for _, step := range path {
		blockers = append(blockers, store.Blocker{Key: step.Key(), Root: root.ID})
	}
	blocked, err := s.countBlocked(ctx, blockers)
	if err != nil || slices.ContainsFunc(s.found.Items, func(known apitypes.Failure) bool { return known.Job.ID == root.ID }) {
		return err
	}
	jobs, err := s.tx.JobsByKey(ctx, []job.Key{root.Key()})
	if err != nil {
		return err
	}
	s.found.Items = append(s.found.Items, apitypes.Failure{Job: jobs[0], Jobs: 1, Blocked: blocked[root.ID], More: s.cutShort})
	s.found.Count++
	return nil
}

// countBlocked counts the jobs that each root blocks.
func (s *failureSearch) countBlocked(ctx context.Context, blockers []store.Blocker) (map[job.ID]int, error) {
	blocked, err := s.tx.BlockedBelow(ctx, blockers, &s.day, mostBlocked)
	counts := map[job.ID]int{}
	for _, j := range blocked {
		counts[j.Root]++
		s.accountedFor = append(s.accountedFor, j.ID)
	}
	s.cutShort = len(blocked) == mostBlocked
	return counts, err
}
