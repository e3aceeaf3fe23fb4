package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"taierd/internal/task"
)

// AsFirstReleased names those of some tasks that say just what they said when the first release stored them.
// To apply them would only give them today's defaults.
func (s *Store) AsFirstReleased(ctx context.Context, tasks []task.Task) (names map[string]bool, err error) {
	var anyLeft bool
	if err := s.main.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM schedule_task_shade t JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
			WHERE v.spelt_out AND NOT t.removed)`).Scan(&anyLeft); err != nil || !anyLeft {
		return nil, err
	}
	specs := column(tasks, func(t task.Task) string { return asJSON(t.WithFirstDefaults(s.zone)) })
	err = s.main.QueryRow(ctx, `
		SELECT COALESCE(json_object_agg(t.name, true), '{}')
		FROM unnest($1::text[], $2::text[]) given (name, spec)
		JOIN schedule_task_shade t ON t.name = given.name AND NOT t.removed
		JOIN schedule_task_version v ON v.task_id = t.id AND v.version = t.version
		WHERE v.spelt_out AND v.spec::jsonb = schedule_spell_out(given.spec::jsonb)`,
		pgx.QueryExecModeDescribeExec, column(tasks, func(t task.Task) string { return task.Name(t.Name) }), specs).Scan(&names)
	return names, err
}
