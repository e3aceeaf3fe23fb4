package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/stage"
	"taierd/internal/task"
)

// StoredTask is the newest version of a task.
type StoredTask struct {
	task.Task
	Version int           `json:"version"`
	Frozen  bool          `json:"frozen"`
	Stages  []stage.Shape `json:"stages,omitempty"`
}

const storedTaskColumns = `v.spec, t.source, t.version, t.frozen_at IS NOT NULL AND t.unfrozen_at IS NULL`

// Tasks returns a page of the tasks that exist, in the order of their names. An empty pattern fits all.
func (s *Store) Tasks(ctx context.Context, pattern, after string, limit int) ([]StoredTask, error) {
	rows, _ := s.main.Query(ctx, `
		SELECT `+storedTaskColumns+`
		FROM schedule_task_shade t JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
		WHERE t.name > $1 AND t.name LIKE $3 AND NOT t.removed ORDER BY t.name LIMIT $2`, pgx.QueryExecModeDescribeExec, after, limit, like(pattern))
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (t StoredTask, err error) {
		err = row.Scan(&t.Spec, &t.Source, &t.Version, &t.Frozen)
		t.Spec, t.Stages = *s.view.Show(&t.Spec), stage.Shapes(&t.Spec)
		return t, err
	})
}
