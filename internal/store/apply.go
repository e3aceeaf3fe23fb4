package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Revision counts the applies that changed something.
type Revision int64

// Definitions are what an apply is given.
type Definitions struct {
	task.Set
	Prune      []string   `json:"prune,omitempty" doc:"Removes the stored tasks that this request leaves out, if their source is one of these or a path below one."`
	Commit     string     `json:"commit,omitempty" doc:"Is recorded with the apply."`
	IfRevision *Revision  `json:"if_revision,omitempty" doc:"Refuses the apply unless this, from a plan, is still the newest revision."`
	Node       *task.Node `json:"-"`
}

func (d *Definitions) prunes(source string) bool {
	return slices.ContainsFunc(d.Prune, func(root string) bool {
		return source == root || root != "" && strings.HasPrefix(source, strings.TrimSuffix(root, "/")+"/")
	})
}

// Applied says what an apply changed.
type Applied struct {
	Revision  Revision      `json:"revision"`
	Added     []string      `json:"added"`
	Changed   []string      `json:"changed"`
	Removed   []string      `json:"removed"`
	Unchanged int           `json:"unchanged"`
	Queues    []string      `json:"queues" doc:"Those added or changed."`
	Calendars []string      `json:"calendars" doc:"Those added or changed."`
	Warnings  task.Problems `json:"warnings"`
}

// Empty reports whether the apply changed nothing.
func (a *Applied) Empty() bool {
	return len(a.Added)+len(a.Changed)+len(a.Removed)+len(a.Queues)+len(a.Calendars) == 0
}

// Apply stores definitions, all or nothing. If they are refused, the error is a
// task.Problems. Jobs follow when the builder next visits their days.
func (s *Store) Apply(ctx context.Context, d Definitions, by Actor) (Applied, error) {
	return s.apply(ctx, d, by, "apply", "")
}

func (s *Store) apply(ctx context.Context, d Definitions, by Actor, action Action, note string) (a Applied, err error) {
	err = s.holding(ctx, lockApply, func(tx pgx.Tx) error {
		draft, err := s.draft(ctx, tx, &d)
		if err != nil {
			return err
		}
		a = draft.Applied
		if err := saveSources(ctx, tx, d.Tasks); err != nil || a.Empty() {
			return err
		}
		a.Revision++
		if err := draft.save(ctx, tx, a.Revision); err != nil {
			return err
		}
		// Last, and between two rounds of dealing: no job starts under the old
		// definitions at a time after the new ones took effect.
		if _, err := tx.Exec(ctx, stopJobs); err != nil {
			return err
		}
		if err := rejudgeOverlap(ctx, tx, draft.edits); err != nil {
			return err
		}
		// A removed task's retries need not wait their delay to be killed.
		commit := words.Line(d.Commit)
		if _, err := tx.Exec(ctx, `
			WITH hastened AS (
				UPDATE schedule_open_job j SET due_at = schedule_now()
				WHERE status = 'retrying' AND due_at IS NOT NULL AND (SELECT removed FROM schedule_task_shade WHERE id = j.task_id)
			)
			INSERT INTO schedule_apply VALUES ($1, schedule_now(), $2, $3)`, a.Revision, by, commit); err != nil {
			return err
		}
		detail := note + fmt.Sprintf("revision %d: %d added, %d changed, %d removed", a.Revision, len(a.Added), len(a.Changed), len(a.Removed))
		if commit != "" {
			detail += "; commit " + commit
		}
		return by.record(ctx, tx, action, words.List(slices.Concat(a.Added, a.Changed, a.Removed, a.Queues, a.Calendars), 10), detail)
	})
	return a, err
}

// rejudgeOverlap puts back in line the jobs that an overlap held which has now been edited.
func rejudgeOverlap(ctx context.Context, tx pgx.Tx, edits []edit) error {
	var tasks []job.TaskID
	for _, e := range edits {
		if e.newOverlap && e.version > 1 {
			tasks = append(tasks, e.id)
		}
	}
	if tasks == nil {
		return nil
	}
	_, err := tx.Exec(ctx, `
		UPDATE schedule_open_job SET ready = true, reason = 'waiting for a free slot on a node, or room in its queue'
		WHERE status = 'queued' AND due_at IS NULL AND NOT ready AND task_id = ANY($1)`, pgx.QueryExecModeDescribeExec, tasks)
	return err
}

// asJSON encodes definitions, which always can be.
func asJSON[T any](value T) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func sameJSON[T any](a, b T) bool { return asJSON(a) == asJSON(b) }

// saveSources notes tasks that moved between files, which makes no new version.
func saveSources(ctx context.Context, tx pgx.Tx, tasks []task.Task) error {
	_, err := tx.Exec(ctx, `
		UPDATE schedule_task_shade t SET source = given.source
		FROM unnest($1::text[], $2::text[]) given (name, source)
		WHERE t.name = given.name AND t.source <> given.source`, pgx.QueryExecModeDescribeExec,
		column(tasks, func(t task.Task) string { return t.Name }), column(tasks, func(t task.Task) string { return t.Source }))
	return err
}
