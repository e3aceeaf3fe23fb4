package store

import (
	"cmp"
	"context"
	"math"

	"github.com/jackc/pgx/v5"

	"taierd/internal/access"
	"taierd/internal/apitypes"
)

// Audit notes a change in that change's own transaction. Call it last there, since it makes all changes take turns.
func (tx Tx) Audit(ctx context.Context, by access.Actor, action access.Action, target, detail string) error {
	return tx.exec(ctx, "writing the audit", `
		WITH next AS (UPDATE schedule_audit_id SET last = last + 1 RETURNING last)
		INSERT INTO schedule_audit (id, at, actor, action, target, detail)
		SELECT last, schedule_now(), $1, $2, $3, $4 FROM next`, by, action, target, detail)
}

// AuditRows returns a page of changes, the newest first. before is 0 for the first page.
func (r Reader) AuditRows(ctx context.Context, before int64, limit int) ([]apitypes.AuditRow, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT id, at, actor, action, target, detail FROM schedule_audit WHERE id < $1 ORDER BY id DESC LIMIT $2`,
		cmp.Or(before, math.MaxInt64), limit)
	page, err := pgx.CollectRows(rows, pgx.RowToStructByPos[apitypes.AuditRow])
	return page, wrap("reading the audit", err)
}
