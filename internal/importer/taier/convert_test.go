package taier

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"taierd/internal/cycle"
	"taierd/internal/importer"
	"taierd/internal/task"
)

func daily(hour int, more ...string) string {
	return fmt.Sprintf(`{"periodType":"2","hour":%d,"min":0,%s}`, hour, strings.Join(append(more, always), ","))
}

type result struct {
	*importer.Import
	t *testing.T
}

// converted numbers the rows from 1, and makes virtual tasks of 02:00 of those that say nothing else.
func converted(t *testing.T, rows ...*row) result {
	for i, r := range rows {
		r.id = int64(i + 1)
		if r.conf == "" {
			r.conf = daily(2)
		}
		if r.kind == 0 && r.text == "" {
			r.kind = Virtual
		}
	}
	im, err := convert(rows, shanghai)
	if err != nil {
		t.Fatal(err)
	}
	return result{Import: im, t: t}
}

func (r result) each(want string, describe func(task.Task) string) {
	r.t.Helper()
	var got []string
	for _, t := range r.Tasks {
		got = append(got, strings.TrimSpace(t.Name+" "+describe(t)))
	}
	r.equal(got, want)
}

func (r result) equal(got []string, want string) {
	r.t.Helper()
	if text := strings.Join(got, "; "); text != want {
		r.t.Errorf("\n got: %s\nwant: %s", text, want)
	}
}

// rendered returns the task's body as it runs on 2024-03-05.
func rendered(t task.Task) string {
	scheduled := shanghai.Start(cycle.Date(2024, 3, 5))
	return t.Render(t.Text(), task.Times{Scheduled: scheduled})
}

// edges writes <PARENT for each dependency, and * for a frozen task.
func edges(t task.Task) (text string) {
	for _, d := range t.Depends {
		text += "<" + strings.TrimRight(fmt.Sprint(d.Task, ",", d.Match, ",", d.Rule), ",")
	}
	if t.Frozen {
		text += "*"
	}
	return text
}

func TestTasksThatWillNowWaitAreListed(t *testing.T) {
	hourly := "{" + window(1, "00:00", "23:59", 1) + "}"
	tuesday := `{"periodType":3,"weekDay":3,"hour":2,"min":0}`
	r := converted(t,
		&row{name: "two"},
		&row{name: "hourly", conf: hourly},
		&row{name: "tuesday", conf: tuesday},
		&row{name: "same", parents: []int64{1, 2}},
		&row{name: "later", conf: daily(3), parents: []int64{1, 2, 99}},
		&row{name: "often", conf: hourly, parents: []int64{1}},
		&row{name: "daily", parents: []int64{3}},
		&row{name: "weekly", conf: tuesday, parents: []int64{1}},
	)
	r.equal(r.Notes[noteWaits], "later: two; often: two; daily: tuesday")
	r.equal(r.Notes[noteGone], "later: task 99")
}

func TestSelfReliance(t *testing.T) {
	rows := []*row{{name: "p"}}
	for _, mode := range []string{"false", "true", `"2"`, "3", "4"} {
		rows = append(rows, &row{name: strings.Trim(mode, `"`), conf: daily(2, `"selfReliance":`+mode), parents: []int64{1}})
	}
	r := converted(t, rows...)
	r.each("p; false <p; true <p<true,previous; 2 <p<p,previous; 3 <p<3,previous,ended; 4 <p<p,previous,ended", edges)
}

func TestAWorkflowLiesBetweenAStartAndAnEnd(t *testing.T) {
	r := converted(t,
		&row{name: "before"},
		&row{
			name:    "flow",
			kind:    Workflow,
			status:  1,
			conf:    daily(5, `"selfReliance":1`),
			text:    `{3:[],"4":[3],5:["3"]}`,
			parents: []int64{1},
		},
		&row{name: "a", flow: 2, conf: "{}"},
		&row{name: "b", flow: 2, parents: []int64{3}},
		&row{name: "c", flow: 2},
		&row{name: "after", conf: daily(5), parents: []int64{2}},
		&row{name: "orphan", flow: 77},
		&row{name: "empty", kind: Workflow},
	)
	r.each("before; flow.start <before<flow,previous*; flow <b<c; a <flow.start; b <a; c <a; "+
		"after <flow; orphan *; empty.start; empty <empty.start", edges)
	r.equal([]string{fmt.Sprint(r.Tasks[4].Schedule)}, "[0 0 5 * * ?]")
	r.equal(r.Problems, "")
}

func TestNamesChangePredictably(t *testing.T) {
	r := converted(t,
		&row{name: "load", tenant: 1},
		&row{name: "load", tenant: 2},
		&row{name: "订单 (new)"},
		&row{name: "load.2"},
		&row{name: "?"},
		&row{name: "kept", parents: []int64{2}},
	)
	r.each("load.1; load.2-2; 订单_new; load.2; task; kept <load.2-2", edges)
	r.equal(r.Notes[noteRenamed][2:], `"load" (task 1, tenant 1) is load.1; "load" (task 2, tenant 2) is load.2-2`)
}

