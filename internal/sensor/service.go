// Package sensor checks the conditions that jobs wait for, on one node and beside its dealer.
//
// It claims the waits that are due, makes one pass over each on a goroutine of its own, and records what that found.
// Package wait has the rules. Between two passes a wait is only a row, and costs the node nothing.
package sensor

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"taierd/internal/body"
	"taierd/internal/job"
	"taierd/internal/store"
)

const (
	// pollInterval is how late a node sees a wait that it was not told of.
	pollInterval = time.Second
	// gatherTime is how long checks that fall due, and reports with no verdict, wait for others to share a transaction.
	gatherTime = 200 * time.Millisecond
	// batchSize keeps the deal lock from being held for more than some milliseconds.
	batchSize = 100
	// burstPause is between two full batches. It lets them be checked, and jobs be dealt.
	burstPause = 20 * time.Millisecond
)

// Service checks for one session of one node.
type Service struct {
	store.Checker
	Store  *store.Store
	Checks *Checks
	// Lease keeps the node from claiming waits while it has lapsed.
	Lease body.Lease
	// Wake asks for a look at what is due now.
	Wake <-chan struct{}
	// OnVerdict is told when a job has become due, since its wait is over.
	OnVerdict func()
	Log       *slog.Logger

	passes   sync.WaitGroup
	incoming chan store.WaitReport
	held     map[job.ID]bool // the claims that are not recorded yet
	reports  []store.WaitReport
	// inDoubt says that a claim has failed, and may have committed all the same.
	inDoubt              bool
	nextLook, nextRecord time.Time
}

// Run checks until ctx ends. It then stops the checks that are under way, and leaves their waits to other nodes.
func (s *Service) Run(ctx context.Context) {
	s.incoming = make(chan store.WaitReport, batchSize)
	s.held = map[job.ID]bool{}
	defer s.leave(ctx)

	var outage store.Outage
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case report := <-s.incoming:
			s.add(report)
		case <-s.Wake:
			s.nextLook = time.Time{}
		case <-timer.C:
		}
		if err := s.step(ctx); err == nil {
			outage.Succeed()
		} else {
			s.nextLook = time.Now().Add(pollInterval)
			s.nextRecord = s.nextLook
			if ctx.Err() == nil && !store.Unavailable(err) && outage.Fail(err) {
				s.Log.Error("checking sensors is held up, and is being retried", "error", err)
			}
		}
		pause := time.Until(s.nextLook)
		if len(s.reports) > 0 {
			pause = min(pause, time.Until(s.nextRecord))
		}
		timer.Reset(pause)
	}
}

// add takes the report of a pass. A verdict is recorded at once, and first.
func (s *Service) add(report store.WaitReport) {
	if len(s.reports) == 0 {
		s.nextRecord = time.Now().Add(gatherTime)
	}
	s.reports = append(s.reports, report)
	if last := len(s.reports) - 1; hasVerdict(report) {
		s.reports[0], s.reports[last] = s.reports[last], s.reports[0]
	}
	if hasVerdict(report) || len(s.reports) == batchSize {
		s.nextRecord = time.Time{}
	}
}

func hasVerdict(report store.WaitReport) bool {
	return report.Standing != nil && report.Standing.Verdict != ""
}

func (s *Service) step(ctx context.Context) error {
	for len(s.incoming) > 0 {
		s.add(<-s.incoming)
	}
	if len(s.reports) > 0 && !time.Now().Before(s.nextRecord) {
		if err := s.record(ctx); err != nil {
			return err
		}
	}
	if time.Now().Before(s.nextLook) {
		return nil
	}
	return s.look(ctx)
}

func (s *Service) record(ctx context.Context) error {
	for len(s.reports) > 0 {
		batch := s.reports[:min(len(s.reports), batchSize)]
		until, err := s.Store.RecordWaits(ctx, s.Session, batch)
		if err != nil {
			return err
		}
		for _, report := range batch {
			delete(s.held, report.ID)
		}
		if slices.ContainsFunc(batch, hasVerdict) {
			s.OnVerdict()
		}
		if next := time.Now().Add(until); next.Before(s.nextLook) {
			s.nextLook = next
		}
		s.reports = s.reports[len(batch):]
	}
	s.reports = nil
	return nil
}

// look claims what is due, and starts a pass over each.
func (s *Service) look(ctx context.Context) error {
	if s.inDoubt {
		if err := s.Store.ReleaseWaits(ctx, s.Session, slices.Collect(maps.Keys(s.held))); err != nil {
			return err
		}
		s.inDoubt = false
	}
	if s.Lease.Lapsed() {
		s.nextLook = time.Now().Add(pollInterval)
		return nil
	}
	until, err := s.Store.UntilNextCheck(ctx, s.Checker)
	if err != nil || until > 0 {
		s.nextLook = time.Now().Add(min(until, pollInterval))
		return err
	}

	claims, err := s.Store.ClaimWaits(ctx, s.Checker, batchSize)
	if err != nil {
		s.inDoubt = true
		return err
	}
	s.start(ctx, claims)
	s.nextLook = time.Now().Add(gatherTime)
	if len(claims) > batchSize/2 { // more are likely due
		s.nextLook = time.Now().Add(burstPause)
	}
	return nil
}

func (s *Service) start(ctx context.Context, claims []store.WaitClaim) {
	batch := s.Checks.newBatch(s.Store)
	for i := range claims {
		claim := &claims[i]
		s.held[claim.ID] = true
		s.passes.Go(func() {
			report := store.WaitReport{Key: claim.Key, Serial: claim.Serial, Standing: batch.pass(ctx, claim)}
			select {
			case s.incoming <- report:
			case <-ctx.Done():
			}
		})
	}
}

// leave gives up the claims once no check of theirs runs. If it cannot, they are free when the session ends.
func (s *Service) leave(ctx context.Context) {
	s.passes.Wait()
	if len(s.held) == 0 && !s.inDoubt {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = s.Store.ReleaseWaits(ctx, s.Session, nil)
}
