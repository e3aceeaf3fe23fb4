package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// Half-open connections.
//
// A proxy or a firewall can drop a connection and tell one end, or neither. The backend then
// keeps its locks, and no timeout of the server's covers the middle of a COPY or of a batch. The
// node's lease goes on over another connection, so no other node evicts it. And a timeout of our
// own could not tell a lost answer from a slow one.
//
// So each node checks its own connections, over those of the lease. If we have closed one, its
// backend is ended. If we wait on one while its backend waits for us, or is gone, it is closed.
// While the database cannot be asked, nothing is done, so an outage cuts no statement short.

const (
	halfOpenTick = 250 * time.Millisecond
	// longestSilence is schedule_silence of a long lease.
	longestSilence = 4 * time.Second
)

// stall is a socket on which a call waits, and nothing has moved.
type stall struct {
	moves    uint64
	since    time.Time
	deserted bool // at the last look, its backend was not working for it
}

// watchConnections runs until ctx ends. It asks the database nothing while all is well.
func (p *pools) watchConnections(ctx context.Context) {
	stalls := map[*socket]stall{}
	for ticks := time.Tick(halfOpenTick); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		open, dropped := p.sockets.list()
		limit := time.Duration(p.halfOpenLimit.Load())
		stalls = findStalls(open, stalls)
		limited, cancel := context.WithTimeout(ctx, limit)
		if len(dropped) > 0 && p.endBackends(limited, dropped, open) == nil {
			p.sockets.settle(len(dropped))
		}
		p.closeDeserted(limited, stalls, limit/2)
		cancel()
	}
}

func findStalls(open []*socket, earlier map[*socket]stall) map[*socket]stall {
	stalls := map[*socket]stall{}
	for _, s := range open {
		if s.backend.Load() == 0 || s.calls.Load() == 0 {
			continue
		}
		moves := s.moves.Load()
		if known, ok := earlier[s]; ok && known.moves == moves {
			stalls[s] = known
		} else {
			stalls[s] = stall{moves: moves, since: time.Now()}
		}
	}
	return stalls
}

// closeDeserted closes the sockets that were found deserted at two looks in a row. Once could be an answer on its way.
func (p *pools) closeDeserted(ctx context.Context, stalls map[*socket]stall, after time.Duration) {
	var suspects []*socket
	for s, stall := range stalls {
		if time.Since(stall.since) >= after+s.transit() {
			suspects = append(suspects, s)
		}
	}
	if suspects == nil {
		return
	}
	rows, _ := p.lease.Query(ctx, `
		SELECT pid FROM pg_stat_activity
		WHERE application_name = $1 AND wait_event_type IS DISTINCT FROM 'Client'`, p.client)
	working, err := pgx.CollectRows(rows, pgx.RowTo[backendID])
	if err != nil {
		return
	}
	for _, s := range suspects {
		stall := stalls[s]
		deserted := !slices.Contains(working, backendID(s.backend.Load()))
		if deserted && stall.deserted && stall.moves == s.moves.Load() {
			s.Close()
			p.reset() // whatever dropped one may have dropped the idle ones too
		}
		stall.deserted = deserted
		stalls[s] = stall
	}
}

// endBackends spares those of open sockets, since a pooler hands one backend to one client after another.
func (p *pools) endBackends(ctx context.Context, dropped []backendID, open []*socket) error {
	inUse := column(open, func(s *socket) backendID { return backendID(s.backend.Load()) })
	_, err := p.lease.Exec(ctx, `
		SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE application_name = $1 AND pid = ANY($2) AND pid <> ALL($3) AND xact_start IS NOT NULL
		  AND pid <> pg_backend_pid()`, p.client, dropped, inUse)
	return err
}
