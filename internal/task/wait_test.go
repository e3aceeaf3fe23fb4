package task_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"taierd/internal/task"
)

// expectRefusals takes the fields of a task, and a part of the error that they give. An empty one means that they pass.
func expectRefusals(t *testing.T, others string, cases map[string]string) {
	t.Helper()
	for fields, want := range cases {
		_, _, err := read("tasks: [{name: a, " + fields + "}, " + others + "]")
		if !strings.Contains(fmt.Sprint(err), want) || (want == "") != (err == nil) {
			t.Errorf("%.200s:\n got %v\nwant %s", fields, err, want)
		}
	}
}

func TestConditionsThatCouldNeverBeCheckedAsWrittenAreRefused(t *testing.T) {
	const day = `params: {day: "$[yyyyMMdd]"}, `
	expectRefusals(t, "", map[string]string{
		day + `wait: {file: "/in/${day}/[!_]*.csv"}`:              "",
		`wait: {file: x, timeout: 1s}`:                            "",
		`wait: {every: 1m}`:                                       "it names no condition",
		`wait: {file: x, event: e}`:                               "has both file and event",
		`wait: {file: x, every: 500ms}`:                           "the least is 1s",
		`wait: {file: x, timeout: 0s}`:                            "would end the wait at once",
		`wait: {event: e, stable: 1m}`:                            "stable goes with file, not with event",
		`wait: {file: x, key: k}`:                                 "key goes with event",
		`wait: {file: "/in/**/x"}`:                                "** is not supported",
		`wait: {file: "/in/{a,b}.csv"}`:                           "{a,b} is not supported",
		`wait: {file: "/in/[a.csv"}`:                              "has a [ that is not closed",
		`wait: {file: "$HOME/x"}`:                                 "no shell reads it",
		`wait: {file: "s3://b/x"}`:                                "use s3 or http",
		`wait: {file: /in/}`:                                      "only files count",
		`wait: {file: "/in/$[yyyyMMdd].csv"}`:                     "put it in params",
		`wait: {file: "/in/{{ ds }}.csv"}`:                        "would stay as it is",
		day + `wait: {file: "/in/${dya}.csv"}`:                    `did you mean "day"`,
		`wait: {file: "${TAIER_FILES}"}`:                          "is no parameter",
		`wait: {s3: {connection: lake}}`:                          "needs both connection and key",
		`wait: {sql: select 1}`:                                   "sql needs connection",
		`connection: c, wait: {sql: select 1}`:                    "",
		`wait: {http: {url: /ready}}`:                             "url must be a whole address",
		`wait: {event: "e/${x}"}`:                                 "goes in key",
		`vars: {V: {}}, wait: {event: e, key: "${V}"}`:            "V is neither",
		`wait: {event: e, key: ` + strings.Repeat("k", 256) + `}`: "longer than 255 bytes",
		`sql: "select ${TAIER_FILES}", connection: c`:             "is no parameter",
	})
}

func TestATaskThatFiresTwiceADayMustGiveItsEventsKey(t *testing.T) {
	const refused = "it fires more than once a day"
	expectRefusals(t, `{name: hourly, schedule: "@hourly", virtual: true}`, map[string]string{
		`wait: {event: e}, schedule: "30 2 * * *", timezone: Europe/Berlin`:   "",
		`wait: {event: e}, schedule: ["0 2 * * 1-5", "0 9 * * 0,6"]`:          "",
		`wait: {event: e}, schedule: "@hourly", between: "08:00-08:30"`:       "",
		`wait: {event: e, key: "${TAIER_SCHEDULED_AT}"}, schedule: "@hourly"`: "",
		`wait: {event: e}, schedule: "0 2,14 * * *"`:                          refused,
		`wait: {event: e}, schedule: ["0 2 * * *", "0 9 1 * *"]`:              refused,
		`wait: {event: e}, schedule: "@every 13h"`:                            refused,
		`wait: {event: e}, schedule: "@parent", depends: hourly`:              refused,
	})
}

