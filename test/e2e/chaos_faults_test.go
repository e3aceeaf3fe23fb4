package e2e_test

import (
	"syscall"
	"time"

	"taierd/internal/testkit/pgtest"
)

// fault does its harm and undoes it. Its sleeps are how long the harm lasts.
type fault func(c *chaos, victim *member)

var faults = map[string]fault{
	"leave transactions half open": func(c *chaos, _ *member) {
		for range 1 + c.random.IntN(3) {
			marker := []string{"BEGIN", "BEGIN", "schedule_check_clock", "PGCOPY"}[c.random.IntN(4)]
			c.bridge.lose(&halfOpen{marker: marker, after: c.random.IntN(1 << c.random.IntN(12)), tellClient: c.random.IntN(2) == 0})()
		}
	},
	"make the database read-only": func(c *chaos, _ *member) {
		end := readOnly(c.t, c.postgres, c.Name)
		c.linger(time.Second, 2*chaosLease)
		end()
		c.Pool.Reset()
	},
	"stall readers": func(c *chaos, m *member) {
		defer m.stall(30, "GET", "/reports/jobs", "")()
		defer m.stall(30, "GET", "/jobs/"+c.chatty+"/log", "")()
		c.linger(time.Second, chaosLease)
	},
	"kill a node": func(c *chaos, m *member) {
		c.crash(m)
		c.linger(0, chaosLease+time.Second)
		m.start()
	},
	"kill a daemon alone": func(c *chaos, m *member) {
		m.killDaemon()
		c.linger(0, chaosLease+time.Second)
		m.start()
	},
	"kill a worker process": func(_ *chaos, m *member) { m.killWorkers() },
	"restart a node in place": func(c *chaos, m *member) {
		const newest = `SELECT max(id) FROM schedule_node_session WHERE node = $1`
		before := c.Text(newest, m.name)
		m.signal(syscall.SIGUSR2)
		c.Await("t", `SELECT (`+newest+`) > $2::text::integer`, m.name, before)
	},
	"stop and start a node": func(c *chaos, m *member) {
		m.signal(syscall.SIGTERM)
		check(c.t, m.wait())
		m.start()
	},
	"freeze a node": func(c *chaos, m *member) {
		m.signal(syscall.SIGSTOP)
		c.linger(0, chaosLease)
		m.signal(syscall.SIGCONT)
	},
	"freeze a node past its lease": func(c *chaos, m *member) {
		m.signal(syscall.SIGSTOP)
		c.Await("0", `SELECT count(*) FROM schedule_node_session WHERE node = $1 AND ended_at IS NULL`, m.name)
		c.linger(time.Second, 2*time.Second)
		m.signal(syscall.SIGCONT)
	},
	"cut a node from ZooKeeper": func(c *chaos, m *member) {
		m.toZooKeeper(c.someCut())
		c.linger(time.Second, 4*time.Second)
		m.toZooKeeper((*wire).mend)
	},
	"cut a node from PostgreSQL": func(c *chaos, m *member) {
		c.someCut()(m.database)
		c.linger(time.Second, 2*chaosLease)
		m.database.mend()
	},
	"restart PostgreSQL": func(c *chaos, _ *member) {
		started := c.Text(`SELECT pg_postmaster_start_time()`)
		c.postgres.Crash(c.t)
		c.Await("t", `SELECT pg_postmaster_start_time() > $1`, started)
		c.Pool.Reset()
	},
	"kill a ZooKeeper": func(c *chaos, _ *member) {
		server := c.ensemble[c.random.IntN(len(c.ensemble))]
		server.Kill()
		c.linger(0, 2*time.Second)
		server.Start()
		c.ensemble.Await()
	},
	"wipe the ensemble": func(c *chaos, _ *member) { c.ensemble.Wipe() },
	"kill the master, and then its successor": func(c *chaos, _ *member) {
		first := c.master()
		c.crash(first)
		second := c.master(c.but(first)...) // it has its epoch, and has yet to finish a build
		c.crash(second)
		c.linger(0, chaosLease+time.Second)
		first.start()
		second.start()
	},
	"split the election": func(c *chaos, _ *member) {
		m := c.but(c.master())[c.random.IntN(len(c.members)-1)]
		m.toZooKeeper(func(w *wire) { w.divert(c.stranger[0].Address) })
		c.master(m)
		c.linger(time.Second, 3*time.Second)
		m.toZooKeeper((*wire).mend)
	},
}

// crash ends a node with all that runs on its machine.
func (c *chaos) crash(m *member) {
	m.kill()
	if engine := c.engines[m]; engine != nil {
		_ = engine.Command("kill", "--all").Run() // it fails for a container that ends meanwhile
	}
}

func (c *chaos) linger(least, most time.Duration) {
	time.Sleep(least + time.Duration(c.random.Int64N(int64(most-least))))
}

func (c *chaos) someCut() func(*wire) {
	return []func(*wire){(*wire).cut, (*wire).mute}[c.random.IntN(2)]
}

// play plays a fault, more often than not on the master, and waits until every
// node is back and one leads. It does not wait for the work to catch up. It returns when the fault ended.
func (c *chaos) play(harm fault) (ended string) {
	c.t.Helper()
	victim := c.master()
	if i := c.random.IntN(2 * len(c.members)); i < len(c.members) {
		victim = c.members[i]
	}
	harm(c, victim)
	ended = c.Text(`SELECT schedule_now()`)
	for _, m := range c.members {
		m.awaitAnswer()
		pgtest.Eventually(c.t, m.ready)
	}
	c.master()
	return ended
}
