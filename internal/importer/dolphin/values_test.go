package dolphin

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/cycle"
	"taierd/internal/testkit/importtest"
)

func TestDatesHaveTheValuesThatTheyHad(t *testing.T) {
	for expression, want := range map[string]string{ // at 02:00 on Monday 15 March 2027
		"$[yyyyMMdd]":                       "20270315",
		"$[yyyy-MM-dd-1]":                   "2027-03-14",
		"$[yyyyMM-1]":                       "202703",
		"$[yyyyMM-15]":                      "202702",
		"$[yyyy-MM-01]":                     "2027-03",
		"$[yyyyMM01]":                       "20270301",
		"$[yyyyMMdd+7*2]":                   "20270329",
		"$[HHmmss-1/24]":                    "010000",
		"$[yyyyMMddHHmm-3/24]":              "202703142300",
		"$[HHmmss+5/24/60]":                 "020500",
		"$[yyyy-MM-dd'T'HH:mm:ss]":          "2027-03-15T02:00:00",
		"$[yyyy年M月d日]":                      "2027年3月15日",
		"$[add_months(yyyyMMdd,-12*2)]":     "20250315",
		"$[month_begin(yyyy-MM-dd,-1)]":     "2027-02-28",
		"$[month_end(yyyy-MM-dd,1)]":        "2027-04-01",
		"$[week_begin(yyyyMMdd,-7)]":        "20270308",
		"$[week_end(yyyyMMdd,0)]":           "20270321",
		"$[month_first_day(yyyy-MM-dd,-1)]": "2027-02-01",
		"$[month_last_day(yyyyMMdd,-1)]":    "20270228",
		"$[month_last_day(yyyyMMdd)]":       "20270331",
		"$[week_first_day(yyyyMMdd,-1)]":    "20270308",
		"$[week_last_day(yyyyMMdd,-1)]":     "20270314",
		"$[this_day(yyyy-MM-dd)]":           "2027-03-15",
		"$[last_day(yyyy-MM-dd)]":           "2027-03-14",
		"$[year_week(yyyy-MM-dd)]":          "2027-11",
		"$[year_week(yyyyMMdd)]":            "202711",
		"$[timestamp(yyyyMMddHHmmss-1)]":    "1804960800",
		"${system.biz.date}":                "20270314",
		"${system.biz.curdate}":             "20270315",
		"${system.datetime}":                "20270315020000",
		"${system.task.definition.name}":    "t",
		"${yyyyMMdd} ${HOME}":               "${yyyyMMdd} ${HOME}",
	} {
		n := imported(t, flow("w", nightly, "", shell("t", "echo "+expression)))
		n.Equal(n.Job("w.t", "2027-03-15").Script(), "echo "+want)
	}
}

func TestADateThatCannotBeTranslatedNeedsAPerson(t *testing.T) {
	for _, expression := range []string{
		"YYYY-MM-dd", "EEE", "1+2", "yyyyMMdd-1/0", "yyyyMMdd-1x", "month_begin(yyyyMMddHH,0)", "month_begin(yyyyMMdd)",
		"month_first_day(yyyyMMdd-1)", "year_week(yyyyMMdd,5)", "timestamp(yyyyMMdd)", "next_day(yyyyMMdd)", "yyyy+999999*999999",
	} {
		n := imported(t, flow("w", nightly, "", shell("t", "echo $["+expression+"]")))
		n.Equal(n.Graph(), "w.t*")
		n.Contains(n.Findings(), "no date expression for one of its own: w: t ($["+expression+"])")
	}
}

func TestDatesFollowTheServersClock(t *testing.T) {
	script := shell("t", "echo $[yyyyMMddHH] $[yyyyMMddHH-1]")
	n := importText(t, asJSON([]object{flow("w", nightly, "", script)}), Options{Zone: cycle.UTC})
	n.Equal(n.Job("w.t", "2027-03-15").Script(), "echo 2027031418 2027031318")

	// A day is 24 hours, also where the clocks have just gone forward.
	n = imported(t, with(flow("w", "0 0 4 * * ?", "", script), "schedule", "timezoneId", "Europe/Berlin"))
	n.Equal(n.Job("w.t", "2027-03-28").Script(), "echo 2027032804 2027032703")
}

