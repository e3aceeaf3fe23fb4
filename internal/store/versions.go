package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/task"
)

// Version is one version of a task.
type Version struct {
	Version   int               `json:"version"`
	Revision  Revision          `json:"revision"`
	AppliedAt time.Time         `json:"applied_at"`
	Actor     string            `json:"actor"`
	Commit    string            `json:"commit"`
	Removed   bool              `json:"removed" doc:"This version is its removal."`
	Changes   []task.Difference `json:"changes" doc:"From the version before. There are none if only its calendar changed."`
	Spec      task.Spec         `json:"spec"`

	whole task.Spec // with nothing hidden
}

// Versions returns a page of a task's versions, the newest first. before is 0 for the first page.
func (s *Store) Versions(ctx context.Context, name string, before, limit int) ([]Version, error) {
	t, err := s.findTask(ctx, name)
	if err != nil {
		return nil, err
	}
	rows, _ := s.main.Query(ctx, `
		SELECT version, revision, applied_at, actor, commit, removed, spec,
		       COALESCE((SELECT spec FROM schedule_task_version WHERE task_id = $1 AND version = v.version - 1), spec)
		FROM schedule_task_version v JOIN schedule_apply USING (revision)
		WHERE task_id = $1 AND ($2::bigint = 0 OR version < $2) ORDER BY version DESC LIMIT $3`, t.id, before, limit)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (v Version, err error) {
		var earlier task.Spec
		err = row.Scan(&v.Version, &v.Revision, &v.AppliedAt, &v.Actor, &v.Commit, &v.Removed, &v.Spec, &earlier)
		v.Changes = s.view.Diff(&earlier, &v.Spec)
		v.whole, v.Spec = v.Spec, *s.view.Show(&v.Spec)
		return v, err
	})
}

// version returns the newest for 0.
func (s *Store) version(ctx context.Context, name string, number int) (Version, error) {
	found, err := s.Versions(ctx, name, 0, 1)
	if err == nil && number != 0 {
		if newest := found[0].Version; number < 0 || number > newest {
			return Version{}, NotFound(fmt.Sprintf("task %q has no version %d; it has 1 to %d", name, number, newest))
		}
		found, err = s.Versions(ctx, name, number+1, 1)
	}
	if err != nil {
		return Version{}, err
	}
	return found[0], nil
}

// Comparison is the differences between two versions of a task.
type Comparison struct {
	From    int               `json:"from"`
	To      int               `json:"to"`
	Changes []task.Difference `json:"changes"`
}

// Compare takes 0 for the newest as to, and for the one before to as from.
func (s *Store) Compare(ctx context.Context, name string, from, to int) (Comparison, error) {
	b, err := s.version(ctx, name, to)
	if err != nil || from == 0 {
		return Comparison{max(b.Version-1, 1), b.Version, b.Changes}, err
	}
	a, err := s.version(ctx, name, from)
	return Comparison{a.Version, b.Version, s.view.Diff(&a.whole, &b.whole)}, err
}

// Export returns some tasks with the queues and calendars that they use, as those
// are now, or with no names everything. A version other than 0 needs one task.
func (s *Store) Export(ctx context.Context, typed []string, version int) (set task.Set, err error) {
	wanted := map[job.TaskID]bool{}
	switch {
	case version != 0 && len(typed) != 1:
		return set, Invalid("a version needs exactly one task")
	case version != 0:
		var v Version
		v, err = s.version(ctx, typed[0], version)
		set.Tasks = []task.Task{{Spec: v.Spec}}
	default:
		var found []foundTask
		found, err = s.findLiveTasks(ctx, typed...)
		for _, t := range found {
			wanted[t.id] = true
		}
	}
	if err != nil {
		return set, err
	}
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		c, err := loadCatalog(ctx, tx)
		for _, t := range c.live {
			if wanted[t.id] || len(typed) == 0 {
				set.Tasks = append(set.Tasks, task.Task{Spec: *s.view.Show(&t.Spec), Source: t.Source})
			}
		}
		for _, name := range slices.Sorted(maps.Keys(c.queues)) {
			q := task.Queue{Name: name, Limit: c.queues[name].limit}
			used := len(typed) == 0 || slices.ContainsFunc(set.Tasks, func(t task.Task) bool { return t.Queue == name })
			if used && q != (task.Queue{Name: task.DefaultQueue}) {
				set.Queues = append(set.Queues, q)
			}
		}
		for _, name := range slices.Sorted(maps.Keys(c.calendars)) {
			if len(typed) == 0 || slices.ContainsFunc(set.Tasks, func(t task.Task) bool { return t.Calendar == name }) {
				set.Calendars = append(set.Calendars, task.Calendar{Name: name, Calendar: c.calendars[name].days})
			}
		}
		return err
	})
	return set, err
}

// Rollback applies an earlier version of a task as a new one. node is as in Definitions.
func (s *Store) Rollback(ctx context.Context, name string, version int, node *task.Node, by Actor) (Applied, error) {
	v, err := s.version(ctx, name, version)
	if err != nil {
		return Applied{}, err
	} else if v.Removed {
		return Applied{}, Refusal(fmt.Sprintf("version %d is the task's removal; choose another, or remove it with apply --prune", version))
	}
	t := task.Task{Spec: v.whole}
	if err := s.main.QueryRow(ctx, `SELECT source FROM schedule_task_shade WHERE name = $1`, t.Name).Scan(&t.Source); err != nil {
		return Applied{}, err
	}
	return s.apply(ctx, Definitions{Set: task.Set{Tasks: []task.Task{t}}, Node: node}, by, "rollback", fmt.Sprintf("to version %d, as ", v.Version))
}
