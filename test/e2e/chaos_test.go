package e2e_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/podmantest"
	"taierd/internal/testkit/zktest"
)

var (
	chaosFaults = flag.Int("faults", 0, "how many faults a chaos test plays; the default is each once")
	chaosSeed   = flag.Uint64("seed", 1, "the seed of their order, victims and lengths")
)

const (
	chaosLease = 4 * time.Second
	// The clock starts here, so that a run crosses midnight.
	chaosStart = "2027-03-01 23:59:20"
)

// workload is a diamond on a narrow queue, a task that follows itself, one that
// needs a retry, one that outlasts a lease, and one that ticks each second. One more waits for an event and a script,
// as does the head of a pipeline that runs are made of. Every command and every check keeps a lock on its
// slot for as long as any of its processes lives, and notes what it sees.
const workload = `
queues: [{name: narrow, limit: 2}]
defaults:
  schedule: "0/2 * * * * ?"
  between: %s
  overlap: allow # or long would fall ever further behind
  on_lost: retry # the checker expects every job to succeed in the end
  env: {HOLD: "0.2"}
  shell: |
    me="$TAIER_TASK@$TAIER_SCHEDULED_AT"
    exec 9>> "locks/$me"
    flock -n 9 || echo "doubled $me" >> record
    if [ "${NARROW-}" ]; then
      exec 7>> locks/first 8>> locks/second
      flock -n 7 || flock -n 8 || echo "overfull $me" >> record
    fi
    if [ "${SENT-}" ]; then
      [ "$SENT" = "$TAIER_SCHEDULED_AT" ] || echo "eventless $me" >> record
      [ -e "notes/held-$me" ] || echo "premature $me" >> record
    fi
    if [ "${PARENT-}" ]; then
      read -r published < "notes/published-$PARENT@$TAIER_SCHEDULED_AT"
      [ "${HEAD-} ${TAIL-}" = "$published $published" ] || echo "misinformed $me" >> record
    fi
    echo "start $me" >> record
    echo "head=$me#$TAIER_ATTEMPT" >> "${TAIER_RESULTS-/dev/null}"
    sleep $HOLD
    if [ "${TAIER_RESULTS-}" ]; then
      echo "tail=$me#$TAIER_ATTEMPT" >> "$TAIER_RESULTS"
      echo "$me#$TAIER_ATTEMPT" > "notes/published-$me"
    fi
    [ "$TAIER_TASK$TAIER_ATTEMPT" != flaky1 ] && echo "end $me" >> record
tasks:
  - {name: source, results: [head, tail]}
  - name: left
    depends: source
    queue: narrow
    env: {NARROW: 1, PARENT: source}
    vars: {HEAD: {from: source, result: head}, TAIL: {from: source, result: tail}}
  - {name: right, depends: source, queue: narrow, env: {NARROW: 1}}
  - {name: middle, depends: source, queue: narrow, env: {NARROW: 1}}
  - {name: join, depends: [left, right, middle]}
  - {name: serial, depends: {task: serial, match: previous}, overlap: wait}
  - {name: flaky, depends: source, retries: 1, retry_delay: 1s}
  - {name: long, env: {HOLD: 7}}
  - name: sensing
    schedule: "0/4 * * * * ?"
    vars: {SENT: {default: nothing}}
    wait: &conditions
      - {event: landed, key: "${TAIER_SCHEDULED_AT}"}
      - every: 1s
        shell: | # it holds from its second check on, and is slow, so that faults meet checks that are under way
          me="$TAIER_TASK@$TAIER_SCHEDULED_AT"
          exec 9>> "locks/check-$me"
          flock -n 9 || echo "checked twice at once: $me" >> record
          sleep 0.8
          [ -e "notes/checked-$me" ] || { : > "notes/checked-$me"; exit 1; }
          : > "notes/held-$me"
  - {name: run_first, schedule: [], wait: *conditions, vars: {SENT: {default: nothing}}, results: [head, tail]}
  - name: run_second
    schedule: []
    depends: run_first
    env: {PARENT: run_first}
    vars: {HEAD: {from: run_first, result: head}, TAIL: {from: run_first, result: tail}}
  - {name: run_third, schedule: [], depends: run_second}
  - {name: tick, shell: "true", schedule: "* * * * * ?"}
  - {name: chatty, shell: "head -c 8000000 /dev/zero", schedule: []}
  - {name: bulk, shell: "", virtual: true, schedule: "* * * * * ?", between: 19:00-22:59}
  %s
  - {name: edited, shell: "true", schedule: "0 * * * * ?"}
`

// containedTask joins the workload if the nodes have container engines.
const containedTask = `- {name: contained, schedule: "0/4 * * * * ?", image: "` + podmantest.Busybox + `", workdir: /home, env: {HOLD: 6}}`

