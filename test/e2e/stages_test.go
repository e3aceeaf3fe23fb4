package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"taierd/internal/testkit/pgtest"
)

// note is a command that writes down its step and partition.
const note = `echo $TAIER_STEP$TAIER_PARTITION >> ran`

// ran checks what has been noted since it was last called, in any order.
func (n *node) ran(want string) {
	n.t.Helper()
	got := strings.Fields(n.read("ran"))
	slices.Sort(got)
	if strings.Join(got, " ") != want {
		n.t.Errorf("these ran: %v, want %s", got, want)
	}
	n.write("ran", "")
}

// awaitNoOutputs waits until no job has a folder below a folder of outputs.
func (n *node) awaitNoOutputs(dir string) {
	n.t.Helper()
	pgtest.Eventually(n.t, func() error {
		if left, _ := filepath.Glob(filepath.Join(n.home, dir, "*", "*")); left != nil {
			return fmt.Errorf("these are left: %v", left)
		}
		return nil
	})
}

func TestARerunCostsOnlyThePartitionThatFailed(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve("--slots", "4")
	const text = `tasks:
  - name: t
    steps:
      - {name: a, partitions: 64, retries: 1, shell: '` + note + `; echo $TAIER_PARTITION > $TAIER_OUTPUT/n'}
      - {name: b, after: a, retries: 1, shell: '%s cp $TAIER_INPUTS/a/$TAIER_PARTITION/n $TAIER_OUTPUT'}
      - {name: z, shuffle: b, shell: '` + note + `; cat $TAIER_INPUTS/b/*/n | awk "{ s += \$1 } END { print s }"'}`
	n.apply(fmt.Sprintf(text, `[ $TAIER_PARTITION != 17 ] || { echo bad row in try $TAIER_TRY; exit 3; };`))
	n.refuses("step b failed on partition 17, 2 times: exit code 3; last output: bad row in try 2", "run", "t", "--wait")
	n.prints(`a,b/17 \| bad row in try 2\n\n`, "why", "1")
	n.prints(`\Abad row in try 1\n\z`, "logs", "1", "--partition", "17", "--try", "1")
	n.prints(`\A.*\n0 +a,b +17 +1 +1 +n1 .* failed .*\n0 +a,b +17 +2 .*\n\z`, "partitions", "1", "--outcome", "Failed")
	n.refuses("several partitions", "logs", "1", "--step", "a")
	n.refuses(`no step "bb"; did you mean "b"`, "partitions", "1", "--step", "bb")
	n.write("ran", "")

	n.kill()
	n.serve()
	n.apply(fmt.Sprintf(text, ""))
	n.run("rerun", "1", "--wait", "--keep-partitions")
	n.ran("a17 z0")
	n.prints(`\A2016\n\z`, "logs", "1", "--step", "z")
	n.prints(`^0 +a,b +- +64 +63 in version 1, 1 in version 2 +0 +0$`, "job", "1")
	n.Expect("0|a,b|17|1|n1|failed; 0|a,b|17|2|n1|failed; 0|a,b|17|3|n1|succeeded", `
		SELECT stage, steps, partition, attempt, node, outcome FROM report.stage_tasks
		WHERE partition = '17' AND ended_at > started_at ORDER BY attempt`)
	n.awaitNoOutputs(n.folder + "/outputs")
}

func TestWhichRerunsStartAfresh(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`defaults: {schedule: "0 13 * * *"}
tasks:
  - {name: parent, shell: "true"}
  - {name: t, depends: parent, retries: 1, retry_delay: 0s,
     steps: [{name: a, partitions: 2, retries: 0, shell: '` + note + `; [ $TAIER_PARTITION = 0 -o -e go ]'}]}`)
	n.run("build", "--day", "today")
	n.MoveClock("2027-03-01 13:00")
	n.Await("failed", `SELECT status FROM report.jobs WHERE task = 't'`)
	n.ran("a0 a1 a1")
	n.refuses("is failed", "rerun", "t@today", "--wait")
	n.ran("a1 a1")
	n.refuses("is failed", "rerun", "t@today", "--wait", "--all-partitions")
	n.ran("a0 a1 a1")
	n.run("rerun", "parent@today", "--wait")
	n.write("go", "")
	for range 2 { // since its parent ran again, and then since it succeeded
		n.run("rerun", "t@today", "--wait")
		n.ran("a0 a1")
	}
	n.Expect("2", `SELECT count(*) FROM report.stage_tasks WHERE NOT discarded`)
}

