package e2e_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"taierd/internal/api"
	"taierd/internal/task"
	"taierd/internal/zktest"
)

var (
	chaosFaults = flag.Int("faults", len(faults), "how many faults TestChaos plays")
	chaosSeed   = flag.Uint64("seed", 1, "the seed of their order, victims and lengths")
)

const (
	chaosLease = 4 * time.Second
	// The clock starts here, so that a run crosses midnight.
	chaosStart = "2027-03-01 23:59:20"
)

// workload is a diamond on a narrow queue, a task that follows itself, one that
// needs a retry, and one that outlasts a lease. Every command keeps a lock on its
// slot for as long as any of its processes lives, and notes what it sees.
const workload = `
queues: [{name: narrow, limit: 2}]
defaults:
  schedule: "0/2 * * * * ?"
  between: %s
  env: {HOLD: "0.2"}
  shell: |
    me="$TAIER_TASK@$TAIER_SCHEDULED_AT"
    exec 9>> "locks/$me"
    flock -n 9 || echo "doubled $me" >> record
    if [ "$NARROW" ]; then
      exec 7>> locks/first 8>> locks/second
      flock -n 7 || flock -n 8 || echo "overfull $me" >> record
    fi
    echo "start $me" >> record
    sleep $HOLD
    [ "$TAIER_TASK$TAIER_ATTEMPT" != flaky1 ] && echo "end $me" >> record
tasks:
  - {name: source}
  - {name: left, depends: source, queue: narrow, env: {NARROW: 1}}
  - {name: right, depends: source, queue: narrow, env: {NARROW: 1}}
  - {name: middle, depends: source, queue: narrow, env: {NARROW: 1}}
  - {name: join, depends: [left, right, middle]}
  - {name: serial, depends: {task: serial, match: previous}, overlap: wait}
  - {name: flaky, depends: source, retries: 1, retry_delay: 1s}
  - {name: long, env: {HOLD: 7}}
  - {name: edited, shell: "true", schedule: "0 * * * * ?"}
`

// chaos is three nodes and three ZooKeepers under the workload.
type chaos struct {
	*fleet
	random *rand.Rand
	// stranger is a ZooKeeper of no ensemble, where any node wins.
	stranger  zktest.Ensemble
	stopEdits func()
}

func startChaos(t *testing.T, program string, zookeepers, faults int) *chaos {
	c := &chaos{random: rand.New(rand.NewPCG(*chaosSeed, 0)), stranger: zktest.Start(t, 1)}
	c.fleet = newFleet(t, 3, zktest.Start(t, zookeepers), fmt.Sprint("TAIERD_LEASE=", chaosLease), "TAIERD_ADMIN_TOKEN=chaos",
		"TAIERD_TASKS=workload.yaml", "TAIERD_DRAIN_TIMEOUT=1s").from(chaosStart)
	c.watchWriters()
	for _, m := range c.members {
		m.binary = program
	}
	first := c.members[0]
	check(t, os.Mkdir(filepath.Join(first.home, "locks"), 0o700))
	last := time.Time{}.Add(min(5*time.Minute+time.Duration(faults)*20*time.Second, 23*time.Hour))
	first.write("workload.yaml", fmt.Sprintf(workload, "23:59-"+last.Format("15:04")))
	c.serve()
	c.keepEditing()
	c.Await("t", `SELECT count(*) > 0 FROM report.jobs WHERE task = 'join' AND status = 'succeeded'`)
	return c
}

// keepEditing applies an edit through each node, again and again, so that
// whoever takes itself for master always has something to write.
func (c *chaos) keepEditing() {
	files := task.Load(filepath.Join(c.members[0].home, "workload.yaml"))
	check(c.t, files.Err())
	done := make(chan struct{})
	var editors sync.WaitGroup
	for _, m := range c.members {
		edited := files.Tasks[len(files.Tasks)-1]
		editors.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(400 * time.Millisecond):
				}
				edited.Priority++
				body, _ := json.Marshal(task.Set{Tasks: []task.Task{edited}})
				_, _ = m.send("chaos", "POST", api.Prefix+"/apply", string(body)) // it may be down
			}
		})
	}
	c.stopEdits = sync.OnceFunc(func() { close(done); editors.Wait() })
	c.t.Cleanup(c.stopEdits)
}

func TestChaos(t *testing.T) {
	t.Log("seed", *chaosSeed)
	c := startChaos(t, binary, 3, *chaosFaults)
	began := time.Now()
	var deck []string // every kind once, before any comes again
	for i := range *chaosFaults {
		if len(deck) == 0 {
			deck = slices.Sorted(maps.Keys(faults))
			c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		t.Logf("fault %d: %s", i+1, deck[0])
		c.play(deck[0])
		if deck = deck[1:]; c.violations() != nil {
			break
		}
	}
	for _, violation := range c.finish() {
		t.Error(violation)
	}
	t.Logf("seed %d, %s: %s", *chaosSeed, time.Since(began).Round(time.Second), c.Text(`
		SELECT epoch || ' masters; jobs: ' || (
			SELECT string_agg(count || ' ' || status, ', ') FROM (SELECT status, count(*) FROM report.jobs WHERE ended_at IS NOT NULL GROUP BY 1) j
		) || '; attempts: ' || (
			SELECT string_agg(count || ' ' || outcome, ', ') FROM (SELECT outcome, count(*) FROM report.attempts GROUP BY 1) a
		) FROM schedule_cluster`))
}

// TestChaosCatchesAMissingGuard builds the product without one of its guards.
// It runs alone, as TestChaos does: its leases are too short to share the machine.
func TestChaosCatchesAMissingGuard(t *testing.T) {
	for name, m := range map[string]struct{ file, guard, without, fault, violation string }{
		"the fence":         {"internal/store/fence.go", "current != epoch", "false", "split the election", "a replaced master wrote"},
		"the lease's limit": {"internal/daemon/lease.go", "sent.Add(lease - lease/8)", "clock.Forever", "freeze a node past its lease", "doubled"},
	} {
		t.Run(name, func(t *testing.T) {
			const tries = 20
			c := startChaos(t, mutant(t, m.file, m.guard, m.without), 1, tries)
			for i := 0; !strings.Contains(fmt.Sprint(c.violations()), m.violation); i++ {
				if c.play(m.fault); i == tries {
					t.Fatalf("after %d faults the checker has found %v", tries, c.violations())
				}
			}
			t.Log(c.violations()[0])
		})
	}
}

func mutant(t *testing.T, file, old, replacement string) (program string) {
	file, err := filepath.Abs("../../" + file)
	check(t, err)
	source, err := os.ReadFile(file)
	check(t, err)
	if strings.Count(string(source), old) != 1 {
		t.Fatalf("%s must hold %q once", file, old)
	}
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/mutant.go", []byte(strings.Replace(string(source), old, replacement, 1)), 0o600))
	check(t, os.WriteFile(dir+"/overlay.json", fmt.Appendf(nil, `{"Replace": {%q: %q}}`, file, dir+"/mutant.go"), 0o600))
	check(t, build(dir+"/taierd", false, "-overlay", dir+"/overlay.json"))
	return dir + "/taierd"
}
