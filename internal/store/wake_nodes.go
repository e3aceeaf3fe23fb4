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

// Listen calls woken whenever another node calls WakeNodes, until its connection or ctx ends.
func (s *Store) Listen(ctx context.Context, woken func()) error {
	conn, err := pgx.ConnectConfig(ctx, s.main.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `LISTEN taierd_deal`); err != nil {
		return err
	}
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if notification.Payload != s.client {
			woken()
		}
	}
}
