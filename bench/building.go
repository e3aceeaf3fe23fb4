package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const jobsPerTask = 20

// buildTasks applies a tree of tasks for tomorrow, each with 20 jobs and 20 edges, and times the apply and the build.
func (s *site) buildTasks(count int) (apply, build float64) {
	s.day = s.day.AddDate(0, 0, 1)
	apply = timed(func() {
		s.apply("tasks", "", count, func(i int) string {
			if i == 0 {
				return `schedule: "0 0-19 * * *", shell: "true", depends: {task: t0, match: previous}`
			}
			return fmt.Sprintf(`schedule: "%d 0-19 * * *", shell: "true", depends: t%d`, i%60, i/2)
		})
	})
	s.run("build", "--day", "today")
	s.exec(`CHECKPOINT`)
	build = timed(func() { s.run("build", "--day", s.date()) })
	if jobs := query[int](s, `SELECT count(*) FROM `+s.table("job")); jobs != count*jobsPerTask {
		panic(fmt.Sprint("it built ", jobs, " jobs"))
	}
	return apply, build
}

func build(s *site) []figure {
	const tasks = 50_000
	stop := s.serve()
	_, ours := s.buildTasks(tasks)
	peak := s.mebibytes("VmHWM")
	stop()

	conn := must(s.pool.Acquire(context.Background()))
	defer conn.Release()
	bare := 0.0
	for table, columns := range map[string]string{
		s.table("job"):     "day, id, task_id, scheduled_at, due_at, queue_id, priority",
		s.table("job_job"): "day, job_id, parent_task_id, parent_at, parent_day, match, rule",
	} {
		var rows bytes.Buffer
		copyOut := fmt.Sprintf(`COPY (SELECT %s FROM %s ORDER BY 2) TO STDOUT BINARY`, columns, table)
		must(conn.Conn().PgConn().CopyTo(context.Background(), &rows, copyOut))
		s.exec(`TRUNCATE ` + table)
		s.exec(`CHECKPOINT`)
		bare += timed(func() {
			must(conn.Conn().PgConn().CopyFrom(context.Background(), &rows, fmt.Sprintf(`COPY %s (%s) FROM STDIN BINARY`, table, columns)))
		})
		s.exec(`TRUNCATE ` + table) // so that the next workload need not run them
	}
	rate, taier := tasks*jobsPerTask/ours, taierRate(s, tasks/20)
	return []figure{
		{"build of 1,000,000 jobs and edges: s", ours}, {"  bare COPY: s", bare}, {"  ours/bare (at most 1.1)", ours / bare},
		{"  the daemon's peak MiB (under 400)", peak}, {"  Taier's pattern: jobs/s", taier}, {"  our rate/that (at least 7)", rate / taier},
	}
}

// taierRate writes jobs as Taier does: for each task a transaction that inserts wide rows keyed
// by text, then a row of details for each, then the edges. It returns the jobs a second.
func taierRate(s *site, tasks int) float64 {
	s.exec(`
		CREATE TABLE wide_job (
			id serial PRIMARY KEY, tenant_id integer, job_id varchar(256) UNIQUE, job_key varchar(128) UNIQUE,
			job_name varchar(256), task_id integer,
			create_user_id integer, type smallint, is_restart smallint, cyc_time varchar(64),
			dependency_type smallint, flow_job_id varchar(256),
			period_type smallint, status smallint, task_type smallint, fill_id integer, fill_type smallint,
			max_retry_num integer, retry_num integer,
			node_address varchar(255), version_id integer, next_cyc_time varchar(64),
			compute_type smallint, phase_status smallint, job_execute_order bigint,
			gmt_create timestamp DEFAULT now(), gmt_modified timestamp DEFAULT now(), is_deleted smallint DEFAULT 0);
		CREATE INDEX ON wide_job (cyc_time); CREATE INDEX ON wide_job (task_id); CREATE INDEX ON wide_job (job_execute_order);
		CREATE TABLE wide_expand (id serial PRIMARY KEY, job_id varchar(256) UNIQUE, gmt_create timestamp DEFAULT now());
		CREATE TABLE wide_edge (id serial PRIMARY KEY, job_key varchar(256), parent_job_key varchar(256),
			gmt_create timestamp DEFAULT now(), UNIQUE (job_key, parent_job_key));
		CREATE INDEX ON wide_edge (parent_job_key)`)
	defer s.exec(`DROP TABLE wide_job, wide_expand, wide_edge`)
	s.exec(`CHECKPOINT`)
	return float64(tasks*jobsPerTask) / timed(func() {
		for task := range tasks {
			var jobs, details, edges []string
			for hour := range jobsPerTask {
				at, id := s.day.Add(time.Duration(hour)*time.Hour).Format("20060102150405"), rand.Text()[:12]
				jobs = append(jobs, fmt.Sprintf(
					`(1, '%s', 'cronTrigger_%d_%s', 'cronJob_t%[2]d_%[3]s', %[2]d, 1, 0, 0, '%[3]s', `+
						`0, '0', 1, 0, 0, 0, 0, 3, 0, '127.0.0.1:8090', 1, '%[3]s', 1, 0, %[3]s)`,
					id, task, at))
				details = append(details, "('"+id+"')")
				edges = append(edges, fmt.Sprintf(`('cronTrigger_%d_%s', 'cronTrigger_%d_%[2]s')`, task, at, task/2))
			}
			check(pgx.BeginFunc(context.Background(), s.pool, func(tx pgx.Tx) error {
				for _, statement := range []string{
					`INSERT INTO wide_job (tenant_id, job_id, job_key, job_name, task_id, create_user_id, type,
						is_restart, cyc_time, dependency_type, flow_job_id,
						period_type, status, task_type, fill_id, fill_type, max_retry_num, retry_num,
						node_address, version_id, next_cyc_time, compute_type,
						phase_status, job_execute_order) VALUES ` + strings.Join(jobs, ","),
					`INSERT INTO wide_expand (job_id) VALUES ` + strings.Join(details, ","),
					`INSERT INTO wide_edge (job_key, parent_job_key) VALUES ` + strings.Join(edges, ","),
				} {
					must(tx.Exec(context.Background(), statement))
				}
				return nil
			}))
		}
	})
}
