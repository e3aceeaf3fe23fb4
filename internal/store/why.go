package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/forecast"
	"taierd/internal/job"
	"taierd/internal/words"
)

// Cause is the kind of a root cause, for programs.
type Cause string

// Explanation is why a job stands where it does.
type Explanation struct {
	Job      *Job               `json:"job" doc:"Null if its day has no jobs yet."`
	Cause    Cause              `json:"code" enum:"succeeded,running,retrying,failed,killed,frozen,skipped,not_due,starting,queue_full,nodes_full,no_node,overlap,same_slot,backfill,day_not_built,day_missed,purged"`
	Text     string             `json:"text" doc:"The root cause, in words."`
	Root     *Job               `json:"root" doc:"The job that the cause lies in. It may be the job itself."`
	Path     []Target           `json:"path" doc:"From the job up to the root."`
	Log      []string           `json:"log" doc:"The root's last lines of output."`
	Holders  []Target           `json:"holders" doc:"Up to 20 of the jobs that hold what the root needs, the oldest first."`
	Parents  []ParentNote       `json:"parents" doc:"Up to 20 of the job's own parents that have not succeeded."`
	Forecast *forecast.Deadline `json:"forecast,omitempty" doc:"Of its own deadline, or else of the one below it that leaves it the least time."`
	Advice   string             `json:"advice" doc:"What to do next, if anything."`
}

// ParentNote says how one parent slot stands.
type ParentNote struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Why walks up from a job to the root cause of its status.
func (s *Store) Why(ctx context.Context, ref string) (Explanation, error) {
	x := Explanation{Path: []Target{}, Log: []string{}, Holders: []Target{}, Parents: []ParentNote{}}
	j, err := s.FindJob(ctx, ref)
	if _, absent := errors.AsType[NotFound](err); absent {
		return x, s.whyNoJob(ctx, ref, &x, err)
	} else if err != nil {
		return x, err
	}
	err = s.inspect(ctx, func(tx pgx.Tx) error {
		w := &inquiry{Store: s, tx: tx, Explanation: &x}
		if err := w.climb(ctx, j.key()); err != nil {
			return err
		}
		return w.explain(ctx)
	})
	return x, err
}

type inquiry struct {
	*Store
	*Explanation
	tx     pgx.Tx
	absent *job.Parent // the slot with no job that the root waits for, or was skipped for
}

// climbSQL follows, from one job, the parent that is most to blame at each step, within tables of jobs and edges.
func climbSQL(jobs, edges string) string {
	return `
	WITH RECURSIVE up (id, day, task_id, scheduled_at, backfill_id, status, inherited, depth) AS (
		SELECT id, day, task_id, scheduled_at, backfill_id, status, inherited, 0 FROM ` + jobs + ` WHERE id = $1 AND day = $2
		UNION ALL
		SELECT p.*, c.depth + 1 FROM up c, LATERAL (
			SELECT p.id, p.day, p.task_id, p.scheduled_at, p.backfill_id, p.status, p.inherited
			FROM (SELECT * FROM ` + edges + ` WHERE job_id = c.id AND day = c.day OFFSET 0) e, LATERAL (` + parentJob(jobs) + `) p
			WHERE CASE WHEN p.task_id = c.task_id AND p.status IN ('skipped', 'frozen') THEN false
			           WHEN p.ended_at IS NULL THEN c.status = 'waiting'
			           WHEN p.status = 'skipped' THEN c.status = 'skipped' AND e.rule = 'success'
			           ELSE p.status <> 'succeeded' AND e.rule = 'success' END
			ORDER BY p.ended_at IS NULL, p.status = 'waiting', p.scheduled_at, p.task_id LIMIT 1
		) p WHERE (c.status = 'waiting' OR c.inherited) AND c.depth < 100000
	)
	SELECT ` + targetColumns + `, j.inherited IS TRUE FROM up j, LATERAL (SELECT * FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t ORDER BY depth`
}

// climb fills in the path. The statement covers any length of plain edges at once,
// and the gate the steps that it cannot: absent parents, parents in closed days, and edges that look through.
func (w *inquiry) climb(ctx context.Context, from job.Key) error {
	for {
		var inherited, open bool
		if err := w.tx.QueryRow(ctx, `SELECT schedule_is_open($1)`, date(from.Day)).Scan(&open); err != nil {
			return err
		}
		statement := climbSQL("schedule_job", "schedule_job_job")
		if open { // which is far quicker to plan
			statement = climbSQL("schedule_open_job", "schedule_open_edge")
		}
		rows, _ := w.tx.Query(ctx, statement, from.ID, date(from.Day))
		steps, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (Target, error) { return scanTarget(row, &inherited) })
		if err != nil || len(steps) == 0 {
			return cmp.Or(err, error(NotFound("an edit has just dropped that job")))
		}
		w.Path = append(w.Path, steps...)
		top := steps[len(steps)-1]
		if top.Was != job.Waiting && !inherited {
			return nil
		}
		c := top.candidate()
		if err := w.eachParent(ctx, top, c.Gate.Add); err != nil {
			return err
		}
		p := c.Gate.Culprit()
		if p == nil || p.Job.ID == 0 || slices.ContainsFunc(w.Path, func(t Target) bool { return t.ID == p.Job.ID }) {
			if p != nil && p.Job.ID == 0 {
				w.absent = p
			}
			return nil
		}
		from = p.Job
	}
}

