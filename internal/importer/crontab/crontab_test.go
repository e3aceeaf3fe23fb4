package crontab

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"taierd/internal/cycle"
	"taierd/internal/importer"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

func read(t *testing.T, text string, system bool) *importer.Import {
	t.Helper()
	options := Options{File: "jobs"}
	if system {
		options.Kind = System
	}
	return readWith(t, text, options)
}

func readWith(t *testing.T, text string, options Options) *importer.Import {
	t.Helper()
	im, err := Read(strings.NewReader(text), options)
	if err != nil {
		t.Fatal(err)
	}
	return im
}

func TestCommandsPrintWhatTheyDidUnderCron(t *testing.T) {
	for command, want := range map[string]string{
		`echo 50\% # of it`:              "50%\n",
		`cat%one%two \% $HOME%%END`:      "one\ntwo % $HOME\n\nEND\n",
		`true && cat | tr a b # note%a%`: "b\n",
		`printf '\%s\n' 'a\\b'`:          "a\\b\n",
		`echo \\\\%fed`:                  "\\\n",
		`echo late &`:                    "late\n",
		"echo  'a\tb'  A=1":              "a\tb A=1\n",
	} {
		im := read(t, "0 1 * * *\t"+command+"\r\n", false)
		if got, err := exec.Command("sh", "-c", im.Tasks[0].Shell).Output(); err != nil || string(got) != want {
			t.Errorf("%s: got %q, %v", command, got, err)
		}
	}
}

func TestWorkInTheBackgroundIsWaitedFor(t *testing.T) {
	for command, want := range map[string]bool{
		`a &`: true, `a & # later`: true, `a & echo $! > pid`: true, `a &> log`: false,
		`a && b 2>&1`: false, `curl 'x?a&b' "c&\"&" d\&e # f & g`: false,
		`echo $((1 & 2))`: false, `echo "$(a &)"`: true, `case $A in x) a ;& y) b ;; esac`: false,
	} {
		if startsBackgroundWork(command) != want {
			t.Errorf("%s: want %v", command, want)
		}
	}
	// A pipe would make the test itself wait.
	im := read(t, "@daily (sleep 0.1; touch late) & exit 3", false)
	shell := exec.Command("sh", "-c", im.Tasks[0].Shell)
	shell.Dir = t.TempDir()
	ended := shell.Run()
	if _, err := os.Stat(filepath.Join(shell.Dir, "late")); err != nil || shell.ProcessState.ExitCode() != 3 {
		t.Errorf("%v, and %v", ended, err)
	}
}

func TestATaskIsNamedAfterTheProgramThatDoesTheWork(t *testing.T) {
	for command, want := range map[string]string{
		`$HOME/bin/backup.sh --all >> /var/log/backup.log 2>&1`: "backup",
		`"/opt/etl/load.sh"`:                                                  "load",
		`cd / && run-parts --report /etc/cron.hourly`:                         "run-parts",
		`test -x /usr/sbin/anacron || { cd / && run-parts /etc/cron.daily; }`: "run-parts",
		`TZ=UTC timeout 5m flock -n /run/a.lock python3 -m reports`:           "reports",
		`bash -lc 'cd /srv && bundle exec rake sync'`:                         "bundle",
		`[ "$(date +%d)" = 01 ] && invoice`:                                   "invoice",
		`[[ $(hostname) == db1 ]] && vacuumdb`:                                "vacuumdb",
		`if pgrep -x app; then rotate; fi`:                                    "rotate",
		`export A=$(cat /etc/a); . /etc/profile; sync`:                        "sync",
		`for f in /tmp/*.log; do gzip "$f"; done`:                             "gzip",
		`cd /srv`:            "",
		`echo 'never closed`: "",
	} {
		if got := mainProgram(command); got != want {
			t.Errorf("%s: got %q, want %q", command, got, want)
		}
	}
}

func TestSettingsReachOnlyTheLinesBelow(t *testing.T) {
	im := read(t, "\uFEFF# caf\xe9\n@daily root cd /srv && nice -n5 python3 load.py\n"+`
 A = ' x '
SHELL=/bin/bash
CRON_TZ=Asia/Tokyo
MAILTO=ops
09,39	*  * * sun	www-data	[ -x /bin/x ] && flock -n /run/load.lock ./load.sh`, true)
	got, _ := taskfile.JSON(im.Set)
	const want = `{"tasks":[{"name":"jobs.load","schedule":["@daily"],"catchup":"none","overlap":"allow","on_lost":"fail",` +
		`"workdir":"~","run_as":"root","shell":"#!/bin/sh\ncd /srv \u0026\u0026 nice -n5 python3 load.py"},` +
		`{"name":"jobs.load-2","schedule":["09,39 * * * sun"],"timezone":"Asia/Tokyo","catchup":"none","overlap":"allow",` +
		`"on_lost":"fail","env":{"A":" x ","SHELL":"/bin/bash"},` +
		`"workdir":"~","run_as":"www-data","shell":"#!/bin/bash\n[ -x /bin/x ] \u0026\u0026 flock -n /run/load.lock ./load.sh"}]}`
	if string(got) != want || im.Problems != nil || fmt.Sprint(im.Notes[noteMail]) != "[jobs:7: ops]" {
		t.Errorf("got %s\n%v\n%v", got, im.Problems, im.Notes)
	}
}

