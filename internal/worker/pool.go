package worker

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"taierd/internal/secret"
)

// Pool is the workers of one data folder, as its daemon sees them.
type Pool struct {
	Secrets *secret.Vault

	folder *os.File

	mu       sync.Mutex
	setup    []byte
	cleanUp  func(dead string, users []string)
	own      *link // the one that new attempts go to; nil until it is needed
	links    map[string]*link
	held     map[ID]*heldAttempt
	lease    Lease
	detached chan struct{}
}

// Open attaches to the workers that earlier daemons have left in a folder. The caller holds the data folder's lock.
func (p *Pool) Open(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if p.folder, err = os.Open(dir); err != nil {
		return err
	}
	names, err := p.folder.Readdirnames(0)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.links = map[string]*link{}
	p.held = map[ID]*heldAttempt{}
	p.detached = make(chan struct{})
	for _, name := range names {
		l, tickets, err := attach(p.folder, name)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return fmt.Errorf("the process %s %s of an earlier start does not answer; end it", processName, name)
		}
		if err != nil { // it has ended
			_ = os.Remove(socketPath(p.folder, name))
			continue
		}
		for _, ticket := range tickets {
			p.hold(l, ticket)
		}
		p.add(l)
	}
	return nil
}

// Prepare must come before Run. setup is for the worker that this daemon starts.
//
// cleanUp ends and removes what a worker that died has left. It is given that worker's name, and the run_as
// of its attempts. Those attempts are reported lost only afterwards.
func (p *Pool) Prepare(setup []byte, cleanUp func(dead string, users []string)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setup = setup
	p.cleanUp = cleanUp
}

// Reload gives a newer setup to the attempts that start from now on.
func (p *Pool) Reload(setup []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setup = setup
	if p.own != nil {
		p.own.requests.send(request{Reload: setup})
	}
}

// add begins to listen to a worker. The caller holds mu.
func (p *Pool) add(l *link) {
	p.links[l.name] = l
	go func() {
		p.dispatch(l)
		p.remove(l)
	}()
}

// ownWorker starts one if there is none. The caller holds mu.
func (p *Pool) ownWorker() (*link, error) {
	if p.own != nil {
		return p.own, nil
	}
	l, err := startWorker(p.folder)
	if err != nil {
		return nil, fmt.Errorf("starting the worker process: %w", err)
	}
	l.requests.send(request{Setup: p.setup})
	l.requests.send(request{Lease: new(p.lease)})
	p.own = l
	p.add(l)
	return l, nil
}

// remove follows the end of a connection.
func (p *Pool) remove(l *link) {
	defer close(l.gone)
	l.requests.close()
	p.mu.Lock()
	if p.isDetached() && !l.quitting { // it runs on
		p.mu.Unlock()
		return
	}
	delete(p.links, l.name)
	if p.own == l {
		p.own = nil
	}
	cleanUp := p.cleanUp
	died := !l.quitting
	users := slices.Collect(maps.Keys(l.users))
	p.mu.Unlock()

	l.reap()
	if died && cleanUp != nil {
		cleanUp(l.name, users)
	}
	_ = os.Remove(socketPath(p.folder, l.name))
}

// Names lists the live workers.
func (p *Pool) Names() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.links))
}

// Renew moves the time at which the workers end all work. It also sends them what is in no hurry.
func (p *Pool) Renew(lease Lease) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lease = lease
	for _, l := range p.links {
		l.requests.send(request{Lease: &lease})
		l.sets.dropIdle(l.requests)
		p.catchUp(l)
		if l != p.own && l.held == 0 {
			l.quit()
		}
	}
}

// catchUp tells a worker of new secrets, and of the attempts that it may forget. The caller holds mu.
func (p *Pool) catchUp(l *link) {
	if count := p.Secrets.CountHidden(); count != l.hiddenSent {
		l.hiddenSent = count
		l.requests.send(request{Hidden: new(p.Secrets.Hidden())})
	}
	if l.recorded != nil {
		l.requests.send(request{Forget: l.recorded})
		l.recorded = nil
	}
}

func (l *link) quit() {
	l.quitting = true
	l.requests.send(request{Quit: true})
}

// Close ends the workers, and with them all that they run.
func (p *Pool) Close() { p.endLinks((*link).quit) }

// Detach leaves the workers to the next daemon. Run and Resume return at once from then on, and what they return means nothing.
func (p *Pool) Detach() {
	if p.isDetached() {
		return
	}
	close(p.detached)
	p.endLinks(func(l *link) {
		if l.held == 0 {
			l.quit()
			return
		}
		p.catchUp(l)
		l.requests.close()
	})
}

// endLinks calls end for each link, under mu, and waits until all are gone.
func (p *Pool) endLinks(end func(*link)) {
	p.mu.Lock()
	links := slices.Collect(maps.Values(p.links))
	for _, l := range links {
		end(l)
	}
	p.mu.Unlock()
	for _, l := range links {
		<-l.gone
	}
}

func (p *Pool) isDetached() bool {
	select {
	case <-p.detached:
		return true
	default:
		return false
	}
}
