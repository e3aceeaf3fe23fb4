package api

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// longestQueue is how long a request waits for its turn.
	longestQueue = time.Minute
	// longestStall is how long a client may take over one piece of an answer.
	longestStall = 5 * time.Minute
	// A request gives way to another once its client has stalled for slowClient, or has fallen that far behind slowRate.
	slowClient = 2 * time.Second
	slowRate   = 32 << 10 // bytes a second
	writePiece = 64 << 10
)

// gate bounds how many requests of one kind a node works on at once, and with that their memory and
// connections. The others wait in line. While they do, a request whose client is slow is cut off.
type gate struct {
	kind   string
	places chan struct{}

	mu      sync.Mutex
	holders map[*exchange]bool
}

func newGate(kind string, places int) *gate {
	return &gate{kind: kind, places: make(chan struct{}, places), holders: map[*exchange]bool{}}
}

// pass runs next in its turn.
func (g *gate) pass(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if !g.enter(r.Context()) {
		w.Header().Set("Retry-After", "10")
		writeProblem(w, problem(http.StatusServiceUnavailable, "this node is busy with other "+g.kind+"; try again"))
		return
	}
	x := &exchange{ResponseWriter: w, ReadCloser: r.Body}
	g.mu.Lock()
	g.holders[x] = true
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		delete(g.holders, x)
		g.mu.Unlock()
		<-g.places
	}()
	r = r.WithContext(r.Context()) // a copy, since the server still needs its own body
	r.Body = x
	next.ServeHTTP(x, r)
}

func (g *gate) enter(ctx context.Context) bool {
	select {
	case g.places <- struct{}{}:
		return true
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, longestQueue)
	defer cancel()
	// Apart from the wait itself, which would lose its place in line at each look.
	go func() {
		for ticks := time.Tick(slowClient / 8); ctx.Err() == nil; <-ticks {
			g.cutOffSlowClients()
		}
	}()
	select {
	case g.places <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (g *gate) cutOffSlowClients() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for x := range g.holders {
		x.cutOffIfSlow()
	}
}

// exchange is a request's body and its answer. It notes how long they wait for the client.
type exchange struct {
	http.ResponseWriter
	io.ReadCloser

	mu     sync.Mutex
	behind time.Duration // how much longer it has waited than its bytes take at slowRate
	since  time.Time     // zero unless it is waiting now
}

// Unwrap is for http.ResponseController.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) Read(p []byte) (int, error) {
	return x.wait(func() (int, error) { return x.ReadCloser.Read(p) })
}

func (x *exchange) Write(p []byte) (written int, err error) {
	control := http.NewResponseController(x.ResponseWriter)
	for written < len(p) && err == nil {
		_ = control.SetWriteDeadline(time.Now().Add(longestStall))
		piece := p[written:min(written+writePiece, len(p))]
		var n int
		n, err = x.wait(func() (int, error) { return x.ResponseWriter.Write(piece) })
		written += n
	}
	return written, err
}

func (x *exchange) wait(transfer func() (int, error)) (int, error) {
	x.mu.Lock()
	x.since = time.Now()
	x.mu.Unlock()
	bytes, err := transfer()
	x.mu.Lock()
	defer x.mu.Unlock()
	earned := time.Duration(bytes) * time.Second / slowRate
	x.behind = max(x.behind+time.Since(x.since)-earned, 0)
	x.since = time.Time{}
	return bytes, err
}

func (x *exchange) cutOffIfSlow() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.since.IsZero() && x.behind+time.Since(x.since) > slowClient {
		control := http.NewResponseController(x.ResponseWriter)
		_ = control.SetReadDeadline(time.Now())
		_ = control.SetWriteDeadline(time.Now())
	}
}