func TestARemovedOutputIsMadeAgain(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	// The reader removes one of its inputs as it starts, and would succeed with the rest.
	n.apply(`defaults:
  steps:
    - {name: a, partitions: 3, deterministic: true, shell: &write '` + note + `; echo $TAIER_PARTITION > $TAIER_OUTPUT/n'}
    - &read {name: z, shuffle: a, retries: 1,
        shell: 'mkdir $TAIER_TASK && rm -r $(readlink -f $TAIER_INPUTS/a/1); cat $TAIER_INPUTS/a/*/n > sum'}
tasks:
  - {name: steady}
  - {name: random, steps: [{name: a, partitions: 3, deterministic: false, shell: *write}, *read]}`)
	for task, want := range map[string]string{"steady": "a0 a1 a1 a2", "random": "a0 a0 a1 a1 a2 a2"} {
		n.run("run", task, "--wait")
		n.ran(want)
		n.Expect("input_lost; succeeded", `SELECT outcome FROM report.stage_tasks WHERE task = $1 AND steps = 'z' ORDER BY attempt`, task)
		if sum := n.read("sum"); sum != "0\n1\n2\n" {
			t.Errorf("%s: it read %q", task, sum)
		}
	}
}

func TestKeysFromAStepStayText(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`tasks:
  - name: t
    steps:
      - {name: list, retries: 0, shell: cp keys $TAIER_OUTPUT || true}
      - {name: each, partitions: {from: list}, shell: 'printf "%s of %s\n" "$TAIER_PARTITION" $TAIER_PARTITIONS > $TAIER_OUTPUT/n'}
      - {name: join, virtual: true, shuffle: each}
      - {name: z, shuffle: [each, join], shell: 'cd $TAIER_INPUTS; find -L . -type f | LC_ALL=C sort | xargs -rd "\n" cat > ~/seen'}`)
	n.refuses("it wrote no file $TAIER_OUTPUT/keys", "run", "t", "--wait")
	for keys, want := range map[string]string{
		"a\n..\n": "not a safe folder name",
		"a\nb/c":  "not a safe folder name",
		"a\na\n":  `duplicate key "a"`,
	} {
		n.write("keys", keys)
		n.refuses(want, "run", "t", "--wait")
	}
	for keys, want := range map[string]string{"": "", "\uFEFF$(id); '*\r\n\r\n-rf\r\n中 文": "$(id); '* of 3\n-rf of 3\n中 文 of 3\n"} {
		n.write("keys", keys)
		if n.run("run", "t", "--wait"); n.read("seen") != want {
			t.Errorf("%q: got %q", keys, n.read("seen"))
		}
	}
}

func TestTheFirstOfTwinsCommitsAndTheOtherIsKilled(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`tasks:
  - name: t
    steps:
      - name: a
        partitions: 4
        speculate: true
        shell: |
          echo $TAIER_TRY > $TAIER_OUTPUT/try
          trap 'exit 0' TERM
          if [ $TAIER_PARTITION$TAIER_TRY = 31 ]; then sleep 600 & wait; fi
      - {name: z, shuffle: a, shell: cat $TAIER_INPUTS/a/3/try}`)
	n.run("run", "t", "--wait")
	n.Expect("1|killed|its twin finished first; 2|succeeded|",
		`SELECT attempt, outcome, cause FROM report.stage_tasks WHERE partition = '3' ORDER BY 1`)
	n.prints(`\A2\n\z`, "logs", "1", "--step", "z")
}

func TestAWideJobStarvesNoOtherAndHoldsNoSlotItself(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve("--slots", "1")
	n.apply(`tasks:
  - {name: wide, steps: [{name: a, partitions: 100000, shell: mkdir lock && rmdir lock}]}
  - {name: narrow, steps: [{name: a, partitions: 3, retries: 0, shell: mkdir lock && rmdir lock}]}
  - {name: plain, shell: mkdir lock && rmdir lock}`)
	n.run("run", "wide")
	n.Await("t", `SELECT count(*) > 2 FROM report.stage_tasks`)
	n.run("run", "plain", "--wait")
	n.run("run", "narrow", "--wait")
	n.run("kill", "1", "--wait")
	n.Expect("killed", `SELECT status FROM report.jobs WHERE id = 1`)
	n.Expect("0|0", `SELECT count(*), (SELECT count(*) FROM schedule_stage_offer)
		FROM report.stage_tasks WHERE outcome IN ('running', 'failed')`)
}