func TestABadLineIsReportedAndTheRestGoesOn(t *testing.T) {
	for line, want := range map[string]string{
		"@reboot x":                                  "@reboot cannot be imported",
		"61 * * * * x":                               "minute",
		"0 0 12 * * MON /opt/x":                      "looks like a sixth time field",
		"0 0 12 * * Mon-Fri x":                       "looks like a sixth time field",
		"0 0 12 * * 1 x":                             "looks like a sixth time field",
		"0 0 12 1 * ? 2027 x":                        "looks like a sixth time field",
		"0 0 * * fri-mon x":                          "runs backwards: Debian's cron never ran it",
		"0 0 * * 5-1 x":                              "write 5-6,0-1",
		"0 0 * * 1,Saturday-Sunday x":                "write 6,0",
		"0 22-2 * * * x":                             "write 22-23,0-2",
		"0 0 * nov-feb * x":                          "write 11-12,1-2",
		"@daily date +%F >> log":                     `write \% for each %`,
		"@daily tar cf a-$(date '+%F').tar b":        `write \% for each %`,
		"@daily mysql -e \"select 'a%'\"":            `write \% for each %`,
		"@daily curl http://h/a%20b":                 `write \% for each %`,
		"0 3 * * * www-data /opt/x":                  "needs --system",
		"0 3 * * * postgres vacuumdb -a":             "needs --system",
		"0 3 * * * mysql /opt/x":                     "needs --system",
		"0 3 * * * ana-of-finance cd /srv && ./bill": "needs --system",
		"0\u00a03 * * * x":                           "it holds a no-break space",
		"0 3 * * *\u3000x y":                         "it holds a full-width space",
		"0 3 ＊ * * x":                                "it holds a full-width ＊",
		"A＝1":                                        "it holds a full-width ＝",
		"@daily load –all":                           "a typographic –",
		"@parent x":                                  "cron has no @parent",
		"* * * * *":                                  "it has no command",
		"* * * * * * x":                              "cron has five time fields",
		"export A=1":                                 "neither NAME=VALUE",
		"TAIER_DAY=1":                                "not a variable that a task may set",
		"0 0 * * * root x":                           "needs --system",
		"0 0 * * * caf\xe9":                          "not UTF-8",
		"0 0 * * * a\x00b":                           "NUL",
		"CRON_TZ=Mars\n@daily x":                     "jobs:3: its zone, from jobs:2, is not known",
		"@every 5m x":                                "cron has no @every",
		"0 0 * * * -n quiet-only":                    "options such as -n",
	} {
		im := read(t, "@hourly a\r\n"+line+"\nCRON_TZ=\r@hourly b", false)
		got := strings.Join(im.Problems, "\n")
		if len(im.Tasks) != 2 || !strings.HasPrefix(got, "jobs:2: ") || !strings.Contains(got, want) {
			t.Errorf("%q: %d tasks, and %q", line, len(im.Tasks), got)
		}
	}
	if im := read(t, "@daily /bin/true", true); len(im.Problems) != 1 {
		t.Errorf("a system line with no user gave %v", im.Tasks)
	}
}

func TestAUsersLineIsNotTakenForASystemLine(t *testing.T) {
	for _, command := range []string{"cd /srv && ./bill", "python3 /opt/x.py", "backup.sh /data", "node /srv/app.js", "rsync a b", "sort a"} {
		im := read(t, "0 1 * * * "+command, true)
		if got := fmt.Sprint(im.Problems); len(im.Tasks) > 0 || !strings.Contains(got, "is imported without --system") {
			t.Errorf("%s: got %v, %v", command, im.Tasks, got)
		}
	}
	for _, line := range []string{
		"mysql /opt/x", "git git gc", "ana-of-finance report --all", "www-data [ -x a ] && a", "node /usr/bin/node /srv/app.js",
	} {
		if im := read(t, "0 1 * * * "+line, true); im.Problems != nil || im.Tasks[0].RunAs != firstWord(line) {
			t.Errorf("%s: got %v, %v", line, im.Tasks, im.Problems)
		}
	}
	for line, isDoubtful := range map[string]bool{"git pull": true, "certbot renew -q": true, "git git gc": false, "root report": false} {
		im := read(t, "0 1 * * * "+line, true)
		if got := im.Notes[noteMayBePersonal] != nil || im.Problems != nil; got != isDoubtful {
			t.Errorf("%s: got %v, %v", line, im.Problems, im.Notes)
		}
	}
	im := readWith(t, "@daily backup /data", Options{File: "jobs", Kind: Personal})
	if im.Problems != nil || im.Tasks[0].RunAs != "" {
		t.Errorf("with --no-system, got %v", im.Problems)
	}
}

