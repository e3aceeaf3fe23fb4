//go:build engines

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"taierd/internal/testkit/pgtest"
)

// followTeamsPage writes the files of docs/teams.md, and runs its commands that make users.
func followTeamsPage(n *node, inside func(string) string) {
	page := shell(n.t, repositoryRoot, "cat docs/teams.md")
	for _, block := range regexp.MustCompile("(?s)```yaml\n# (\\S+)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		check(n.t, os.MkdirAll(filepath.Join(n.home, filepath.Dir(block[1])), 0o755))
		n.write(block[1], block[2])
	}
	for _, line := range regexp.MustCompile(`(?m)^sudo (useradd .*)$`).FindAllStringSubmatch(page, -1) {
		inside("PATH=$PATH:/usr/sbin; " + line[1] + " --base-dir /var/lib") // since /home outlasts the test
	}
}

func TestEngineTheTwoTeamsOfTheDocsAreKeptApart(t *testing.T) {
	t.Parallel()
	n, enter := embedded(t), installPackage(t)
	inside := n.useInstalled(enter, asSystemd(t, enter))
	followTeamsPage(n, inside)
	inside(`cd /etc/taierd; echo hunter2 > password; echo 'secrets: {FIN_PASSWORD: {file: password}}' >> taierd.yaml`)
	n.serve()
	apply := func(path string, flags ...string) []string {
		return append([]string{"apply", filepath.Join(n.home, path)}, flags...)
	}
	n.prints(`"warnings":\[\]`, apply("platform", "--prune", "--source", "platform", "--json")...)
	fin := n.newToken("finance-deploy", "deployer", "--team", "finance", "--expires", "90d")
	web := n.newToken("web-deploy", "deployer", "--team", "web", "--expires", "90d")
	n.run(apply("finance/tasks", "--prune", "--source", "finance", "--token", fin)...)
	n.run(apply("web/tasks", "--prune", "--source", "web", "--token", web)...)
	n.prints("revenue, as fin$", "logs", n.runTask("fin.revenue", "--wait", "--token", fin))
	n.prints("dashboard, as web$", "logs", n.runTask("web.dashboard", "--wait", "--token", web))

	n.write("finance/tasks/code.sh", "echo $$ $PWD; exec sleep 600")
	n.write("finance/tasks/long.yaml", `tasks: [{name: fin.long, secrets: [FIN_PASSWORD], files: [code.sh], shell: . ./code.sh}]`)
	n.run(apply("finance/tasks", "--prune", "--source", "finance", "--token", fin)...)
	long := n.runTask("fin.long")
	var pid, folder string
	pgtest.Eventually(t, func() error {
		_, err := fmt.Sscan(n.run("logs", long), &pid, &folder)
		return err
	})

	for _, keys := range []string{
		"shell: cat /proc/" + pid + "/environ", "shell: cat " + folder + "/code.sh", "shell: cat /etc/taierd/password",
		"shell: cat /var/lib/taierd/admin.token", "steps: [{name: a, shell: ls " + folder + "}]",
		"wait: {file: " + folder + "/code.sh, stable: 0s, timeout: 1s}",
	} {
		n.write("web/tasks/curious.yaml", "tasks: [{name: web.curious, "+keys+"}]")
		n.run(apply("web/tasks", "--source", "web", "--token", web)...)
		if _, err := n.try("run", "web.curious", "--wait"); !strings.Contains(strings.ToLower(fmt.Sprint(err)), "permission denied") {
			t.Errorf("%s: got %v", keys, err)
		}
	}
	n.run("kill", long, "--wait")
}
