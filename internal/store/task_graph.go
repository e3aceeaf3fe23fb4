package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
)

// TaskGraph returns all tasks that exist, and their dependencies.
func (tx ReadTx) TaskGraph(ctx context.Context) (g apitypes.TaskGraph, _ error) {
	var batch pgx.Batch
	batch.Queue(`
		SELECT t.name, owner, COALESCE(m.name, ''), tags, deadline, false AS external
		FROM schedule_task_shade t LEFT JOIN schedule_team m ON m.id = t.team_id WHERE NOT removed`,
	).Query(collect(&g.Tasks, pgx.RowToStructByPos[apitypes.GraphTask]))
	batch.Queue(`
		SELECT parent.name, child.name, match::text, time_offset, rule::text
		FROM schedule_task_task_shade JOIN schedule_task_shade parent ON parent.id = parent_task_id
		JOIN schedule_task_shade child ON child.id = task_id`,
	).Query(collect(&g.Edges, pgx.RowToStructByPos[apitypes.GraphEdge]))
	err := tx.send(ctx, &batch)
	return g, wrap("reading the graph of tasks", err)
}
