package cluster

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

// rotation remembers, for each server's name, which of its addresses to dial next. A server
// with no quorum still accepts connections, so always starting at the first could stick to it.
type rotation struct {
	mu   sync.Mutex
	next map[string]int
}

func (r *rotation) take(server string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = map[string]int{}
	}
	turn := r.next[server]
	r.next[server]++
	return turn
}

// dial connects to the next address of a server that accepts, within a time limit.
func (e *Election) dial(ctx context.Context, server string, limit time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	name, port, err := net.SplitHostPort(server)
	if err != nil {
		return nil, err
	}
	addresses, err := e.Lookup(ctx, name)
	if err != nil {
		return nil, err
	}
	slices.Sort(addresses) // DNS may rotate them too, and undo our own rotation
	for range addresses {
		address := addresses[e.rotation.take(server)%len(addresses)]
		var conn net.Conn
		conn, err = e.Dial(ctx, name, net.JoinHostPort(address, port))
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
	}
	return nil, err
}
