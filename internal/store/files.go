package store

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/task"
)

// Contents holds some content by its hash.
type Contents = map[task.FileHash][]byte

// FileSizes returns the sizes of those among some contents that are stored.
func (r Reader) FileSizes(ctx context.Context, hashes []task.FileHash) (map[task.FileHash]int64, error) {
	sizes := map[task.FileHash]int64{}
	var hash task.FileHash
	var size int64
	rows, _ := r.db.Query(ctx, `SELECT hash, length(data) FROM schedule_file WHERE hash = ANY($1)`, pgx.QueryExecModeDescribeExec, hashes)
	_, err := pgx.ForEachRow(rows, []any{&hash, &size}, func() error {
		sizes[hash] = size
		return nil
	})
	return sizes, wrap("looking for files", err)
}

// HeldBy returns those among some hashes that one of some teams holds. Nil stands for all teams and none.
func (r Reader) HeldBy(ctx context.Context, teams []task.TeamName, hashes []task.FileHash) (held []task.FileHash, _ error) {
	if teams == nil {
		return hashes, nil
	}
	err := r.db.QueryRow(ctx, `SELECT ARRAY(SELECT DISTINCT hash FROM schedule_file_holder WHERE hash = ANY($1) AND team = ANY($2))`,
		pgx.QueryExecModeDescribeExec, hashes, teams).Scan(&held)
	return held, wrap("looking for a team's files", err)
}

// AddHolders lets some teams reach some stored contents.
func (tx Tx) AddHolders(ctx context.Context, teams []task.TeamName, hashes []task.FileHash) error {
	if len(teams) == 0 {
		return nil
	}
	return tx.exec(ctx, "noting who holds some files", `
		INSERT INTO schedule_file_holder (hash, team)
		SELECT hash, name FROM unnest($1::text[]) hash, schedule_team WHERE name = ANY($2) ORDER BY 1, 2 ON CONFLICT DO NOTHING`,
		hashes, teams)
}

// MissingFiles returns those among some hashes whose content is not stored for some teams, in their order.
func (r Reader) MissingFiles(ctx context.Context, teams []task.TeamName, hashes []task.FileHash) ([]task.FileHash, error) {
	held, err := r.HeldBy(ctx, teams, hashes)
	if err != nil {
		return nil, err
	}
	sizes, err := r.FileSizes(ctx, held)
	missing := []task.FileHash{}
	for _, hash := range hashes {
		if _, isStored := sizes[hash]; !isStored {
			missing = append(missing, hash)
		}
	}
	return missing, err
}

// Files returns those among some contents that are stored.
func (r Reader) Files(ctx context.Context, hashes []task.FileHash) (Contents, error) {
	contents := Contents{}
	rows, _ := r.db.Query(ctx, `SELECT hash, data FROM schedule_file WHERE hash = ANY($1)`, pgx.QueryExecModeDescribeExec, hashes)
	err := forEach(rows, func(row pgx.Row) error {
		var hash task.FileHash
		var data []byte
		err := row.Scan(&hash, &data)
		contents[hash] = data
		return err
	})
	return contents, wrap("reading files", err)
}

// SaveFiles stores the contents that are not stored yet.
func (tx Tx) SaveFiles(ctx context.Context, contents Contents) error {
	var batch pgx.Batch
	for _, hash := range slices.Sorted(maps.Keys(contents)) { // in order, so that two uploads cannot deadlock
		batch.Queue(`
			INSERT INTO schedule_file (hash, data, unused_since) VALUES ($1, COALESCE($2::bytea, ''), schedule_now())
			ON CONFLICT DO NOTHING`, hash, contents[hash])
	}
	return wrap("saving files", tx.send(ctx, &batch))
}

// KeepFileList keeps a list, and all the content that it needs, for as long as some version needs the list.
// teams are those of the tasks that have it.
func (tx ApplyTx) KeepFileList(ctx context.Context, hash task.FileHash, list *task.FileList, teams []task.TeamName) error {
	needs := append(column(list.Files, func(file task.File) task.FileHash { return file.Hash }), hash)
	if err := tx.AddHolders(ctx, teams, needs); err != nil {
		return err
	}
	return tx.exec(ctx, "keeping a list of files", `
		WITH list AS (INSERT INTO schedule_file_list (hash, needs) VALUES ($1, $2) ON CONFLICT DO NOTHING)
		UPDATE schedule_file SET unused_since = NULL WHERE unused_since IS NOT NULL AND hash = ANY($2)`, hash, needs)
}

// selectUnneededFiles finds the lists of versions that were all replaced before a time, and that no job has.
// Then it finds the content that only those need, and the uploads that no apply has named within a day.
const selectUnneededFiles = `
	WITH old_lists AS MATERIALIZED (
		SELECT * FROM schedule_file_list l WHERE NOT EXISTS (
			SELECT FROM schedule_task_version v WHERE v.files_hash = l.hash AND NOT EXISTS (
				SELECT FROM schedule_task_version next JOIN schedule_apply a USING (revision)
				WHERE next.task_id = v.task_id AND next.version = v.version + 1 AND a.applied_at < @replaced_before))
	), lists AS MATERIALIZED (
		SELECT * FROM old_lists l WHERE NOT EXISTS (
			SELECT FROM schedule_task_version v,
			LATERAL (SELECT FROM schedule_job j WHERE j.task_id = v.task_id AND j.version = v.version LIMIT 1) j
			WHERE v.files_hash = l.hash)
	), files AS (
		(SELECT unnest(needs) AS hash FROM lists
		 EXCEPT SELECT unnest(needs) FROM schedule_file_list WHERE EXISTS (TABLE lists) AND hash NOT IN (SELECT hash FROM lists))
		UNION SELECT hash FROM schedule_file WHERE unused_since < schedule_now() - interval '1 day'
	)
	SELECT ARRAY(SELECT hash FROM lists), ARRAY(SELECT hash FROM files)`

// PurgeFiles removes the content that no kept version and no job needs, and returns how many files that is.
func (tx Tx) PurgeFiles(ctx context.Context, replacedBefore time.Time, dryRun bool) (count int, _ error) {
	var lists, files []task.FileHash
	find := func() error {
		row := tx.db.QueryRow(ctx, selectUnneededFiles, pgx.QueryExecModeDescribeExec, args{"replaced_before": replacedBefore})
		return wrap("looking for files to purge", row.Scan(&lists, &files))
	}
	if err := find(); err != nil || len(lists)+len(files) == 0 || dryRun {
		return len(files), err
	}
	// An apply may have named some of them meanwhile.
	if err := tx.take(ctx, lockApply.exclusive()); err != nil {
		return 0, err
	}
	if err := find(); err != nil {
		return 0, err
	}
	err := tx.exec(ctx, "purging files", `
		WITH lists AS (DELETE FROM schedule_file_list WHERE hash = ANY($1)) DELETE FROM schedule_file WHERE hash = ANY($2)`, lists, files)
	return len(files), err
}
