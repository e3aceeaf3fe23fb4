package airflow

import (
	"fmt"
	"strings"
	"testing"

	"taierd/internal/testkit/importtest"
)

func TestRulesAndThePast(t *testing.T) {
	rule := func(name string) object { return object{"trigger_rule": name} }
	n := imported(t, serialized("d", trigger("@daily"),
		bash("a", "true", before("done", "join", "rescue"), object{"wait_for_downstream": true}),
		bash("b", "true", before("join"), object{"depends_on_past": true}),
		bash("done", "true", rule("all_done")), bash("join", "true", rule("none_failed")), bash("rescue", "true", rule("one_failed"))))
	n.Equal(n.Graph(), `
d.a <d.a,previous <d.done,previous,not_failed <d.join,previous,not_failed <d.rescue,previous,not_failed
d.b <d.b,previous
d.done <d.a,ended
d.join <d.a,not_failed <d.b,not_failed
d.rescue <d.a,failed`)
}

func TestASensorWaitsForTheRunOfItsLogicalDate(t *testing.T) {
	for _, c := range []struct {
		child, parent object
		delta         int
		want          string
	}{
		{interval("0 5 * * *"), interval("0 2 * * *"), 3 * 3600, "03-01T02:00"},
		{trigger("0 2 * * *"), interval("0 2 * * *"), 0, "03-02T02:00"},
		{interval("0 2 * * *"), trigger("0 2 * * *"), 0, "02-28T02:00"},
		{interval("0 2 * * *"), interval("0 * * * *"), 0, "02-28T03:00"},
		{trigger("0 2 * * *"), trigger("0 4 * * *"), -2 * 3600, "03-01T04:00"},
	} {
		sensor := op("wait", "ExternalTaskSensor", object{"external_dag_id": "parent", "execution_delta": c.delta})
		n := imported(t, exported(serialized("child", c.child, sensor), nil), serialized("parent", c.parent, bash("t", "true")))
		n.Equal(n.Job("child.wait", monday).ParentTimes(), c.want)
	}
}

func TestAssetsBecomeEdgesOrEvents(t *testing.T) {
	asset := func(name string) object { return object{"__type": "asset", "name": name, "uri": name} }
	needs := func(assets ...object) object {
		condition := object{"asset_condition": object{"__type": "asset_all", "objects": assets}}
		return object{"timetable": wrapped("airflow.timetables.simple.AssetTriggeredTimetable", condition)}
	}
	n := imported(t,
		serialized("maker", trigger("0 2 * * *"), bash("t", "true", object{"outlets": []object{asset("sales")}})),
		serialized("follower", needs(asset("sales")), bash("t", "true")),
		serialized("outside", needs(asset("vendor")), bash("t", "true")))
	n.Equal(n.Graph(), "follower.t <maker.t\nmaker.t\noutside.schedule*\noutside.t <outside.schedule")
	n.Equal(n.Job("follower.t", monday).ParentTimes(), "03-01T02:00")
	n.Equal(n.Task("outside.schedule").Wait[0].Event, "vendor")
}

func TestTheFileIsOneThatAPersonWouldKeep(t *testing.T) {
	shared := object{"owner": "ana", "retries": 2, "pool": "wh"}
	n := imported(t, exported(serialized("sales", merged(interval("0 2 * * *"), []object{{"catchup": true, "description": "Sales by day"}}),
		bash("report", "./report {{ ds }}", shared), bash("load", "./load {{ ds }}", shared, before("report")),
	), object{"pools": object{"wh": 4}}))
	n.Equal(n.Text, `
queues:
  - name: wh
    limit: 4
---
# Sales by day
defaults:
  owner: ana
  tags: [sales]
  queue: wh
  retries: 2
  retry_delay: 5m
  overlap: allow
  skip_on_exit_code: 99
  params:
    ds: $[yyyy-MM-dd | previous_fire | utc]
tasks:
  - name: sales.load
    schedule: 0 2 * * *
    timezone: Asia/Shanghai
    shell: ./load ${ds}
  - name: sales.report
    schedule: '@parent'
    depends: [sales.load]
    shell: ./report ${ds}`)
}

func TestTheSummaryCountsEachTaskOnceAndTheCommonestCauseFirst(t *testing.T) {
	n := imported(t, serialized("d", trigger("@daily"),
		op("mail", "EmailOperator"), op("a", "PythonOperator"), op("b", "PythonOperator"),
		bash("whole", "true"), bash("slots", "true", object{"pool_slots": 2, "email": "ana@example.org"})))
	summary := n.Import.Summarize()
	n.Equal(fmt.Sprint(summary.Whole, summary.Differ, summary.NeedPerson, summary.Obstacles),
		"1 1 3 [{it calls Python code 2 [d: a, b]} {taierd has no body for EmailOperator 1 [d: mail]}]")
}