func TestTheNearestParameterWins(t *testing.T) {
	locals := []object{param("day", "$[yyyy-MM-dd-1]"), param("table", "${table}_new"), param("path", "/data/${table}/dt=${day}")}
	load := typed("load", shellType, object{"rawScript": "load ${path} '${words}' ${region} ${mode}", "localParams": locals})
	call := typed("call", subProcessType, object{
		"processDefinitionCode": codeOf("flow child"), "localParams": []object{param("mode", "full")},
	})
	n := imported(t,
		withGlobals(flow("child", "", "", load), param("table", "orders"), param("words", "two words"), param("mode", "delta")),
		withGlobals(flow("parent", nightly, "", call), param("table", "other"), param("region", "north")))
	n.Equal(n.Job("parent.call.load", "2027-03-15").Script(), "load /data/orders_new/dt=2027-03-14 'two words' north full")
}

func TestAValueFromAnotherTaskIsNotGuessed(t *testing.T) {
	passes := object{"rawScript": "echo '${setValue(rows=3)}'", "localParams": []object{{"prop": "rows", "direct": "OUT"}}}
	n := imported(t, withGlobals(flow("w", nightly, "count>middle middle>use",
		typed("count", shellType, passes), shell("middle", "true"), shell("use", "echo ${rows}"), shell("beside", "echo ${rows}"),
		shell("id", "echo ${system.task.instance.id}")), param("rows", "0")))
	n.Equal(n.Graph(), "w.beside\nw.count\nw.id*\nw.middle <w.count\nw.use* <w.middle")
	n.Contains(n.Findings(), "takes a value from another task: w: use (rows)", "no known value: w: id (system.task.instance.id)")
}

func TestSQLIsBoundOrPasted(t *testing.T) {
	locals := []object{
		param("day", "$[yyyyMMdd-1]"), param("name", "O'Neil"), param("table", "orders"),
		{"prop": "most", "value": "5", "type": "INTEGER"}, {"prop": "ids", "value": "[1,2]", "type": "LIST"},
	}
	for statement, want := range map[string]string{
		"DELETE FROM !{table} WHERE d = ${day} OR d = '${day}' -- isn't ${bound}": "DELETE FROM orders WHERE d = '20270314' " +
			"OR d = '20270314' -- isn't ${bound}",
		`UPDATE t_$[yyyyMM] SET n = "${name}", m = '${most}'`: "UPDATE t_202703 SET n = 'O''Neil', m = 5",
		"SELECT 'a${day}'":   "cannot be written as it was bound",
		"SELECT ${ids}":      "cannot be written as it was bound",
		"SELECT ${missing}":  "no known value",
		"SELECT 1; SELECT 2": "only the first was run",
	} {
		params := object{"type": "POSTGRESQL", "datasource": 4, "sql": statement, "sqlType": 0, "localParams": locals}
		n := imported(t, flow("w", nightly, "", typed("t", sqlType, params)))
		if n.Task("w.t").Frozen {
			n.Contains(n.Findings(), want)
			continue
		}
		body := n.Job("w.t", "2027-03-15").Body
		n.Equal(fmt.Sprint(body.SQL, " on ", body.Connection, " ", *body.Autocommit), want+" on postgresql_4 true")
	}
}

func TestRequestsAndSpark(t *testing.T) {
	field := func(place, name, value string) object {
		return object{"httpParametersType": place, "prop": name, "value": value}
	}
	fields := []object{
		field("PARAMETER", "q", "a b&$[yyyyMMdd]"), field("HEADERS", "Authorization", "Bearer s3cr3t-t0ken"), field("BODY", "say", `"$[HH]"`),
	}
	n := imported(t, flow("w", nightly, "",
		typed("post", httpType, object{"url": "https://example.org/run", "httpMethod": "POST", "httpParams": fields}),
		typed("check", httpType, object{"url": "https://example.org/", "httpCheckCondition": "BODY_CONTAINS"}),
		typed("jar", sparkType, object{
			"programType": "SCALA", "mainJar": object{"resourceName": "hdfs:///apps/etl.jar"}, "mainClass": "etl.Main",
			"mainArgs": `--day $[yyyyMMdd] "two words"`, "deployMode": "cluster", "numExecutors": 4, "yarnQueue": "night",
			"others": "--conf spark.sql.shuffle.partitions=8 \\\n --jars=/lib/a.jar",
		}),
		typed("shelled", sparkType, object{"programType": "PYTHON", "mainJar": object{"res": "a.py"}, "mainArgs": "$(date +%F)"}),
		typed("sync", "DATAX", object{"json": `{"password": "hunter2-pw"}`})))
	n.Equal(n.Graph(), "w.check*\nw.jar\nw.post\nw.shelled*\nw.sync*")
	post := n.Job("w.post", "2027-03-15").Body.HTTP
	n.Equal(fmt.Sprint(post.URL, " ", post.Body, " ", post.Headers),
		`https://example.org/run?q=a%20b%2620270315 {"say": "\"02\""} map[Authorization:Bearer ${W_AUTHORIZATION}]`)
	jar := n.Job("w.jar", "2027-03-15").Body
	n.Equal(fmt.Sprintf("%s %s %q %v %s", jar.Spark.App, jar.Spark.Class, jar.Spark.Args, jar.Spark.Conf, jar.Connection),
		`hdfs:///apps/etl.jar etl.Main ["--day" "20270315" "two words"] `+
			`map[spark.executor.instances:4 spark.jars:/lib/a.jar spark.sql.shuffle.partitions:8 spark.yarn.queue:night] spark_cluster`)
	n.Contains(n.Findings(), "no body for DATAX tasks", "BODY_CONTAINS", "arguments that a shell works out")
	if all := n.Text + n.Findings(); strings.Contains(all, "s3cr3t") || strings.Contains(all, "hunter2") {
		t.Error("a credential came out:", all)
	}
}

