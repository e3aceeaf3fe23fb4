package task_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"taierd/internal/task"
)

// expectVerdicts wants each task refused with a message that holds a text, or taken in silence if that is empty.
func expectVerdicts(t *testing.T, cases map[string]string) {
	t.Helper()
	for fields, want := range cases {
		_, warnings, err := read("tasks: [{name: a, " + fields + "}]")
		if !strings.Contains(fmt.Sprint(err), want) || (want == "") != (err == nil) || warnings != nil {
			t.Errorf("%s: got %v, %v; want %q", fields, err, warnings, want)
		}
	}
}

func TestSlipsInDatesAreRefusedUnlessOnPurpose(t *testing.T) {
	for text, want := range map[string]string{
		"$[yyyy-mm-dd | -1d]":                       "write MM for the month",
		"$[format(yyyyMMdd,'dd/mm/yy')]":            "write MM for the month",
		"$[yyyymm | -1M]":                           "write MM for the month",
		"$[format(yyyyMMdd,'yyyy-mm-dd HH:mm')]":    "write MM for the month",
		"$[format(yyyyMMdd,'yyyy-MM-dd HH:MM')]":    "write mm for the minute",
		"$[format(yyyyMMdd,'HH:MM dd/MM/yyyy')]":    "write mm for the minute",
		"$[HHMM dd MMM | utc]":                      "write mm for the minute",
		"$[format(yyyyMMdd-1d,‘yyyy-MM-dd’)]":       "it would print a typographic ‘",
		"$[yyyyMMdd,“-”]":                           "it would print a typographic “",
		"$[yyyy–MM–dd | -1d]":                       "it would print a typographic –",
		"$[HH：mm | utc]":                            "it would print a full-width ：",
		"$[yyyyMMddHHMMss | utc]":                   "write mm for the minute",
		"$[format(yyyyMMdd,'yyyy-MM-dd hh:mm:ss')]": "write HH for 0 to 23",
		"$[yyyy-M-D | -1d]":                         "write dd for the day of the month",
		"$[yyyy-ww | -1w]":                          "write xxxx",
		"$[xxxx-MM-dd | -1d]":                       "write yyyy",
		"${yyyy-MM-01}":                             "for that text write format(yyyyMMdd,'yyyy-MM-01'), and for the offset yyyy-MM | -1M",
		"$[yyyy-MM-15]":                             "-15 is read as an offset",
		"$[yyyy-01]":                                "-01 is read as an offset",
		"$[yyyy-MM-dd-00]":                          "-00 is read as an offset",
		"$[yyyyMM | -1m]":                           "write -1M for months",
		"$[format(yyyyMMdd-3m,'yyyy-MM-dd')]":       "write -3M for months",
		"$[hh24miss-30/1440]":                       "N/24/60 for minutes",
		"$[yyyyMMdd,-1]":                            "is printed between the fields",
		"$[format(yyyyMMdd-1d-2H,'yyyyMMddHH')]":    "would drop the rest",
		"$[format(yyyyMMdd-1day,'yyyyMMdd')]":       "would drop the rest",
		"$[HH:mm:ss'Z' | utc]":                      "a quote inside a format is printed",
	} {
		expectVerdicts(t, map[string]string{fmt.Sprintf("shell: x, params: {p: %q}", text): want})

		var stored task.Spec
		spec := fmt.Appendf(nil, `{"name": "a", "timezone": "UTC", "shell": "x ${p}", "params": {"p": %q}}`, text)
		if err := json.Unmarshal(spec, &stored); err != nil {
			t.Fatalf("a stored task with %s does not open: %v", text, err)
		}
		before := stored.Command(lateDecember)
		stored.QuoteSlips()
		again := &mustRead(t, `{"tasks": [`+asJSON(t, stored)+`]}`).Tasks[0].Spec
		if got := again.Command(lateDecember); got != before || !strings.Contains(asJSON(t, again), "| on_purpose") {
			t.Errorf("%s gave %q, and on purpose %q", text, before, got)
		}
	}
}

