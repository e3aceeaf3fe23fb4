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

// nextTurn counts the dials of a server, from 0.
func (r *rotation) nextTurn(server string) int {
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
		turn := e.rotation.nextTurn(server)
		address := addresses[turn%len(addresses)]
		var conn net.Conn
		conn, err = e.Dial(ctx, name, net.JoinHostPort(address, port))
		if err == nil || ctx.Err() != nil {
			return conn, err
		}
	}
	return nil, err
}

// hostProvider hands out the servers' names unresolved, so that each dial asks DNS
// afresh. The library's own provider resolves once, and fails if any name does.
type hostProvider struct {
	names []string
	tries int
}

func (h *hostProvider) Init(names []string) error {
	h.names = names
	return nil
}

func (h *hostProvider) Len() int { return len(h.names) }

func (h *hostProvider) Connected() {}

func (h *hostProvider) Next() (name string, allTried bool) {
	index := h.tries % len(h.names)
	allTried = h.tries > 0 && index == 0
	h.tries++
	return h.names[index], allTried
}
