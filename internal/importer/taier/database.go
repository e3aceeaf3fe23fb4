// Package taier turns the published tasks of a Taier 1.4 database into ours.
package taier

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"

	"taierd/internal/connection"
	"taierd/internal/cycle"
	"taierd/internal/importer"
)

// row is one of schedule_task_shade, with what other tables say of it.
type row struct {
	id, tenant, flow, datasource int64
	kind                         Type
	status                       int
	name, description, queue     string
	text, arguments, properties  string
	conf, info                   string
	parents                      []int64
}

// The values of schedule_status.
const (
	statusNormal = iota
	statusFrozen
	statusStopped
)

var errBadURL = errors.New("write the URL as mysql://USER:PASSWORD@HOST:3306/DATABASE, " +
	"with special characters percent-encoded, and without JDBC's prefix and options")

// Read imports from a mysql:// URL, in one read-only snapshot. password is for a URL that has none.
func Read(ctx context.Context, url, password string, zone cycle.Zone) (*importer.Import, error) {
	if !strings.HasPrefix(url, "mysql://") && !strings.HasPrefix(url, "mariadb://") {
		return nil, errBadURL
	}
	config, err := connection.MySQLConfig(url)
	if err != nil {
		return nil, fmt.Errorf("the database: %w", err)
	}
	if config.DBName == "" {
		return nil, errBadURL
	}
	config.Passwd = cmp.Or(config.Passwd, password)
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Addr, err)
	}
	defer func() { _ = tx.Rollback() }()
	rows, err := readRows(ctx, tx)
	if err != nil {
		return nil, fmt.Errorf("reading %s as a database of Taier 1.4: %w", config.DBName, err)
	}
	return convert(rows, zone)
}

const tasksQuery = `
	SELECT t.task_id, COALESCE(tenant_id, -1), COALESCE(flow_id, 0), COALESCE(datasource_id, 0),
	       task_type, COALESCE(schedule_status, 0),
	       COALESCE(name, ''), COALESCE(task_desc, ''), COALESCE(queue_name, ''),
	       COALESCE(sql_text, ''), COALESCE(exe_args, ''), COALESCE(task_params, ''),
	       COALESCE(schedule_conf, ''), COALESCE(i.info, '')
	FROM schedule_task_shade t
	LEFT JOIN schedule_task_shade_info i ON i.task_id = t.task_id AND i.is_deleted = 0
	WHERE t.is_deleted = 0
	ORDER BY t.task_id`

const parentsQuery = `
	SELECT task_id, parent_task_id
	FROM schedule_task_task_shade
	WHERE is_deleted = 0 AND parent_task_id > 0
	ORDER BY task_id, parent_task_id`

func readRows(ctx context.Context, tx *sql.Tx) ([]*row, error) {
	var all []*row
	byID := map[int64]*row{}
	err := forEach(ctx, tx, tasksQuery, func(rows *sql.Rows) error {
		r := &row{}
		err := rows.Scan(
			&r.id, &r.tenant, &r.flow, &r.datasource,
			&r.kind, &r.status,
			&r.name, &r.description, &r.queue,
			&r.text, &r.arguments, &r.properties,
			&r.conf, &r.info)
		if err != nil {
			return err
		}
		all = append(all, r)
		byID[r.id] = r
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = forEach(ctx, tx, parentsQuery, func(rows *sql.Rows) error {
		var child, parent int64
		if err := rows.Scan(&child, &parent); err != nil {
			return err
		}
		if r := byID[child]; r != nil {
			r.parents = append(r.parents, parent)
		}
		return nil
	})
	return all, err
}

func forEach(ctx context.Context, tx *sql.Tx, query string, read func(*sql.Rows) error) error {
	rows, err := tx.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := read(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
