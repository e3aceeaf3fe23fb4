//go:build engines

package e2e_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"testing"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/zktest"
	"taierd/migrations"
)

// releases lists every release. Add a line for each new one.
var releases = []pastRelease{
	{commit: "870e0370a1686f8063992d07b7a3a938f848f3ca", schema: 4},
}

type pastRelease struct {
	commit string
	schema int
}

// TestEngineUpgradeFromEachRelease holds the promise that what a release stored opens, whole, in this
// code, and that a released node keeps working while the others are upgraded.
func TestEngineUpgradeFromEachRelease(t *testing.T) {
	t.Parallel()
	for _, from := range releases {
		t.Run(from.commit[:7], func(t *testing.T) {
			t.Parallel()
			u := startReleasedCluster(t, from)
			u.fill()
			credentials := u.makeCredentials()
			u.startMovingWork()
			u.expectFillIsComplete()
			credentials.expectAccepted(u.first)
			before := u.takeSnapshot()

			u.upgradeNode(u.first, u.second)
			u.expectCurrentSchema()
			before.expectUnchanged(u.first, u.second)
			credentials.expectAccepted(u.first, u.second)
			u.workWithMixedVersions(credentials.admin)

			versions := u.Text(selectVersions)
			u.upgradeNode(u.second, u.first, "--tasks", "tasks")
			u.Expect(versions, selectVersions) // an upgrade alone edits nothing
			u.expectFirstDefaultsAreKept(credentials.admin)
			before.expectUnchanged(u.first, u.second)
			credentials.expectAccepted(u.first, u.second)

			u.finishWork()
			u.useReleasedClient(credentials.admin)
			u.expectApplyBringsNewDefaults(credentials.admin)
			u.expectNoStatementFailed()
		})
	}
}

// upgrade is a cluster of two nodes that start out as a release, and the services that its tasks call.
type upgrade struct {
	*fleet
	// first is upgraded before second.
	first, second   *member
	releasedProgram string
	warehouse       *pgtest.Database
	spark           *standInSparkMaster
	// service takes the requests of http bodies. The other two are alert channels.
	service, chat, pager *inbox
	vendor               string // the URL of one that redirects
	// finishedInFill counts the lines that the file "finished" had when the fill ended.
	finishedInFill int
}

func startReleasedCluster(t *testing.T, from pastRelease) *upgrade {
	u := &upgrade{
		releasedProgram: buildCommit(t, "../..", from.commit),
		warehouse:       server.Database(t),
		spark:           newStandInSparkMaster(t),
		service:         webInbox(t),
		vendor:          vendor(t),
		chat:            webInbox(t),
		pager:           webInbox(t),
	}
	u.fleet = newFleet(t, 2, zktest.Start(t, 1),
		// No node may be taken for dead, however busy the machine is.
		"TAIERD_LEASE=10m", "TAIERD_SESSION_TIMEOUT=2m",
		// A node that stops hands its running jobs back at once.
		"TAIERD_DRAIN_TIMEOUT=0s",
		"TAIERD_LOG_KEEP_KIB=1", "TAIERD_KEEP_JOBS=1", "TAIERD_OUTAGE_DAYS=0", "TAIERD_CLUSTER_ALERTS=chat",
		fmt.Sprintf("TAIERD_CHANNELS={chat: {type: webhook, url: %q}, moving_pager: {type: webhook, url: %q}}",
			u.chat.url, u.pager.url),
		fmt.Sprintf("TAIERD_CONNECTIONS={warehouse: {url: %q}, spark: {master: 'spark://127.0.0.1:1', rest: %q}}",
			u.warehouse.URL, u.spark.url),
	)
	u.first, u.second = u.members[0], u.members[1]
	for _, m := range u.members {
		m.binary = u.releasedProgram
		// Each node has a queue of its own, so that a task can choose which version runs it.
		m.env = append(m.env, "TAIERD_QUEUES=default,closed,moving,moving_"+m.name)
	}
	u.from("2027-03-01 12:00")
	u.Expect(fmt.Sprint(from.schema), `SELECT version FROM schema_migrations`)

	// The first is master, so that each of the two upgrades moves the master.
	u.first.serve()
	u.master(u.first)
	u.second.serve()
	return u
}

// upgradeNode restarts a node with the current code, as docs/cluster.md says to.
func (u *upgrade) upgradeNode(m, other *member, args ...string) {
	u.t.Helper()
	m.signal(syscall.SIGTERM)
	check(u.t, m.wait())
	u.master(other)
	u.awaitRunningOn(other, "moving_shell", "moving_spark")

	m.binary = binary
	m.serve(args...)
	pgtest.Eventually(u.t, m.ready)
}

func (u *upgrade) awaitRunningOn(m *member, tasks ...string) {
	u.t.Helper()
	for _, task := range tasks {
		u.Await("running|"+m.name, `SELECT status, node FROM report.jobs WHERE task = $1`, task)
	}
}

func (u *upgrade) expectCurrentSchema() {
	u.t.Helper()
	files, err := fs.Glob(migrations.Files, "*.up.sql")
	check(u.t, err)
	u.Expect(fmt.Sprint(len(files), "|f"), `SELECT version, dirty FROM schema_migrations`)
	u.Expect("", `
		SELECT task, reason FROM report.jobs
		WHERE reason_code IS NULL AND reason IS NOT NULL AND ended_at IS NOT NULL AND task NOT LIKE 'moving%'`)
}

// clientOf returns a node's command line, run by a program and signed with a token.
func clientOf(m *member, program, token string) *node {
	client := *m.node
	client.binary = program
	client.env = append(slices.Clone(m.env), "TAIERD_TOKEN="+token)
	return &client
}

// expectText is for pgtest.Eventually, which wants an error.
func expectText(got, want string) error {
	if got != want {
		return fmt.Errorf("got %q, want %q", got, want)
	}
	return nil
}

// expectNoStatementFailed finds SQL that does not fit the schema in the loops that only log an error and try again.
func (u *upgrade) expectNoStatementFailed() {
	u.t.Helper()
	// PostgreSQL's classes of error for a changed result type, bad data, a broken constraint and an unknown name.
	classes := []string{"0A", "22", "23", "42"}
	for _, m := range u.members {
		for line := range strings.Lines(m.log()) {
			_, code, found := strings.Cut(line, "SQLSTATE ")
			if found && slices.Contains(classes, code[:2]) {
				u.t.Errorf("%s logged: %s", m.name, line)
			}
		}
	}
}
