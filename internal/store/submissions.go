package store

import (
	"context"
	"errors"
	"maps"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// Submitter is an attempt, or one step of a try within it, that starts work with a handle.
type Submitter struct {
	Attempt
	Reruns    int
	Try       stage.TryID // 0 for a plain body
	Step      string
	Partition task.Key
}

// ErrNotOpen tells an attempt that another has taken its place.
var ErrNotOpen = errors.New("its attempt has been closed")

func (o Submitter) args(more args) args {
	all := args{
		"job": o.ID, "day": date(o.Day), "step": o.Step, "partition": o.Partition,
		"attempt": o.Number, "try": o.Try, "reruns": o.Reruns,
	}
	maps.Copy(all, more)
	return all
}

// EarlierSubmission returns what was last submitted for the same work, if anything.
// If its submitter never saw it end, and no person has asked for a rerun, it passes to this one.
func (s *Store) EarlierSubmission(ctx context.Context, o Submitter) (_ *job.Submission, adopted bool, _ error) {
	var earlier job.Submission
	var open bool
	exists, err := found(s.db.QueryRow(ctx, `
		WITH asker AS MATERIALIZED (SELECT schedule_submitter_outcome(@job, @day, @attempt, @try) = 'running' AS open), adopted AS (
			UPDATE schedule_submission s SET attempt = @attempt, try_id = @try
			WHERE job_id = @job AND step = @step AND partition = @partition AND reruns = @reruns AND (SELECT open FROM asker)
			  AND (schedule_submitter_outcome(s.job_id, s.day, s.attempt, s.try_id) IN ('lost', 'interrupted', 'unknown')
			       OR attempt = @attempt AND try_id = @try)
			RETURNING 1
		)
		SELECT name, connection, id, state, output, EXISTS (SELECT FROM adopted), (SELECT open FROM asker)
		FROM schedule_submission WHERE job_id = @job AND step = @step AND partition = @partition`, o.args(nil),
	).Scan(&earlier.Name, &earlier.Connection, &earlier.ID, &earlier.State, &earlier.Output, &adopted, &open))
	switch {
	case !exists:
		return nil, false, err
	case !open: // or it would kill its successor's driver
		return nil, false, ErrNotOpen
	}
	return &earlier, adopted, nil
}

// IntendSubmission records that some work is about to be started.
func (s *Store) IntendSubmission(ctx context.Context, o Submitter, next job.Submission) error {
	done, err := s.db.Exec(ctx, `
		INSERT INTO schedule_submission (job_id, day, step, partition, attempt, try_id, reruns, name, connection, output, state)
		SELECT @job, @day, @step, @partition, @attempt, @try, @reruns, @name, @connection, @output, @state
		WHERE schedule_submitter_outcome(@job, @day, @attempt, @try) = 'running'
		ON CONFLICT (job_id, step, partition) DO UPDATE SET
			attempt = @attempt, try_id = @try, reruns = @reruns, name = @name,
			connection = @connection, output = @output, id = '', state = @state`,
		o.args(args{"name": next.Name, "connection": next.Connection, "output": next.Output, "state": next.State}))
	if err == nil && done.RowsAffected() == 0 {
		return ErrNotOpen
	}
	return err
}

// UpdateSubmission records the id and the state of some work.
func (s *Store) UpdateSubmission(ctx context.Context, now job.Submission) error {
	return s.exec(ctx, "updating a handle", `
		UPDATE schedule_submission SET id = $2, state = $3, output = $4 WHERE name = $1`, now.Name, now.ID, now.State, now.Output)
}

// ForgetSubmission drops the handle of work of which nothing is left.
func (s *Store) ForgetSubmission(ctx context.Context, old job.Submission) error {
	_, err := s.main.Exec(ctx, `DELETE FROM schedule_submission WHERE name = $1`, old.Name)
	return err
}

// AbandonedSubmissions returns those that no attempt watches, or ever will.
func (s *Store) AbandonedSubmissions(ctx context.Context) ([]job.Submission, error) {
	var some bool // asked first, since the question itself reads every day's tables
	if err := s.main.QueryRow(ctx, `SELECT EXISTS (SELECT FROM schedule_submission)`).Scan(&some); err != nil || !some {
		return nil, err
	}
	rows, _ := s.main.Query(ctx, `
		SELECT name, connection, id, state, output FROM schedule_submission s
		WHERE schedule_submitter_outcome(s.job_id, s.day, s.attempt, s.try_id) NOT IN ('running', 'lost', 'interrupted', 'unknown')
		   OR NOT EXISTS (
		       SELECT FROM schedule_job
		       WHERE id = s.job_id AND day = s.day AND status IN ('running', 'retrying') AND COALESCE(reruns, 0) = s.reruns)`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[job.Submission])
}

// SubmissionNames returns the names of all handles.
func (s *Store) SubmissionNames(ctx context.Context) ([]string, error) {
	rows, _ := s.main.Query(ctx, `SELECT name FROM schedule_submission`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
