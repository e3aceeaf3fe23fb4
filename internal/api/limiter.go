package api

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

// maxQueueTime is how long a request waits for its turn.
const maxQueueTime = time.Minute

// limiter bounds how many requests of one kind a node works on at once, and with that their memory and
// connections. The others wait in line. While they do, a request whose client is slow is cut off.
type limiter struct {
	kind      string        // in the plural, for the refusal
	semaphore chan struct{} // holds a value for each active request

	mu     sync.Mutex
	active map[*clientMeter]bool
}

func newLimiter(kind string, limit int) *limiter {
	return &limiter{kind: kind, semaphore: make(chan struct{}, limit), active: map[*clientMeter]bool{}}
}

// serve runs next when it is the request's turn.
func (l *limiter) serve(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if !l.acquire(r.Context()) {
		w.Header().Set("Retry-After", "10")
		writeProblem(w, problem(http.StatusServiceUnavailable, "this node is busy with other "+l.kind+"; try again"))
		return
	}
	meter := &clientMeter{ResponseWriter: w, ReadCloser: r.Body}
	l.mu.Lock()
	l.active[meter] = true
	l.mu.Unlock()
	defer l.release(meter)
	r = r.WithContext(r.Context()) // a copy, since the server still needs its own body
	r.Body = meter
	next.ServeHTTP(meter, r)
}

// acquire waits for a request's turn, and reports whether that came in time.
func (l *limiter) acquire(ctx context.Context) bool {
	select {
	case l.semaphore <- struct{}{}:
		return true
	default:
	}
	ctx, cancel := context.WithTimeout(ctx, maxQueueTime)
	defer cancel()
	// This is not a case of the select below, where each tick would cost the request its place in line.
	go func() {
		ticks := time.Tick(maxClientLag / 8)
		for ctx.Err() == nil {
			l.cutOffSlowClients()
			<-ticks
		}
	}()
	select {
	case l.semaphore <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (l *limiter) release(meter *clientMeter) {
	l.mu.Lock()
	delete(l.active, meter)
	l.mu.Unlock()
	<-l.semaphore
}

func (l *limiter) cutOffSlowClients() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for meter := range l.active {
		meter.cutOffIfSlow()
	}
}

const (
	// A request gives way to another once its client has stalled for maxClientLag,
	// or has fallen that far behind minClientRate.
	maxClientLag  = 2 * time.Second
	minClientRate = 32 << 10 // bytes a second
	// An answer is written in chunks, and a client may take up to writeTimeout over each.
	writeChunkBytes = 64 << 10
	writeTimeout    = 5 * time.Minute
)

// clientMeter wraps a request's body and its answer, and measures how long they wait for the client.
type clientMeter struct {
	http.ResponseWriter
	io.ReadCloser

	mu           sync.Mutex
	lag          time.Duration // how much longer it has waited than its bytes take at minClientRate
	waitingSince time.Time     // zero unless it is waiting now
}

// Unwrap is for http.ResponseController.
func (m *clientMeter) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func (m *clientMeter) Read(p []byte) (int, error) {
	return m.measure(func() (int, error) { return m.ReadCloser.Read(p) })
}

func (m *clientMeter) Write(p []byte) (int, error) {
	control := http.NewResponseController(m.ResponseWriter)
	written := 0
	for written < len(p) {
		_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
		chunk := p[written:min(written+writeChunkBytes, len(p))]
		n, err := m.measure(func() (int, error) { return m.ResponseWriter.Write(chunk) })
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// measure runs one read or write, and updates the lag.
func (m *clientMeter) measure(transfer func() (int, error)) (int, error) {
	m.mu.Lock()
	m.waitingSince = time.Now()
	m.mu.Unlock()
	bytes, err := transfer()
	m.mu.Lock()
	defer m.mu.Unlock()
	allowed := time.Duration(bytes) * time.Second / minClientRate
	m.lag = max(m.lag+time.Since(m.waitingSince)-allowed, 0)
	m.waitingSince = time.Time{}
	return bytes, err
}

func (m *clientMeter) cutOffIfSlow() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.waitingSince.IsZero() && m.lag+time.Since(m.waitingSince) > maxClientLag {
		control := http.NewResponseController(m.ResponseWriter)
		_ = control.SetReadDeadline(time.Now())
		_ = control.SetWriteDeadline(time.Now())
	}
}
