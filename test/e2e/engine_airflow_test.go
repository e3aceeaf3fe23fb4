//go:build engines

package e2e_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/testkit/importtest"
	"taierd/internal/testkit/pgtest"
)

// realAirflow has the DAGs of testdata/airflow, and its database on the tests' PostgreSQL.
type realAirflow struct {
	*pgtest.Database
	t    *testing.T
	home string
}

func startAirflow(t *testing.T) *realAirflow {
	a := &realAirflow{Database: server.Database(t), t: t, home: t.TempDir()}
	a.run("airflow", "db", "migrate")
	a.Exec(`INSERT INTO slot_pool (pool, slots, include_deferred) VALUES ('wh', 3, false)`)
	a.Exec(`INSERT INTO connection (conn_id, conn_type, host, port, schema, login, password)
		VALUES ('wh', 'postgres', 'db.internal', 5432, 'sales', 'etl', 'in-the-database')`)
	a.run("airflow", "dags", "reserialize")
	return a
}

func absolute(t testing.TB, path string) string {
	path, err := filepath.Abs(path)
	check(t, err)
	return path
}

func (a *realAirflow) command(program string, args ...string) *exec.Cmd {
	bin := absolute(a.t, "../../.tools/airflow/bin")
	cmd := exec.Command(filepath.Join(bin, program), args...)
	cmd.Dir = a.home
	cmd.Env = []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"),
		"HOME=" + a.home,
		"AIRFLOW_HOME=" + a.home,
		"PYTHONPYCACHEPREFIX=" + absolute(a.t, "../../.tools/airflow/cache"),
		"AIRFLOW__CORE__DAGS_FOLDER=" + absolute(a.t, "testdata/airflow/dags"),
		"AIRFLOW__CORE__LOAD_EXAMPLES=false",
		"AIRFLOW__CORE__PARALLELISM=1",
		"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN=" + a.sqlAlchemyURL(),
	}
	return cmd
}

func (a *realAirflow) sqlAlchemyURL() string {
	_, rest, _ := strings.Cut(a.URL, "://")
	return "postgresql+psycopg2://" + rest
}

func (a *realAirflow) run(program string, args ...string) {
	a.t.Helper()
	if output, err := a.command(program, args...).CombinedOutput(); err != nil {
		a.t.Fatalf("%s %v: %v: %s", program, args, err, output[max(len(output)-5000, 0):])
	}
}

func TestEngineAirflow(t *testing.T) {
	t.Parallel()
	a := startAirflow(t)
	t.Run("the night is the same", func(t *testing.T) { testAirflowsNight(t, a) })
	t.Run("from MySQL", func(t *testing.T) { testAirflowOnMySQL(t, a) })
	t.Run("compare", func(t *testing.T) { testCompareWithAirflow(t, a) })
}

// fortnights each hold a change of the clocks in Berlin, and the first also one in New York.
var fortnights = [][2]string{{"2025-10-21", "2025-11-04"}, {"2026-03-20", "2026-04-03"}}

type airflowTask struct {
	Task    string
	At      time.Time
	Parents []airflowTask
	Text    string
}

func runName(task string, at time.Time) string { return task + "@" + at.UTC().Format(time.RFC3339) }

func describeRun(parents []string, text string) string {
	slices.Sort(parents)
	return fmt.Sprintf("after %v: %s", parents, strings.TrimSpace(text))
}

func (a *realAirflow) expected() map[string]string {
	a.run("python", absolute(a.t, "testdata/airflow/expect.py"), "expected.json",
		fortnights[0][0], fortnights[0][1], fortnights[1][0], fortnights[1][1])
	text, err := os.ReadFile(filepath.Join(a.home, "expected.json"))
	check(a.t, err)
	var tasks []airflowTask
	check(a.t, json.Unmarshal(text, &tasks))
	runs := map[string]string{}
	for _, task := range tasks {
		var parents []string
		for _, parent := range task.Parents {
			parents = append(parents, runName(parent.Task, parent.At))
		}
		runs[runName(task.Task, task.At)] = describeRun(parents, task.Text)
	}
	return runs
}

func importedRuns(night importtest.Night) map[string]string {
	runs := map[string]string{}
	for _, fortnight := range fortnights {
		first, _ := cycle.ParseDay(fortnight[0])
		next, _ := cycle.ParseDay(fortnight[1])
		for _, j := range night.Jobs((first - 1).String(), next.String()) {
			if !(cycle.Span{From: first.UTC(), To: next.UTC()}).Holds(j.ScheduledAt) {
				continue
			}
			var parents []string
			for _, parent := range j.Parents {
				parents = append(parents, runName(parent.Task, parent.ScheduledAt))
			}
			text := j.Script() + j.Body.SQL + strings.TrimPrefix(strings.Join(j.Wait, ""), "file ")
			if strings.Contains(text, "This task is not ready") {
				text = ""
			}
			runs[runName(j.Task, j.ScheduledAt)] = describeRun(parents, text)
		}
	}
	return runs
}

