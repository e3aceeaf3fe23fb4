//go:build engines

package e2e_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

func TestEngineFiveGigabytesOfOutput(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.binary = release // the race detector multiplies memory
	n.serve("--lease", "1s")
	n.apply(`tasks:
  - name: flood
    shell: |
      echo $PPID > supervisor
      printf 'head\0\377\n'
      head -c 50000000 /dev/zero | tr '\0' x
      for i in $(seq 10); do dd if=/dev/zero bs=1MB count=500 status=none; echo $i >> tenths; done
      printf '\ntail \350\256\0 end\n'
      ` + untilGo + `; exit 9`)
	n.run("run", "flood")
	supervisor, err := strconv.Atoi(n.await("supervisor", 1)[0])
	check(t, err)
	n.Await("t", `SELECT lease_until - interval '1s' > (SELECT started_at FROM schedule_node_session) + interval '1s'
		FROM schedule_node_session`)
	for i := range 10 { // on a busy machine, the whole may outlast one wait
		n.await("tenths", i+1)
	}
	n.write("go", "")
	n.Await("failed|exit code 9; last output: tail \uFFFD\uFFFD end", `SELECT status, reason FROM report.jobs`)
	if peak := peakMiB(t, n.daemon.Process.Pid) + peakMiB(t, n.workers()[0]) + peakMiB(t, supervisor); peak > 400 {
		t.Errorf("memory peaked at %.0f MiB", peak)
	}
	const keep, head, tail = 8 << 20, "head\x00\xff\n", "\ntail \xe8\xae\x00 end\n"
	want := head + strings.Repeat("x", keep-len(head)) +
		fmt.Sprintf("\n[taierd: %d bytes left out]\n", int64(len(head)+len(tail))+5_050_000_000-2*keep) +
		strings.Repeat("\x00", keep-len(tail)) + tail
	if got := n.run("logs", "flood@2027-03-01"); got != want {
		t.Errorf("the log has %d bytes, want %d", len(got), len(want))
	}
}