func TestBodiesRetriesAndParameters(t *testing.T) {
	const params = `{"taskParamsToReplace":"[{\"type\":0,\"paramName\":\"bdp.system.bizdate\",\"paramCommand\":\"yyyyMMdd-1\"},` +
		`{\"type\":0,\"paramName\":\"old\",\"paramCommand\":\"yyyy-MM-dd,-2\"},` +
		`{\"type\":1,\"paramName\":\"m\",\"paramCommand\":\"$[yyyyMM]\"},` +
		`{\"type\":2,\"paramName\":\"k\",\"paramCommand\":7}]"}`
	r := converted(t,
		&row{
			name:       "sh",
			kind:       Shell,
			text:       "echo ${bdp.system.bizdate} ${old}\r\necho ${m} @@{k}",
			info:       params,
			conf:       daily(2, `"isFailRetry":true,"maxRetryNum":0`),
			properties: "job.priority = 3\r\n",
		},
		&row{
			name:      "py",
			kind:      Python,
			text:      "print 1",
			arguments: `{"--app-type":"python2"}`,
			conf:      daily(2, `"isFailRetry":"true","maxRetryNum":"5","retryIntervalTime":7`),
		},
		&row{name: "my", kind: MySQL, text: "SELECT 1", datasource: 4, conf: daily(2, `"maxRetryNum":3`)},
		&row{
			name:       "jar",
			kind:       Spark,
			info:       `{"sqlText":"ADD JAR WITH hdfs://nn/a.jar AS com.A;"}`,
			arguments:  "-d x",
			queue:      "root.etl",
			properties: "#driver.cores=1\nexecutor.memory=1g\nlogLevel=INFO",
		},
		&row{name: "sql", kind: SparkSQL, text: "SELECT 2"},
	)
	r.each("sh 3 2m 7  #!/bin/bash\necho 20240304 2024-03-03\necho 202403 7; "+
		"py 5 7m 0  #!/usr/bin/env python2\nprint 1; "+
		"my 0 <nil> 0 mysql_4 SELECT 1; "+
		"jar 0 <nil> 0 spark --conf spark.executor.memory=1g\n--conf spark.yarn.queue=root.etl\n--class com.A\nhdfs://nn/a.jar -d x; "+
		"sql 0 <nil> 0 spark SELECT 2",
		func(t task.Task) string {
			return fmt.Sprintf("%d %v %d %s %s", t.Retries, t.RetryDelay, t.Priority, t.Connection, rendered(t))
		})
}

func TestParametersAndArgumentsGiveWhatTaiersDid(t *testing.T) {
	const params = `{"sqlText":"ADD JAR WITH a.jar;","taskParamsToReplace":[
		{"type":1,"paramName":"table","paramCommand":"x_${d}"},
		{"type":1,"paramName":"d","paramCommand":"$[yyyyMMdd]"},
		{"type":1,"paramName":"sep","paramCommand":" "},
		{"type":0,"paramName":"bdp.system.bizdate","paramCommand":"yyyyMMdd-2"},
		{"type":0,"paramName":"bdp.system.bizdate2","paramCommand":"yyyy-MM-dd,-1"},
		{"type":0,"paramName":"bdp.system.currmonth","paramCommand":"yyyyMM-0"},
		{"type":0,"paramName":"bdp.system.cyctime","paramCommand":"yyyyMMddHHmmss"},
		{"type":0,"paramName":"bdp.system.premonth","paramCommand":"yyyyMM-1"},
		{"type":0,"paramName":"bdp.system.runtime","paramCommand":"${bdp.system.currenttime}"}]}`
	const arguments = `{"--cmd-opts":"--into ${table}"}`
	r := converted(t,
		&row{name: "my", kind: MySQL, text: "${table}${sep}${bdp.system.bizdate}", info: params},
		&row{name: "jar", kind: Spark, info: params, arguments: arguments},
		&row{name: "py", kind: Python, text: "print(1)", arguments: arguments},
	)
	r.equal(r.Notes[noteNoBody], `py: Taier gave it the arguments "--into ${table}"; write them into its text`)
	r.Tasks = r.Tasks[:2]
	r.each("my 3 x_20240305 20240303; jar 3 a.jar --into x_20240305", func(t task.Task) string {
		return fmt.Sprint(len(t.Params), " ", rendered(t))
	})
}

func TestPartsComeParentsFirstAndKeepALoopWhole(t *testing.T) {
	r := converted(t,
		&row{name: "last", parents: []int64{2}},
		&row{name: "flow", kind: Workflow, conf: daily(2, `"selfReliance":1`), parents: []int64{4}},
		&row{name: "inner", flow: 2},
		&row{name: "first", queue: "q"},
	)
	var got []string
	for _, part := range r.Parts(1) {
		names := fmt.Sprint(len(part.Queues))
		for _, task := range part.Tasks {
			names += " " + task.Name
		}
		got = append(got, names)
	}
	r.equal(got, "1 first; 0 flow.start inner flow; 0 last")
}

func TestWhatCannotComeOverIsFrozenAndFails(t *testing.T) {
	const text = "DROP TABLE x;\nEND\n$(exit 0)\x00"
	r := converted(t,
		&row{name: "hive", kind: 7, text: text},
		&row{name: "stream", kind: 5, conf: "{}", text: text},
		&row{name: "nul", kind: Shell, text: text},
		&row{
			name: "param",
			kind: Shell,
			text: text,
			info: `{"taskParamsToReplace":[{"type":1,"paramName":"d","paramCommand":"$[nonsense]"}]}`,
		},
		&row{name: "conf", conf: "{"},
		&row{name: "hen", parents: []int64{7}},
		&row{name: "egg", parents: []int64{6}},
		&row{name: "stopped", status: 2},
	)
	r.each("hive *; stream *; nul *; param *; conf *; hen *; egg <hen; stopped *", edges)
	for _, task := range r.Tasks[:4] {
		output, err := exec.Command("sh", "-c", task.Shell).CombinedOutput()
		saysWhy := strings.HasPrefix(string(output), "This task is not ready: ")
		if err == nil || !saysWhy || !strings.Contains(task.Shell, "# DROP TABLE x;") {
			t.Errorf("%s: %v: %s", task.Shell, err, output)
		}
	}
	var rows []string
	for _, problem := range r.Problems {
		rows = append(rows, strings.Split(problem, ":")[0])
	}
	r.equal(rows, "task 4 (param); task 5 (conf); task 6 (hen); task 3 (nul)")
}
