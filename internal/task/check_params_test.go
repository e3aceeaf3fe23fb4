package task_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"taierd/internal/task"
)

func TestTextThatWouldGiveAWrongValueIsRefused(t *testing.T) {
	const day = `connection: c, params: {day: "$[yyyy-MM-dd]", short: "$[yyyyMMdd]"}, `
	for _, c := range []struct{ fields, want string }{
		{fields: `shell: x, params: {p: "dt=$[yyyyMMdd-1]"}`, want: "a date expression must be the whole value"},
		{fields: `shell: x, params: {p: "dt=${yyyyMMdd}"}`, want: "a date expression must be the whole value"},
		{fields: `shell: x, params: {p: "dt=${$}[yyyyMMdd-1]", q: "x$[0].id"}`, want: ""},
		{fields: `shell: x, params: {p: "$[format(yyyyMMdd-1,'yyyyMMdd')]"}`, want: "the offset -1 would count seconds"},
		{
			fields: `shell: x, params: {p: "$[format(yyyyMMdd-12h,'yyyyMMdd')]"}`,
			want:   "the offset -12h would count seconds",
		},
		{fields: `shell: x, params: {p: "$[format(yyyyMMdd-1s,'yyyyMMdd')]"}`, want: ""},
		{fields: `shell: x, params: {p: "$[format(yyyy-MM-dd-12H,'yyyyMMdd')]"}`, want: ""},
		{fields: `shell: x, params: {p: x, q: "/data/${p}"}`, want: "cannot name another"},
		{fields: `shell: x, params: {p: x}, env: {P: "${p}"}`, want: "no date or parameter is filled into env"},
		{fields: `shell: x, env: {P: "$[yyyyMMdd]"}`, want: "no date or parameter is filled into env"},
		{fields: `shell: x, env: {P: "${HOME}"}`, want: ""},
		{fields: `shell: x, params: {p: x}, env: {p: y}`, want: "$p and ${p} would differ"},
		{fields: `shell: "echo $[yyyyMMdd-1]"`, want: "put it in params"},
		{fields: `shell: "echo $[1+1] ${yyyyMMdd} ${$}[yyyyMMdd]"`, want: ""},
		{fields: `shell: "echo ${yyyyMMdd-1}"`, want: "put it in params"},
		{fields: `shell: "echo ${yyyy-MM-dd}", params: {yyyy-MM-dd: x}`, want: ""},
		{fields: `shell: "# was $[yyyyMMdd-1]\nx"`, want: ""},
		{fields: `shell: x, params: {p: "dt=$[yyMMdd-1]"}`, want: "must be the whole value"},
		{fields: `shell: x, params: {p: "hr=$[HH]"}`, want: "must be the whole value"},
		{fields: `shell: x, params: {p: "y=$(yyyy)"}`, want: "must be the whole value"},
		{fields: `shell: x, params: {PATH: /data}`, want: "the shell's own variable"},
		{fields: `shell: "#!/usr/bin/env bash\nrm -r a/$day", params: {day: x}`, want: "$day would be empty"},
		{fields: `shell: "#!/bin/sh\nday=${day}; rm -r a/$day $days", params: {day: x}`, want: ""},
		{fields: `shell: "#!/bin/sh\nload ${day} # not $day", params: {day: x}`, want: ""},
		{fields: `shell: "#!/bin/sh\n. ./env.sh\nload $day", params: {day: x}`, want: ""},
		{fields: `shell: "#!/usr/bin/perl\nprint $day", params: {day: x}`, want: ""},
		{fields: day + `sql: "select '${day+1}'"`, want: "${day+1} is not filled in; write ${day}"},
		{fields: day + `sql: "select '${ day }'"`, want: "is not filled in; write ${day}"},
		{fields: day + `sql: "select '$day'"`, want: "$day is not filled in without braces"},
		{fields: day + `sql: "select $day$x$day$"`, want: ""},
		{fields: day + `sql: "select '$(yyyyMMdd)'"`, want: "put it in params"},
		{fields: day + `sql: "select '${$}{TAIER_DAY}'"`, want: "cannot keep the variable TAIER_DAY"},
		{fields: day + `http: {url: "http://h/?$day=${day}"}`, want: ""},
		{fields: day + `http: {url: "http://h/?tag=#1&dry_run=true"}`, want: "url has a #"},
		{fields: day + `http: {url: "http://h/", body: "d=${day}&dry_run=true"}`, want: "give it a Content-Type"},
		{
			fields: `connection: c, params: {y: "$[yyyy]", m: "$[MM]"}, sql: "select ${y}-${m}"`,
			want:   "a date with no quotes",
		},
		{fields: `connection: c, params: {share: 1/3}, sql: "select ${share}, 2026-1"`, want: ""},
		{fields: `connection: c, sql: "select 2026-1-5"`, want: "a date with no quotes"},
		{fields: `shell: "echo ${bdp.system.bizdat}"`, want: `did you mean "bdp.system.bizdate"`},

		{
			fields: day + `sql: "select '${dya}'"`,
			want:   `${dya} is no parameter, secret or variable of it; did you mean "day"`,
		},
		{fields: day + `sql: "select ` + strings.Repeat(`'${day}', `, 30) + `'${other}'"`, want: "write its $ as ${$}"},
		{fields: day + `sql: "select '${$}{dya}' -- ${dya}"`, want: ""},
		{fields: day + `http: {url: "http://h/${dya}"}`, want: "${dya} is no parameter"},
		{fields: day + `spark: {app: /a.py, args: ["${dya}"]}`, want: "${dya} is no parameter"},
		{fields: `params: {p: "x${dya}"}, http: {url: "http://h/${p}"}`, want: "${dya} is no parameter"},

		{fields: day + `sql: "insert into t values (${day})"`, want: "write '${day}'"},
		{fields: day + `sql: "delete from t where d = ${bdp.system.bizdate2}"`, want: "a date with no quotes"},
		{fields: day + `sql: "delete from t where d=2026-12-28"`, want: "a date with no quotes"},
		{fields: day + `sql: "do $$ begin delete from t where d = ${day}; end $$"`, want: "write '${day}'"},
		{fields: day + `spark: {sql: "select * from t where d = ${day}"}`, want: "write '${day}'"},
		{fields: day + `spark: {sql: "set d = ${day}; select 1"}`, want: ""},
		{fields: day + `sql: "select '${day}', ${short}, 2026 - 12 - 28 /* ${day} */"`, want: ""},
		{fields: day + `sql: "select 'it''s ${day}', $q$${day}$q$, \"t_${day}\" from t"`, want: ""},
	} {
		_, warnings, err := read("tasks: [{name: a, " + c.fields + "}]")
		if !strings.Contains(fmt.Sprint(err), c.want) || (c.want == "") != (err == nil) || warnings != nil {
			t.Errorf("%.200s: got %v, %v", c.fields, err, warnings)
		}
	}
}