func TestTimeoutsOfStepsAndOfStagedJobs(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	n.apply(`tasks:
  - {name: step, steps: [{name: a, timeout: 100ms, retries: 1, shell: sleep 600}]}
  - {name: whole, timeout: 1s, steps: [{name: a, partitions: 2, shell: sleep 600}]}`)
	n.refuses("step a failed on partition 0, 2 times: timed out after 100ms", "run", "step", "--wait")
	n.refuses("is failed: timed out after 1s", "run", "whole", "--wait")
	n.Expect("", `SELECT outcome FROM report.stage_tasks WHERE job_id = 2 AND outcome <> 'killed'`)
}

func TestStagesGoOnThroughACrashOfTheDatabaseAndOfTheDaemon(t *testing.T) {
	t.Parallel()
	own, err := pgtest.Start()
	check(t, err)
	t.Cleanup(own.Stop)
	n := newNode(t, own)
	n.serve("--slots", "2")
	n.apply(`tasks:
  - name: t
    on_lost: retry
    steps:
      - {name: a, partitions: 4, retries: 0, shell: '` + note + `; echo x > $TAIER_OUTPUT/x; ` + untilGo + `'}
      - {name: z, shuffle: a, retries: 0, shell: '` + note + `; [ $TAIER_TRY != 1 ] || sleep 600; cat $TAIER_INPUTS/a/*/x'}`)
	n.run("run", "t")
	n.await("ran", 2)
	own.Crash(t)
	n.write("go", "")
	n.await("ran", 5)
	n.kill()
	n.serve()
	n.Await("succeeded|1", `SELECT status, attempts FROM report.jobs`)
	n.ran("a0 a1 a2 a3 z0 z0")
	n.prints(`\Ax\nx\nx\nx\n\z`, "logs", "1", "--step", "z")
}

// stepsOfAnotherUser hand a file on by a narrow edge and by a wide one.
const stepsOfAnotherUser = `tasks:
  - name: t
    run_as: daemon
    workdir: /
    env: {WORD: hello}
    steps:
      - {name: a, retries: 0, shell: 'echo $WORD $(id -un) > $TAIER_OUTPUT/n'}
      - {name: b, after: a, shell: 'cp $TAIER_INPUTS/a/0/n $TAIER_OUTPUT'}
      - {name: z, shuffle: b, shell: 'cat $TAIER_INPUTS/b/*/n; echo $TAIER_OUTPUT'}`

func TestAnOrdinaryUsersDaemonRefusesToRunStepsAsAnotherUser(t *testing.T) {
	t.Parallel()
	n := ordinaryUsersNode(t)
	n.serve()
	n.write("tasks.yaml", stepsOfAnotherUser)
	check(t, os.Chmod(filepath.Join(n.home, "tasks.yaml"), 0o644))
	n.run("apply", "tasks.yaml")
	n.refuses("run_as daemon: to change user, the daemon must run as root, or have CAP_SETUID and CAP_SETGID", "run", "t", "--wait")
}

func TestAnInputThatWillNotLastFailsItsReader(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve()
	for command, want := range map[string]string{
		"cp -r $TAIER_INPUTS/a/0 $TAIER_OUTPUT/d": "d is a link to an input",
		"rm -r $(readlink $TAIER_INPUTS/a/0)":     "the output of step a was removed while it ran",
		"exit 3":                                  "step b failed on partition 0: exit code 3\n", // with nothing that a said
	} {
		n.apply(`tasks: [{name: t, steps: [
  {name: a, shell: echo x | tee $TAIER_OUTPUT/x}, {name: b, after: a, retries: 0, shell: '` + command + `'},
  {name: z, shuffle: b, shell: "true"}]}]`)
		n.refuses(want, "run", "t", "--wait")
	}
}
