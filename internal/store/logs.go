package store

import (
	"bytes"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"taierd/internal/stage"
	"taierd/internal/task"
	"taierd/internal/words"
)

// Log names the output of an attempt, or of one of its stage tasks.
type Log struct {
	Attempt
	Try stage.TryID // 0 for the attempt's own
}

// Chunk is a piece of an attempt's output.
type Chunk struct {
	Start int64 // where in the output it begins
	Data  []byte
}

// Span is the bytes of an output from From up to To.
type Span struct{ From, To int64 }

// WriteLog stores chunks, and forgets what earlier ones held of the span drop,
// which no chunk may start before and end within. It may be repeated.
func (s *Store) WriteLog(ctx context.Context, a Log, chunks []Chunk, drop Span) error {
	var batch pgx.Batch
	if drop.From < drop.To {
		batch.Queue(`
			DELETE FROM schedule_job_log
			WHERE job_id = $1 AND day = $2 AND attempt = $3 AND try_id = $6 AND start >= $4 AND start + length(data) <= $5`,
			a.ID, date(a.Day), a.Number, drop.From, drop.To, a.Try)
		batch.Queue(`
			UPDATE schedule_job_log SET data = substring(data FROM ($5 - start + 1)::integer), start = $5
			WHERE job_id = $1 AND day = $2 AND attempt = $3 AND try_id = $6 AND start >= $4 AND start < $5`,
			a.ID, date(a.Day), a.Number, drop.From, drop.To, a.Try)
	}
	if len(chunks) > 0 {
		// What a write left whose answer never came.
		batch.Queue(`DELETE FROM schedule_job_log WHERE job_id = $1 AND day = $2 AND attempt = $3 AND try_id = $5 AND start >= $4`,
			a.ID, date(a.Day), a.Number, chunks[0].Start, a.Try)
	}
	for _, c := range chunks {
		batch.Queue(`INSERT INTO schedule_job_log (job_id, day, attempt, start, data, try_id) VALUES ($1, $2, $3, $4, $5, $6)`,
			a.ID, date(a.Day), a.Number, c.Start, c.Data, a.Try)
	}
	return s.logs.SendBatch(ctx, &batch).Close()
}

// ReadLog returns a log from an offset on, with a mark where some
// was left out, and the offset to go on from.
func (s *Store) ReadLog(ctx context.Context, a Log, offset int64) (text []byte, next int64, err error) {
	rows, _ := s.main.Query(ctx, `
		SELECT start, data FROM schedule_job_log
		WHERE job_id = $1 AND day = $2 AND attempt = $3 AND try_id = $5 AND start + length(data) > $4 ORDER BY start`,
		a.ID, date(a.Day), a.Number, offset, a.Try)
	var c Chunk
	_, err = pgx.ForEachRow(rows, []any{&c.Start, &c.Data}, func() error {
		if c.Start > offset {
			text = fmt.Appendf(text, "\n[taierd: %d bytes left out]\n", c.Start-offset)
		}
		text = append(text, c.Data[max(offset-c.Start, 0):]...)
		offset = c.Start + int64(len(c.Data))
		return nil
	})
	if err == nil && offset == 0 {
		var purged bool
		err = s.main.QueryRow(ctx, `
			SELECT EXISTS (SELECT FROM schedule_day d JOIN report.attempts a ON a.day = $2 AND a.job_id = $1 AND a.attempt = $3
			               WHERE d.day = $2 AND a.ended_at < d.logs_purged_at)`, pgx.QueryExecModeDescribeExec, a.ID, date(a.Day), a.Number).Scan(&purged)
		if purged {
			return []byte("[taierd: this log has been purged]\n"), 1, err
		}
	}
	return s.view.Log(text), offset, err
}

// lastLines returns the last few lines of an attempt's output, each fit for a reason.
func lastLines(ctx context.Context, tx pgx.Tx, a Attempt, count int) ([]string, error) {
	var text []byte
	err := tx.QueryRow(ctx, `
		SELECT string_agg(substring(data FROM length(data) - 8191), '' ORDER BY start) FROM (
			SELECT start, data FROM schedule_job_log WHERE job_id = $1 AND day = $2 AND attempt = $3 AND try_id = 0 ORDER BY start DESC LIMIT 1 + $4
		) last WHERE start + length(data) > (
			SELECT start + length(data) - 8192 FROM schedule_job_log WHERE job_id = $1 AND day = $2 AND attempt = $3 AND try_id = 0 ORDER BY start DESC LIMIT 1)`,
		a.ID, date(a.Day), a.Number, count).Scan(&text)
	lines := []string{}
	for line := range bytes.Lines(text) {
		if line := words.Line(task.MaskURLs(string(line))); line != "" {
			lines = append(lines, line)
		}
	}
	return lines[max(len(lines)-count, 0):], err
}
