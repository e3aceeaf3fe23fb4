package worker

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/job"
	"taierd/internal/stage"
)

// heldAttempt is one that a worker holds, until its report is recorded.
type heldAttempt struct {
	ticket   Ticket
	worker   *link
	services Services // nil until this daemon follows it
	reported chan stage.Report
}

var workerDied = stage.Report{Result: job.Result{Outcome: job.OutcomeLost, Cause: "the process that supervised it died"}}

// hold notes an attempt. The caller holds mu.
func (p *Pool) hold(l *link, ticket Ticket) *heldAttempt {
	a := &heldAttempt{ticket: ticket, worker: l, reported: make(chan stage.Report, 1)}
	p.held[ticket.ID] = a
	l.held++
	if ticket.RunAs != "" {
		l.users[ticket.RunAs] = true
	}
	return a
}

// Run has the worker run a task, and returns its report once its log is stored. The task's callbacks are not used.
// If ctx ends first, the work is stopped. The worker holds the report until Forget.
func (p *Pool) Run(ctx context.Context, ticket Ticket, t executor.Task, services Services) stage.Report {
	if ctx.Err() != nil {
		return stage.Report{Result: body.Stopped(ctx)}
	}
	p.Secrets.Refresh()
	order, err := newStart(ticket, t)
	if err != nil {
		return stage.Report{Result: body.CouldNotStart(err)}
	}
	a, err := p.send(order, t, services)
	if err != nil {
		return stage.Report{Result: body.CouldNotStart(err)}
	}
	return p.follow(ctx, a)
}

func newStart(ticket Ticket, t executor.Task) (order *start, err error) {
	order = &start{
		Ticket: ticket, Number: t.Number, Kind: t.Kind, Values: t.Values, Scheduled: t.Times.Scheduled, Started: t.Times.Started,
	}
	if !t.Times.Timeline.IsZero() {
		order.Timeline = &t.Times.Timeline
	}
	if order.Workdays, err = json.Marshal(t.Times.Workdays); err != nil {
		return nil, err
	}
	if t.Set == nil {
		order.Spec, err = json.Marshal(t.Spec)
	}
	return order, err
}

func (p *Pool) send(order *start, t executor.Task, services Services) (*heldAttempt, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isDetached() {
		return nil, errors.New("the daemon is restarting")
	}
	l, err := p.ownWorker()
	if err != nil {
		return nil, err
	}
	p.catchUp(l)
	if t.Set != nil {
		if order.Set, err = l.sets.idOf(t, l.requests); err != nil {
			return nil, err
		}
	}
	a := p.hold(l, order.Ticket)
	a.services = services
	l.requests.send(request{Start: order})
	return a, nil
}

// Resume is Run for one of the attempts that Held lists.
func (p *Pool) Resume(ctx context.Context, id ID, services Services) stage.Report {
	p.mu.Lock()
	a := p.held[id]
	a.services = services
	a.worker.requests.send(request{Attach: &id})
	p.mu.Unlock()
	return p.follow(ctx, a)
}

func (p *Pool) follow(ctx context.Context, a *heldAttempt) stage.Report {
	cancelStop := context.AfterFunc(ctx, func() {
		result := body.Stopped(ctx)
		a.worker.requests.send(request{Stop: &stop{ID: a.ticket.ID, Cause: body.Stop{Outcome: result.Outcome, Cause: result.Cause}}})
	})
	defer cancelStop()
	select {
	case ended := <-a.reported:
		return ended
	case <-a.worker.gone:
		if len(a.reported) > 0 {
			return <-a.reported
		}
		return workerDied
	}
}

// dispatch hands each event of a worker to its attempt, until the connection ends.
func (p *Pool) dispatch(l *link) {
	for {
		var next event
		if l.events.Decode(&next) != nil {
			return
		}
		p.mu.Lock()
		a := p.held[next.ID]
		p.mu.Unlock()
		switch {
		case a == nil:
		case next.Report != nil:
			a.reported <- decodeReport(next.Report)
		case next.OffNode:
			a.services.ReleaseSlot()
		case next.Call != nil:
			go func() {
				r := answer(a.services, next.Call)
				r.Attempt = next.ID
				l.requests.send(request{Reply: r})
			}()
		}
	}
}

// Held lists the attempts that workers hold.
func (p *Pool) Held() []Ticket {
	p.mu.Lock()
	defer p.mu.Unlock()
	tickets := make([]Ticket, 0, len(p.held))
	for _, a := range p.held {
		tickets = append(tickets, a.ticket)
	}
	return tickets
}

// Forget is for an attempt whose report is recorded. It does nothing for one that no worker holds.
func (p *Pool) Forget(id ID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a := p.held[id]; a != nil {
		delete(p.held, id)
		a.worker.held--
		a.worker.recorded = append(a.worker.recorded, id)
	}
}

// Discard stops and forgets attempts whose reports nobody will record. It returns once they have ended.
func (p *Pool) Discard(ids []ID) {
	stopped, stop := context.WithCancelCause(context.Background())
	stop(body.LeaseLapsed)
	var ending sync.WaitGroup
	for _, id := range ids {
		ending.Go(func() {
			p.Resume(stopped, id, noServices{})
			p.Forget(id)
		})
	}
	ending.Wait()
}