func TestAWaitGetsItsDefaultsAndNeedsNoBody(t *testing.T) {
	spec := oneTask(t, `wait: [{file: x}, {event: e, timeout: 6h, on_timeout: skip}]`)
	const want = `[{"file":"x","stable":"30s","every":"1m","timeout":"24h","on_timeout":"fail"},` +
		`{"event":"e","every":"1m","timeout":"6h","on_timeout":"skip"}]`
	if got := asJSON(t, spec.Wait); got != want || !spec.Virtual || spec.NeedsWorkerSlot() {
		t.Errorf("got %s, and virtual is %t", got, spec.Virtual)
	}
}

func TestWhatIsNewNeedsTheSecondFormat(t *testing.T) {
	const released = `shell: "#!/bin/sh\ntrue", `
	for fields, because := range map[string]string{
		`wait: {file: x}`: "wait", `vars: {V: {}}`: "vars", `results: r`: "results", `skip_on_exit_code: 9`: "skip_on_exit_code",
		`depends: {task: a, match: previous, rule: not_failed}`: "the rule not_failed",
	} {
		if format, got := oneTask(t, released+fields).Format(); format != task.SecondFormat || got != because {
			t.Errorf("%s needs format %d for %q", fields, format, got)
		}
	}
}

func TestAConditionIsFilledInAndNamedForItsJob(t *testing.T) {
	spec := oneTask(t, `connection: c, params: {day: "$[yyyyMMdd-1]"}, vars: {V: {}}, wait: [{file: "/in/${V}_${day}*"}, {event: e}, `+
		`{s3: {connection: lake, key: "${day}/*"}}, {sql: select 1}, {http: {url: "http://h/${day}?token=hunter22"}}]`)
	want := []string{
		"file /in/${V}_20261227*", "event e with key 2026-12-28", "object 20261227/* on lake", "its query on c", "http://h/20261227?token=***",
	}
	if got := spec.DescribeWait(lateDecember); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}

	pattern := task.Glob(spec.Fill(spec.Wait[0], lateDecember, task.Variables{"V": `[!a]*?\`}).File)
	for name, fits := range map[string]bool{`/in/[!a]*?\_20261227.csv`: true, `/in/bcd\_20261227.csv`: false} {
		if got, err := pattern.Match(name); got != fits || err != nil {
			t.Errorf("does %s fit %s: got %t, %v", name, pattern, got, err)
		}
	}
}

func TestAKeyNamesItsBucketUnlessTheConnectionDoes(t *testing.T) {
	for _, c := range []struct{ ofConnection, key, want string }{
		{"lake", "in/*.csv", "lake in/*.csv <nil>"},
		{"lake", "s3://other/in/*.csv", "other in/*.csv <nil>"},
		{"", "/lake/in/*.csv", "lake in/*.csv <nil>"},
		{"", "*.csv", "  the URL of connection c names no bucket, so key must be BUCKET/PATTERN"},
		{"", "l*/a.csv", "  the URL of connection c names no bucket, so key must be BUCKET/PATTERN"},
	} {
		bucket, glob, err := (&task.S3Object{Connection: "c", Key: c.key}).In(c.ofConnection)
		if got := fmt.Sprintf("%s %s %v", bucket, glob, err); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestCredentialsInConditionsAndDefaultsAreHiddenFromAViewer(t *testing.T) {
	spec := oneTask(t, `vars: {API_TOKEN: {default: hunter20}}, `+
		`wait: [{http: {url: "http://h/?key=hunter21", headers: {X-Id: hunter22}}}, {shell: "PGPASSWORD=hunter23 psql"}]`)
	viewer := task.View{Mask: func(text, _ string) string { return text }}
	if shown := asJSON(t, viewer.Show(spec)); strings.Contains(shown, "hunter2") {
		t.Errorf("a viewer sees %s", shown)
	}
	if stored := asJSON(t, spec); strings.Count(stored, "hunter2") != 4 {
		t.Errorf("the task itself has become %s", stored)
	}
}