// differingTasks returns the first difference of each.
func differingTasks(ours, theirs map[string]string) map[string]string {
	differences := map[string]string{}
	for _, slot := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(ours)), maps.Keys(theirs)))) {
		if task, _, _ := strings.Cut(slot, "@"); ours[slot] != theirs[slot] && differences[task] == "" {
			differences[task] = fmt.Sprintf("%s\n  ours: %.1000s\ntheirs: %.1000s", slot, ours[slot], theirs[slot])
		}
	}
	return differences
}

func testAirflowsNight(t *testing.T, a *realAirflow) {
	theirs := a.expected()
	if len(theirs) < 3000 {
		t.Fatalf("Airflow would run only %d tasks", len(theirs))
	}
	n := embedded(t)
	a.run("python", absolute(t, "../../deploy/airflow/export.py"), filepath.Join(n.home, "dags.json"))
	exported := importtest.Load(t, n.run("import", "airflow", "dags.json"))
	for _, difference := range differingTasks(importedRuns(exported), theirs) {
		t.Error("from the export:", difference)
	}
	arrived := exported.Task("warehouse.arrived").Wait[0]
	exported.Equal(fmt.Sprint(arrived.Every, arrived.Timeout, exported.Task("warehouse.publish").SkipOnExitCode), "30s 2h [7]")
	exported.Contains(exported.Text, "name: wh\n    limit: 3")

	// The database has the long script only in part, and no execution_delta. The summary says both.
	output, err := n.command("import", "airflow", a.sqlAlchemyURL(), "--into", "stored").CombinedOutput()
	check(t, err)
	exported.Contains(string(output), "stored/warehouse.yaml\n", "cut its text short\n      warehouse: load.long\n",
		"latest job to succeed\n      warehouse: upstream\n      week_ago: wait\n", "wh, postgres://etl@db.internal:5432/sales\n")
	n.prints("Valid: 36 tasks, 1 queue", "validate", "stored")
	stored := importtest.Load(t, n.run("import", "airflow", a.URL))
	differences := differingTasks(importedRuns(stored), theirs)
	if tasks := slices.Sorted(maps.Keys(differences)); !slices.Equal(tasks, []string{"warehouse.load.long", "week_ago.wait"}) {
		t.Error("from the database:", differences)
	}
	if !stored.Task("hourly.dates").Frozen || stored.Task("real_runs.a").Frozen {
		t.Error("the paused DAGs are not the frozen ones")
	}
	if strings.Contains(stored.Text+string(output)+n.read("dags.json"), "in-the-database") {
		t.Error("a connection's password came out")
	}
}

// testAirflowOnMySQL copies the rows, since Airflow does not run on MariaDB. They have the layout of Airflow 2.
func testAirflowOnMySQL(t *testing.T, a *realAirflow) {
	socket, db := mariaDB(t)
	_, err := db.Exec(`
		CREATE TABLE shop.dag (dag_id varchar(250), is_paused tinyint(1), is_active tinyint(1), next_dagrun_create_after timestamp(6) NULL);
		CREATE TABLE shop.serialized_dag (dag_id varchar(250), data json, data_compressed longblob);
		INSERT INTO shop.dag VALUES ('real_runs', 0, 1, '2025-10-24 02:00'), ('hourly', 0, 0, NULL), ('daily_utc', 1, 1, NULL),
		                            ('broken', 0, 1, NULL);
		INSERT INTO shop.serialized_dag VALUES ('broken', NULL, 'no zlib')`)
	check(t, err)
	for id, row := range map[string]string{"real_runs": "?, NULL", "hourly": "?, NULL", "daily_utc": "NULL, SUBSTRING(COMPRESS(?), 5)"} {
		data := a.Text(`SELECT data::text FROM serialized_dag WHERE dag_id = $1`, id)
		_, err := db.Exec(`INSERT INTO shop.serialized_dag VALUES (?, `+row+`)`, id, data)
		check(t, err)
	}
	n := embedded(t)
	n.env = append(n.env, "MYSQL_PWD=p@ss/word")
	file, err := n.try("import", "airflow", "mysql+mysqldb://etl@/shop?socket="+socket)
	night := importtest.Load(t, file)
	night.Contains(fmt.Sprint(err), "exit status 1", "DAG broken: its data_compressed", "hourly: its file is gone")
	night.Equal(night.Graph(), `
daily_utc.first*
daily_utc.last* <daily_utc.first
real_runs.a
real_runs.b <real_runs.a
real_runs.c <real_runs.b`)
	n.refuses("as a database of DolphinScheduler", "import", "dolphinscheduler", "mysql://etl@/shop?socket="+socket)
}

// waitAsInTheDocs runs the sensor on the other scheduler for two days, of which only the second has a run there.
func waitAsInTheDocs(t *testing.T, connection, url, from, to string, names *strings.Replacer) {
	page, err := os.ReadFile("../../docs/moving-over.md")
	check(t, err)
	n := newNode(t, server)
	n.serve("--connections", fmt.Sprintf(`{%s: {url: %q}}`, connection, url))
	for _, block := range fencedBlock.FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[2], "connection: "+connection) {
			n.apply("tasks:\n" + names.Replace(block[2]))
		}
	}
	n.run("backfill", "orders.load", "--from", from, "--to", to, "--parallel", "2")
	n.Await("waiting|sensor; succeeded|", `SELECT status, COALESCE(reason_code, '') FROM report.jobs WHERE kind = 'backfill' ORDER BY day`)
}

