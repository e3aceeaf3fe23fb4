package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

type foundTask struct {
	id      job.TaskID
	name    string
	zone    cycle.Zone
	removed bool
	frozen  bool
}

var likeSigns = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`, `?`, `_`)

// like turns a filter's pattern into one for LIKE.
func like(pattern string) string { return cmp.Or(likeSigns.Replace(task.Name(pattern)), "%") }

// findTasks takes names and patterns. It also finds removed tasks, since their jobs remain.
func (s *Store) findTasks(ctx context.Context, typed ...string) (found []foundTask, _ error) {
	for _, pattern := range typed {
		rows, _ := s.main.Query(ctx, `
			SELECT id, name, timezone, removed, frozen_at IS NOT NULL AND unfrozen_at IS NULL FROM schedule_task_shade WHERE name LIKE $1`,
			pgx.QueryExecModeDescribeExec, likeSigns.Replace(task.Name(pattern)))
		more, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (t foundTask, err error) {
			err = row.Scan(&t.id, &t.name, zoneName{&t.zone}, &t.removed, &t.frozen)
			return t, err
		})
		if err != nil {
			return nil, err
		} else if len(more) == 0 {
			return nil, s.unknown(ctx, "task", pattern, `SELECT name FROM schedule_task_shade WHERE NOT removed`)
		}
		found = append(found, more...)
	}
	slices.SortFunc(found, func(a, b foundTask) int { return int(a.id - b.id) })
	return slices.Compact(found), nil
}

// findLiveTasks leaves out the removed tasks that a pattern fits, and refuses one that is named.
func (s *Store) findLiveTasks(ctx context.Context, typed ...string) ([]foundTask, error) {
	found, err := s.findTasks(ctx, typed...)
	for _, t := range found {
		if t.removed && (len(found) == 1 || slices.Contains(typed, t.name)) {
			return nil, Refusal(fmt.Sprintf("task %q was removed", t.name))
		}
	}
	return slices.DeleteFunc(found, func(t foundTask) bool { return t.removed }), err
}

func (s *Store) findTask(ctx context.Context, name string) (foundTask, error) {
	if strings.ContainsAny(name, "*?") {
		return foundTask{}, Invalid(fmt.Sprintf("%.128q is a pattern; name one task", name))
	}
	found, err := s.findTasks(ctx, name)
	if err != nil {
		return foundTask{}, err
	}
	return found[0], nil
}

// unknown says that nothing has a name, and suggests one of those that a query returns.
func (s *Store) unknown(ctx context.Context, noun, typed, query string) error {
	rows, _ := s.main.Query(ctx, query)
	known, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	return NotFound(fmt.Sprintf("there is no %s %.128q%s", noun, typed, words.Suggest(task.Name(typed), slices.Values(known))))
}
