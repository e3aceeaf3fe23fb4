package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// The tests of green_*_test.go hold that a job which succeeded has done its work, once, under the default settings.

// in returns the node as a subtest sees it.
func (n *node) in(t *testing.T) *node {
	own := *n
	own.t, own.Database = t, n.In(t)
	return &own
}

func (n *node) holds(name, want string) {
	n.t.Helper()
	if got := n.read(name); got != want {
		n.t.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func TestAScriptThatDidNotDoItsWorkFails(t *testing.T) {
	t.Parallel()
	daemon := newNode(t, server)
	daemon.serve()
	daemon.apply(`defaults: {params: {day: "$[yyyyMMdd]"}}
tasks:
  - {name: cd, shell: "echo start\ncd /no/such\necho loaded"}
  - {name: pipe, shell: "cat /no/such.csv | gzip > out.gz"}
  - {name: head, shell: "yes | head -1"}
  - {name: typo, shell: "rm -rf parts/${dya}"}
  - {name: trapped, shell: "trap 'echo cleaning' EXIT\necho $dya"}
  - {name: braces, shell: "echo $day > day"}
  - {name: background, shell: "(` + untilGo + `; echo b) > f &"}
  - {name: endless, shell: "sleep 600 &", timeout: 2s}`)
	for name, want := range map[string]string{
		"cd": "exit code 1 at line 2; last output: ", "pipe": "exit code 1 at line 1; last output: cat: /no/such.csv",
		"trapped": "line 2: dya: unbound variable",
		"head":    "such as head, stopped reading",
		"endless": "timed out after 2s while it waited for the work that its script left in the background",
	} {
		t.Run(name, func(t *testing.T) { daemon.in(t).refuses(want, "run", name, "--wait") })
	}
	t.Run("an unset variable", func(t *testing.T) {
		n := daemon.in(t)
		check(t, os.MkdirAll(filepath.Join(n.home, "parts"), 0o755))
		n.write("parts/20270228", "rows")
		n.refuses("dya: unbound variable", "run", "typo", "--wait")
		n.holds("parts/20270228", "rows")
	})
	t.Run("a parameter without braces", func(t *testing.T) {
		n := daemon.in(t)
		n.run("run", "braces", "--wait")
		n.holds("day", "20270301\n")
	})
	t.Run("work in the background", func(t *testing.T) {
		n := daemon.in(t)
		id := n.runTask("background")
		n.Await("t", `SELECT status = 'succeeded' OR reason IS NOT NULL AND status = 'running' FROM report.jobs WHERE id = $1`, id)
		n.prints("has been running on n1 .* waits for the work left in the background", "why", id)
		n.write("go", "")
		n.Await("succeeded", `SELECT status FROM report.jobs WHERE id = $1`, id)
		n.holds("f", "b\n")
	})
}

func TestWorkIsNotDoneTwiceUnlessItsTaskHasRetries(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve("--drain-timeout", "0s")
	n.apply(`tasks:
  - {name: charge, shell: "echo charged >> once; ` + untilGo + `"}
  - {name: repeatable, retries: 1, shell: "echo charged >> twice; ` + untilGo + `"}`)
	n.run("run", "charge")
	n.run("run", "repeatable")
	n.await("once", 1)
	n.await("twice", 1)
	n.signal(syscall.SIGTERM)
	check(t, n.wait())
	n.write("go", "")
	n.serve()
	n.Await("2", `SELECT count(ended_at) FROM report.jobs`)
	n.Expect("charge|failed; repeatable|succeeded", `SELECT task, status FROM report.jobs ORDER BY task`)
	n.holds("once", "charged\n")
	n.holds("twice", "charged\ncharged\n")
}

func TestDrainWaitsForTheJobsUnlessItHasATimeout(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve("--drain-timeout", "0s")
	n.apply(`tasks: [{name: a, shell: "echo >> started; ` + untilGo + `"}, {name: b, shell: "echo >> started; sleep 600"}]`)
	n.run("run", "a")
	n.run("run", "b")
	n.await("started", 2)
	n.run("drain", "n1")
	n.awaitLog("draining")
	n.write("go", "")
	n.Await("t", `SELECT ended_at IS NOT NULL FROM report.jobs WHERE task = 'a'`)
	n.Expect("a|succeeded; b|running", `SELECT task, status FROM report.jobs ORDER BY task`)
	n.run("drain", "n1", "--timeout", "1s", "--wait")
	check(t, n.wait())
	n.Expect("interrupted", `SELECT outcome FROM report.attempts WHERE task = 'b'`)
}

func TestATasksJobsRunOneAtATimeAndAHungOneIsToldOf(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`tasks: [{name: poll, schedule: "@every 1s", shell: "sleep 600"}]`)
	n.Await("t", `SELECT count(*) > 2 FROM report.jobs WHERE status IN ('running', 'queued')`)
	n.Expect("1", `SELECT count(*) FROM report.jobs WHERE status = 'running'`)
	if t.Failed() {
		return
	}
	n.MoveClock("2027-03-01 13:01")
	n.Await("overrun", `SELECT event FROM report.alerts`)
	n.run("freeze", "poll")
	n.run("kill", "--status", "running", "--wait")
}

func TestAFreezeHoldsWhateverStartsItsJobs(t *testing.T) {
	t.Parallel()
	daemon := newNode(t, server)
	daemon.serve()
	daemon.apply(`defaults: {schedule: "0 1 * * *"}
tasks:
  - {name: a, shell: "` + untilGo + `"}
  - {name: publish, depends: a, shell: "true"}`)
	t.Run("a waiting job", func(t *testing.T) {
		n := daemon.in(t)
		n.run("backfill", "a", "publish", "--from", "2027-02-01", "--to", "2027-02-01")
		n.Await("running", `SELECT status FROM report.jobs WHERE task = 'a'`)
		n.run("freeze", "publish")
		n.write("go", "")
		n.Await("2", `SELECT count(ended_at) FROM report.jobs`)
		n.Expect("frozen", `SELECT status FROM report.jobs WHERE task = 'publish'`)
	})
	t.Run("a child in a backfill", func(t *testing.T) {
		n := daemon.in(t)
		n.prints("frozen, and are left out unless they are named: publish",
			"backfill", "a", "--downstream", "--from", "2027-02-02", "--to", "2027-02-02", "--wait")
		n.Expect("a", `SELECT task FROM report.jobs WHERE day = '2027-02-02'`)
	})
}

func TestStepsSeeTheRightInputAndRepeatNothingUnasked(t *testing.T) {
	t.Parallel()
	daemon := newNode(t, server)
	daemon.serve()
	t.Run("a step that pays", func(t *testing.T) {
		for name, retries := range map[string]string{"paid": "", "paid_too": ", retries: 2"} {
			n := daemon.in(t)
			n.apply(`tasks: [{name: ` + name + `, steps: [{name: pay, shell: "echo paid >> $TAIER_TASK"},
				{name: tell, after: pay, shell: "false"` + retries + `}]}]`)
			n.refuses("step tell failed", "run", name, "--wait")
			n.holds(name, "paid\n")
		}
	})
	t.Run("a step that takes the receipt of one that pays", func(t *testing.T) {
		n := daemon.in(t)
		n.apply(`tasks:
  - name: receipt
    steps:
      - name: pay
        shell: |
          echo paid >> payments
          cd "$TAIER_OUTPUT"
          umask 077; touch -d @1000 receipt $'caf\xe9'; mkfifo pipe
      - {name: file, after: pay, retries: 1,
         shell: 'mv "$TAIER_INPUTS/pay/0/receipt" .; stat -c %a,%Y receipt >> seen; test "$TAIER_TRY" = 2'}`)
		n.run("run", "receipt", "--wait")
		n.holds("payments", "paid\n")
		n.holds("seen", "600,1000\n600,1000\n")
	})
	for name, c := range map[string]struct{ removed, want string }{
		"unlinked": {`"$TAIER_INPUTS"/make/*`, "succeeded"}, "removed": {`"$(realpath "$TAIER_INPUTS/make/0")"`, "failed"},
	} {
		t.Run("a step whose input is "+name+" after it loaded that", func(t *testing.T) {
			n := daemon.in(t)
			n.apply(`tasks:
  - name: ` + name + `
    steps:
      - {name: make, shell: 'echo row > "$TAIER_OUTPUT/rows"'}
      - {name: load, shuffle: make, shell: 'cat "$TAIER_INPUTS/make/0/rows" >> "$TAIER_TASK"; rm -r ` + c.removed + `'}`)
			n.Await(c.want, `SELECT status FROM report.jobs WHERE id = $1`, n.runTask(name))
			n.holds(name, "row\n")
		})
	}
	t.Run("a step that moves its input and fails", func(t *testing.T) {
		n := daemon.in(t)
		n.apply(`tasks:
  - name: moves
    steps:
      - {name: make, partitions: 2, shell: 'echo row > "$TAIER_OUTPUT/rows"'}
      - name: load
        shuffle: make
        retries: 1
        shell: |
          find -L "$TAIER_INPUTS" -name rows -exec sh -c 'cat "$0" && rm "$0"' {} ';' > loaded
          test -e tried || { touch tried; exit 1; }`)
		n.run("run", "moves", "--wait")
		n.holds("loaded", "row\nrow\n")
	})
	t.Run("a step that takes what another reads too", func(t *testing.T) {
		n := daemon.in(t)
		n.apply(`tasks:
  - name: shares
    steps:
      - {name: make, shell: 'echo row > "$TAIER_OUTPUT/rows"'}
      - {name: archive, after: make, shell: 'mv "$TAIER_INPUTS/make/0/rows" archived'}
      - {name: load, after: make, shell: 'find -L "$TAIER_INPUTS" -name rows'}`)
		n.refuses("step archive failed on partition 0: the output of step make for partition 0 was changed", "run", "shares", "--wait")
	})
	const pipeline = `tasks:
  - name: NAME
    steps:
      - name: cut
        partitions: 4
        shell: |
          test "$TAIER_PARTITION/$TAIER_PARTITIONS" != "$FAILING" || exit 1
          seq 100 | awk -v n="$TAIER_PARTITIONS" -v k="$TAIER_PARTITION" '$1 % n == k {print "wrong"}' > "$TAIER_OUTPUT/rows"
      - {name: load, shuffle: cut, shell: 'test -e NAME.up || exit 1; cat "$TAIER_INPUTS"/cut/*/rows > NAME'}`
	for name, c := range map[string]struct {
		failing, old, replacement, want string
		flags                           []string
	}{
		"recounted": {"3/4", "partitions: 4", "partitions: 8", "wrong\n", nil},
		"mended":    {"none", "wrong", "right", "right\n", nil},
		"kept":      {"none", "wrong", "right", "wrong\n", []string{"--keep-partitions"}},
	} {
		t.Run(name, func(t *testing.T) {
			n, text := daemon.in(t), strings.NewReplacer("NAME", name, "$FAILING", c.failing).Replace(pipeline)
			n.apply(text)
			n.refuses("is failed", "run", name, "--wait")
			n.write(name+".up", "")
			n.apply(strings.Replace(text, c.old, c.replacement, 1))
			n.run(append([]string{"rerun", name + "@today", "--wait"}, c.flags...)...)
			n.holds(name, strings.Repeat(c.want, 100))
		})
	}
}
