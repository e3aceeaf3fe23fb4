//go:build engines

package e2e_test

import (
	"crypto/md5"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/podmantest"
)

const theKey = "hunter2-$(HOME)-$$-hunter2"

// nodeWithEngine returns a node whose containers see its home as /home. more is other connections.
func nodeWithEngine(t *testing.T, engine *podmantest.Engine, more ...string) *node {
	n := newNode(t, server)
	check(t, os.Chmod(n.home, 0o777))
	own := fmt.Sprintf(`containers: {engine: "unix://%s", mounts: ["%s:/home"]}`, engine.Socket, n.home)
	n.useConnections(append(more, own)...)
	return n
}

func awaitContainers(t *testing.T, engine *podmantest.Engine, count int) (names []string) {
	t.Helper()
	pgtest.Eventually(t, func() error {
		if names = engine.Containers(); len(names) != count {
			return fmt.Errorf("the containers are %v", names)
		}
		return nil
	})
	return names
}

func importShells(engine *podmantest.Engine) {
	engine.Import("localhost/bash:1", func(t testing.TB, root string) {
		podmantest.AddBusybox(t, root)
		podmantest.AddProgram(t, root, "/bin/bash", "/bin/bash")
	}, "USER 1000", `ENTRYPOINT ["/bin/false"]`)
	engine.Import("localhost/bare:1", func(t testing.TB, root string) { podmantest.AddProgram(t, root, "/bin/busybox", "/busybox") })
}

// bodiesInImages run alike on an engine and on Kubernetes.
const bodiesInImages = `defaults: {image: "localhost/busybox:1"}
tasks:
  - name: whole
    image: localhost/bash:1
    files: [../project]
    secrets: [KEY]
    params: {day: "$[yyyy-MM-dd]"}
    results: [rows, note]
    shell: |
      cd ../project
      ./count.sh ${day}
      echo changed > data/rows.csv; mkdir target
      echo "$KEY" >&2; echo "${#KEY} $(id -u) $$" | cut -d' ' -f1,2
      printf 'rows=3\nnote=a $(b) $$\n' > $TAIER_RESULTS
      printf 'no end'
  - {name: child, image: "", depends: whole, vars: {NOTE: {from: whole, result: note}}, shell: 'echo "$NOTE"'}
  - {name: bare, image: "localhost/bare:1", secrets: [KEY], command: [/busybox, test, "${KEY}", "=", "hunter2-$(HOME)-$$-hunter2"]}
  - {name: interpreter, shell: "#!/bin/awk -f\nBEGIN { print \"awk\"; exit 3 }"}
  - {name: skip, skip_on_exit_code: [99], shell: exit 99}
  - {name: killed, shell: 'kill -9 $$'}
  - {name: no_result, results: [rows], shell: 'true'}
  - name: steps
    steps:
      - {name: each, partitions: [a, b], shell: 'echo $TAIER_PARTITION'}
      - {name: last, shuffle: each, command: [echo, "${TAIER_STEP}"]}
`

