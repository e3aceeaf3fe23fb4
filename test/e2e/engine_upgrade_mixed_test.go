//go:build engines

package e2e_test

// workWithMixedVersions shows that the second node, which is still the release, does
// all of a node's work on the migrated schema, side by side with the upgraded first.
func (u *upgrade) workWithMixedVersions(token string) {
	released := clientOf(u.second, u.releasedProgram, token)
	upgraded := clientOf(u.first, binary, token)
	epoch := u.Text(`SELECT epoch FROM schedule_cluster`)

	// It records the end of a job that it started before the migration.
	released.write("migrated", "")
	u.Await("succeeded|n2|1", `SELECT status, node, attempts FROM report.jobs WHERE task = 'moving_steady'`)
	upgraded.prints(`\Abefore\nafter\n\z`, "logs", "moving_steady@today")

	// It applies, and as master it builds a new day and a backfill.
	released.write("mixed.yaml", mixedTasks)
	released.run("apply", "mixed.yaml")
	released.run("build", "--day", "tomorrow")
	u.Expect("moving_head; moving_middle; moving_tail; on_ice",
		`SELECT task FROM report.jobs WHERE day = '2027-03-05' ORDER BY task`)
	released.run("backfill", "moving_head", "--downstream", "--name", "moving_backfill",
		"--from", "yesterday", "--to", "yesterday")

	// It deals, tells of a failure, and reruns. Each node's result wakes the child on the other.
	const selectChain = `SELECT status, node FROM report.jobs WHERE backfill = 'moving_backfill' ORDER BY task`
	u.Await("failed|n2; upstream_failed|; upstream_failed|", selectChain)
	u.second.awaitLog("moving_head@2027-03-03T13:00 failed")
	u.chat.await("moving_head@2027-03-03T13:00 failed")
	released.write("head-mended", "")
	released.run("rerun", "moving_head@yesterday")
	u.Await("succeeded|n2; succeeded|n1; succeeded|n2", selectChain)
	released.prints(`\Afrom n1\n\z`, "logs", "moving_middle@yesterday")

	// What it applies keeps its meaning on the other node, and what it would misread is refused there.
	const lenient = `tasks: [{name: moving_lenient_late, queue: moving_n1, shell: "false; true"}]`
	released.write("late.yaml", lenient)
	upgraded.refuses("uses a shell with no #! line, which an older taierd would misread; first upgrade or stop these nodes: n2",
		"apply", "late.yaml")
	released.run("apply", "late.yaml")

	// It would hold a team to no limit, and let a narrowed token do anything.
	upgraded.write("teams.yaml", `teams: [{name: fin, owns: ["fin.*"]}]`)
	upgraded.refuses("first upgrade or stop these nodes: n2", "apply", "teams.yaml")
	upgraded.refuses("first upgrade or stop these nodes: n2", "token", "create", "ci", "--role", "operator", "--tasks", "fin.*")
	upgraded.refuses("first upgrade or stop these nodes: n2", "token", "create", "ci", "--role", "operator", "--expires", "1d")

	// It would start jobs in spite of a hold or an override.
	upgraded.refuses("first upgrade or stop these nodes: n2", "hold", "--day", "tomorrow")
	upgraded.refuses("first upgrade or stop these nodes: n2", "queue", "limit", "default", "0")

	// It runs a task and a job that the upgraded node has stored.
	upgraded.write("newer.yaml", newerTasks)
	upgraded.run("apply", "newer.yaml")
	upgraded.run("run", "moving_newer")
	u.Await("succeeded|n2", `SELECT status, node FROM report.jobs WHERE task = 'moving_newer'`)
	u.Await("0", `SELECT count(*) FROM report.builds WHERE status = 'building'`)

	// It was master all the while, so the builds were its own.
	u.Expect("n2", selectMaster)
	u.Expect(epoch, `SELECT epoch FROM schedule_cluster`)
}