func TestCleanDatesGetNoMessage(t *testing.T) {
	for _, text := range []string{
		"$[yyyy-MM-dd-1]", "$[yyyy-MM-dd-30]", "$[yyyy-MM-1]", "$[yyyy-MM-12]", "$[yyyyMM-18]", "$[yyyy-10]", "$[yyyyMMdd-07]",
		"$[mm]", "$[hh]", "$[HH:mm]", "$[hh24miss-30/24/60]", "$[yyyyMMdd-1,'-']", "$[format(yyyyMMddhh24-1d,'yyyy-MM-01')]",
		"$['yyyy-MM-01' | -1M]", "$[HH:mm MM/dd | utc]", "$[dd/MM/yyyy h:mm a | utc]", "$[xxxx-ww | -1w]", "$[yyyyDDD | -1d]",
		"$[yyyyMMddHHmm | -5m]", "$[yyyyMMdd | -30m]", "$[UnixTimestamp10 | -5m]", "$[mm:ss | utc]", "$[HH:mm dd MMM | utc]",
	} {
		expectVerdicts(t, map[string]string{fmt.Sprintf("shell: x, schedule: '@daily', params: {p: %q}", text): ""})
	}
}

func TestALoneFieldIsJudgedByItsTask(t *testing.T) {
	expectVerdicts(t, map[string]string{
		`shell: x, params: {month: "$[mm]"}`:                                              "write MM for the month",
		`shell: x, params: {y: "$[yyyy]", m: "$[mm]", d: "$[dd]"}`:                        "write MM for the month",
		`shell: x, params: {day: "$[yyyyMMdd]", m: "$[mm]"}`:                              "",
		`shell: x, params: {minute: "$[MM]"}`:                                             "write mm for the minute",
		`shell: x, params: {hour: "$[hh]"}`:                                               "write HH",
		`shell: x, schedule: "@hourly", params: {h: "$[hh]"}`:                             "write HH",
		`shell: x, schedule: "*/5 * * * *", params: {d: "$[yyyyMMdd | -5m]"}`:             "",
		`shell: x, schedule: "0 8,12 * * *", params: {m: "$[yyyyMM | -1m]"}`:              "write -1M",
		`shell: x, schedule: "@hourly", params: {m: "$[yyyyMM | -1m]", d: "$[dd | -1m]"}`: "",
		`shell: x, params: {d: "$[YYYY-MM-DD | -1d]"}`:                                    "is not a field of a date format; the year is yyyy",
		`shell: x, params: {d: "$[yyyy-MM-01 | -1M]"}`:                                    "needs quotes, as in 'yyyy-MM-01'",
	})
}

func TestAParameterInAnotherLetterCaseIsRefused(t *testing.T) {
	const day = "params: {day: x, user: y}, "
	const refusal = "nothing sets DAY, and letter case counts in the name of the parameter day; write ${day}"
	expectVerdicts(t, map[string]string{
		day + `shell: "load ${DAY}"`:                                        refusal,
		day + `shell: "#!/bin/sh\nrm -r out/$DAY"`:                          refusal,
		day + `shell: "echo DAY=${DAY} interval 1 DAY"`:                     refusal,
		day + `shell: "#!/usr/bin/env python3\nprint('${DAY}')"`:            refusal,
		day + `connection: c, sql: "select '${DAY}'"`:                       `did you mean "day"`,
		day + `connection: c, sql: "select '$DAY'"`:                         "write ${day}",
		day + `shell: x, env: {D: "${DAY}"}`:                                "${DAY} is not expanded in env",
		`shell: "echo ${yyyy-mm-dd}"`:                                       "put it in params",
		day + `shell: "#!/bin/bash\nsource ~/.bashrc\nrm -r /data/${DAY}"`:  refusal,
		day + `shell: "docker run -e DAY=${DAY} image"`:                     refusal,
		day + `shell: "psql -c 'select ${DAY}'"`:                            refusal,
		day + `shell: "docker run -e DAY=${day} image sh -c 'echo ${DAY}'"`: "",
		`shell: "awk '{print $NF}'", params: {nf: x}`:                       "",
		day + `shell: "DAY=${day}; load ${DAY} $USER"`:                      "",
		day + `shell: "for DAY in a b; do load $DAY; done"`:                 "",
		day + `shell: "while read -r DAY; do load $DAY; done"`:              "",
		day + `shell: "load ${DAY:-${day}} ${$}{DAY} \\$DAY # $DAY"`:        "",
		day + `shell: "load $DAY", env: {DAY: z}`:                           "",
		day + `shell: ". ./env.sh; load $DAY"`:                              "",
		day + `shell: "#!/usr/bin/perl\nprint $DAY"`:                        "",
	})
}

