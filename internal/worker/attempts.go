package worker

import (
	"context"
	"encoding/json"

	"taierd/internal/body"
	"taierd/internal/executor"
	"taierd/internal/joblog"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// attempt is one that the worker holds, from its start until its report is recorded. server.mu guards it.
type attempt struct {
	ticket Ticket
	stop   context.CancelCauseFunc
	// attached says that the present daemon has asked for its events. A later one is sent these again.
	attached bool
	calls    map[callID]pendingCall
	offNode  bool
	report   []byte

	reason, toldReason string
	tellsReason        bool // a goroutine is sending the newest
}

type pendingCall struct {
	call    *call
	replied chan *reply
}

var noDaemon = &reply{Error: "the daemon has gone"}

// decodedSet is a set as the worker keeps it.
type decodedSet struct {
	template executor.Task // what its tries have in common
	stages   []*stage.Stage
}

// decode takes the task from one of the known sets, if the set names one.
func (s *taskSet) decode(known map[setID]decodedSet) (decodedSet, error) {
	spec, stages := known[s.SameSpecAs].template.Spec, known[s.SameSpecAs].stages
	if s.SameSpecAs == 0 {
		var err error
		if spec, err = task.DecodeToRun(s.Spec); err != nil {
			return decodedSet{}, err
		}
		stages = stage.Cut(spec)
	}
	set := &executor.Set{Generation: s.Generation}
	if err := json.Unmarshal(s.Set, &set.Set); err != nil {
		return decodedSet{}, err
	}
	return decodedSet{template: executor.Task{Spec: spec, Stage: stages[set.Stage], Set: set}, stages: stages}, nil
}

// fillIn completes the template of a try's set, which is zero for a plain body.
func (s *start) fillIn(t executor.Task) (_ executor.Task, err error) {
	if t.Set == nil {
		if t.Spec, err = task.DecodeToRun(s.Spec); err != nil {
			return t, err
		}
		t.Stage = stage.Cut(t.Spec)[0]
	}
	t.Job = s.Ticket.ID.Job.ID
	t.Attempt = s.Ticket.ID.Attempt
	t.Try = s.Ticket.ID.Try
	t.Reruns = s.Ticket.Reruns
	t.Task = stage.Task{Key: s.Ticket.Partition, Number: s.Number}
	t.Kind = s.Kind
	t.Values = s.Values
	t.Times = task.Times{Scheduled: s.Scheduled, Started: s.Started}
	if s.Timeline != nil {
		t.Times.Timeline = *s.Timeline
	}
	err = json.Unmarshal(s.Workdays, &t.Times.Workdays)
	return t, err
}

func (s *server) start(order *start) {
	ctx, stop := context.WithCancelCause(context.Background())
	a := &attempt{ticket: order.Ticket, stop: stop, attached: true}
	s.mu.Lock()
	s.attempts[a.ticket.ID] = a
	s.mu.Unlock()
	template := s.sets[order.Set].template
	s.running.Go(func() {
		defer stop(nil)
		ended := encodeReport(s.run(ctx, a, order, template))
		s.mu.Lock()
		defer s.mu.Unlock()
		a.report = ended
		s.tell(a, event{Report: ended})
	})
}

// run returns once the attempt's whole log is stored.
func (s *server) run(ctx context.Context, a *attempt, order *start, template executor.Task) stage.Report {
	t, err := order.fillIn(template)
	if err != nil {
		return stage.Report{Result: body.CouldNotStart(err)}
	}
	services := remoteServices{server: s, attempt: a}
	log := joblog.NewWriter(services, s.host.LogKeep, 0)
	defer log.Close()
	t.Log = log
	t.Handles = services.handles
	t.ReadFiles = services.readFiles
	t.OnWaiting = services.explain
	t.OnOffNode = func() { s.markOffNode(a) }
	return s.host.Executor.Run(ctx, t)
}

// tell sends an event now, if the daemon has asked for those of the attempt. The caller holds mu.
func (s *server) tell(a *attempt, e event) {
	if a.attached {
		e.ID = a.ticket.ID
		s.daemon.send(e)
	}
}

// attach tells a new daemon all that the last one may have missed.
func (s *server) attach(id ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.attempts[id]
	a.attached = true
	for _, pending := range a.calls {
		s.tell(a, event{Call: pending.call})
	}
	if a.offNode {
		s.tell(a, event{OffNode: true})
	}
	if a.report != nil {
		s.tell(a, event{Report: a.report})
	}
}

// ask waits for the reply to a call, from this daemon or a later one.
func (s *server) ask(a *attempt, c *call) *reply {
	replied := make(chan *reply, 1)
	s.mu.Lock()
	if s.givenUp {
		s.mu.Unlock()
		return noDaemon
	}
	s.lastCall++
	c.ID = s.lastCall
	if a.calls == nil {
		a.calls = map[callID]pendingCall{}
	}
	a.calls[c.ID] = pendingCall{call: c, replied: replied}
	s.tell(a, event{Call: c})
	s.mu.Unlock()
	return <-replied
}

func (s *server) deliver(r *reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.attempts[r.Attempt]
	if a == nil {
		return
	}
	if pending, found := a.calls[r.ID]; found {
		delete(a.calls, r.ID)
		pending.replied <- r
	}
}

// setReason has the newest of an attempt's reasons stored, one call at a time.
func (s *server) setReason(a *attempt, reason string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.reason = reason
	if a.tellsReason {
		return
	}
	a.tellsReason = true
	go func() {
		for reason, isNew := s.nextReason(a); isNew; reason, isNew = s.nextReason(a) {
			s.ask(a, &call{Method: explain, Reason: reason})
		}
	}()
}

func (s *server) nextReason(a *attempt) (reason string, isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.tellsReason = a.reason != a.toldReason && a.report == nil
	a.toldReason = a.reason
	return a.reason, a.tellsReason
}

func (s *server) markOffNode(a *attempt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.offNode = true
	s.tell(a, event{OffNode: true})
}

func (s *server) stop(id ID, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.attempts[id]; a != nil {
		a.stop(cause)
	}
}

func (s *server) forget(ids []ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if a := s.attempts[id]; a != nil {
			a.failCalls()
			delete(s.attempts, id)
		}
	}
}

func (s *server) abandonAttempts() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.givenUp = true
	for _, a := range s.attempts {
		a.stop(body.LeaseLapsed)
		a.failCalls()
	}
}

func (a *attempt) failCalls() {
	for _, pending := range a.calls {
		pending.replied <- noDaemon
	}
	a.calls = nil
}
