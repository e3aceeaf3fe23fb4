package airflow

import (
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"taierd/internal/importer"
	"taierd/internal/importer/workflow"
)

// maxDAGBytes bounds what a compressed row may grow to.
const maxDAGBytes = 256 << 20

// ReadDatabase imports from Airflow's metadata database. It reads no password, and no variable.
func ReadDatabase(ctx context.Context, db *importer.Database, options Options) (*workflow.Import, error) {
	c := newConverter(options)
	if err := c.readDatabase(ctx, db); err != nil {
		return nil, fmt.Errorf("reading it as a database of Airflow 2 or 3: %w", err)
	}
	return c.convert()
}

func (c *converter) readDatabase(ctx context.Context, db *importer.Database) error {
	known, err := readState(ctx, db)
	if err != nil {
		return err
	}
	isAirflow3, err := db.Has(ctx, "serialized_dag", "dag_version_id")
	if err != nil {
		return err
	}
	query := `SELECT s.*, d.is_paused, NOT d.is_active AS is_stale, d.next_dagrun_create_after
		FROM serialized_dag s JOIN dag d ON d.dag_id = s.dag_id`
	if isAirflow3 {
		query = `SELECT s.*, d.is_paused, d.is_stale, d.next_dagrun_create_after
			FROM serialized_dag s JOIN dag d ON d.dag_id = s.dag_id JOIN dag_version v ON v.id = s.dag_version_id
			WHERE v.version_number = (
				SELECT max(n.version_number) FROM dag_version n JOIN serialized_dag o ON o.dag_version_id = n.id WHERE n.dag_id = s.dag_id)`
	}
	return db.Each(ctx, query, func(row importer.Row) { c.takeRow(row, known) })
}

func (c *converter) takeRow(row importer.Row, known state) {
	id := row["dag_id"]
	if row.Bool("is_stale") {
		c.Note(workflow.HeadingLeftOut, "%s: its file is gone", id)
		return
	}
	known.IsPaused = row.Bool("is_paused")
	if next := row.Time("next_dagrun_create_after"); !next.IsZero() {
		known.NextRun = &next
	}
	text := []byte(row["data"])
	if compressed := row["data_compressed"]; compressed != "" {
		var err error
		if text, err = decompress(compressed); err != nil {
			c.Refuse("DAG "+id, fmt.Errorf("its data_compressed: %w; it is left out", err))
			return
		}
	}
	c.take(text, id, known)
}

func decompress(compressed string) ([]byte, error) {
	stream, err := zlib.NewReader(strings.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(stream, maxDAGBytes+1))
	if len(text) > maxDAGBytes {
		return nil, errors.New("it is larger than 256 MiB, which is the limit")
	}
	return text, err
}

func readState(ctx context.Context, db *importer.Database) (state, error) {
	known := state{Pools: map[string]int32{}, Connections: map[string]connection{}}
	if err := db.UseUTC(ctx); err != nil {
		return known, err
	}
	err := db.EachIfThere(ctx, "slot_pool", []string{"pool", "slots"}, func(row importer.Row) {
		known.Pools[row["pool"]] = int32(row.Int("slots"))
	})
	if err != nil {
		return known, err
	}
	columns := []string{"conn_id", "conn_type", "host", "port", "schema", "login"}
	err = db.EachIfThere(ctx, "connection", columns, func(row importer.Row) {
		known.Connections[row["conn_id"]] = connection{
			Type: row["conn_type"], Host: row["host"], Port: int(row.Int("port")), Schema: row["schema"], Login: row["login"],
		}
	})
	return known, err
}
