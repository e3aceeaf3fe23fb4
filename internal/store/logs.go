package store

import (
	"context"
	"maps"

	"github.com/jackc/pgx/v5"

	"taierd/internal/job"
	"taierd/internal/stage"
)

// Log names the output of an attempt, or of one of its stage tasks.
type Log struct {
	Attempt
	Try stage.TryID // 0 for the attempt's own
}

// args returns those that name the log, and some more.
func (l Log) args(more args) args {
	all := args{"job": l.ID, "day": date(l.Day), "attempt": l.Number, "try": l.Try}
	maps.Copy(all, more)
	return all
}

// WriteLog stores chunks, and forgets what earlier ones held of the span drop,
// which no chunk may start before and end within. It may be repeated.
func (s *Store) WriteLog(ctx context.Context, log Log, chunks []job.LogChunk, drop job.LogSpan) error {
	var batch pgx.Batch
	if drop.From < drop.To {
		dropped := log.args(args{"from": drop.From, "to": drop.To})
		batch.Queue(`
			DELETE FROM schedule_job_log
			WHERE job_id = @job AND day = @day AND attempt = @attempt AND try_id = @try AND start >= @from AND start + length(data) <= @to`,
			dropped)
		batch.Queue(`
			UPDATE schedule_job_log SET data = substring(data FROM (@to - start + 1)::integer), start = @to
			WHERE job_id = @job AND day = @day AND attempt = @attempt AND try_id = @try AND start >= @from AND start < @to`,
			dropped)
	}
	if len(chunks) > 0 {
		// What a write left whose answer never came.
		batch.Queue(`
			DELETE FROM schedule_job_log WHERE job_id = @job AND day = @day AND attempt = @attempt AND try_id = @try AND start >= @start`,
			log.args(args{"start": chunks[0].Start}))
	}
	for _, chunk := range chunks {
		batch.Queue(`
			INSERT INTO schedule_job_log (job_id, day, attempt, try_id, start, data) VALUES (@job, @day, @attempt, @try, @start, @data)`,
			log.args(args{"start": chunk.Start, "data": chunk.Data}))
	}
	return s.through(s.logs).send(ctx, &batch)
}

// LogChunks returns the chunks of a log that end after an offset, in order.
func (r Reader) LogChunks(ctx context.Context, log Log, offset int64) ([]job.LogChunk, error) {
	rows, _ := r.db.Query(ctx, `
		SELECT start, data FROM schedule_job_log
		WHERE job_id = @job AND day = @day AND attempt = @attempt AND try_id = @try AND start + length(data) > @offset
		ORDER BY start`, log.args(args{"offset": offset}))
	chunks, err := pgx.CollectRows(rows, pgx.RowToStructByPos[job.LogChunk])
	return chunks, wrap("reading a log", err)
}

// LogSize returns how much output a log has had, as far as that is stored.
func (r Reader) LogSize(ctx context.Context, log Log) (size int64, _ error) {
	err := r.db.QueryRow(ctx, `
		SELECT COALESCE(max(start + length(data)), 0) FROM schedule_job_log
		WHERE job_id = @job AND day = @day AND attempt = @attempt AND try_id = @try`, log.args(nil)).Scan(&size)
	return size, wrap("measuring a log", err)
}

// LogIsPurged reports whether an attempt had ended when its day's logs were last purged.
func (r Reader) LogIsPurged(ctx context.Context, a Attempt) (purged bool, _ error) {
	err := r.db.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM schedule_day d JOIN report.attempts a ON a.day = $2 AND a.job_id = $1 AND a.attempt = $3
			WHERE d.day = $2 AND a.ended_at < d.logs_purged_at)`,
		pgx.QueryExecModeDescribeExec, a.ID, date(a.Day), a.Number).Scan(&purged)
	return purged, wrap("asking whether a log was purged", err)
}

// LogTail returns about the last 8 KiB of an attempt's own output, from at most 11 chunks.
func (r Reader) LogTail(ctx context.Context, a Attempt) (tail []byte, _ error) {
	err := r.db.QueryRow(ctx, `
		WITH last AS (
			SELECT start, data, start + length(data) AS stop FROM schedule_job_log
			WHERE job_id = @job AND day = @day AND attempt = @attempt AND try_id = @try ORDER BY start DESC LIMIT 11
		)
		SELECT string_agg(substring(data FROM length(data) - 8191), '' ORDER BY start) FROM last
		WHERE stop > (SELECT max(stop) - 8192 FROM last)`, Log{Attempt: a}.args(nil)).Scan(&tail)
	return tail, wrap("reading the end of a log", err)
}

// expectLogs notes that days whose logs were purged may get new ones.
func (tx Tx) expectLogs(ctx context.Context, days []date) error {
	return tx.exec(ctx, "noting days with logs", `UPDATE schedule_day SET has_logs = true WHERE day = ANY($1) AND NOT has_logs`, days)
}