func (w *inquiry) eachParent(ctx context.Context, t Target, visit func(job.Parent)) error {
	edges := w.partition("schedule_job_job", t.day).Sanitize()
	return visitParents(ctx, w.tx, edges, []*job.Candidate{t.candidate()}, nil, func(_ *job.Candidate, p job.Parent) { visit(p) })
}

func (w *inquiry) explain(ctx context.Context) (err error) {
	var now time.Time
	if err := w.tx.QueryRow(ctx, `SELECT schedule_now()`).Scan(&now); err != nil {
		return err
	}
	// Before its time, a job is held by its parents only if they will never pass.
	if first, root := w.Path[0], w.Path[len(w.Path)-1]; first.Was == job.Waiting && first.ScheduledAt.After(now) && !root.Was.Final() {
		w.Path, w.absent = w.Path[:1], nil
	}
	first, root := w.Path[0], w.Path[len(w.Path)-1]
	if w.Job, err = w.read(ctx, first); err != nil {
		return err
	}
	if w.Root, err = w.read(ctx, root); err != nil {
		return err
	}
	if err := w.noteParents(ctx, first); err != nil {
		return err
	}
	if w.Root.Attempts > 0 && root.Was != job.Succeeded && root.Was != job.Waiting && root.Was != job.Queued {
		if w.Log, err = lastLines(ctx, w.tx, Attempt{w.Root.key(), w.Root.Attempts}, 10); err != nil {
			return err
		}
	}
	return w.judge(ctx, root, now)
}

func (w *inquiry) read(ctx context.Context, t Target) (*Job, error) {
	rows, _ := w.tx.Query(ctx, selectJobs+`id = $1 AND day = $2`, pgx.QueryExecModeDescribeExec, t.ID, date(t.day))
	j, err := pgx.CollectExactlyOneRow(rows, scanJob)
	return &j, err
}

func (w *inquiry) noteParents(ctx context.Context, t Target) error {
	return w.eachParent(ctx, t, func(p job.Parent) {
		note := ParentNote{p.Name(), cmp.Or(p.Absence.Explain(), "is "+string(p.Status))}
		if p.Absence == job.Never && t.Kind == job.Backfill {
			note.Text = "is outside the backfill and has no job, so it holds nobody back"
		}
		if p.Status != job.Succeeded && len(w.Parents) < 20 && !slices.Contains(w.Parents, note) {
			w.Parents = append(w.Parents, note)
		}
	})
}

func (w *inquiry) say(cause Cause, format string, args ...any) {
	w.Cause, w.Text = cause, w.Root.Name()+" "+fmt.Sprintf(format, args...)
}

// judge puts the root's state into words.
func (w *inquiry) judge(ctx context.Context, root Target, now time.Time) error {
	reason := *cmp.Or(w.Root.Reason, new(""))
	rerun := fmt.Sprintf("`taierd rerun %d` runs it again, and then what it blocks.", root.ID)
	switch {
	case w.absent != nil && w.absent.Forgotten:
		w.say("purged", "has the parent %s, which %s", w.absent.Name(), job.NotKept)
		w.Advice = "Backfill that slot, and then " + rerun
	case w.absent != nil && w.absent.Status != "":
		w.say("purged", "has the parent %s, which has been purged; its status was %s", w.absent.Name(), w.absent.Status)
		w.Advice = "Backfill that slot, and then " + rerun
	case w.absent != nil:
		w.say("day_missed", "has the parent %s, which %s", w.absent.Name(), w.absent.Absence.Explain())
		return w.explainDay(ctx, w.tx, w.Explanation, w.absent.Task, w.absent.Job.Day)
	case w.Root.Marked:
		w.say("succeeded", "was %s", reason)
	case root.Was == job.Succeeded && w.shadow:
		w.say("succeeded", "counts as succeeded: %s", reason)
	case root.Was == job.Succeeded && reason != "":
		w.say("succeeded", "succeeded; %s", reason)
	case root.Was == job.Succeeded:
		w.say("succeeded", "succeeded")
	case root.Was == job.UpstreamFailed:
		w.say("failed", "is upstream_failed (%s), but no parent blocks it any longer", reason)
		w.Advice = rerun
	case root.Was == job.Failed:
		w.say("failed", "failed: %s", reason)
		w.Advice = fmt.Sprintf("`taierd logs %d` shows all of its output. Once it is mended, %s", root.ID, rerun)
	case root.Was.Final():
		w.say(Cause(root.Was), "is %s: %s", root.Was, reason)
		w.Advice = rerun
	case root.Was == job.Running:
		w.say("running", "has been running on %s for %s", *w.Root.Node, now.Sub(*w.Root.StartedAt).Round(time.Second))
		if reason != "" {
			w.Text += ": " + reason
		}
		w.Advice = fmt.Sprintf("`taierd logs %d --follow` shows its output, and `taierd kill %[1]d` ends it.", root.ID)
	case root.Was == job.Waiting && root.ScheduledAt.After(now):
		w.say("not_due", "is not due yet: its time comes in %s", root.ScheduledAt.Sub(now).Round(time.Second))
		if strings.HasSuffix(reason, "frozen") {
			w.say("frozen", "is not due yet, and its task is frozen, so it will not run")
			w.Advice = fmt.Sprintf("`taierd unfreeze %s` lets it.", root.Task)
		}
	default:
		return w.judgeLine(ctx, root, now, reason)
	}
	return nil
}

