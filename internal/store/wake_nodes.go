package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// WakeNodes tells the other nodes to deal now. It only cuts latency: they poll too.
func (s *Store) WakeNodes(ctx context.Context) error {
	_, err := s.hot.Exec(ctx, `SELECT pg_notify('taierd_deal', $1)`, s.client)
	return err
}

// WakeSensors tells the other nodes to look for waits that are due. They poll for those too.
func (s *Store) WakeSensors(ctx context.Context) error {
	_, err := s.main.Exec(ctx, `SELECT pg_notify('taierd_sense', $1)`, s.client)
	return err
}

// Listen calls one function whenever another node calls WakeNodes, and the other for WakeSensors, until its connection
// or ctx ends.
func (s *Store) Listen(ctx context.Context, deal, sense func()) error {
	conn, err := pgx.ConnectConfig(ctx, s.main.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `LISTEN taierd_deal; LISTEN taierd_sense`); err != nil {
		return err
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		switch {
		case notification.Payload == s.client:
		case notification.Channel == "taierd_sense":
			sense()
		default:
			deal()
		}
	}
}
