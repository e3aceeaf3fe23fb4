//go:build engines

package e2e_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/podmantest"
)

// machineFaults need a PostgreSQL with a disk and a clock of its own.
func machineFaults(disk *pgtest.Disk, clock *pgtest.Clock) map[string]fault {
	jump := func(sizes ...time.Duration) fault {
		return func(c *chaos, _ *member) {
			const lost = `SELECT count(*) FROM schedule_node_session WHERE lease_until < ended_at`
			before := c.Text(lost)
			size := sizes[c.random.IntN(len(sizes))]
			clock.Set(size)
			c.Expect("t", `SELECT abs(extract(epoch FROM clock_timestamp()) - $1) < 30`, time.Now().Add(size).Unix())
			c.linger(time.Second, 2*chaosLease)
			clock.Set(0)
			c.Expect(before, lost)
		}
	}
	const months = 200 * 24 * time.Hour
	return map[string]fault{
		"set the clock ahead": jump(time.Minute, 3*time.Hour, months),
		"set the clock back":  jump(-time.Minute, -3*time.Hour, -months),
		"fill the disk": func(c *chaos, _ *member) {
			free := disk.Fill()
			c.linger(time.Second, 2*chaosLease)
			free()
			c.Await("1", `SELECT 1`) // it may have crashed
			c.Pool.Reset()
		},
		"fail over to a replica": func(c *chaos, _ *member) {
			primary := c.postgres
			c.postgres = primary.Replica(c.t, c.bridge.address)
			primary.Crash(c.t)
			primary.Stop()
			c.bridge.socket.Store(new(c.postgres.Socket()))
			c.linger(0, chaosLease) // the nodes find a standby meanwhile
			c.postgres.Exec(c.t, `SELECT pg_promote()`)
			c.MoveTo(c.postgres)
		},
	}
}

// TestEngineChaos plays every fault, with containers among the work, and also holds the cluster to its fifth promise.
func TestEngineChaos(t *testing.T) {
	disk, clock := pgtest.NewDisk(t, 1024), pgtest.NewClock(t)
	kinds := machineFaults(disk, clock)
	maps.Copy(kinds, faults)
	postgres, err := pgtest.StartIn(disk.Dir, clock.Bin)
	check(t, err)
	count := cmp.Or(*chaosFaults, len(kinds))
	c := startChaos(t, postgres, binary, 3, count, podmantest.Start(t), podmantest.Start(t), podmantest.Start(t))
	recoveries := c.playAll(kinds, count)
	c.Expect("t", `SELECT count(*) > 0 FROM report.jobs WHERE task = 'contained' AND status = 'succeeded'`)
	for _, name := range slices.Sorted(maps.Keys(recoveries)) {
		times := slices.Sorted(slices.Values(recoveries[name]))
		worst := times[len(times)-1]
		t.Logf("%-42s %4d times; on time after %s at the median, %s at worst", name, len(times), times[len(times)/2], worst)
		if worst > chaosLease {
			t.Errorf("after %q, the ticks were late for more than a lease", name)
		}
	}
}

// TestEngineChaosCatchesAMissingGuard builds the product without one of its guards.
func TestEngineChaosCatchesAMissingGuard(t *testing.T) {
	for name, m := range map[string]struct{ file, guard, without, fault, violation string }{
		"the fence": {"internal/store/fence.go", "current != epoch", "false", "split the election", "a replaced master wrote"},
		"the lease's limit": {
			"internal/daemon/lease.go", "sent.Add(lease - lease/8)", "clock.Forever", "freeze a node past its lease", "doubled",
		},
	} {
		t.Run(name, func(t *testing.T) {
			const tries = 20
			c := startChaos(t, ownServer(t), mutant(t, mutation{m.file, m.guard, m.without}), 1, tries)
			for i := 0; !strings.Contains(fmt.Sprint(c.violations()), m.violation); i++ {
				if c.play(faults[m.fault]); i == tries {
					t.Fatalf("after %d faults the checker has found %v", tries, c.violations())
				}
			}
			t.Log(c.violations()[0])
		})
	}
}
