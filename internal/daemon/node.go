package daemon

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"taierd/internal/alert"
	"taierd/internal/dealer"
	"taierd/internal/executor"
	"taierd/internal/host/clock"
	"taierd/internal/host/disk"
	"taierd/internal/job"
	"taierd/internal/metrics"
	"taierd/internal/runner"
	"taierd/internal/secret"
	"taierd/internal/store"
)

// node is a daemon that has its database.
type node struct {
	*Daemon
	db       *store.Store
	commands *runner.Runner
	executor *executor.Executor
	secured  secured
	secrets  *secret.Vault
	identity store.Node
	session  atomic.Int32 // a store.Session
	contact  contact
	peers    peers
	disk     *disk.Space
	office   office
	// madeToken says that this start made the folder's admin token.
	madeToken bool

	forecaster *alert.Forecaster
	sender     *alert.Sender
	metrics    *metrics.Metrics
	// drain stops leading and claiming, as SIGTERM does.
	drain                              context.CancelCauseFunc
	drainOverdue                       signal
	wakeTrigger, wakeDealer, wakeLease signal
}

// signal wakes a loop. Many sends while it is busy make one wake-up.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// run starts the services. When ctx ends or one of them fails, leading and
// claiming stop at once; the lease and the API last until the jobs have drained.
func (n *node) run(ctx context.Context, hurry <-chan struct{}, listener net.Listener) error {
	url, err := n.announce(listener)
	if err != nil {
		return err
	}
	defer os.Remove(n.Folder.path(urlFile))

	n.forecaster = &alert.Forecaster{Store: n.db}
	n.sender = &alert.Sender{Store: n.db, Channels: n.Channels, Secrets: n.secrets, URL: cmp.Or(n.PublicURL, url), Log: n.Log}
	n.metrics = metrics.New(n.db.ForRequests(), n.forecaster, n.Channels.Names())

	signalled := ctx
	ctx, n.drain = context.WithCancelCause(ctx)
	services, claiming := errgroup.WithContext(ctx)
	working, interrupt := context.WithCancelCause(context.WithoutCancel(ctx))
	defer interrupt(nil)
	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	services.Go(func() error {
		defer stop()
		return n.stay(dealer.Life{Claim: claiming, Work: working, Record: alive})
	})
	services.Go(func() error {
		if !n.clustered() { // so that a lone node never answers that it has no master
			pause(alive, time.Minute, n.office.taken)
		}
		n.Log.Info("serving", "url", url, "node", n.identity.Name, "timezone", n.db.Zone(), "data", string(n.Folder))
		if err := n.invite(alive, listener); err != nil {
			n.Log.Warn("no link to the console could be made", "error", err)
		}
		notifyReady()
		return n.serveAPI(alive, listener, func() error { return n.ready(claiming.Err() != nil) })
	})
	services.Go(func() error { n.sender.Run(alive); return nil })
	services.Go(func() error {
		<-claiming.Done()
		n.wakeLease.send()
		drain, grace := time.Duration(n.DrainTimeout), time.Duration(n.KillGrace)+10*time.Second
		if errors.Is(context.Cause(claiming), errDrainAsked) && !n.awaitJobs(alive, signalled) {
			drain = 0
		} else {
			n.Log.Info("draining; a second signal interrupts running jobs at once", "drain_timeout", drain)
		}
		notifyStopping(drain + grace)
		pause(alive, drain, hurry)
		interrupt(runner.Stop{Outcome: job.OutcomeInterrupted, Cause: "its node was shut down while it ran"})
		n.awaitResults(alive, grace, hurry)
		stop()
		return nil
	})
	return services.Wait()
}

var errDrainAsked = errors.New("a person asked the node to drain")

// awaitJobs waits until the jobs have ended, or the drain's timeout has passed. It returns true if a signal came first.
func (n *node) awaitJobs(alive, signalled context.Context) (bySignal bool) {
	n.Log.Info("draining, as asked; the node stops when its jobs have ended")
	select {
	case <-alive.Done():
	case <-n.drainOverdue:
	case <-signalled.Done():
		return true
	}
	return false
}

// awaitResults gives interrupted jobs time to end and be recorded. After a
// second signal it does not wait for a database that has stopped answering, or whose clock is in doubt.
func (n *node) awaitResults(alive context.Context, grace time.Duration, hurry <-chan struct{}) {
	const moment = 2 * time.Second
	waiting, cancel := context.WithTimeout(alive, grace)
	defer cancel()
	pause(waiting, grace, hurry)
	for waiting.Err() == nil {
		pause(waiting, moment, nil)
		if n.contact.silence() > moment || n.db.ClockJump() != nil {
			return
		}
	}
}

// stay runs one session after another, since a node that was taken for dead may
// only have been frozen or cut off.
func (n *node) stay(life dealer.Life) error {
	for {
		if err := n.work(life); !errors.Is(err, store.ErrSessionEnded) {
			return err
		}
		n.Log.Error("this node was taken for dead; its jobs are lost, and it will join again")
		for {
			notifyAlive()
			err := n.join(life.Claim, n.db.Rejoin)
			if _, refused := errors.AsType[store.Refusal](err); refused || life.Claim.Err() != nil {
				return err
			} else if err == nil {
				break
			}
			pause(life.Claim, n.beat(), nil)
		}
	}
}

// work runs one session. None of its commands is alive when it returns.
func (n *node) work(outer dealer.Life) error {
	session := store.Session(n.session.Load())
	record, end := context.WithCancelCause(outer.Record)
	claim, stopClaiming := context.WithCancel(outer.Claim)
	finish := func(err error) error {
		n.commands.AllowUntil(clock.Now())
		stopClaiming()
		end(err)
		return err
	}
	var services errgroup.Group
	services.Go(func() error {
		return finish(n.keepLease(record, session, func() bool { return outer.Claim.Err() != nil }))
	})
	services.Go(func() error {
		return finish(n.dealer(session).Run(dealer.Life{Claim: claim, Work: outer.Work, Record: record}))
	})
	services.Go(func() error { n.watcher().Run(record, session); return nil })
	services.Go(func() error { n.seekOffice(claim, session); return nil })
	services.Go(func() error {
		for n.clustered() && claim.Err() == nil {
			_ = n.db.Listen(claim, n.wakeDealer.send) // the lease reports an outage
			pause(claim, time.Second, nil)
		}
		return nil
	})
	return services.Wait()
}

// pause returns after d, or sooner if ctx ends or cut gives way.
func pause(ctx context.Context, d time.Duration, cut <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-cut:
	case <-time.After(d):
	}
}

func (n *node) dealer(session store.Session) *dealer.JobDealer {
	return &dealer.JobDealer{
		Store: n.db, Runner: n.commands, Executor: n.executor, Secrets: n.secrets, Disk: n.disk, Session: session, Slots: n.Slots,
		CatchupGrace: time.Duration(n.CatchupGrace), LogKeep: int64(n.LogKeepKiB) << 10, OutputsKeep: time.Duration(n.OutputsKeep),
		Wake: n.wakeDealer, Count: n.metrics.Count, Log: n.Log,
	}
}
