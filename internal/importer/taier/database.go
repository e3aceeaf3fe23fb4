// Package taier turns the published tasks of a Taier 1.4 database into ours.
package taier

import (
	"context"
	"errors"
	"fmt"
	"strings"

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

// Read imports from a mysql:// URL, in one read-only snapshot.
func Read(ctx context.Context, url string, zone cycle.Zone) (*importer.Import, error) {
	if !strings.HasPrefix(url, "mysql://") && !strings.HasPrefix(url, "mariadb://") {
		return nil, errBadURL
	}
	db, err := importer.OpenDatabase(ctx, url)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	rows, err := readRows(ctx, db)
	if err != nil {
		return nil, fmt.Errorf("reading it as a database of Taier 1.4: %w", err)
	}
	return convert(rows, zone)
}

const tasksQuery = `
	SELECT t.task_id, COALESCE(tenant_id, -1) AS tenant_id, flow_id, datasource_id, task_type, schedule_status,
	       name, task_desc, queue_name, sql_text, exe_args, task_params, schedule_conf, i.info
	FROM schedule_task_shade t
	LEFT JOIN schedule_task_shade_info i ON i.task_id = t.task_id AND i.is_deleted = 0
	WHERE t.is_deleted = 0
	ORDER BY t.task_id`

const parentsQuery = `
	SELECT task_id, parent_task_id
	FROM schedule_task_task_shade
	WHERE is_deleted = 0 AND parent_task_id > 0
	ORDER BY task_id, parent_task_id`

func readRows(ctx context.Context, db *importer.Database) ([]*row, error) {
	var all []*row
	byID := map[int64]*row{}
	err := db.Each(ctx, tasksQuery, func(cells importer.Row) {
		r := &row{
			id: cells.Int("task_id"), tenant: cells.Int("tenant_id"), flow: cells.Int("flow_id"), datasource: cells.Int("datasource_id"),
			kind: Type(cells.Int("task_type")), status: int(cells.Int("schedule_status")),
			name: cells["name"], description: cells["task_desc"], queue: cells["queue_name"],
			text: cells["sql_text"], arguments: cells["exe_args"], properties: cells["task_params"],
			conf: cells["schedule_conf"], info: cells["info"],
		}
		all = append(all, r)
		byID[r.id] = r
	})
	if err != nil {
		return nil, err
	}
	err = db.Each(ctx, parentsQuery, func(cells importer.Row) {
		if r := byID[cells.Int("task_id")]; r != nil {
			r.parents = append(r.parents, cells.Int("parent_task_id"))
		}
	})
	return all, err
}
