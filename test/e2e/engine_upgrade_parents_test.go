//go:build engines

package e2e_test

import (
	"syscall"
	"testing"

	"taierd/internal/testkit/pgtest"
)

// The first release let a child pass a parent that had no job.
func TestEngineUpgradeBlocksNoChildThatPassedTheNightBefore(t *testing.T) {
	t.Parallel()
	u := startReleasedCluster(t, releases[0])
	u.first.apply(`defaults: {shell: "true"}
tasks:
  - {name: rates, schedule: "0 0 1 * *"}
  - {name: prices, schedule: "0 13 * * *", depends: rates}
  - {name: stock, schedule: "0 0 1 * *"}
  - {name: later, schedule: "0 13 * * *", start: 2027-03-02, depends: stock}`)
	u.first.run("build", "--day", "today")
	u.MoveClock("2027-03-01 13:00")
	u.Await("prices|succeeded", `SELECT task, status FROM report.jobs`)
	u.first.run("build", "--day", "tomorrow")

	for _, m := range u.members {
		m.signal(syscall.SIGTERM)
		check(t, m.wait())
	}
	u.first.binary = binary
	u.first.serve()
	pgtest.Eventually(t, u.first.ready)
	u.MoveClock("2027-03-02 13:00")
	u.Await("prices|succeeded|; later|upstream_failed|parent_missing; prices|succeeded|",
		`SELECT task, status, reason_code FROM report.jobs ORDER BY day, task`)
	u.Expect("", `SELECT task FROM report.stale`)
	u.expectNoStatementFailed()
}
