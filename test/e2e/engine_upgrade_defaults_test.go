//go:build engines

package e2e_test

import "strings"

const selectVersions = `SELECT task, max(version) FROM report.task_versions GROUP BY task ORDER BY task`

// expectFirstDefaultsAreKept runs on an upgraded node the tasks that lean on the first release's defaults.
func (u *upgrade) expectFirstDefaultsAreKept(token string) {
	client := clientOf(u.first, binary, token)
	for _, name := range []string{"shell", "sql", "steps", "late"} {
		client.run("run", "moving_lenient_"+name, "--wait")
	}
	client.prints(`^GET .*\?dept=R%26D&day=20270304\n303`, "logs", client.runTask("moving_lenient_http", "--wait"))

	// Each says so in its own words, so its export applies as it is.
	client.write("exported.yaml", client.run("export", "moving_lenient_s?e*", "moving_lenient_http"))
	client.prints(`0 to change`, "plan", "exported.yaml")
}

func (u *upgrade) expectApplyBringsNewDefaults(token string) {
	client := clientOf(u.first, binary, token)
	client.refuses("${dya} is no parameter", "plan", "tasks/lenient.yaml")
	client.write("tasks/lenient.yaml", strings.ReplaceAll(client.read("tasks/lenient.yaml"), "${dya}", "${day}"))
	for _, change := range []string{
		`- #!/bin/sh$`, `background: kill -> \(none\)`, `autocommit: true -> \(none\)`, `http.follow_redirects: true -> \(none\)`,
		`overlap: allow -> wait`, `on_lost: retry -> fail`, `steps.script.retries: 3 -> 0`, `check_inputs: false -> \(none\)`,
	} {
		client.prints(change, "plan", "tasks/lenient.yaml")
	}
	client.run("apply", "tasks/lenient.yaml")
	for _, name := range []string{"shell", "sql", "http", "steps"} {
		client.refuses("is failed", "run", "moving_lenient_"+name, "--wait")
	}
	// A rollback brings back the old behaviour with the old version.
	client.run("rollback", "moving_lenient_shell", "1")
	client.run("run", "moving_lenient_shell", "--wait")
}
