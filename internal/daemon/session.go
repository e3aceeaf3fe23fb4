package daemon

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"taierd/internal/dealer"
	"taierd/internal/host/clock"
	"taierd/internal/refusal"
	"taierd/internal/sensor"
	"taierd/internal/store"
	"taierd/internal/worker"
)

func (n *node) currentSession() store.Session { return store.Session(n.session.Load()) }

// join begins a session, by the store's Join or Rejoin.
func (n *node) join(ctx context.Context, begin func(context.Context, store.Node) (store.Session, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	sent := clock.Now()
	session, err := begin(ctx, n.identity)
	if err != nil {
		return err
	}
	n.session.Store(int32(session))
	n.noteRenewal(sent)
	return nil
}

// runSessions runs one session after another, since a node that was taken for dead may only have been frozen or cut off.
func (n *node) runSessions(lifetime dealer.Lifetime) error {
	for {
		err := n.runSession(lifetime)
		if !errors.Is(err, store.ErrSessionEnded) {
			return err
		}
		n.Log.Error("this node was taken for dead; its jobs are lost, and it will join again")
		n.carried = store.CarriedWork{}
		for _, ticket := range n.workers.Held() {
			n.workers.Forget(ticket.ID)
		}
		if err := n.rejoin(lifetime.Claiming); err != nil {
			return err
		}
		if lifetime.Claiming.Err() != nil {
			return nil
		}
	}
}

// rejoin tries to begin a new session until that works, the cluster refuses this node, or ctx ends.
func (n *node) rejoin(ctx context.Context) error {
	step := func() error {
		notifyAlive()
		return n.join(ctx, n.db.Rejoin)
	}
	transient := func(err error) bool {
		_, refused := errors.AsType[refusal.Conflict](err)
		return !refused
	}
	return retry(ctx, n.renewInterval(), step, transient)
}

// runSession runs the services of one session. Unless the node restarts, none of its commands is alive when it returns.
func (n *node) runSession(ofNode dealer.Lifetime) error {
	session := n.currentSession()
	claiming, stopClaiming := context.WithCancel(ofNode.Claiming)
	recording, stopRecording := context.WithCancelCause(ofNode.Recording)
	// The session is over when either the lease or the dealer is.
	endSession := func(cause error) {
		n.allowWork(worker.Lease{Until: clock.Now(), WithoutDaemon: clock.Now()})
		stopClaiming()
		stopRecording(cause)
	}

	var services errgroup.Group
	services.Go(func() error {
		draining := func() bool { return ofNode.Claiming.Err() != nil }
		err := n.keepLease(recording, session, draining)
		endSession(err)
		return err
	})
	services.Go(func() error {
		err := n.newDealer(session).Run(dealer.Lifetime{Claiming: claiming, Running: ofNode.Running, Recording: recording})
		endSession(err)
		return err
	})
	services.Go(func() error {
		n.newWatcher().Run(recording, session)
		return nil
	})
	services.Go(func() error {
		n.leadWhenPossible(claiming, session)
		return nil
	})
	if n.Slots > 0 && !n.Shadow {
		services.Go(func() error {
			n.newSensor(session).Run(claiming)
			return nil
		})
	}
	if n.clustered() {
		services.Go(func() error {
			n.listenToOtherNodes(claiming)
			return nil
		})
	}
	return services.Wait()
}

// listenToOtherNodes wakes the dealer and the sensors whenever another node has left work for them.
func (n *node) listenToOtherNodes(ctx context.Context) {
	for ctx.Err() == nil {
		_ = n.db.Listen(ctx, n.wakeDealer.send, n.wakeSensor.send) // keepLease reports an outage
		pause(ctx, time.Second, nil)
	}
}

func (n *node) newSensor(session store.Session) *sensor.Service {
	return &sensor.Service{
		Checker:   store.Checker{Session: session, Queues: n.identity.Queues},
		Store:     n.db,
		Checks:    n.checks,
		Lease:     n.supervisor,
		Wake:      n.wakeSensor,
		OnVerdict: n.wakeDealer.send,
		Log:       n.Log,
	}
}

func (n *node) newDealer(session store.Session) *dealer.JobDealer {
	return &dealer.JobDealer{
		Store:    n.db,
		Workers:  n.workers,
		Executor: n.executor,
		Bodies:   n.bodies,
		Disk:     n.disk,
		Settings: dealer.Settings{
			Session:      session,
			Carried:      n.carried,
			Lease:        n.supervisor,
			Secrets:      n.secrets,
			Slots:        n.Slots,
			CatchupGrace: time.Duration(n.CatchupGrace),
			LogKeep:      n.runSettings.LogKeep,
			OutputsKeep:  time.Duration(n.OutputsKeep),
			Wake:         n.wakeDealer,
			OnSensing:    n.wakeSensor.send,
			OnRecorded:   n.metrics.Count,
			Log:          n.Log,
		},
	}
}

// leave ends the session. Its commands are killed first, since other nodes may start their jobs from then on.
func (n *node) leave(ctx context.Context) {
	n.workers.Close()
	n.supervisor.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if err := n.db.Leave(ctx, n.currentSession()); err != nil {
		n.Log.Warn("the lease could not be given up, and will run out", "error", err)
	}
}
