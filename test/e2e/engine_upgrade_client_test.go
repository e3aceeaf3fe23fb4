//go:build engines

package e2e_test

import "strings"

// useReleasedClient gives the usual commands to an upgraded node, as a laptop with the old program would.
func (u *upgrade) useReleasedClient(token string) {
	client := clientOf(u.first, u.releasedProgram, token)
	client.write("laptop.yaml", `
tasks:
  - {name: laptop, schedule: "0 23 * * *", deadline: 30m, shell: "echo hello from $TAIER_DAY"}
  - {name: endless, shell: "sleep 600"}`)
	for _, c := range []struct{ command, want string }{
		{"status", `(?s)n1.*n2`},
		{"tasks", `^on_ice .*\(frozen\)`},
		{"versions extract", `^3 .*commit-three`},
		{"diff extract 1 2", `(?s)version one.*version two`},
		{"export extract --version 1", `version one`},
		{"jobs --day 2027-03-04 --status skipped", `missed`},
		{"job split@2027-03-04", `merge`},
		{"partitions split@2027-03-04 --outcome failed", `west`},
		{"logs flaky@2027-03-04 --attempt 1", `\Aattempt 1\n\z`},
		{"why below_purged@2027-03-04", `which has been purged`},
		{"backfills", `^killed +killed`},
		{"report on_time --csv", `^2027-03-01,ana,2,1,1,`},
		{"token list", `^vic +viewer`},
		{"console", `^http://.*#`},
		{"purge --dry-run --json", `"keep"`},
		{"alert test chat", `took the test alert`},

		{"plan laptop.yaml", `^Tasks: 2 to add`},
		{"apply laptop.yaml", `^Tasks: 2 added`},
		{"build --day today", `2027-03-05`},
		{"forecast", `laptop@2027-03-05T23:00`},
		{"mark-success laptop@today", `1 job marked successful`},
		{"backfill laptop --from yesterday --to yesterday --wait", `^Started backfill`},
		{"rerun laptop@yesterday --wait", `1 job`},
		{"logs laptop@yesterday --attempt 2", `\Ahello from 2027-03-04\n\z`},
		{"run endless", `endless .* manual`},
		{"kill endless@today", `1 job`},
		{"run gate --wait", `succeeded`},
		{"freeze laptop", `^laptop is now frozen`},
		{"unfreeze laptop", `^laptop is now unfrozen`},
		{"rollback extract 1", `^changed extract`},
	} {
		client.prints(c.want, strings.Fields(c.command)...)
	}
	u.Await("killed", `SELECT status FROM report.jobs WHERE task = 'endless'`)
}
