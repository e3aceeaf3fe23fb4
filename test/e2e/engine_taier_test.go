//go:build engines

package e2e_test

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"testing"
)

func taierDatabase(t testing.TB) (socket string, db *sql.DB) {
	socket, db = mariaDB(t)
	script, err := os.ReadFile("testdata/taier.sql")
	check(t, err)
	_, err = db.Exec(string(script))
	check(t, err)
	return socket, db
}

func TestEngineTaierIsImportedAppliedAndRun(t *testing.T) {
	t.Parallel()
	socket, db := taierDatabase(t)
	n := newNode(t, server)
	n.refuses("Access denied", "import", "taier", "mysql://reader@/taier?socket="+socket)
	n.refuses("as a database of Taier 1.4", "import", "taier", "mysql://root@/shop?socket="+socket)
	n.refuses("write the URL as mysql://", "import", "taier", "reader:secret@tcp(db)/taier")
	n.refuses("without JDBC's prefix", "import", "taier", "jdbc:mysql://reader@/taier?socket="+socket)
	n.env = append(n.env, "MYSQL_PWD=secret")
	file, err := n.try("import", "taier", "mysql://reader@/taier?socket="+socket)
	for _, want := range []string{
		"exit status 1", "task 16 (report.16): schedule_conf: it is not a JSON object", "at the same time:\n  flow: 抽取_orders\n",
		"report.15: taierd has no body for HiveSQL", "mysql_4: Taier's MySQL data source 4", "flow: task 17", "Imported 7 tasks.",
	} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("no %q in %v", want, err)
		}
	}

	n.serve("--connections", fmt.Sprintf(`{mysql_4: {url: "mysql://root@/shop?socket=%s"}}`, socket))
	if listed, _ := n.try("import", "taier", "mysql://reader@/taier?socket="+socket, "--into", "parts"); listed != "parts/001.yaml\n" {
		t.Errorf("--into wrote %q", listed)
	}
	n.run("apply", "parts/001.yaml")
	n.prints("7 unchanged", "apply", "parts")
	n.apply(file)
	n.run("validate", "tasks.yaml")
	n.run("build", "--day", "today")
	n.MoveClock("2027-03-01 14:00")
	n.Await("check|succeeded; flow|succeeded; flow.start|succeeded; load|succeeded; report.15|frozen; 抽取_orders|succeeded",
		`SELECT task, status FROM report.jobs ORDER BY 1`)
	var loaded string
	check(t, db.QueryRow(`SELECT day FROM shop.loaded`).Scan(&loaded))
	if got := n.read("extracted") + loaded; got != "20270228 2027-03-01\n20270228" {
		t.Errorf("the tasks wrote %q", got)
	}
	n.run("run", "report.15")
	n.Await("t", `SELECT reason LIKE '%This task is not ready%' FROM report.jobs WHERE kind = 'manual'`)
}

// BenchmarkImportTaier imports 20,000 shell tasks of 2 KB in a tree, at 1,440 different times.
func BenchmarkImportTaier(b *testing.B) {
	socket, db := taierDatabase(b)
	_, err := db.Exec(`USE taier; TRUNCATE schedule_task_shade; TRUNCATE schedule_task_task_shade;
		INSERT INTO schedule_task_shade (task_id, name, task_type, sql_text, schedule_conf)
		SELECT seq, CONCAT('t', seq), 13, REPEAT('echo ${bdp.system.bizdate} >> days\n', 60),
		       JSON_OBJECT('periodType', '2', 'hour', seq % 24, 'min', seq DIV 24 % 60,
		       	'beginDate', '2001-01-01', 'endDate', '2121-01-01') FROM seq_1_to_20000;
		INSERT INTO schedule_task_task_shade (task_id, parent_task_id) SELECT seq, seq DIV 2 FROM seq_2_to_20000`)
	check(b, err)
	n := embedded(b)
	n.binary = release
	for b.Loop() {
		if tasks := strings.Count(n.run("import", "taier", "mysql://reader:secret@/taier?socket="+socket), "- name: "); tasks != 20_000 {
			b.Fatal(tasks)
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/30, "of-goal")
}
