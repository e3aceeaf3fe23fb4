//go:build engines

package e2e_test

import (
	"syscall"
	"testing"

	"taierd/internal/testkit/zktest"
)

func TestEngineAReleasedNodeNeverGetsATaskWithANewKey(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2, zktest.Start(t, 1))
	old, next := f.members[0], f.members[1]
	old.binary = buildCommit(t, "../..", releases[0].commit)
	next.binary = mutant(t,
		mutation{"internal/task/spec.go", "type Spec struct {", "type Spec struct {\nLater bool `json:\"later,omitempty\" since:\"1000\"`"},
		mutation{"internal/task/format.go", "NewestFormat Format = ", "NewestFormat Format = 1000 + "})
	old.serve("--lease", "4s")
	next.serve()
	next.apply(`tasks: [{name: a, virtual: true}]`)

	next.write("tasks.yaml", `tasks: [{name: a, virtual: true, later: true}]`)
	const refusal = `task "a" uses later, which an older taierd would misread; first upgrade or stop these nodes: n1`
	next.refuses(refusal, "plan", "tasks.yaml")
	next.refuses(refusal, "apply", "tasks.yaml")

	// Once it is taken for dead the task is accepted, and then it cannot come back.
	old.signal(syscall.SIGSTOP)
	f.Await("n2", `SELECT node FROM schedule_node_session WHERE ended_at IS NULL`)
	next.run("apply", "tasks.yaml")
	old.signal(syscall.SIGCONT)
	old.awaitLog("taken for dead")
	f.Await("t", `SELECT last_value > 3 FROM schedule_node_session_id_seq`) // it has tried twice
	f.Expect("n2", `SELECT node FROM schedule_node_session WHERE ended_at IS NULL`)
	next.run("run", "a", "--wait")
}