func (n *node) expectBodiesInImages() {
	t := n.t
	check(t, os.MkdirAll(filepath.Join(n.home, "repo/tasks"), 0o755))
	check(t, os.MkdirAll(filepath.Join(n.home, "repo/project/data"), 0o755))
	n.write("repo/project/data/rows.csv", "a\nb\nc\n")
	n.write("repo/project/count.sh", "#!/bin/sh\necho \"$1: $(wc -l < data/rows.csv) $(md5sum < data/noise | cut -c1-8)\"\n")
	check(t, os.Chmod(filepath.Join(n.home, "repo/project/count.sh"), 0o755))
	noise := make([]byte, 2_500_000) // too much for one Secret
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	n.write("repo/project/data/noise", string(noise))
	n.write("repo/tasks/all.yaml", bodiesInImages)
	n.run("apply", "repo/tasks")

	n.run("run", "whole", "--downstream", "--wait")
	n.prints(fmt.Sprintf(`^2027-03-01: 3 %.4x$`, md5.Sum(noise)), "logs", "1")
	n.prints(`^\*\*\*$`, "logs", "1")
	n.prints(fmt.Sprintf(`(?s)^%d 1000$.*no end`, len(theKey)), "logs", "1")
	n.prints(`\Aa \$\(b\) \$\$\n\z`, "logs", "2")
	for _, name := range []string{"bare", "interpreter", "skip", "killed", "no_result", "steps"} {
		n.run("run", name)
	}
	n.Await("bare|succeeded|0|; interpreter|failed|3|exit code 3; last output: awk; "+
		"killed|failed|137|exit code 137: it was killed by SIGKILL; "+
		"no_result|failed||its result rows is missing: it wrote no line rows=VALUE to $TAIER_RESULTS; "+
		"skip|skipped|99|; steps|succeeded||",
		`SELECT task, status, exit_code, CASE WHEN status = 'failed' THEN replace(reason, '; last output: Killed', '') END
		 FROM report.jobs WHERE id > 2 ORDER BY 1`)
	n.prints(`^last$`, "logs", "8", "--step", "last")

	n.prints(`"results":\{"note":"a \$\(b\) \$\$","rows":"3"\}`, "try", "repo/tasks", "--task", "whole", "--json")
	n.prints(`^last/0 \| last$`, "try", "repo/tasks", "--task", "steps")
	n.refuses("exit status 3", "try", "repo/tasks", "--task", "interpreter")
}

func TestEngineContainersRunBodies(t *testing.T) {
	t.Parallel()
	engine := podmantest.Start(t)
	importShells(engine)
	n := nodeWithEngine(t, engine)
	n.serve()
	n.expectBodiesInImages()
	if left := engine.Containers(); len(left) > 0 {
		t.Errorf("these containers are left, with their secrets: %v", left)
	}
	n.Await("0", `SELECT count(*) FROM schedule_submission`)
}

func TestEngineAScriptInAContainerIsGreenOnlyIfAllOfItRan(t *testing.T) {
	t.Parallel()
	engine := podmantest.Start(t)
	importShells(engine)
	engine.Import("localhost/dash:1", func(t testing.TB, root string) { podmantest.AddProgram(t, root, "/bin/dash", "/bin/sh") })
	n := nodeWithEngine(t, engine)
	n.serve()
	// Bash loses a signal that reaches its child between the fork and the exec, so a helper is killed only once it is up.
	const startHelper = `sh -c ': >/home/up; exec sleep 600' & until [ -e /home/up ]; do :; done; rm /home/up; `
	scripts := []struct{ script, want string }{
		{`false; echo went on`, "exit code 1"},
		{`false | cat`, "exit code 1"},
		{`cd /nowhere && echo went on`, "nowhere"},
		{`(exit 6) && echo went on`, "exit code 6"},
		{`! echo found bad rows`, "exit code 1"},
		{"n=0\nx=$((10 / n))\necho went on", "exit code"},
		{`(sleep 0.3; exit 4) &`, "exit code 4"},
		{`(sleep 0.3; exit 4) & exit 0`, "exit code 4"},
		{`sleep 600 & exit 7`, "exit code 7"},
		{`sh -c 'sleep 600 &'`, "left work in the background"},
		{"#!/bin/sh\nsleep 600 &", "left work in the background"},
		{`(exit 5) & sleep 0.3; wait; echo went on`, "exit code 5"},
		{startHelper + `kill $!`, ""},
		{startHelper + `trap "kill $!" EXIT`, ""},
		{`exec > >(cat); echo through a helper`, ""},
		{`(sleep 1.5; echo late >> /home/late) & exit 0`, ""},
	}
	for _, image := range []string{"bash", "busybox"} {
		for _, c := range scripts {
			n.apply(fmt.Sprintf(`tasks: [{name: a, image: "localhost/%s:1", shell: %q}]`, image, c.script))
			if c.want == "" {
				n.run("run", "a", "--wait")
			} else {
				n.refuses(c.want, "run", "a", "--wait")
			}
		}
		if late := n.read("late"); late != "late\n" {
			t.Errorf("%s: the work in the background wrote %q", image, late)
		}
		check(t, os.Remove(filepath.Join(n.home, "late")))
	}

	n.apply(`tasks:
  - {name: helper, image: "localhost/busybox:1", background: kill, shell: 'sleep 600 &'}
  - {name: dash, image: "localhost/dash:1", shell: echo}
  - {name: named, image: "localhost/dash:1", shell: "#!/bin/sh\necho"}
  - {name: no_shell, image: "localhost/bare:1", shell: echo}
  - {name: no_program, image: "localhost/bare:1", command: [/nothing]}`)
	n.run("run", "helper", "--wait")
	n.run("run", "named", "--wait")
	if exec.Command("/bin/dash", "-c", "set -o pipefail").Run() != nil { // a newer dash has it
		n.refuses("its sh has no pipefail; start the script with a #! line", "run", "dash", "--wait")
	}
	n.refuses("it could not start: its image has no /bin/sh; write command", "run", "no_shell", "--wait")
	n.refuses("it could not start: ", "run", "no_program", "--wait")
	awaitContainers(t, engine, 0)
}