func TestQuotedSlipsAreAcceptedAndMeanWhatTheyDid(t *testing.T) {
	const params = `"params": {"p": "dt=$[yyyyMMdd-1]", "q": "$[format(yyyyMMdd-1,'yyyyMMdd')]", ` +
		`"r": "x${p}", "yyyy-MM": "m"}`
	for _, c := range []struct{ body, want string }{
		{
			body: `"sql": "select '${dya}', '$[yyyyMMdd]', '${p}', '${q}', '${r}'"`,
			want: "select '${dya}', '$[yyyyMMdd]', 'dt=$[yyyyMMdd-1]', '20261228', 'x${p}'",
		},
		{
			body: `"sql": "select '${q+1}', '$r', '$(yyyyMMdd)', '${yyyy-MM}'"`,
			want: "select '${q+1}', '$r', '$(yyyyMMdd)', 'm'",
		},
		{
			body: `"shell": "#!/bin/bash\necho $q $qq ${yyyyMMdd-1} ${yyyy-MM}"`,
			want: "#!/bin/bash\necho ${q} $qq ${yyyyMMdd-1} m",
		},
	} {
		var spec task.Spec
		text := `{"name": "a", "connection": "c", "timezone": "UTC", ` + params + ", " + c.body + "}"
		if err := json.Unmarshal([]byte(text), &spec); err != nil {
			t.Fatal(err)
		}
		if !spec.QuoteSlips() {
			t.Error("nothing was quoted")
		}
		again := &mustRead(t, `{"tasks": [`+asJSON(t, spec)+`]}`).Tasks[0].Spec
		if got := again.Command(lateDecember); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
