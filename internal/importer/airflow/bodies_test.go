package airflow

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/testkit/importtest"
)

const monday = "2027-03-01"

func TestDatesGoByTheTimetableAndAreInUTC(t *testing.T) {
	script := bash("t", "echo {{ ds }} {{ data_interval_end | ds_nodash }} {{ macros.ds_add(ds, -1) }}")
	n := imported(t,
		serialized("trigger", trigger("0 2 * * *"), script),
		serialized("interval", interval("0 2 * * *"), script),
		serialized("weekdays", interval("0 9 * * 1-5"), script))
	n.Equal(n.Job("trigger.t", monday).Script(), "echo 2027-02-28 20270228 2027-02-27")
	n.Equal(n.Job("interval.t", monday).Script(), "echo 2027-02-27 20270228 2027-02-26")
	n.Equal(n.Job("weekdays.t", monday).Script(), "echo 2027-02-26 20270301 2027-02-25")
}

func TestAirflow2(t *testing.T) {
	const script = "echo {{ execution_date.day }} {{ next_ds }} {{ prev_ds_nodash }} {{ yesterday_ds }} {{ params.n }}"
	task := object{"task_id": "t", "_task_type": "BashOperator", "_task_module": "airflow.operators.bash", "bash_command": script}
	n := imported(t, object{"__version": 1, "dag": object{
		"_dag_id": "old", "timezone": "UTC", "schedule_interval": "0 9 * * 1-5", "tasks": []object{wrapped("operator", task)},
		"params": object{"n": object{"__class": "airflow.models.param.Param", "default": 3}},
	}})
	n.Equal(n.Job("old.t", monday).Script(), "echo 26 2027-03-01 20270225 2027-02-25 3")
	n.Equal(string(n.Task("old.t").Catchup), "all")
}

func TestWhatCannotBeTranslatedKeepsItsPlace(t *testing.T) {
	for want, task := range map[string]object{
		"it calls Python code":                 op("t", "PythonOperator"),
		"it chooses a branch":                  op("t", "BranchPythonOperator"),
		"no body for BashOperator":             bash("t", "true", object{"_task_module": "our.operators"}),
		"it uses XCom":                         bash("t", "echo {{ ti.xcom_pull('a') }}"),
		"the conf of its run":                  bash("t", "echo {{ dag_run.conf['day'] }}"),
		"more than dates and params (if x)":    bash("t", "{% if x %}rm -r /{% endif %}"),
		"more than dates and params (next_ds)": bash("t", "echo {{ next_ds }}"),
		"cut its text short":                   bash("t", "Truncated. You can change this behaviour in [core]"),
		"no such trigger rule (all_skipped)":   bash("t", "true", object{"trigger_rule": "all_skipped"}),
		"mapped over values":                   bash("t", "", object{"_is_mapped": true}),
		"its image's entrypoint":               op("t", "KubernetesPodOperator", object{"image": "etl:1"}),
		"would refuse it as it stands":         bash("t", "true", object{"env": object{"NO NAME": "x"}}),
	} {
		between := merged(task, []object{before("b")})
		n := imported(t, serialized("d", trigger("@daily"), bash("a", "true", before("t")), between, bash("b", "true")))
		n.Equal(strings.ReplaceAll(n.Graph(), ",ended", ""), "d.a\nd.b <d.t\nd.t* <d.a")
		n.Contains(n.Task("d.t").Shell, "This task is not ready", want, "\nexit 1\n")
	}
}

func TestPasswordsBecomeSecrets(t *testing.T) {
	n := imported(t, serialized("d", trigger("@daily"),
		bash("env", "./load", object{"env": object{"DB_PASSWORD": "first-pass-1", "MODE": "full"}}),
		bash("url", "psql 'postgres://etl:second-pass-2@db/sales'"),
		bash("variable", "curl -H 'X-Key: {{ var.value.api_key }}' {{ conn.wh.host }}"),
		bash("frozen", "mysql -pthird-pass-3 {{ unknown }}"),
		bash("default", "load {{ var.value.get('db_password', 'fifth-pass-5') }}"),
		bash("param", "load {{ params.get('password', 'sixth-pass-6') }}"),
		bash("joined", "load --password=seventh-pass-7{{ ds }}"),
		bash("plain", "mysql -p{{ params.p }}; echo {{ params.p }}", object{"params": object{"p": "eighth-pass-8"}}),
		bash("clients", "sqlplus -s scott/ninth-pass-9@db; redis-cli -h cache -a tenth-pass-10 ping"),
		op("link", "PostgresOperator", object{"sql": "SELECT dblink('host=h password=11-pass-11', 'SELECT 1')"}),
		op("python", "PythonOperator", object{
			"template_fields": []string{"op_args", "op_kwargs"},
			"op_args":         []string{"--password", "12-pass-12"}, "op_kwargs": object{"passwords": []string{"13-pass-13"}},
		}),
		op("pod", "KubernetesPodOperator", object{"image": "etl:1", "cmds": []string{"load", "--password", "fourth-pass-4"}})))
	if all := n.Text + n.Findings() + fmt.Sprint(n.Import.Notes); strings.Contains(all, "-pass-") {
		t.Error("a password came out:", all)
	}
	n.Equal(n.Task("d.env").Shell, "#!/bin/bash\nexport DB_PASSWORD=\"${D_DB_PASSWORD}\"\n./load")
	n.Contains(n.Task("d.url").Shell, `psql 'postgres://etl:'"${D_PASSWORD_2}"'@db/sales'`)
	n.Equal(fmt.Sprint(n.Task("d.variable").Secrets), "[API_KEY WH_HOST]")
}