// judgeLine finds what keeps a job from starting when its parents do not.
func (w *inquiry) judgeLine(ctx context.Context, root Target, now time.Time, reason string) error {
	var l struct {
		due                                 *time.Time
		queue                               job.QueueID
		limit                               *int
		running                             int
		ready, watching, served, stale, led bool
	}
	if err := w.tx.QueryRow(ctx, `
		SELECT j.due_at, q.id, q.job_limit, (SELECT count(*) FROM schedule_open_job WHERE status = 'running' AND queue_id = q.id),
		       j.ready, j.watch_task_id IS NOT NULL, EXISTS (SELECT FROM schedule_queue_server WHERE queue_id = q.id),
		       (j.attempt = 0 AND (SELECT plan_revision FROM schedule_task_shade WHERE id = j.task_id) > (
		           SELECT revision FROM schedule_open_coverage WHERE task_id = j.task_id AND day = j.day AND backfill_id = j.backfill_id)) IS TRUE,
		       `+hasMaster+`
		FROM `+w.partition("schedule_job", root.day).Sanitize()+` j JOIN schedule_queue q ON q.id = j.queue_id WHERE j.id = $1 AND j.day = $2`, root.ID, date(root.day),
	).Scan(&l.due, &l.queue, &l.limit, &l.running, &l.ready, &l.watching, &l.served, &l.stale, &l.led); err != nil {
		return err
	}
	front := fmt.Sprintf("`taierd front %d` makes it the next to start.", root.ID)
	switch waiting := root.Was == job.Waiting; {
	case root.Was == job.Retrying && l.due != nil && l.due.After(now):
		w.say("retrying", "will be tried again in %s: %s", l.due.Sub(now).Round(time.Second), reason)
		w.Advice = fmt.Sprintf("`taierd rerun %d` tries now, with the newest version of its task.", root.ID)
	case l.stale && waiting && l.due == nil && !l.watching:
		w.say("day_not_built", "waits for its day to be built again, since its task was edited")
		if !l.led {
			w.Text, w.Advice = w.Text+noMaster, checkZooKeeper
		}
	case waiting && l.watching:
		w.say("same_slot", "is %s", reason)
		return w.holders(ctx, `j.task_id = $1 AND j.scheduled_at = $2`, root.task, root.ScheduledAt)
	case waiting && l.due == nil && root.Kind == job.Backfill:
		w.say("backfill", "is held back: %s", reason)
		return w.holders(ctx, `j.backfill_id = $1`, root.backfill)
	case !l.served:
		w.say("no_node", "has nowhere to run: no live node serves queue %s", w.Root.Queue)
		w.Advice = "`taierd status` shows which queues each node serves."
	case l.due != nil || waiting:
		w.say("starting", "is due, and about to be looked at")
	case !l.ready:
		w.say("overlap", "is %s", reason)
		return w.holders(ctx, `j.task_id = $1`, root.task)
	case l.limit != nil && l.running >= *l.limit:
		w.say("queue_full", "waits for room in queue %s, which has a limit of %d and %s running", w.Root.Queue, *l.limit, words.Count(l.running, "job"))
		w.Advice = front
		return w.holders(ctx, `j.status = 'running' AND j.queue_id = $1`, l.queue)
	default:
		w.say("nodes_full", "waits for a free slot on a node that serves queue %s", w.Root.Queue)
		if w.Advice = front; root.Kind == job.Backfill {
			w.Text += "; backfills leave a quarter of each node's slots to other jobs"
		}
		return w.holders(ctx, `j.status = 'running' AND (SELECT node FROM schedule_node_session WHERE id = j.session_id) IN (
			SELECT node FROM schedule_queue_server WHERE queue_id = $1)`, l.queue)
	}
	return nil
}

func (w *inquiry) holders(ctx context.Context, condition string, args ...any) (err error) {
	rows, _ := w.tx.Query(ctx, `
		SELECT `+targetColumns+` FROM schedule_open_job j, LATERAL (SELECT * FROM schedule_task_shade WHERE id = j.task_id OFFSET 0) t
		WHERE j.status IN ('running', 'retrying') AND `+condition+` ORDER BY j.started_at, j.id LIMIT 20`, args...)
	w.Holders, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (Target, error) { return scanTarget(row) })
	return err
}
