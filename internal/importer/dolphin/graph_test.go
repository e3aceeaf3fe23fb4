package dolphin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func calling(name, child string, more ...object) object {
	return typed(name, subProcessType, object{"processDefinitionCode": codeOf("flow " + child)}, more...)
}

func group(relation string, items ...object) object {
	return object{"relation": "AND", "dependTaskList": []object{{"relation": relation, "dependItemList": items}}}
}

func dependent(name, relation string, items ...object) object {
	return typed(name, dependentType, object{"dependence": group(relation, items...)})
}

func item(workflow string, task json.Number, window string) object {
	return object{"definitionCode": codeOf("flow " + workflow), "depTaskCode": task, "dateValue": window}
}

func waiting(cron, window string) object {
	return flow("child", cron, "", dependent("wait", "AND", item("parent", codeOf("load"), window)))
}

func TestAWindowWaitsForTheLastRunOfEachBucket(t *testing.T) {
	const hourly, monthly, mondays = "0 0 * * * ?", "0 0 1 1 * ?", "0 0 1 ? * MON"
	for _, c := range []struct{ child, parent, window, want string }{ // on Wednesday 17 March
		{nightly, "0 0 5 * * ?", "today", "03-17T05:00"},
		{hourly, nightly, "today", "03-17T02:00"},
		{nightly, hourly, "today", "03-17T02:00"},
		{nightly, nightly, "last1Days", "03-16T02:00"},
		{nightly, hourly, "last1Days", "03-16T23:00"},
		{nightly, nightly, "last3Days", "03-14T02:00 03-15T02:00 03-16T02:00"},
		{nightly, "0 30 * * * ?", "currentHour", "03-17T02:30"},
		{nightly, hourly, "last2Hours", "03-17T00:00 03-17T01:00"},
		{nightly, hourly, "last24Hours", "24 from 03-16T01:00 to 03-17T00:00"},
		{nightly, nightly, "lastWeek", "7 from 03-08T02:00 to 03-14T02:00"},
		{nightly, mondays, "lastMonday", "03-08T01:00"},
		{nightly, nightly, "lastMonth", "28 from 02-01T02:00 to 02-28T02:00"},
		{nightly, monthly, "lastMonthBegin", "02-01T01:00"},
		{nightly, monthly, "thisMonthBegin", "03-01T01:00"},
		{"0 0 2 ? * WED", "0 0 1 * * ?", "thisWeek", "03-15T01:00 03-16T01:00 03-17T01:00"},
		{nightly, "0 0 1 * * ?", "thisMonth", "03-16T02:00 03-17T01:00"}, // the first is its own
	} {
		n := imported(t, waiting(c.child, c.window), flow("parent", c.parent, "", shell("load", "true")))
		n.Equal(fmt.Sprint(c.window, " ", n.Job("child.wait", "2027-03-17").ParentTimes()), c.window+" "+c.want)
		if n.Task("child.wait").Frozen {
			t.Error(c, n.Findings())
		}
	}
}

func TestAWaitThatCannotBeTranslatedKeepsItsEdges(t *testing.T) {
	n := imported(t,
		flow("parent", nightly, "a>b", shell("a", "true"), shell("b", "true"), shell("off", "true", object{"flag": "NO"})),
		flow("idle", "", "", shell("a", "true")),
		flow("child", nightly, "",
			dependent("run", "AND", item("parent", "0", "today")),
			dependent("each", "AND", item("parent", "-1", "today")),
			dependent("either", "OR", item("parent", codeOf("a"), "today"), item("parent", codeOf("b"), "today")),
			dependent("odd", "AND", item("parent", codeOf("a"), "nextYear")),
			dependent("absent", "AND", item("elsewhere", "0", "today")),
			dependent("never", "AND", item("idle", "0", "today"))))
	n.Contains(n.Graph(), "child.absent*\n",
		"child.each <parent.a,same_day <parent.b,same_day\n",
		"child.either* <parent.a,same_day <parent.b,same_day\n",
		"child.never*\n", "child.odd* <parent.a\n",
		"child.run <parent.b,same_day <parent.off,same_day\n")
	n.Contains(n.Findings(), "any one of several", "nextYear of parent", "not in the import", "has no schedule", "disabled, so it is virtual")
}

func TestASubWorkflowJoinsEachCaller(t *testing.T) {
	n := imported(t,
		flow("steps", "", "x>y", shell("x", "true"), shell("y", "true")),
		flow("main", nightly, "first>call call>last", shell("first", "true"), calling("call", "steps", object{"delayTime": 2}),
			shell("last", "true")),
		flow("child", "0 0 3 * * ?", "", dependent("wait", "AND", item("steps", codeOf("x"), "today"))),
		flow("loop", "", "", calling("again", "loop"), calling("gone", "elsewhere")))
	n.Equal(n.Graph(), `
child.wait <main.call.x,same_day
loop.again*
loop.gone*
main.call <main.call.delay <main.call.y
main.call.delay <main.first
main.call.x <main.call.delay
main.call.y <main.call.x
main.first
main.last <main.call
steps.x
steps.y <steps.x`)
	n.Equal(n.Task("main.call.delay").Shell, "sleep 120")
}