func TestEngineContainersAreLimitedAndStopped(t *testing.T) {
	t.Parallel()
	engine := podmantest.Start(t)
	n := nodeWithEngine(t, engine, fmt.Sprintf(`plain: {engine: "unix://%s"}`, engine.Socket))
	n.serve()
	n.apply(`defaults: {image: "localhost/busybox:1"}
tasks:
  - {name: limited, runs_on: plain, resources: {memory: 64M, cpu: 0.5}, shell: 'trap "echo bye; exit 0" TERM; echo up; sleep 600 & wait $!'}
  - {name: deaf, timeout: 3s, command: [sleep, "600"]}
  - {name: greedy, resources: {memory: 16M}, command: [tail, /dev/zero]}`)
	n.run("run", "limited")
	n.Await("1", `SELECT count(*) FROM schedule_job_log`)
	const format = "{{.HostConfig.Memory}} {{.HostConfig.NanoCpus}} {{.HostConfig.Privileged}} {{.HostConfig.SecurityOpt}} {{len .Mounts}}"
	if got := engine.Run("inspect", "--format", format, engine.Containers()[0]); got != "67108864 500000000 false [no-new-privileges] 0" {
		t.Errorf("the container has %s", got)
	}
	n.run("kill", "1")
	n.Await("killed", `SELECT status FROM report.jobs`)
	n.prints(`\Aup\n(?s:.*)bye\n`, "logs", "1")
	n.refuses("timed out after 3s", "run", "deaf", "--wait")
	n.refuses("exit code 137: it ", "run", "greedy", "--wait")
	if left := engine.Containers(); len(left) > 0 {
		t.Errorf("these containers outlived their jobs: %v", left)
	}
}