func TestAirflowsTemplatesAreRefused(t *testing.T) {
	const refusal = "would stay as it is, since taierd fills in no {{ }} template"
	expectVerdicts(t, map[string]string{
		`shell: "load {{ ds }}"`:                                                                     "{{ ds }} " + refusal,
		`shell: "load {{ds_nodash}}"`:                                                                refusal,
		`shell: "load {{ data_interval_start | ds }}"`:                                               refusal,
		`shell: "load {{ macros.ds_add(ds, -7) }}"`:                                                  refusal,
		`shell: "{% if params.full %} load {% endif %}"`:                                             refusal,
		`shell: "load {{ day }}", params: {day: x}`:                                                  refusal,
		`shell: x, params: {day: "{{ ds }}"}`:                                                        refusal,
		`shell: x, env: {KEY: "{{ var.value.key }}"}`:                                                refusal,
		`connection: c, sql: "select '{{ ds }}'"`:                                                    refusal,
		`http: {url: "http://h/", body: "{{ dag_run.conf['a'] }}"}`:                                  refusal,
		`connection: c, spark: {app: /a.py, args: ["{{ ts }}"]}`:                                     refusal,
		`connection: c, sql: "delete from t where day=${day}; select '{{ day }}'", params: {day: x}`: refusal,
		`shell: "rm /data/day=${day}; load {{ day }}", params: {day: x}`:                             refusal,
		`shell: "load {{ (execution_date - a).strftime('%Y') }}"`:                                    refusal,
		`shell: "sed \"s/{{ ds }}/${day}/; s|{{day}}|$day|\" a.sql", params: {day: x}`:               "",
		`shell: "docker inspect -f '{{ .Id }} {{json .}}' # {{ ds }}"`:                               "",
		`shell: "dbt show --inline \"{{ ref('a') }} {{ var('b') }}\""`:                               "",
		`shell: "ansible -e day=${day} -a '{{ day }}'", params: {day: x}`:                            "",
		`connection: c, sql: "select '{{day,ds},{a,b}}'", params: {day: x}`:                          "",
		`shell: "echo '${open} ds }}'", params: {open: "{{"}`:                                        "",
	})
}

func TestWhatOnlyAShellExpandsIsRefusedElsewhere(t *testing.T) {
	expectVerdicts(t, map[string]string{
		`shell: x, env: {DIR: ~/data}`:                                                    "env: DIR: ~ is not expanded in env",
		`shell: x, env: {A: "~ana/data"}`:                                                 "~ana is not expanded",
		`shell: x, env: {PATH: "/bin:~/bin"}`:                                             "~ is not expanded",
		`shell: x, env: {PATH: "/opt/bin:$PATH"}`:                                         "$PATH is not expanded",
		`shell: x, env: {OUT: "${HOME}/data"}`:                                            "${HOME} is not expanded",
		`shell: x, env: {A: b, C: "x${A}"}`:                                               "${A} is not expanded",
		`shell: x, secrets: [PW], env: {URL: "u:${PW}@h"}`:                                "${PW} is not expanded",
		`shell: x, env: {D: "dt=$TAIER_DAY"}`:                                             "$TAIER_DAY is not expanded",
		`shell: x, env: {D: "$(date +%F)"}`:                                               "a command is not expanded",
		`shell: x, env: {D: "/log/app-$(date +%F).log"}`:                                  "a command is not expanded",
		`shell: x, env: {OUT: "/data/${USER}/out"}`:                                       "${USER} is not expanded",
		`shell: x, env: {OUT: "/data/$USER"}`:                                             "$USER is not expanded",
		`shell: x, workdir: $HOME/etl`:                                                    "workdir expands no variable",
		`shell: 'mkdir -p "${dir}"', params: {dir: ~/data}`:                               "the shell expands no ~ in quotes",
		`shell: 'mkdir -p $dir', params: {dir: ~/data}`:                                   "the shell expands no ~ in quotes",
		`shell: 'mkdir -p ${dir}', params: {dir: ~/data}`:                                 "",
		`shell: x, env: {A: "pa$sword", B: "h:~/x", C: "~", D: "${$}{HOME}/x", E: "^a$"}`: "",
	})
}
