package taskfile

import (
	"fmt"
	"strings"
	"testing"
)

// inTask returns a file whose task goes on with some lines, from line 3.
func inTask(lines string) string {
	return "tasks:\n  - name: a\n    " + strings.ReplaceAll(lines, "\n", "\n    ") + "\n"
}

// expectRefusals wants each task refused with a message that has the line number and the text of want, as in "4 cause".
func expectRefusals(t *testing.T, cases map[string]string) {
	t.Helper()
	for lines, want := range cases {
		number, cause, _ := strings.Cut(want, " ")
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			_, _, err := read(strings.ReplaceAll(inTask(lines), "\n", lineEnd))
			found := false
			for problem := range strings.Lines(fmt.Sprint(err)) {
				found = found || strings.HasPrefix(problem, "t.yaml:"+number+": ") && strings.Contains(problem, cause)
			}
			if !found {
				t.Errorf("%q with %q: got %v, want %s", lines, lineEnd, err, want)
			}
		}
	}
}

func expectNoMessage(t *testing.T, cases ...string) {
	t.Helper()
	for _, lines := range cases {
		if _, warnings, err := read(inTask(lines)); err != nil || warnings != nil {
			t.Errorf("%q: got %v, %v", lines, err, warnings)
		}
	}
}

func TestAKeyWithNoValueIsRefused(t *testing.T) {
	expectRefusals(t, map[string]string{
		"shell: x\ncalendar:":                           "4 calendar has no value; give it one, leave the key out, or write calendar: null",
		"schedule: # 0 2 * * *\nshell: x":               "3 schedule has no value",
		"depends:\n#  - b\nshell: x":                    "3 depends has no value",
		"shell: x\nenv:":                                "4 env has no value",
		"shell: x\nenv:\n  COLOUR: #fff":                `5 env: COLOUR has no value; write "" for empty text`,
		"shell: x\nparams: {day: }":                     "4 params: day has no value",
		"shell: x\nenv: {DIR: ~}":                       "4 env: DIR is ~, which is not expanded",
		"steps:\n  - name: s\n    shell: x\n    after:": "6 after has no value",
	})
	expectNoMessage(t, "shell: x\ncalendar: null\ndepends: []\ntimeout: ~\nenv: {A: '', B: '~'}\nmeta: {note: }")
	if _, _, err := read("queues:\n  - name: q\n    limit:\n"); !strings.Contains(fmt.Sprint(err), "t.yaml:3: queue \"q\": limit has no") {
		t.Errorf("an empty limit gave %v", err)
	}
	if f := mustRead(t, "defaults: {owner: x}\nqueues:\n"+inTask("shell: x\nowner: null")); f.Tasks[0].Owner != "" {
		t.Errorf("null left the owner %q", f.Tasks[0].Owner)
	}
}