func testCompareWithAirflow(t *testing.T, a *realAirflow) {
	stop := background(t, a.command("airflow", "scheduler", "--skip-serve-logs"))
	a.Await("4", `SELECT count(*) FROM dag_run WHERE dag_id = 'real_runs' AND state = 'success'`)
	stop()
	waitAsInTheDocs(t, "airflow", a.URL, "2025-10-23", "2025-10-24", strings.NewReplacer("'orders'", "'real_runs'", "'load'", "'a'"))

	n := newNode(t, server)
	n.serve("--shadow", "--timezone", "Europe/Berlin")
	n.run("import", "airflow", a.URL, "--into", "dags")
	n.run("apply", "dags/real_runs.yaml")
	n.run("backfill", "real_runs.*", "--from", "2025-10-24", "--to", "2025-10-27", "--wait")
	compare := []string{"compare", "airflow", a.URL, "--from", "2025-10-20", "--to", "2025-10-31"}
	n.prints("Both have 12 runs, with 8 edges. 0 only in Airflow, 0 only in taierd, and 0 out of order", compare...)
	n.refuses("nothing was compared", append(compare, "--tag", "warehouse")...)

	ofRun := ` AND run_id = (SELECT run_id FROM dag_run WHERE run_after = $1::text::timestamptz)`
	a.Exec(`UPDATE task_instance SET end_date = end_date + interval '1 hour' WHERE task_id = 'a'`+ofRun, "2025-10-26 04:00+01")
	a.Exec(`UPDATE dag_run SET run_after = run_after + '14 seconds' WHERE run_after = '2025-10-24 04:00+02'`) // as an interval's may be
	a.Exec(`DELETE FROM task_instance WHERE task_id = 'c'`+ofRun, "2025-10-25 04:00+02")
	a.Exec(`UPDATE dag_run SET run_after = '2025-10-28 04:00+01' WHERE run_after = '2025-10-27 04:00+01'`)
	output, err := n.try(compare...)
	importtest.Load(t, "tasks: []").Contains(output+fmt.Sprint(err),
		"Only Airflow has these:\n  real_runs.a@2025-10-28T04:00\n",
		"Only taierd has these:\n  real_runs.c@2025-10-25T04:00+02:00\n  real_runs.a@2025-10-27T04:00\n",
		"real_runs.b@2025-10-26T04:00+01:00 began at", "but its parent real_runs.a@2025-10-26T04:00+01:00 passed only at",
		"3 only in Airflow, 4 only in taierd, and 1 out of order", "exit status 1")
}

// BenchmarkImportAirflow imports 200 DAGs of 100 tasks, each with a script of 1 KB that has dates.
func BenchmarkImportAirflow(b *testing.B) {
	const dags, tasksOfEach = 200, 100
	script := strings.Repeat("./load.sh {{ params.table }} {{ ds }} {{ macros.ds_add(ds, -7) }} >> /var/log/load.log\n", 12)
	var documents []string
	for d := range dags {
		var tasks []string
		for i := range tasksOfEach {
			children := ""
			if 2*i+2 < tasksOfEach {
				children = fmt.Sprintf(`"t%d", "t%d"`, 2*i+1, 2*i+2)
			}
			tasks = append(tasks, fmt.Sprintf(`{"__type": "operator", "__var": {"task_id": "t%d", "task_type": "BashOperator",
				"_task_module": "airflow.providers.standard.operators.bash", "template_fields": ["bash_command", "env", "cwd"],
				"retries": 2, "owner": "ana", "bash_command": %q, "downstream_task_ids": [%s]}}`, i, script, children))
		}
		documents = append(documents, fmt.Sprintf(`{"__version": 3, "dag": {"dag_id": "d%d", "timezone": "Europe/Berlin",
			"start_date": 1767225600, "params": [["table", "orders"]], "tasks": [%s], "timetable": {
			"__type": "airflow.timetables.interval.CronDataIntervalTimetable", "__var": {"expression": "%d %d * * *"}}}}`,
			d, strings.Join(tasks, ","), d%60, d%24))
	}
	benchmarkImport(b, "airflow", "["+strings.Join(documents, ",")+"]")
}

// benchmarkImport takes a source of 20,000 tasks.
func benchmarkImport(b *testing.B, scheduler, source string) {
	const goalSeconds, goalMiB = 30, 500
	n := embedded(b)
	n.write("source.json", source)
	var peakKiB int64
	for b.Loop() {
		cmd := n.command("import", scheduler, "source.json")
		file, err := cmd.Output()
		if tasks := strings.Count(string(file), "- name: "); err != nil || tasks != 20_000 || strings.Contains(string(file), "frozen") {
			b.Fatalf("%d tasks: %v", tasks, err)
		}
		peakKiB = max(peakKiB, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N)/goalSeconds, "of-goal")
	b.ReportMetric(float64(peakKiB)/1024/goalMiB, "of-memory-goal")
}