func TestWhatCronTakesIsImportedWithAWordOfTheTrouble(t *testing.T) {
	berlin, _ := cycle.LoadZone("Europe/Berlin")
	for _, c := range []struct {
		text, want string
		note       importer.Heading
	}{
		{text: "*/90 * * * * x", want: `"schedule":["*/60 * * * *"]`, note: noteLongStep},
		{text: "0 0 */100,1-7 * mon x", want: `"schedule":["0 0 */31,1-7 * mon"]`, note: noteLongStep},
		{text: "0 0 * January Sunday,Tues-Thursday x", want: `"schedule":["0 0 * Jan Sun,Tue-Thu"]`},
		{text: "0 0 30 2 * x", want: `"schedule":["manual"]`, note: noteNeverFires},
		{text: "0 0 30 2 mon x", want: `"schedule":["0 0 30 2 mon"]`},
		{text: "0 0 * * 5-7 /7 x", want: `"schedule":["0 0 * * 5-7"]`},
		{text: "CRON_TZ=Asia/Tokyo\n@daily x", want: `"timezone":"Asia/Tokyo"`, note: noteCronZone},
		{text: "CRON_TZ=Europe/Berlin\n@daily x", want: `"timezone":"Europe/Berlin"`},
		{text: "SHELL=/bin/bash\n@daily x &>> log", want: `"#!/bin/bash\nx \u0026\u003e\u003e log"`},
		{text: "@daily x 1&>>log; y", want: `"#!/bin/sh\nx 1 \u003e\u003elog 2\u003e\u00261; y"`, note: noteRedirect},
		{text: "@daily mail ops%Hello", want: "Hello", note: noteInput},
		{text: "@daily date +\\%F", want: "date +%F"},
		{text: "DIR=~/it's\n@daily x", want: `"#!/bin/sh\nexport DIR='~/it'\\''s'\nx"`, note: noteUnexpanded},
		{text: "@daily ana-of-finance /opt/x", want: "ana-of-finance /opt/x", note: noteMayNeedSystem},
		{text: "@daily mysql shop < /opt/x.sql\n@daily hdfs dfs -ls /\n@daily find /tmp\n@daily dbt-of-ours run", want: "hdfs dfs"},
	} {
		im := readWith(t, c.text, Options{File: "jobs", Zone: berlin})
		got, _ := taskfile.JSON(im.Set)
		var wantNotes []importer.Heading
		if c.note.Text != "" {
			wantNotes = append(wantNotes, c.note)
		}
		if !strings.Contains(string(got), c.want) || im.Problems != nil || !slices.Equal(slices.Collect(maps.Keys(im.Notes)), wantNotes) {
			t.Errorf("%q: got %s\n%v\n%v", c.text, got, im.Problems, im.Notes)
		}
	}
	im := readWith(t, "CRON_TZ=Asia/Tokyo\n@daily x", Options{File: "jobs", Zone: berlin, IgnoresCronTZ: true})
	if got := im.Tasks[0]; got.Timezone != berlin || got.Env["CRON_TZ"] != "Asia/Tokyo" || im.Notes != nil {
		t.Errorf("with --ignore-cron-tz, got %v, %v", got, im.Notes)
	}
}

// FuzzCrontab holds that whatever comes out is a task file that validate accepts.
func FuzzCrontab(f *testing.F) {
	f.Add("A='b'\nSHELL=/bin/bash\nCRON_TZ=UTC\n*/5 1-3 * jan mon ana cat \\% &%in%put\n@daily bo x", true)
	f.Add("@reboot x\n-0 0 1 1 * ./é.sh # c", false)
	f.Fuzz(func(t *testing.T, text string, system bool) {
		im := read(t, text, system)
		var file bytes.Buffer
		if err := taskfile.WriteYAML(&file, im.Set); err != nil {
			t.Fatal(err)
		}
		again := taskfile.Parse("tasks.yaml", file.Bytes())
		if _, err := again.Check(task.Context{Zone: cycle.UTC}); err != nil || len(again.Tasks) != len(im.Tasks) {
			t.Fatalf("%v\n%s", err, &file)
		}
		for i := range again.Tasks {
			if again.Tasks[i].Shell != im.Tasks[i].Shell {
				t.Fatalf("%q reads back as %q", im.Tasks[i].Shell, again.Tasks[i].Shell)
			}
		}
	})
}