func TestLinesThatYAMLWouldJoinAreRefused(t *testing.T) {
	const joined = " so that they would run as one command; write shell: |"
	expectRefusals(t, map[string]string{
		"shell: >\n  cd /srv\n  ./load.sh":                           "5" + joined,
		"shell: >- # nightly\n  echo one\n\n  a -l\n  b":             "7" + joined,
		"shell: &load >\n  extract\n  load":                          "5" + joined,
		"shell:\n  mkdir out\n  touch out/done":                      "5" + joined,
		"shell: extract\n  load # it":                                "4" + joined,
		"shell: \"extract\n  load\"":                                 "4" + joined,
		"shell: >\n  python a.py\n  --day 1\n  python b.py":          "6" + joined,
		"shell: >\n  cat <<END\n  -a\n  END":                         "5" + joined,
		"shell: >\n  # don't\n  --help":                              "5 joins this line to the comment before it",
		"shell: >\n  #!/bin/sh\n  load":                              "5 joins this line to the comment before it",
		"shell: >\n  load \\\n  --day 1":                             "5 would then escape a space",
		"shell: >\n  load\n    --day 1":                              "5 so it would run by itself",
		"connection: c\nsql: >\n  delete from t -- old\n  where a":   "6 so it would not run; write sql: |",
		"connection: c\nspark:\n  sql: >\n    -- load\n    select 1": "7 so it would not run",
		"steps:\n  - name: s\n    shell: >\n      a\n      b":        "7" + joined,
	})
	long := strings.Repeat("word ", 14) + "word"
	for _, second := range []string{"/opt/x/upload", `"$PYTHON" run.py`, "7z a out", "spark-submit job.py", "$APP/run", "'./my job'"} {
		expectRefusals(t, map[string]string{
			"shell: >\n  extract " + long + "\n  " + second: "5" + joined,
			"shell:\n  extract " + long + "\n  " + second:   "5" + joined,
			"shell: >\n  extract\n  --all\n  " + second:     "6" + joined,
		})
	}
	expectNoMessage(t,
		"shell: |\n  cd /srv\n  ./load.sh",
		"shell: >\n  load",
		"shell: >\n  cd /srv\n\n  ./load.sh",
		"shell: >\n  spark-submit\n  --master yarn\n  --conf\n  spark.a.b=1\n  app.py\n  \"$TAIER_DAY\"\n  s3://bucket/in\n  >> log",
		"shell: >\n  rsync -av --delete\n  /srv/data/\n  backup:/srv/data/",
		"shell: >\n  cd /srv &&\n  ./load.sh |\n  gzip;\n  ls\n  || true",
		"shell: >\n  psql -c \"select 1\n  from t # not a comment\n  where a\"",
		"shell: >\n  load \\\n    --day 1",
		"shell: echo "+long+"\n  wrapped",
		"connection: c\nsql: >\n  select '--'\n  from t -- all\n\n  where a -- last",
	)
}

func TestLookalikesAreNamedWithTheirLines(t *testing.T) {
	const colon, noBreak = " a full-width ： (U+FF1A); type : instead", " a no-break space (U+00A0)"
	const day = "params: {day: x}\n"
	expectRefusals(t, map[string]string{
		"retries：3\nshell: x":                                   "3" + colon,
		"shell: x\nretries： 3":                                  "4" + colon,
		"shell: x\nenv：\n  A: b":                                "4" + colon,
		"shell: x\nenv:\n  城市: 上海\n  A：北京":                      "6" + colon,
		"shell: x\nenv:\n  A：b":                                 "5" + colon,
		"shell: x\nretries:\u30003":                             "4 a full-width space (U+3000); type a plain space instead",
		"shell: x\nretries:\u00a03":                             "4" + noBreak,
		"shell: x\nretries\u00a0: 3":                            "4" + noBreak,
		"shell: x\nenv:\u00a0\n  A: b":                          "4" + noBreak,
		"shell: x\n\u00a0\u00a0retries: 3":                      "4" + noBreak,
		"shell: x\nenv: {A: \u00a0b}":                           "4 the value starts with" + noBreak,
		"shell: x\nworkdir: /srv\u200b":                         "4 the value ends with an invisible character (U+200B); remove it",
		"shell: x\nenv: {A: “b”}":                               "4 a typographic “ (U+201C); type \" instead",
		"shell: x\nschedule: “0 2 * * *”":                       "4 a typographic “",
		"shell: x\nretries: ３":                                  "4 a full-width ３ (U+FF13); type 3 instead",
		"shell: x\ndepends: [订单，客户]":                            "4 a full-width ， (U+FF0C)",
		"shell: x\nparams:\n  d: ＄[yyyyMMdd]":                   "5 a full-width ＄ (U+FF04); type $ instead",
		"shell: x\nparams:\n  d: $[yyyyMMdd–1]":                 "5 a typographic – (U+2013); type - instead",
		day + "shell: |\n  # ＄\n  a\n  echo \"＄{day}\"":         "7 nothing is filled in at ＄{",
		day + "shell: echo $｛day｝":                              "4 a full-width ｛",
		day + "shell: echo ${day\u200b}":                        "4 an invisible character",
		day + "connection: c\nsql: select '＄{day}'":             "5 a full-width ＄",
		"shell: |\n  echo 'a\u00a0b'\n  load\u00a0now":          "5" + noBreak,
		"shell: |\n  a\n  load –day 1":                          "5 a typographic –",
		"shell: |\n  if\u00a0a; then b; fi":                     "4" + noBreak,
		"shell: ./load.sh\u3000订单":                              "3 a full-width space",
		"shell: a；b":                                            "3 a full-width ；",
		"shell: cd /data/报表；./run.sh":                           "3 a full-width ；",
		"connection: c\nsql: select 姓名，年龄 from t":               "4 a full-width ，",
		"http: {url: 'http://h/', body: '{“a”: 1}'}":            "3 a typographic “",
		"connection: c\nspark: {app: /a.py, args: [\"–-day\"]}": "4 a typographic –",
		"shell: grep “a b” f":                                   "3 a typographic “",
		"connection: c\nsql: |\n  select a，b from t":            "5 a full-width ，",
		"http: {url: 'http://h/p？a=1'}":                         "3 percent-encode it",
	})
	expectNoMessage(t,
		"# 说明：每天运行\nowner: 张三（数据组）\nmeta: {note: 注意：勿删}\n"+
			"env: {A: \"\u00a0\", B: 你好，世界}\nshell: x",
		day+"shell: |\n  # 步骤：一\n  echo 开始 ： ${day}，请稍候\n"+
			"  load \"a，b\" 报表（1）.csv '“x”' 'US＄5'\n  cat <<END\n  a：b\u00a0c\n  END",
		`http: {url: 'http://h/', body: '{"a": "\"“b”，c"}'}`,
		"shell: echo it’s done — at last",
		"shell: |\n  #!/usr/bin/env python3\n  print('''a，b''')",
		"connection: c\nsql: select '，' as \"金额（元）\" -- a，b",
		"schedule: 0\u00a02 * * *\u00a0\nretries: 3\u00a0\nshell: x",
		"params: {sign: ＄}\nshell: echo ${sign}{day}",
	)
}

