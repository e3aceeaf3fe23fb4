package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"taierd/internal/testkit/pgtest"
)

func TestExamplesRunOnTheEmbeddedDatabase(t *testing.T) {
	accounts := map[string]*syscall.Credential{"as this user": nil}
	if os.Geteuid() == 0 {
		accounts["as an ordinary user"] = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	for name, account := range accounts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := embedded(t)
			n.binary, n.account = release, account
			// Longer than a socket's address may be.
			n.env = append(n.env, "TAIERD_DATA_DIR="+strings.Repeat("数据 ", 30))
			check(t, os.CopyFS(filepath.Join(n.home, "configs"), os.DirFS("../../configs")))
			if account != nil {
				check(t, errors.Join(os.Chmod(filepath.Dir(n.home), 0o755), os.Chown(n.home, int(account.Uid), int(account.Gid))))
			}
			n.serve("--config", "configs/taierd.yaml")
			n.run("freeze", "vendor_upload") // its scheduled jobs sleep, and would hold up the stop
			orders := startOrders(n)
			pgtest.Eventually(t, func() error {
				if jobs := n.run("jobs", "--task", "load_sample", "--status", "succeeded"); !strings.Contains(jobs, "cycle") {
					return errors.New(jobs)
				}
				return nil
			})
			n.refuses("another taierd is running on the data folder", "serve")

			n.kill() // its PostgreSQL is still shutting down when the next daemon starts
			n.serve("--connections", "scratch: {url: embedded}")
			n.run("run", "vendor_upload", "--at", ordersMinute, "--var", "DELAY=0", "--var", "ORDERS=7")
			for _, task := range []string{"load_by_minute", "largest_programs", "inputs_ready", "etc_files"} {
				n.run("run", task, "--wait")
			}
			id := n.runTask("daily_report", "--wait")
			if report := n.run("logs", id); !strings.Contains(report, "The largest programs") {
				t.Errorf("the report is %q", report)
			}
			expectSevenOrdersLoaded(n, orders)
			n.signal(syscall.SIGTERM)
			check(t, n.wait())
			n.refuses("no server is running", "status")
		})
	}
}

// ordersMinute is one that no scheduled job of the example pipeline has.
const ordersMinute = "2020-03-01T12:00"

// startOrders makes a run of the example pipeline, and returns its id once it waits for its file.
func startOrders(n *node) (run string) {
	run = n.runTask("orders_read", "--at", ordersMinute, "--downstream", "--key", "example")
	pgtest.Eventually(n.t, func() error {
		if job := n.run("job", run); !strings.Contains(job, "orders_1200*.csv") || !strings.Contains(job, "no file") {
			return errors.New(job)
		}
		return nil
	})
	return run
}

func expectSevenOrdersLoaded(n *node, run string) {
	n.run("run", "orders_read", "--key", "example", "--wait") // with its key, this only waits for that run
	query := func(sql string) string { return strings.TrimSpace(n.run("sql", "-At", "-c", sql)) }
	const want = "orders_busy|succeeded\norders_check|succeeded\norders_done|succeeded\norders_load|succeeded\n" +
		"orders_quiet|skipped\norders_read|succeeded\norders_undo|skipped"
	if got := query(`SELECT task, status FROM report.jobs WHERE run = ` + run + ` ORDER BY task`); got != want {
		n.t.Errorf("the run ended as\n%s", got)
	}
	total := 0
	for _, line := range strings.Fields(n.read(".cache/taierd-example/2020-03-01/orders_1200.csv")) {
		amount, err := strconv.Atoi(line)
		check(n.t, err)
		total += amount
	}
	got := query(`SELECT value FROM report.results WHERE day = '2020-03-01' AND task IN ('orders_check', 'orders_done') ORDER BY task`)
	if got != fmt.Sprint("7\n", total) {
		n.t.Errorf("the count and the total are %q, want 7 and %d", got, total)
	}
}

func TestServeRefusesWithTheCause(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve("--timezone", "Asia/Shanghai")
	n.refuses(`node "n1" is using this database`, "serve", "--data-dir", "other")
	n.refuses("address already in use", "serve", "--data-dir", "other", "--listen", strings.TrimPrefix(n.url(), "http://"))
	n.signal(syscall.SIGTERM)
	check(t, n.wait())

	n.refuses("the cluster's time zone is Asia/Shanghai, not UTC", "serve", "--timezone", "UTC")
	n.write("bad.yaml", "tasks:\n  - {name: a, virtual: true, depends: b}")
	n.refuses(`bad.yaml:2: task "a": it depends on "b"`, "serve", "--tasks", "bad.yaml")
	nowhere := fmt.Sprintf("postgres://u:hunter2@/db?host=%s", n.home)
	_, err := n.try("migrate", "--database", nowhere)
	if !strings.Contains(fmt.Sprint(err), "taierd: cannot reach the database at "+n.home+":5432: connect: no such file") {
		t.Errorf("got %v", err)
	}
	n.Exec(`UPDATE schema_migrations SET version = 9999`)
	n.refuses("the database is newer than this binary", "serve")
}

func TestRefusedFirstStartDoesNotFixTheZone(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.write("bad.yaml", "tasks: [{name: a, virtual: true, depends: b}]")
	n.refuses("does not exist", "serve", "--tasks", "bad.yaml")
	n.serve("--timezone", "Asia/Shanghai")
	n.Expect("Asia/Shanghai", `SELECT timezone FROM schedule_cluster`)
}