func TestEngineImagesArePulledOrTheJobSaysWhyNot(t *testing.T) {
	t.Parallel()
	engine := podmantest.Start(t)
	registry := engine.StartRegistry("../../.tools/docker-registry/docker-registry", "ann", theKey)
	push := func(version, name string) {
		engine.Import("localhost/next:1", podmantest.AddBusybox, "ENV VERSION="+version)
		registry.Push("localhost/next:1", name)
		engine.Run("rmi", "localhost/next:1")
	}
	socket := fmt.Sprintf(`engine: "unix://%s"`, engine.Socket)
	n := nodeWithEngine(t, engine,
		fmt.Sprintf(`signed_in: {%s, registry: %q, registry_user: ann, password_secret: KEY}`, socket, registry.Address),
		fmt.Sprintf(`elsewhere: {%s, registry: localhost, registry_user: ann, password_secret: KEY}`, socket),
		fmt.Sprintf(`offline: {%s, pull: never}`, socket), `gone: {engine: "unix://`+engine.Socket+`.gone"}`)
	n.serve()
	n.apply(strings.ReplaceAll(`defaults: {runs_on: signed_in, shell: echo $VERSION}
tasks:
  - {name: pinned, image: "HOST/app:1"}
  - {name: latest, image: "HOST/app"}
  - {name: missing, image: "HOST/app:2"}
  - {name: stranger, image: "HOST/app:1", runs_on: elsewhere}
  - {name: offline, image: "HOST/app:1", runs_on: offline}
  - {name: gone, image: "HOST/app:1", runs_on: gone}`, "HOST", registry.Address))
	push("one", "app:1")
	push("one", "app:latest")
	n.refuses("could not be pulled: ", "run", "stranger", "--wait")
	n.refuses("is not on this node, and its connection has pull: never", "run", "offline", "--wait")
	n.refuses("app:2 could not be pulled: ", "run", "missing", "--wait")
	n.refuses("it could not start: the container engine at "+engine.Socket+".gone cannot be reached", "run", "gone", "--wait")
	n.prints(`\Aone\n`, "logs", n.runTask("pinned", "--wait"))
	n.prints(`\Aone\n`, "logs", n.runTask("latest", "--wait"))

	push("two", "app:latest")
	n.prints(`\Atwo\n`, "logs", n.runTask("latest", "--wait"))
}

// heldContainer runs until the test writes go. It fails if another attempt is alive.
const heldContainer = `tasks:
  - name: a
    image: localhost/busybox:1
    on_lost: retry
    shell: cd /home; exec 9> lock; flock -n 9; echo one; echo started >> ran; ` + untilGo + `; echo two`

func TestEngineAContainerOutlivesTheDaemonAndTheEngine(t *testing.T) {
	t.Parallel()
	engine := podmantest.Start(t)
	n := nodeWithEngine(t, engine)
	n.serve()
	n.apply(heldContainer)
	n.run("run", "a")
	n.await("ran", 1)
	n.run("restart", "n1", "--wait")
	n.killDaemon()
	n.serve()
	engine.KillService()
	n.Await("t", `SELECT reason LIKE 'the container engine at % cannot be reached%' FROM report.jobs`)
	engine.StartService()
	n.Await("running|", `SELECT status, reason FROM report.jobs`)
	n.write("go", "")
	n.Await("succeeded|1", `SELECT status, attempts FROM report.jobs`)
	n.prints(`\Aone\ntwo\n\z`, "logs", "1")
}

func TestEngineAbandonedContainersAreRemoved(t *testing.T) {
	t.Parallel()
	engine := podmantest.Start(t)
	n := nodeWithEngine(t, engine)
	n.serve("--lease", "4s")
	n.apply(heldContainer)
	n.run("run", "a")
	n.await("ran", 1)
	label := engine.Run("inspect", "--format", `{{index .Config.Labels "taierd.cluster"}}`, engine.Containers()[0])

	n.killWorkers() // the daemon removes it
	n.await("ran", 2)
	n.kill() // the next start does
	awaitContainers(t, engine, 1)
	n.serve("--lease", "4s")
	n.await("ran", 3)
	n.killDaemon() // the worker does, before the lease runs out
	awaitContainers(t, engine, 0)

	engine.Run("create", "--name", "stray", "--label", "taierd.cluster="+label, "--label", "taierd.name=stray", podmantest.Busybox, "true")
	engine.Run("create", "--name", "another", "--label", "taierd.cluster=x", "--label", "taierd.name=another", podmantest.Busybox, "true")
	n.write("go", "")
	n.serve()
	n.Await("lost; lost; lost; succeeded", `SELECT outcome FROM report.attempts ORDER BY attempt`)
	if left := awaitContainers(t, engine, 1); left[0] != "another" {
		t.Errorf("%s is left", left[0])
	}
}