func TestOperatorsOfProviders(t *testing.T) {
	connections := object{"api": object{"host": "example.org", "schema": "https"}, "lake": object{"type": "snowflake"}}
	n := imported(t, exported(serialized("d", trigger("0 12 * * *"),
		op("sql", "SQLExecuteQueryOperator", object{
			"conn_id": "wh", "sql": []string{"DELETE FROM t WHERE d = %(d)s", "SELECT '100%%', %(n)s"},
			"parameters": object{"d": "{{ ds }}", "n": "it's"},
		}),
		op("snowflake", "SQLExecuteQueryOperator", object{"conn_id": "lake", "sql": "SELECT 1"}),
		op("http", "HttpOperator", object{"http_conn_id": "api", "endpoint": "runs", "method": "GET", "data": object{"day": "a {{ ds }}"}}),
		op("spark", "SparkSubmitOperator", object{
			"application": "/apps/etl.jar", "java_class": "etl.Main", "application_args": []string{"{{ ds }}"}, "executor_memory": "4g",
		}),
		op("docker", "DockerOperator", object{"image": "etl:1", "command": "load --day {{ ds }} 'two words'"}),
		op("pod", "KubernetesPodOperator", object{
			"image": "etl:2", "namespace": "data", "cmds": []string{"load"}, "arguments": []string{"{{ ds_nodash }}"},
			"env_vars": []object{{"name": "MODE", "value": "full"}}, "container_resources": object{"limits": object{"memory": "2Gi"}},
		}),
		op("s3", "S3KeySensor", object{"bucket_key": "s3://lake/{{ ds }}/_SUCCESS", "soft_fail": true, "timeout": 3600}),
		op("rows", "SqlSensor", object{"conn_id": "wh", "sql": "SELECT count(*) FROM t WHERE d = '{{ ds }}'"}),
	), object{"connections": connections}))
	body := func(name string) importtest.Job { return n.Job("d."+name, monday) }
	n.Equal(body("sql").Body.SQL, "DELETE FROM t WHERE d = '2027-03-01';\nSELECT '100%', 'it''s';")
	n.Equal(body("http").Body.HTTP.URL, "https://example.org/runs?day=a%202027-03-01")
	n.Equal(fmt.Sprint(*body("spark").Body.Spark), "{/apps/etl.jar etl.Main [2027-03-01]  map[spark.executor.memory:4g]}")
	n.Equal(fmt.Sprintf("%s %q", body("docker").Body.Image, body("docker").Body.Command), `etl:1 ["load" "--day" "2027-03-01" "two words"]`)
	pod := body("pod").Body
	n.Equal(fmt.Sprint(pod.Command, pod.RunsOn, pod.Resources.Memory, n.Task("d.pod").Env), "[load 20270301]kubernetes.data2G map[MODE:full]")
	n.Contains(fmt.Sprint(body("s3").Wait, n.Task("d.s3").Wait[0].OnTimeout), "lake/2027-03-01/_SUCCESS", "skip")
	n.Contains(n.Task("d.rows").Wait[0].SQL, "d = '${ds}'")
	n.Contains(n.Findings(), "neither PostgreSQL nor MySQL: d: snowflake (snowflake)")
}

func TestTextsThatWouldRunOtherwiseAreRewrittenOrLeftToAPerson(t *testing.T) {
	n := imported(t, exported(serialized("d", trigger("0 12 * * *"),
		op("minus", "PostgresOperator", object{"sql": "SELECT 5-%(m)s", "parameters": object{"m": -1}}),
		op("name", "PostgresOperator", object{"sql": "SELECT * FROM {{ var.value.schema }}.t"}),
		op("value", "PostgresOperator", object{"sql": "SELECT '{{ var.value.region }}'"}),
		bash("windows", "cd /tmp\r\nls"),
		bash("filter", "echo {{ logical_date | ds }}"),
		bash("zone", "echo {{ logical_date.replace(day=1).in_timezone('Asia/Tokyo').day }}"),
		op("folder", "FileSensor", object{"filepath": "/data/in"}),
	), object{"own_names": []string{"ds"}}))
	n.Equal(n.Task("d.minus").SQL, "SELECT 5- -1")
	n.Equal(n.Job("d.windows", monday).Script(), "cd /tmp\nls")
	n.Equal(n.Graph(), "d.filter*\nd.folder\nd.minus\nd.name*\nd.value\nd.windows\nd.zone*")
	n.Contains(n.Findings(), "add /* to it: d: folder")
}

func FuzzJinja(f *testing.F) {
	f.Add(`echo {{ macros.ds_add(ds, -1)[:7] | replace("-", "") }} {% raw %}${x}{% endraw %} {# no #} '{{ var.value.k }}'`)
	f.Add(`{{ (logical_date - macros.timedelta(hours=2)).in_tz("UTC").strftime("%F %z") ~ params.p }}`)
	f.Fuzz(func(t *testing.T, template string) {
		n := imported(t, serialized("d", interval("0 2 * * *"), bash("bash", template), op("sql", "PostgresOperator", object{"sql": template})))
		if len(n.Import.Tasks) != 2 {
			t.Fatal(n.Text)
		}
	})
}
