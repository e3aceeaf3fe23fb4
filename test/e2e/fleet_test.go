package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/zktest"
)

// fleet is a cluster on a database of its own. Its members share a home, so that
// their commands see the same files.
type fleet struct {
	*pgtest.Database
	t        testing.TB
	postgres *pgtest.Server
	bridge   *bridge
	ensemble zktest.Ensemble
	members  []*member
}

// member is a node whose every connection can be cut.
type member struct {
	*node
	database  *wire
	zookeeper []*wire
}

// newFleet returns members that are not started, on an empty database.
func newFleet(t testing.TB, size int, ensemble zktest.Ensemble, env ...string) *fleet {
	return newFleetOn(t, ownServer(t), size, ensemble, env...)
}

// ownServer starts one for a fleet, which takes most of a server's connections, and stops it.
func ownServer(t testing.TB) *pgtest.Server {
	postgres, err := pgtest.Start()
	check(t, err)
	return postgres
}

func newFleetOn(t testing.TB, postgres *pgtest.Server, size int, ensemble zktest.Ensemble, env ...string) *fleet {
	f := &fleet{t: t, postgres: postgres, ensemble: ensemble}
	t.Cleanup(func() { f.postgres.Stop() }) // a failover replaces it
	f.Database, f.bridge = postgres.Database(t), newBridge(t, postgres.Socket())
	home := t.TempDir()
	for i := range size {
		m := &member{database: newWire(t, f.bridge.address)}
		var addresses []string
		for _, server := range ensemble {
			m.zookeeper = append(m.zookeeper, newWire(t, server.Address))
			addresses = append(addresses, m.zookeeper[len(addresses)].address)
		}
		m.node = nodeAt(t, home, fmt.Sprint("n", i+1))
		m.Database, m.folder = f.Database, m.name
		m.env = slices.Concat(m.env, []string{
			"TAIERD_DATA_DIR=" + m.folder, "TAIERD_ZOOKEEPER=" + strings.Join(addresses, ","), "TAIERD_SESSION_TIMEOUT=2s",
			"TAIERD_DATABASE=postgres://taierd@" + m.database.address + "/" + f.Name + "?sslmode=disable",
		}, env)
		f.members = append(f.members, m)
	}
	return f
}

// from migrates the database, and lets its clock run from a time.
func (f *fleet) from(at string) *fleet {
	f.members[0].run("migrate")
	f.MoveClock(at)
	return f
}

func (f *fleet) serve(args ...string) {
	f.t.Helper()
	for _, m := range f.members {
		m.start(args...)
	}
	for _, m := range f.members {
		m.awaitAnswer()
	}
}

const selectMaster = `SELECT node FROM schedule_cluster JOIN schedule_live_session s ON s.id = master_session`

// master waits until one of some members, by default of all, is master.
func (f *fleet) master(among ...*member) (master *member) {
	f.t.Helper()
	if among == nil {
		among = f.members
	}
	pgtest.Eventually(f.t, func() error {
		var name string
		err := f.Pool.QueryRow(f.t.Context(), selectMaster).Scan(&name)
		if i := slices.IndexFunc(among, func(m *member) bool { return m.name == name }); i >= 0 {
			master = among[i]
			return nil
		}
		return fmt.Errorf("the master is %q: %w", name, err)
	})
	return master
}

func (f *fleet) but(m *member) []*member {
	return slices.DeleteFunc(slices.Clone(f.members), func(other *member) bool { return other == m })
}

func (m *member) toZooKeeper(do func(*wire)) {
	for _, w := range m.zookeeper {
		do(w)
	}
}
