package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"taierd/internal/testkit/chrometest"
)

func TestAShadowReleasesEverythingAndRunsNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.serve("--shadow", "--slots", "1")
	n.apply(`defaults: {schedule: "0 13 * * *"}
tasks:
  - {name: a, shell: "touch ran; false"}
  - {name: b, depends: a, steps: [{name: s, partitions: 3, shell: "touch ran"}]}
  - {name: c, depends: b, http: {url: "` + n.url() + `/no/such/route"}}
  - {name: later, schedule: "0 20 * * *", connection: undefined, sql: "SELECT 1"}`)
	n.run("build", "--day", "today")
	n.MoveClock("2027-03-01 13:00")
	n.run("backfill", "a", "--from", "yesterday", "--to", "yesterday", "--wait")
	n.run("run", "later", "--wait")
	n.Await("succeeded|shadow mode: nothing is run|5; waiting|waiting for its scheduled time|1",
		`SELECT status, reason, count(*) FROM report.jobs GROUP BY 1, 2 ORDER BY 1`)
	n.Expect("shadow mode: nothing is run|", `SELECT DISTINCT cause, exit_code FROM report.attempts`)
	if _, err := os.Stat(filepath.Join(n.home, "ran")); err == nil {
		t.Error("a command ran")
	}
	n.prints("^Mode: +shadow", "status")
	n.prints("counts as succeeded: shadow mode", "why", "c@today")
	output, err := n.command("logs", "c@today").CombinedOutput()
	if err != nil || !strings.HasPrefix(string(output), "warning: shadow mode") {
		t.Errorf("logs said %q: %v", output, err)
	}
	b := chrometest.Start(t, n.url())
	b.SignIn(n.token())
	b.Sees("#shadow", "nothing is run")

	// At one job for each poll, these would outlast the wait.
	n.apply(`tasks: {name: often, schedule: "*/5 * * * *", shell: "touch ran"}`)
	n.run("backfill", "often", "--from", "yesterday", "--to", "yesterday")
	n.Await("288", `SELECT count(*) FROM report.jobs WHERE task = 'often' AND kind = 'backfill' AND status = 'succeeded'`)

	n.kill()
	n.refuses("this database is a shadow's", "serve")
	inEarnest := newNode(t, server)
	inEarnest.serve()
	inEarnest.kill()
	inEarnest.refuses("this database is a real cluster's", "serve", "--shadow")
}
