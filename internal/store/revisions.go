package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
	"taierd/internal/plan"
)

// RevisionEntry is an apply, and how many teams its tasks have now. Tasks with none count as one more.
type RevisionEntry struct {
	apitypes.RevisionRecord
	TeamsOfTasks int
}

// Revisions returns a page of the applies, the newest first. before is 0 for the first page.
func (r Reader) Revisions(ctx context.Context, before apitypes.Revision, limit int) ([]RevisionEntry, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT a.revision, a.applied_at, a.actor, a.commit, a.reverts, e.added, e.changed, e.removed, COALESCE(e.names[:10], '{}'),
		       ARRAY(SELECT json_array_elements(a.replaced -> 'queues') ->> 'name'),
		       ARRAY(SELECT json_array_elements(a.replaced -> 'calendars') ->> 'name'),
		       ARRAY(SELECT json_array_elements(a.replaced -> 'teams') ->> 'name'), e.teams
		FROM (SELECT * FROM schedule_apply WHERE $1::bigint = 0 OR revision < $1 ORDER BY revision DESC LIMIT $2) a, LATERAL (
			SELECT count(*) FILTER (WHERE NOT v.removed AND before.removed IS NOT FALSE) AS added,
			       count(*) FILTER (WHERE NOT v.removed AND NOT before.removed) AS changed,
			       count(*) FILTER (WHERE v.removed) AS removed,
			       array_agg(t.name ORDER BY t.name) AS names, count(DISTINCT COALESCE(t.team_id, 0)) AS teams
			FROM schedule_task_version v JOIN schedule_task_shade t ON t.id = v.task_id
			LEFT JOIN schedule_task_version before ON before.task_id = v.task_id AND before.version = v.version - 1
			WHERE v.revision = a.revision
		) e ORDER BY a.revision DESC`, before, limit)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[RevisionEntry])
	return entries, wrap("listing the applies", err)
}

// PastApply returns nil if there is no such revision.
func (tx ReadTx) PastApply(ctx context.Context, revision apitypes.Revision) (*plan.PastApply, error) {
	past := &plan.PastApply{Revision: revision}
	exists, err := found(tx.db.QueryRow(ctx, `SELECT replaced FROM schedule_apply WHERE revision = $1`, revision).Scan(&past.Replaced))
	if !exists {
		return nil, wrap("reading an apply", err)
	}
	rows, _ := tx.db.Query(ctx, `
		SELECT v.task_id, CASE WHEN NOT before.removed THEN before.spec END, CASE WHEN NOT v.removed THEN v.spec END
		FROM schedule_task_version v
		LEFT JOIN schedule_task_version before ON before.task_id = v.task_id AND before.version = v.version - 1
		WHERE v.revision = $1 ORDER BY v.task_id`, revision)
	past.Edits, err = pgx.CollectRows(rows, pgx.RowToStructByPos[plan.PastEdit])
	return past, wrap("reading an apply's versions", err)
}