func TestCallsWithinCallsComeToAnEnd(t *testing.T) {
	c := newConverter(Options{})
	for level := range 40 {
		next := fmt.Sprint("w", level+1)
		c.takeExport([]byte(asJSON(flow(fmt.Sprint("w", level), "", "", calling("a", next), calling("b", next)))))
	}
	c.addSteps(c.addRoot(c.definitions[code(codeOf("flow w0"))]))
	if len(c.steps) > mostSteps+100 {
		t.Error(len(c.steps))
	}
}

func branches(status string) object {
	result := object{"successNode": []json.Number{codeOf("yes")}, "failedNode": []string{string(codeOf("no"))}}
	test := group("AND", object{"depTaskCode": codeOf("load"), "status": status})
	return flow("w", nightly, "load>if if>yes if>no yes>end no>end",
		shell("load", "true"), typed("if", conditionsType, object{"dependence": test, "conditionResult": result}),
		shell("yes", "true"), shell("no", "true"), shell("end", "true"))
}

func TestAConditionBecomesRules(t *testing.T) {
	n := imported(t, branches("SUCCESS"))
	n.Equal(n.Graph(), `
w.end <w.yes,not_failed <w.no,not_failed
w.if <w.load,ended
w.load
w.no <w.if <w.load,failed
w.yes <w.if <w.load`)
	n.Contains(n.Findings(), "does not skip it: w: yes", "does not run after the one for a failure: w: end")

	n = imported(t, branches("FAILURE"))
	n.Contains(n.Graph(), "w.no <w.if <w.load\n", "w.yes <w.if <w.load,failed")

	both := group("AND", object{"depTaskCode": codeOf("a"), "status": "FAILURE"}, object{"depTaskCode": codeOf("b"), "status": "FAILURE"})
	n = imported(t, flow("w", nightly, "a>if b>if if>switch switch>c", shell("a", "true"), shell("b", "true"),
		typed("if", conditionsType, object{"dependence": both}), typed("switch", switchType, object{}), shell("c", "true")))
	n.Equal(n.Graph(), "w.a\nw.b\nw.c <w.switch\nw.if* <w.a,ended <w.b,ended\nw.switch* <w.if")
}

func TestSettings(t *testing.T) {
	kills := object{"timeoutFlag": "OPEN", "timeoutNotifyStrategy": "FAILED", "timeout": 90, "failRetryTimes": 2, "failRetryInterval": 5}
	warns := object{"timeoutFlag": "OPEN", "timeoutNotifyStrategy": "WARN", "timeout": 90, "taskPriority": "LOW", "taskGroupId": 7}
	exported := flow("w", nightly, "", shell("kills", "true", kills), shell("warns", "true", warns))
	with(exported, "schedule", "processInstancePriority", "HIGH")
	with(exported, "schedule", "tenantCode", "etl")
	with(exported, "schedule", "endTime", "2027-06-30 00:00:00")
	with(exported, "processDefinition", "executionType", "SERIAL_DISCARD")
	n := imported(t, exported,
		with(flow("offline", nightly, "", shell("t", "true")), "processDefinition", "releaseState", "OFFLINE"),
		flow("odd", "0 2 * * *", "", shell("t", "true")))
	describe := func(name string) string {
		s := n.Task(name)
		return fmt.Sprint(s.Timeout, " ", s.Retries, " ", s.RetryDelay, " ", s.Priority, " ", s.Queue, " ", s.RunAs, " ", s.Overlap, " ", s.End)
	}
	n.Equal(describe("w.kills"), "1h30m 2 5m 10 default etl skip 2027-06-29")
	n.Equal(describe("w.warns"), "0s 0 30s 9 task_group_7 etl skip 2027-06-29")
	n.Contains(n.Graph(), "odd.schedule*\nodd.t <odd.schedule\noffline.t*\n")
	n.Contains(n.Findings(), "nobody is told when it is slow; give it a deadline: w: warns", "is no cron expression of Quartz")
}

func TestABadWorkflowIsNamedAndTheRestImported(t *testing.T) {
	good := asJSON(flow("good", nightly, "", shell("t", "true")))
	renamed := strings.ReplaceAll(asJSON(flow("new", "", "", shell("t", "true"))), "process", "workflow")
	wordyRetries := flow("bad", "", "", shell("a", "", object{"failRetryTimes": "many"}))
	sharedCode := flow("bad", "", "", shell("a", "true"), shell("a", "true"))
	for bad, want := range map[string]string{
		asJSON(flow("bad", "", "a>b", shell("a", "true"))): "workflow bad: one of its relations names the task",
		asJSON(sharedCode):   "workflow bad: its task number 2 has no code of its own",
		asJSON(wordyRetries): "workflow bad: taskDefinitionList.failRetryTimes cannot be",
		asJSON(flow("bad", "", "", shell("a", "", object{"taskParams": `{"rawScript"`}))): "workflow bad, task a: its taskParams: its JSON",
		`{"processDefinition": {"name": "bad", "code": 1}, "taskDefinitionList": [{"co`:   "workflow bad: its JSON is",
		`{"processDefinitionJson": "{}"}`:                                                 "an export of version 1",
		good:                                                                              "workflow good: it comes twice",
	} {
		n := importText(t, "\uFEFF["+good+","+renamed+","+bad+"]", Options{})
		n.Contains(n.Graph(), "good.t\nnew.t")
		n.Contains(strings.Join(n.Import.Problems, "\n"), want)
	}
}