func TestPasswordsBecomeSecrets(t *testing.T) {
	n := imported(t, withGlobals(flow("w", nightly, "",
		shell("typed", "mysql -u etl -ptyped-in-1 -e 'SELECT 1'\r\necho done\r\n"),
		shell("global", "psql \"password=${db_password}\""),
		typed("python", pythonType, object{"rawScript": "connect(password='${db_password}')"})), param("db_password", "in-a-param-2")))
	n.Equal(n.Task("w.typed").Shell, "#!/bin/bash\nmysql -u etl -p\"${W_PASSWORD}\" -e 'SELECT 1'\necho done")
	n.Equal(n.Task("w.global").Shell, "#!/bin/bash\npsql \"password=${W_DB_PASSWORD}\"")
	n.Contains(n.Task("w.python").Shell, `connect(password=__import__("os").environ["W_DB_PASSWORD"])`)
}

func FuzzValues(f *testing.F) {
	f.Add("echo ${a} $[yyyyMMdd-1/24] '${b}' !{a}", "$[add_months(yyyy-MM,-1)]${b}")
	f.Add("mysql -p${a} <<'END'\n${b}\nEND", "x'y")
	f.Fuzz(func(t *testing.T, text, value string) {
		locals := []object{param("a", value), param("b", "${a}${a}"), param("password", value)}
		n := imported(t, flow("w", nightly, "",
			typed("shell", shellType, object{"rawScript": text, "localParams": locals}),
			typed("sql", sqlType, object{"type": "MYSQL", "sql": text, "localParams": locals}),
			typed("http", httpType, object{"url": "https://example.org/" + text, "localParams": locals})))
		if len(n.Import.Tasks) != 3 {
			t.Fatal(n.Text)
		}
	})
}

func FuzzDolphin(f *testing.F) {
	f.Add(asJSON([]object{branches("SUCCESS"), waiting(nightly, "last7Days"), flow("parent", nightly, "", shell("load", "true"))}))
	f.Add(asJSON([]object{flow("a", nightly, "", calling("call", "a"))}))
	f.Fuzz(func(t *testing.T, text string) {
		if im, err := ReadFile(strings.NewReader(text), Options{Now: importtest.Now}); err == nil && len(im.Tasks) > 0 {
			importtest.Of(t, im)
		}
	})
}

func TestSQLIsReadAsItsEngineReadsIt(t *testing.T) {
	locals := []object{param("dt", "today"), {"prop": "m", "value": "-1", "direct": "IN", "type": "INTEGER"}}
	for _, c := range []struct{ engine, written, want string }{
		{"MYSQL", "# don't\nSELECT '${dt}', 'it\\'s', 5-${m}", "# don't\nSELECT 'today', 'it\\'s', 5- -1"},
		{"POSTGRESQL", `SELECT 'C:\', '${dt}', E'it\'s', ${dt}`, `SELECT 'C:\', 'today', E'it\'s', 'today'`},
	} {
		query := typed("t", sqlType, object{"type": c.engine, "datasource": 1, "sql": c.written, "localParams": locals})
		n := imported(t, flow("w", nightly, "", query))
		n.Equal(n.Job("w.t", "2027-03-15").Body.SQL, c.want)
	}
}