// chaos is three nodes and three ZooKeepers under the workload.
type chaos struct {
	*fleet
	random *rand.Rand
	// stranger is a ZooKeeper of no ensemble, where any node wins.
	stranger  zktest.Ensemble
	engines   map[*member]*podmantest.Engine
	stopEdits func()
	vendor    *chaosVendor
	chatty    string // the id of a job with a long log
}

func startChaos(t *testing.T, postgres *pgtest.Server, program string, zookeepers, faults int, engines ...*podmantest.Engine) *chaos {
	c := &chaos{random: rand.New(rand.NewPCG(*chaosSeed, 0)), stranger: zktest.Start(t, 1), engines: map[*member]*podmantest.Engine{}}
	c.fleet = newFleetOn(t, postgres, 3, zktest.Start(t, zookeepers), fmt.Sprint("TAIERD_LEASE=", chaosLease), "TAIERD_ADMIN_TOKEN=chaos",
		"TAIERD_TASKS=workload.yaml", "TAIERD_DRAIN_TIMEOUT=1s", "TAIERD_CLOCK_SETTLE=5m", "TAIERD_TRIGGER_INTERVAL=2s",
		"TAIERD_KEEP_JOBS=2", "TAIERD_KEEP_LOGS=2", "TAIERD_KEEP_AUDIT=2").from(chaosStart)
	c.watchWriters()
	for _, m := range c.members {
		m.binary = program
	}
	first := c.members[0]
	moreTasks := ""
	for i, engine := range engines {
		m := c.members[i]
		c.engines[m] = engine
		m.env = append(m.env, fmt.Sprintf(`TAIERD_CONNECTIONS={containers: {engine: "unix://%s", mounts: ["%s:/home"]}}`, engine.Socket, m.home))
		moreTasks = containedTask
	}
	check(t, os.Mkdir(filepath.Join(first.home, "locks"), 0o700))
	check(t, os.Mkdir(filepath.Join(first.home, "notes"), 0o700))
	last := time.Time{}.Add(min(5*time.Minute+time.Duration(faults)*20*time.Second, 18*time.Hour))
	first.write("workload.yaml", fmt.Sprintf(workload, "23:59-"+last.Format("15:04"), moreTasks))
	c.serve()
	c.chatty = first.runTask("chatty", "--wait")
	c.keepEditing()
	c.startVendor()
	c.Await("t", `SELECT count(*) > 0 FROM report.jobs WHERE task = 'join' AND status = 'succeeded'`)
	return c
}

// keepEditing applies an edit through each node, again and again, so that
// whoever takes itself for master always has something to write.
func (c *chaos) keepEditing() {
	files := taskfile.Load(filepath.Join(c.members[0].home, "workload.yaml"))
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
				_, _ = m.send("chaos", "POST", apitypes.Prefix+"/apply", string(body)) // it may be down
			}
		})
	}
	c.stopEdits = sync.OnceFunc(func() { close(done); editors.Wait() })
	c.t.Cleanup(c.stopEdits)
}

// TestChaos plays a few of the faults under the race detector, and times nothing. TestEngineChaos plays them all.
// It runs alone: its leases are too short to share the machine.
func TestChaos(t *testing.T) {
	count := cmp.Or(*chaosFaults, 5)
	startChaos(t, ownServer(t), binary, 3, count).playAll(faults, count)
}

// playAll plays faults in a seeded order, and returns how long after the end of each the ticks were on time again.
func (c *chaos) playAll(kinds map[string]fault, count int) (recoveries map[string][]time.Duration) {
	c.t.Log("seed", *chaosSeed)
	began, recoveries := time.Now(), map[string][]time.Duration{}
	var deck []string // every kind once, before any comes again
	for i := range count {
		if len(deck) == 0 {
			deck = slices.Sorted(maps.Keys(kinds))
			c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		name := deck[0]
		c.t.Logf("fault %d: %s", i+1, name)
		recovery := c.recovery(c.play(kinds[name]))
		c.t.Logf("  on time after %s", recovery)
		recoveries[name] = append(recoveries[name], recovery)
		if deck = deck[1:]; c.violations() != nil {
			break
		}
	}
	for _, violation := range c.finish() {
		c.t.Error(violation)
	}
	c.t.Logf("seed %d, %s: %s", *chaosSeed, time.Since(began).Round(time.Second), c.Text(`
		SELECT epoch || ' masters; jobs: ' || (
			SELECT string_agg(count || ' ' || status, ', ')
			FROM (SELECT status, count(*) FROM report.jobs WHERE ended_at IS NOT NULL GROUP BY 1) j
		) || '; attempts: ' || (
			SELECT string_agg(count || ' ' || outcome, ', ') FROM (SELECT outcome, count(*) FROM report.attempts GROUP BY 1) a
		) FROM schedule_cluster`))
	return recoveries
}
