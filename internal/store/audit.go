package store

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
)

// Actor is the name of the token that asks for a change.
type Actor string

// Daemon is the actor of what a node does on its own, such as applying --tasks.
const Daemon Actor = "serve"

// Action is the name of the command that makes a change.
type Action string

// record notes a change in its own transaction. It comes last there, since it
// makes all changes take turns.
func (by Actor) record(ctx context.Context, tx pgx.Tx, action Action, target, detail string) error {
	_, err := tx.Exec(ctx, `
		WITH next AS (UPDATE schedule_audit_id SET last = last + 1 RETURNING last)
		INSERT INTO schedule_audit SELECT last, schedule_now(), $1, $2, $3, $4 FROM next`, by, action, target, detail)
	return err
}

// Note records an action that changes nothing in the database.
func (s *Store) Note(ctx context.Context, by Actor, action Action, target string) error {
	return s.write(ctx, func(tx pgx.Tx) error { return by.record(ctx, tx, action, target, "") })
}

// AuditRow is a row of report.audit.
type AuditRow struct {
	ID     int64     `json:"id"`
	At     time.Time `json:"at"`
	Actor  Actor     `json:"actor"`
	Action Action    `json:"action"`
	Target string    `json:"target"`
	Detail string    `json:"detail"`
}

// Audit returns a page of changes, the newest first. before is 0 for the first page.
func (s *Store) Audit(ctx context.Context, before int64, limit int) ([]AuditRow, error) {
	rows, _ := s.main.Query(ctx, `SELECT * FROM schedule_audit WHERE id < $1 ORDER BY id DESC LIMIT $2`, cmp.Or(before, math.MaxInt64), limit)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[AuditRow])
}
