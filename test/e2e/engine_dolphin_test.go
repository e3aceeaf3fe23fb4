//go:build engines

package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"taierd/internal/testkit/importtest"
)

// DolphinScheduler itself cannot be installed for the tests, so they have its tables alone.
func dolphinTables(t *testing.T) string {
	script, err := os.ReadFile("testdata/dolphin.sql")
	check(t, err)
	return string(script)
}

func TestEngineDolphinSchedulerIsImportedAppliedAndRun(t *testing.T) {
	t.Parallel()
	theirs := server.Database(t)
	theirs.Exec(dolphinTables(t))
	n := newNode(t, server)
	file, err := n.try("import", "dolphinscheduler", theirs.URL)
	night := importtest.Load(t, file)
	night.Contains(fmt.Sprint(err), "exit status 1", "workflow broken: one of its relations names the task 51",
		"warehouse: DolphinScheduler's POSTGRESQL data source 4", "Imported 8 tasks of 4 workflows")
	night.Contains(file, "owner: ana", "tags: [订单, finance]", "name: heavy\n    limit: 2")
	if strings.Contains(fmt.Sprint(err), "in-the-database") {
		t.Error("a password came out")
	}

	n.serve("--connections", fmt.Sprintf(`{warehouse: {url: %q}}`, theirs.URL))
	n.apply(file)
	n.run("build", "--day", "today")
	n.MoveClock("2027-03-01 14:00")
	n.Await("frozen|1; succeeded|6", `SELECT status, count(*) FROM report.jobs WHERE day = '2027-03-01' GROUP BY 1 ORDER BY 1`)
	night.Equal(n.read("loaded"), "2027-02-28 north full")

	theirs.Exec(`ALTER TABLE t_ds_task_instance ADD name text; UPDATE t_ds_task_instance SET name = 'load' WHERE task_code = 11`)
	waitAsInTheDocs(t, "dolphinscheduler", theirs.URL, "2027-02-27", "2027-02-28", strings.NewReplacer("'orders'", "'订单'"))
}

func TestEngineCompareWithDolphinScheduler(t *testing.T) {
	t.Parallel()
	socket, db := mariaDB(t)
	asVersion33 := strings.NewReplacer("process_", "workflow_", "SUB_PROCESS", "SUB_WORKFLOW",
		"processDef", "workflowDef", "timestamp", "datetime")
	_, err := db.Exec("USE shop; " + asVersion33.Replace(dolphinTables(t)) + "DELETE FROM t_ds_workflow_definition WHERE name = 'broken'")
	check(t, err)
	url := "mysql://root@/shop?socket=" + socket
	n := newNode(t, server)
	n.serve("--shadow", "--timezone", "Asia/Shanghai")
	n.apply(n.run("import", "dolphinscheduler", url, "--timezone", "UTC"))
	n.run("backfill", "订单.*", "report.*", "--from", "yesterday", "--to", "yesterday", "--wait")

	compare := []string{"compare", "dolphinscheduler", url, "--timezone", "UTC", "--from", "yesterday", "--to", "today"}
	n.prints("Both have 6 runs, with 5 edges. 0 only in DolphinScheduler, 0 only in taierd, and 0 out of order", compare...)
	_, err = db.Exec(`UPDATE shop.t_ds_task_instance SET start_time = '2027-02-28 14:02' WHERE id = 3`)
	check(t, err)
	n.prints("Both have 2 runs", append(compare, "--tag", "report")...)
	n.refuses("订单.call.load@2027-02-28T22:00 began at 2027-02-28T22:02:00+08:00, "+
		"but its parent 订单.extract@2027-02-28T22:00 passed only at 2027-02-28T22:05:00+08:00", compare...)
	n.refuses(`"only_theirs":[],"only_ours":[],"out_of_order":[{"task":"订单.call.load"`, append(compare, "--json")...)
	n.refuses("--to is before --from", "compare", "dolphinscheduler", url, "--from", "today", "--to", "yesterday")
	n.refuses("as a database of Airflow", "compare", "airflow", url, "--from", "today", "--to", "today")
}

// BenchmarkImportDolphinScheduler imports 200 workflows of 100 tasks, each with a script of 1 KB that has dates.
func BenchmarkImportDolphinScheduler(b *testing.B) {
	const workflows, tasksOfEach = 200, 100
	script := strings.Repeat("./load.sh ${table} $[yyyy-MM-dd-1] ${system.biz.date} >> /var/log/load/orders.log\n", 12)
	var exports []string
	for w := range workflows {
		var tasks, relations []string
		for i := 1; i <= tasksOfEach; i++ {
			tasks = append(tasks, fmt.Sprintf(`{"code": %d, "name": "t%[1]d", "taskType": "SHELL",
				"taskParams": {"rawScript": %q}}`, i, script))
			relations = append(relations, fmt.Sprintf(`{"preTaskCode": %d, "postTaskCode": %d}`, i/2, i))
		}
		exports = append(exports, fmt.Sprintf(`{"processDefinition": {"code": %d, "name": "w%[1]d", "releaseState": "ONLINE",
			"globalParams": "[{\"prop\": \"table\", \"value\": \"orders\"}]"}, "taskDefinitionList": [%s], "processTaskRelationList": [%s],
			"schedule": {"crontab": "0 %d %d * * ? *", "timezoneId": "Asia/Shanghai",
			"startTime": "2026-01-01 00:00:00", "endTime": "2126-01-01 00:00:00"}}`,
			w+1, strings.Join(tasks, ","), strings.Join(relations, ","), w%60, w%24))
	}
	benchmarkImport(b, "dolphinscheduler", "["+strings.Join(exports, ",")+"]")
}
