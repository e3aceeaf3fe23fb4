package task_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"taierd/internal/task"
)

var lateDecember = task.Times{Scheduled: time.Date(2026, 12, 28, 2, 0, 0, 0, time.UTC)}

func oneTask(t *testing.T, fields string) *task.Spec {
	t.Helper()
	return &mustRead(t, "tasks: [{name: a, "+fields+"}]").Tasks[0].Spec
}

func TestDefaultsFollowWhatTheTaskSays(t *testing.T) {
	for fields, want := range map[string]string{
		`shell: x`:             "wait fail",
		`shell: x, retries: 1`: "wait retry",
		`virtual: true`:        "allow fail",
		`shell: x, overlap: allow, on_lost: retry`: "allow retry",
		`steps: [{name: s, shell: x}]`:             "wait fail s:0",
		`retries: 2, steps: [{name: s, shell: x}]`: "wait retry s:2",
		`retries: 2, steps: [{name: s, shell: x, retries: 0}, {name: u, after: s, shell: x, retries: 0}]`: "wait retry s:0! u:0",
		`steps: [{name: s, shell: x, retries: 5}]`:                                                        "wait fail s:5",
		`steps: [{name: s, shell: x}, {name: u, after: s, shell: x, retries: 1}]`:                         "wait fail s:0! u:1",
	} {
		spec := oneTask(t, fields)
		got := fmt.Sprint(spec.Overlap, " ", spec.OnLost)
		for _, step := range spec.Steps {
			got += fmt.Sprintf(" %s:%d%s", step.Name, *step.Retries, map[bool]string{true: "!"}[step.Checkpoint])
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
	if spec := oneTask(t, `shell: " ", http: {url: "http://h/"}`); spec.Shell != "" || spec.HTTP == nil {
		t.Errorf("a blank shell is still a body: %+v", spec.Body)
	}
}

func TestTextThatWouldGiveAWrongValueIsRefused(t *testing.T) {
	const day = `connection: c, params: {day: "$[yyyy-MM-dd]", short: "$[yyyyMMdd]"}, `
	for fields, want := range map[string]string{
		`shell: x, params: {p: "dt=$[yyyyMMdd-1]"}`:                                  "a date expression must be the whole value",
		`shell: x, params: {p: "dt=${yyyyMMdd}"}`:                                    "a date expression must be the whole value",
		`shell: x, params: {p: "dt=${$}[yyyyMMdd-1]", q: "x$[0].id"}`:                "",
		`shell: x, params: {p: "$[format(yyyyMMdd-1,'yyyyMMdd')]"}`:                  "the offset -1 would count seconds",
		`shell: x, params: {p: "$[format(yyyyMMdd-12h,'yyyyMMdd')]"}`:                "the offset -12h would count seconds",
		`shell: x, params: {p: "$[format(yyyyMMdd-1s,'yyyyMMdd')]"}`:                 "",
		`shell: x, params: {p: "$[format(yyyy-MM-dd-12H,'yyyyMMdd')]"}`:              "",
		`shell: x, params: {p: x, q: "/data/${p}"}`:                                  "cannot name another",
		`shell: x, params: {p: x}, env: {P: "${p}"}`:                                 "no date or parameter is filled into env",
		`shell: x, env: {P: "$[yyyyMMdd]"}`:                                          "no date or parameter is filled into env",
		`shell: x, env: {P: "${HOME}"}`:                                              "",
		`shell: x, params: {p: x}, env: {p: y}`:                                      "$p and ${p} would differ",
		`shell: "echo $[yyyyMMdd-1]"`:                                                "put it in params",
		`shell: "echo $[1+1] ${yyyyMMdd} ${$}[yyyyMMdd]"`:                            "",
		`shell: "echo ${yyyyMMdd-1}"`:                                                "put it in params",
		`shell: "echo ${yyyy-MM-dd}", params: {yyyy-MM-dd: x}`:                       "",
		`shell: "# was $[yyyyMMdd-1]\nx"`:                                            "",
		`shell: x, params: {p: "dt=$[yyMMdd-1]"}`:                                    "must be the whole value",
		`shell: x, params: {p: "hr=$[HH]"}`:                                          "must be the whole value",
		`shell: x, params: {p: "y=$(yyyy)"}`:                                         "must be the whole value",
		`shell: x, params: {PATH: /data}`:                                            "the shell's own variable",
		`shell: "#!/usr/bin/env bash\nrm -r a/$day", params: {day: x}`:               "$day would be empty",
		`shell: "#!/bin/sh\nday=${day}; rm -r a/$day $days", params: {day: x}`:       "",
		`shell: "#!/bin/sh\nload ${day} # not $day", params: {day: x}`:               "",
		`shell: "#!/bin/sh\n. ./env.sh\nload $day", params: {day: x}`:                "",
		`shell: "#!/usr/bin/perl\nprint $day", params: {day: x}`:                     "",
		day + `sql: "select '${day+1}'"`:                                             "${day+1} is not filled in; write ${day}",
		day + `sql: "select '${ day }'"`:                                             "is not filled in; write ${day}",
		day + `sql: "select '$day'"`:                                                 "$day is not filled in without braces",
		day + `sql: "select $day$x$day$"`:                                            "",
		day + `sql: "select '$(yyyyMMdd)'"`:                                          "put it in params",
		day + `sql: "select '${$}{TAIER_DAY}'"`:                                      "cannot keep the variable TAIER_DAY",
		day + `http: {url: "http://h/?$day=${day}"}`:                                 "",
		day + `http: {url: "http://h/?tag=#1&dry_run=true"}`:                         "url has a #",
		day + `http: {url: "http://h/", body: "d=${day}&dry_run=true"}`:              "give it a Content-Type",
		`connection: c, params: {y: "$[yyyy]", m: "$[MM]"}, sql: "select ${y}-${m}"`: "a date with no quotes",
		`connection: c, params: {share: 1/3}, sql: "select ${share}, 2026-1"`:        "",
		`connection: c, sql: "select 2026-1-5"`:                                      "a date with no quotes",
		`shell: "echo ${bdp.system.bizdat}"`:                                         `did you mean "bdp.system.bizdate"`,

		day + `sql: "select '${dya}'"`:                                           `${dya} is no parameter, secret or TAIER_ variable of it; did you mean "day"`,
		day + `sql: "select ` + strings.Repeat(`'${day}', `, 30) + `'${other}'"`: "write its $ as ${$}",
		day + `sql: "select '${$}{dya}' -- ${dya}"`:                              "",
		day + `http: {url: "http://h/${dya}"}`:                                   "${dya} is no parameter",
		day + `spark: {app: /a.py, args: ["${dya}"]}`:                            "${dya} is no parameter",
		`params: {p: "x${dya}"}, http: {url: "http://h/${p}"}`:                   "${dya} is no parameter",

		day + `sql: "insert into t values (${day})"`:                            "write '${day}'",
		day + `sql: "delete from t where d = ${bdp.system.bizdate2}"`:           "a date with no quotes",
		day + `sql: "delete from t where d=2026-12-28"`:                         "a date with no quotes",
		day + `sql: "do $$ begin delete from t where d = ${day}; end $$"`:       "write '${day}'",
		day + `spark: {sql: "select * from t where d = ${day}"}`:                "write '${day}'",
		day + `spark: {sql: "set d = ${day}; select 1"}`:                        "",
		day + `sql: "select '${day}', ${short}, 2026 - 12 - 28 /* ${day} */"`:   "",
		day + `sql: "select 'it''s ${day}', $q$${day}$q$, \"t_${day}\" from t"`: "",
	} {
		_, warnings, err := read("tasks: [{name: a, " + fields + "}]")
		if !strings.Contains(fmt.Sprint(err), want) || (want == "") != (err == nil) || warnings != nil {
			t.Errorf("%.200s: got %v, %v", fields, err, warnings)
		}
	}
}

func TestQuotedSlipsAreAcceptedAndMeanWhatTheyDid(t *testing.T) {
	const params = `"params": {"p": "dt=$[yyyyMMdd-1]", "q": "$[format(yyyyMMdd-1,'yyyyMMdd')]", "r": "x${p}", "yyyy-MM": "m"}`
	for body, want := range map[string]string{
		`"sql": "select '${dya}', '$[yyyyMMdd]', '${p}', '${q}', '${r}'"`: "select '${dya}', '$[yyyyMMdd]', 'dt=$[yyyyMMdd-1]', '20261228', 'x${p}'",
		`"sql": "select '${q+1}', '$r', '$(yyyyMMdd)', '${yyyy-MM}'"`:     "select '${q+1}', '$r', '$(yyyyMMdd)', 'm'",
		`"shell": "#!/bin/bash\necho $q $qq ${yyyyMMdd-1} ${yyyy-MM}"`:    "#!/bin/bash\necho ${q} $qq ${yyyyMMdd-1} m",
	} {
		var spec task.Spec
		if err := json.Unmarshal([]byte(`{"name": "a", "connection": "c", "timezone": "UTC", `+params+", "+body+"}"), &spec); err != nil {
			t.Fatal(err)
		}
		if !spec.QuoteSlips() {
			t.Error("nothing was quoted")
		}
		again := &mustRead(t, `{"tasks": [`+asJSON(t, spec)+`]}`).Tasks[0].Spec
		if got := again.Command(lateDecember); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAParameterIsEscapedWhereItStandsAsAValue(t *testing.T) {
	const params = `secrets: [KEY], params: {q: "R&D #1", s: "a \"b\" <c>", base: "https://h:1/v1", pairs: "a=1&b=2", n: 5, ` +
		`doc: '{"k": [1]}', path: "$[yyyy/MM/dd]", pw: "p@/w", safe: "a,b:c/(d)*!", keyed: "a&${KEY}"}, `
	for request, want := range map[string]string{
		`{url: "http://h/?dept=${q}&dry_run=true"}`:                                                              "http://h/?dept=R%26D%20%231&dry_run=true",
		`{url: "${base}/${path}/${q}/x?${pairs}"}`:                                                               "https://h:1/v1/2026/12/28/R&D%20%231/x?a=1&b=2",
		`{url: "${base}?${pairs}&c=${pairs}"}`:                                                                   "https://h:1/v1?a=1&b=2&c=a%3D1%26b%3D2",
		`{url: "http://h/${safe}?k=${safe}"}`:                                                                    "http://h/a,b:c/(d)*!?k=a,b:c/(d)*!",
		`{url: "http://u:${pw}@h/?k=${keyed}"}`:                                                                  "http://u:p%40%2Fw@h/?k=a%26${KEY}",
		`{url: "http://h", body: '{"s": "\"${s}", "n": ${n}, "d": ${doc}, "e": "${doc}"}'}`:                      `http://h{"s": "\"a \"b\" \u003cc\u003e", "n": 5, "d": {"k": [1]}, "e": "{\"k\": [1]}"}`,
		`{url: "http://h", body: "${doc}"}`:                                                                      `http://h{"k": [1]}`,
		`{url: "http://h", body: "${s}"}`:                                                                        `http://ha "b" <c>`,
		`{url: "http://h", headers: {content-type: application/x-www-form-urlencoded}, body: "${pairs}&q=${q}"}`: "http://ha=1&b=2&q=R%26D%20%231",
		`{url: "http://h", headers: {Content-Type: text/xml}, body: "<a>${q}<![CDATA[${q}]]></a>"}`:              "http://h<a>R&amp;D #1<![CDATA[R&D #1]]></a>",
	} {
		spec := oneTask(t, params+"http: "+request)
		if filled := spec.RenderBody(spec.Body, lateDecember).HTTP; filled.URL+filled.Body != want {
			t.Errorf("%s: got %s%s", request, filled.URL, filled.Body)
		}
	}
}

func TestWhichScriptsAreOneTransaction(t *testing.T) {
	for _, c := range []struct {
		engine       task.Engine
		script, want string
	}{
		{task.PostgreSQL, "vacuum", "false"},
		{task.PostgreSQL, "delete from t; insert into t values (1)", "true"},
		{task.PostgreSQL, "/* load */ Begin; delete from t; commit", "false"},
		{task.PostgreSQL, "delete from t; start\n transaction; end", "false"},
		{task.PostgreSQL, "delete from t; insert into t values (1); commit", "true"},
		{task.MySQL, "delete from t; commit; start transaction; commit", "true false"},
		{task.PostgreSQL, "delete from t; commit; vacuum t", "true false"},
		{task.PostgreSQL, "delete from t; commit; delete from u; select 1", "true true"},
		{task.PostgreSQL, "savepoint s; delete from t; rollback to s", "true"},
		{task.PostgreSQL, "select 'begin'; do $$ begin null; end $$", "true"},
		{task.MySQL, "create table if not exists t (a int); delete from t; insert into t values (1)", "true"},
		{task.MySQL, "delete from t; create temporary table u (a int); drop temporary table u", "true"},
		{task.MySQL, "set autocommit = 0; delete from t", "false"},
		{task.MySQL, "truncate t", "false"},
		{task.MySQL, "truncate t; insert into t values (1)", "line 1: MySQL cannot run TRUNCATE inside"},
		{task.MySQL, "delete from t;\ncreate table u (a int)", "line 2: MySQL cannot run CREATE inside"},
	} {
		statements, err := task.SplitSQL(c.script, c.engine, nil)
		if err != nil {
			t.Fatal(err)
		}
		together := func(b task.Body) string {
			batches, err := b.Batches(statements, c.engine)
			if err != nil {
				return err.Error()
			}
			var all []string
			for _, batch := range batches {
				all = append(all, fmt.Sprint(batch.InTransaction))
			}
			return strings.Join(all, " ")
		}
		got := together(task.Body{SQL: c.script})
		if got != c.want && (!strings.HasPrefix(got, c.want) || !strings.Contains(got, "autocommit: true")) {
			t.Errorf("%s: got %s", c.script, got)
		}
		if got := together(task.Body{SQL: c.script, Autocommit: new(true)}); got != "false" {
			t.Errorf("%s with autocommit: got %s", c.script, got)
		}
	}
}

func TestWhatAnOlderNodeWouldMisreadNeedsTheNewFormat(t *testing.T) {
	for fields, want := range map[string]task.Format{
		`virtual: true`: 1,
		`shell: "#!/bin/sh\nx", background: kill`:      1,
		`connection: c, sql: x, autocommit: true`:      1,
		`http: {url: "http://h", follow_redirects: y}`: 1,
		`shell: x`:                            2,
		`steps: [{name: s, shell: x}]`:        2,
		`connection: c, sql: x`:               2,
		`http: {url: "http://h"}`:             2,
		`shell: "#!/bin/sh\necho ${$}[yyyy]"`: 2,
		`params: {q: "a&b"}, http: {url: "http://h?q=${q}", follow_redirects: y}`: 2,
	} {
		if got, because := oneTask(t, strings.ReplaceAll(fields, ": y}", ": true}")).Format(); got != want {
			t.Errorf("%s: got %d, because of %q", fields, got, because)
		}
	}
}

func TestWhichEditsChangeAStepsOutput(t *testing.T) {
	const typed = `params: {day: x, unused: x}, env: {E: x}, connection: c, steps: [` +
		`{name: cut, partitions: 4, shell: "#!/bin/sh\ncut"}, {name: load, after: cut, sql: "select '${day}'", timeout: 1h}]`
	for edit, want := range map[[2]string]string{
		{"partitions: 4", "partitions: 8"}: "map[cut:true load:false]",
		{"select", "SELECT"}:               "map[cut:false load:true]",
		{"day: x", "day: y"}:               "map[cut:false load:true]",
		{"E: x", "E: y"}:                   "map[cut:true load:false]",
		{"unused: x", "unused: y"}:         "map[cut:false load:false]",
		{"timeout: 1h", "retries: 5"}:      "map[cut:false load:false]",
	} {
		edited := oneTask(t, strings.Replace(typed, edit[0], edit[1], 1)).EditedSteps(oneTask(t, typed))
		if got := fmt.Sprint(edited); got != want {
			t.Errorf("%v: got %s", edit, got)
		}
	}
}

func TestAnOutputThatMayBeUsedUpIsMadeAgainForANewReader(t *testing.T) {
	const typed = `steps: [{name: a, shell: x}, {name: b, after: a, shell: x}, {name: load, shuffle: [b], shell: x}]`
	edited := oneTask(t, strings.Replace(typed, "[b]", "[a, b]", 1)).EditedSteps(oneTask(t, typed))
	if got := fmt.Sprint(edited); got != "map[a:true b:false load:true]" {
		t.Errorf("got %s", got)
	}
}

func TestAViewHidesCredentialsAndWhatItShowsDoesNotApply(t *testing.T) {
	view := task.View{Mask: func(text, with string) string { return strings.ReplaceAll(text, "hunter2known", with) }}
	for _, fields := range []string{
		`shell: x, env: {ANY: hunter2}`,
		`shell: "psql postgres://etl:hunter2@db/x"`,
		`shell: "PGPASSWORD=hunter2 psql"`,
		`shell: "curl -H 'Authorization: Bearer hunter2' h"`,
		`shell: "curl -v -u bob:hunter2 h"`,
		`shell: "load --db-password hunter2"`,
		`shell: "PGPASSWORD=${p} psql", params: {p: hunter2}`,
		`connection: c, sql: "create user u with password 'hunter2'"`,
		`shell: "echo hunter2known"`,
		`shell: x, meta: {docs: "https://wiki/x?token=hunter2"}`,
		`shell: x, params: {db_password: hunter2}`,
		`http: {url: "https://u:hunter2@h/"}`,
		`http: {url: "https://h/?a=1&api_key=hunter2&b=2"}`,
		`http: {url: "https://h/", headers: {X-Anything: hunter2}}`,
		`http: {url: "https://h/", body: '{"password": "hunter2"}'}`,
		`params: {p: hunter2&}, http: {url: "https://h/?key=${p}"}`,
		`params: {p: hunter2}, http: {url: "https://h/", headers: {X: "a ${p}"}}`,
		`connection: c, spark: {app: /a.py, args: [--password, hunter2], conf: {spark.hadoop.fs.s3a.secret.key: hunter2}}`,
		`steps: [{name: s, http: {url: "https://h/", headers: {Authorization: hunter2}}}]`,
	} {
		spec := oneTask(t, fields)
		whole, shown := asJSON(t, spec), view.Show(spec)
		seen := asJSON(t, shown) + shown.Command(lateDecember) + asJSON(t, view.Diff(oneTask(t, "virtual: true"), spec))
		if strings.Contains(seen, "hunter2") || asJSON(t, spec) != whole || asJSON(t, task.View{}.Show(spec)) != whole {
			t.Errorf("%s: a viewer sees %s", fields, seen)
		}
		if _, _, err := read(`{"tasks": [` + asJSON(t, shown) + `]}`); !strings.Contains(fmt.Sprint(err), "export it with a token that may apply") {
			t.Errorf("%s: its export gives %v", fields, err)
		}
	}
	plain := oneTask(t, `secrets: [KEY], params: {day: x}, shell: 'PGPASSWORD=$KEY psql; curl "https://u:${KEY}@h/?api_key=${KEY}&d=${day}"'`)
	if shown := view.Show(plain); asJSON(t, shown) != asJSON(t, plain) {
		t.Errorf("a task with no credential is shown as %s", asJSON(t, shown))
	}
}

func TestWhichTypedValuesAreMaskedInAJobsOutput(t *testing.T) {
	for fields, want := range map[string]string{
		`shell: x, env: {PASS: aaaa, DBPASS: bbbb, DB_PW: cccc, PASSWORD_PROD: dddd, DSN: "host=db password=eeee"}`: "[aaaa bbbb cccc dddd eeee]",
		`shell: x, env: {STRIPE_KEY: sk_live_0123456789abcdef, SORT_KEY: orders_2026_12_28, PWD: /srv/etl}`:         "[sk_live_0123456789abcdef]",
		`shell: x, env: {USE_SECRET: "false", BYPASS: cache, PASSWORD_FILE: /etc/password}`:                         "[]",
		`shell: "MYSQL_PWD=aaaa mysql; curl -H 'Authorization: Bearer bbbb' -u me:cccc; x --token=dddd --pw $X"`:    "[aaaa bbbb cccc dddd]",
		`shell: "#!/usr/bin/python3\ntoken = os.environ['T']"`:                                                      "[]",
		`shell: "echo pass: 1200, token: started; psql --no-password shop; f(password=password)"`:                   "[]",
		`shell: x, env: {GOOGLE_APPLICATION_CREDENTIALS: /etc/gcp.json}`:                                            "[]",
		`shell: "curl -H 'X-Api-Key: k3y-k3y' -d '{\"password\": \"aaaa\"}'"`:                                       "[aaaa k3y-k3y]",
		`connection: c, sql: "select 1 from t where token = 1"`:                                                     "[]",
	} {
		if got := fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(oneTask(t, fields).Credentials())))); got != want {
			t.Errorf("%s: got %s", fields, got)
		}
	}
}