func TestTemplatesWithoutQuotesAreNamed(t *testing.T) {
	expectRefusals(t, map[string]string{
		"shell: x\nparams:\n  day: {{ ds }}": "5 fills in no {{ }} template",
		"shell: {{ ds }} load":               "3 fills in no {{ }} template",
		"shell: x\nenv: {{ ds }}":            "4 fills in no {{ }} template",
	})
}

func TestSlipsInSettingsAreNamedWithoutTheirValues(t *testing.T) {
	const noToken = "not valid YAML: found character that cannot start any token"
	for text, want := range map[string]string{
		"slots: 1\nsecrets:\n\tA: {env: B}":                    "s.yaml:3: " + noToken + "; indent with spaces",
		"```yaml\nslots: 1\n```":                               "s.yaml:1: " + noToken + "; remove the Markdown fence",
		"slots: 1\n```":                                        "remove the Markdown fence",
		"slots: 1\nadmin_token：hunter2":                        "s.yaml:2: the line holds a full-width ：",
		"admin_token:\u00a0hunter2":                            "s.yaml:1: the line holds a no-break space",
		"admin_token: hunter2\u00a0":                           "s.yaml:1: admin_token: the value ends with a no-break space",
		"admin_token: “hunter2”":                               "a typographic “",
		"admin_token: !hunter2":                                "a value that starts with ! needs quotes",
		"admin_token: ${TOKEN}":                                "no variable is expanded in this file",
		"queues: [a，b]":                                        "queues: the value holds a full-width ，",
		"slots: 1\ndatabase:\n":                                "s.yaml:2: database has no value",
		"connections:\n  a:\n    url: x\n    password_secret:": "s.yaml:4: connections: a: password_secret has no value",
		"connections: {a: {url:mysql://u:hunter2@h}}":          "put a space after its colon",
		"node: caf\xe9":                                        "s.yaml:1: it is not UTF-8",
		"- slots":                                              "s.yaml:1: expected settings",
	} {
		_, err := ParseSettings("s.yaml", []byte(text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
	if _, err := ParseSettings("s.yaml", []byte(`connections: {y: {conf: {a: "$PWD/*", b: "${PWD}/lib"}}}`)); err != nil {
		t.Errorf("YARN expands these itself, but they gave %v", err)
	}
	pairs, err := ParseSettings("s.yaml", []byte("\uFEFF# 说明：\r\nslots: 1\t\r\n---\r\nnode: 节点（一）\r\ndatabase: null\r\n"))
	if err != nil || len(pairs) != 6 || pairs[1].Value != "1" || pairs[3].Value != "节点（一）" {
		t.Errorf("a clean file gave %v, %v", pairs, err)
	}
}