func TestABadDAGIsNamedAndTheRestImported(t *testing.T) {
	good := asJSON(serialized("good", trigger("@daily"), bash("t", "true")))
	for bad, want := range map[string]string{
		`{"__version": 9, "dag": {"dag_id": "bad", "tasks": 1}}`:                      "DAG bad: its __version is 9",
		`{"__version": 3, "dag": {"dag_id": "bad", "tasks": [{"task_`:                 "DAG bad: its JSON is",
		`{"__version": 3, "dag": {"dag_id": "bad", "catchup": "yes", "tasks": []}}`:   "DAG bad: dag.catchup cannot be a JSON string",
		asJSON(serialized("bad", nil, bash("a", "true", before("gone")))):             "DAG bad: its task a leads to gone",
		asJSON(serialized("bad", nil, bash("a", "true", object{"retries": "twice"}))): "DAG bad, task a: its retries is not a number",
		asJSON(serialized("bad", nil, op("a", "BashOperator"))):                       "DAG bad, task a: it has no bash_command",
		asJSON(serialized("bad", object{"start_date": "May"}, bash("a", "true"))):     "DAG bad: its start_date",
		`{"__version": "3", "dag": {"dag_id": "bad", "tasks": []}}`:                   "DAG bad: __version cannot be a JSON string",
		"{\"__version\": 3, \"dag\": {\"dag_id\": \"bad\", \"tags\": [\"\xe9\"]}}":    "DAG bad: its text is not UTF-8",
		`{"name": "no DAG"}`: "entry 2: it is no DAG of Airflow",
		good:                 "DAG good: it comes twice",
	} {
		n := importText(t, "["+good+",\r\n"+bad+"]")
		n.Contains(n.Graph(), "good.t")
		n.Contains(strings.Join(n.Import.Problems, "\n"), want)
	}
}

func FuzzAirflow(f *testing.F) {
	delta := object{"timetable": wrapped("airflow.timetables.interval.DeltaDataIntervalTimetable", object{"delta": 5400}), "start_date": 1e9}
	sensor := op("wait", "ExternalTaskSensor", object{"external_dag_id": "a", "execution_delta": 60})
	f.Add(asJSON([]object{
		serialized("a", delta, bash("t", "echo {{ ds }}", before("u"), object{"retries": 1}), op("u", "PythonOperator")),
		exported(serialized("b", interval("0 2 L * 1"), sensor), nil),
	}))
	f.Fuzz(func(t *testing.T, text string) {
		if im, err := ReadFile(strings.NewReader(text), Options{Now: importtest.Now}); err == nil && len(im.Tasks) > 0 {
			importtest.Of(t, im)
		}
	})
}

func TestAChildOfAMappedTaskJudgesItsMembers(t *testing.T) {
	rule := func(name string) object { return object{"trigger_rule": name} }
	mapped := op("m", "BashOperator", before("all", "done", "any"), object{
		"_is_mapped": true, "expand_input": object{"type": "dict-of-lists", "value": object{"bash_command": []string{"a", "b"}}},
	})
	n := imported(t, serialized("d", trigger("@daily"), mapped,
		bash("all", "true"), bash("done", "true", rule("all_done")), bash("any", "true", rule("one_success"))))
	n.Contains(n.Graph(), "d.all <d.m\n", "d.done <d.m,ended <d.m.0,ended <d.m.1,ended", "d.any* ")
}

func TestATeardownDoesNotHideThatARunFailed(t *testing.T) {
	teardown := object{"is_teardown": true, "trigger_rule": "all_done_setup_success"}
	n := imported(t,
		serialized("up", trigger("@daily"), bash("work", "false", before("down")), bash("down", "true", teardown)),
		serialized("d", trigger("@daily"), op("wait", "ExternalTaskSensor", object{"external_dag_id": "up"})))
	n.Contains(n.Graph(), "d.wait <up.work,not_failed <up.down,ended\n")
}

func TestARangeOfAllWeekdaysBesideAStarLimitsNothing(t *testing.T) {
	n := imported(t, serialized("d", trigger("0 6 */10 * 0-6"), bash("t", "true")))
	n.Equal(fmt.Sprint(len(n.Jobs("2027-03-01", "2027-03-31"))), "4")
}
