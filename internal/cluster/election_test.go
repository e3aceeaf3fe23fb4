package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"taierd/internal/testkit/pgtest"
	"taierd/internal/testkit/zktest"
)

// candidate is a running election, and what it has seen.
type candidate struct {
	t        *testing.T
	leading  atomic.Bool
	unfit    atomic.Bool
	withdraw func()

	mu  sync.Mutex
	log strings.Builder
}

func (c *candidate) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.Write(p)
}

func (c *candidate) logged() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.log.String()
}

func dialTCP(ctx context.Context, _, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// withRecords answers for the name zk.invalid alone. Each of its addresses stands for one test server.
func withRecords(records func() map[string]*zktest.Server) func(*Election) {
	return func(e *Election) {
		e.Lookup = func(_ context.Context, name string) ([]string, error) {
			if name != "zk.invalid" {
				return nil, &net.DNSError{Err: "no such host", Name: name}
			}
			return slices.Collect(maps.Keys(records())), nil
		}
		e.Dial = func(ctx context.Context, name, address string) (net.Conn, error) {
			return dialTCP(ctx, name, records()[strings.TrimSuffix(address, ":2181")].Address)
		}
	}
}

func stand(t *testing.T, name, ensemble string, edits ...func(*Election)) *candidate {
	c := &candidate{t: t}
	e := &Election{
		Cluster: "c", Node: name, ID: name, SessionTimeout: 2 * time.Second,
		Lookup: net.DefaultResolver.LookupHost, Dial: dialTCP,
		Log:    slog.New(slog.NewTextHandler(c, nil)),
		IsDown: func(context.Context, string) bool { return false },
		CheckHealth: func() error {
			if c.unfit.Load() {
				return errors.New("unfit")
			}
			return nil
		},
	}
	pgtest.Check(t, e.Ensemble.UnmarshalText([]byte(ensemble)))
	for _, edit := range edits {
		edit(e)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		e.Run(ctx, func(ctx context.Context) error {
			c.leading.Store(true)
			<-ctx.Done()
			c.leading.Store(false)
			return nil
		})
	})
	c.withdraw = func() { cancel(); running.Wait() }
	t.Cleanup(c.withdraw)
	return c
}

// patient sessions outlast a test, so whatever happens is not their expiry.
func patient(e *Election) { e.SessionTimeout = 10 * time.Minute }

func (c *candidate) awaitLog(want string) {
	c.t.Helper()
	pgtest.Eventually(c.t, func() error {
		if log := c.logged(); !strings.Contains(log, want) {
			return fmt.Errorf("no %q in: %s", want, log)
		}
		return nil
	})
}

func awaitLeaders(t *testing.T, want int, among ...*candidate) {
	t.Helper()
	pgtest.Eventually(t, func() error {
		leaders, logs := 0, ""
		for _, c := range among {
			if logs += c.logged(); c.leading.Load() {
				leaders++
			}
		}
		if leaders != want {
			return fmt.Errorf("%d lead, not %d: %s", leaders, want, logs)
		}
		return nil
	})
}

func TestLatch(t *testing.T) {
	t.Parallel()
	address := zktest.Start(t, 1)[0].Address
	t.Run("each watches the one before, and takes over in turn", func(t *testing.T) {
		a := stand(t, "a", address+"/deep/root", patient)
		awaitLeaders(t, 1, a)
		b := stand(t, "b", address+"/deep/root", patient)
		b.awaitLog("behind=a")
		c := stand(t, "c", address+"/deep/root", patient)
		c.awaitLog("behind=b")
		b.withdraw()
		c.awaitLog("behind=a")
		awaitLeaders(t, 0, c)
		awaitLeaders(t, 1, stand(t, "elsewhere", address+"/deep/other", patient))
		a.withdraw()
		awaitLeaders(t, 1, c)
	})
	t.Run("a restarted node does not wait for its old session", func(t *testing.T) {
		awaitLeaders(t, 1, stand(t, "a", address+"/restart", patient))
		awaitLeaders(t, 1, stand(t, "a", address+"/restart", patient))
	})
	t.Run("a node that is unfit makes way", func(t *testing.T) {
		a := stand(t, "a", address+"/fit")
		awaitLeaders(t, 1, a)
		b := stand(t, "b", address+"/fit")
		a.unfit.Store(true)
		awaitLeaders(t, 1, b)
		awaitLeaders(t, 0, a)
	})
	t.Run("nobody waits for the session of a node that is known to be gone", func(t *testing.T) {
		awaitLeaders(t, 1, stand(t, "a", address+"/gone", patient))
		awaitLeaders(t, 1, stand(t, "b", address+"/gone", patient, func(e *Election) {
			e.IsDown = func(_ context.Context, id string) bool { return id == "a" }
		}))
	})
	t.Run("a digest keeps others out", func(t *testing.T) {
		digest := func(text string) func(*Election) { return func(e *Election) { e.Digest = text } }
		a := stand(t, "a", address+"/private", patient, digest("taierd:right"))
		awaitLeaders(t, 1, a)
		stand(t, "b", address+"/private", digest("taierd:right")).awaitLog("behind=a")
		stand(t, "c", address+"/private", digest("taierd:wrong")).awaitLog("check zookeeper-digest")
		conn, _, err := zk.Connect([]string{address}, time.Minute, zk.WithLogInfo(false))
		pgtest.Check(t, err)
		defer conn.Close()
		if _, _, err := conn.Children("/private/c/latch"); !errors.Is(err, zk.ErrNoAuth) {
			t.Errorf("a stranger got %v", err)
		}
	})
}

func TestLeaderStepsDownAndTheElectionRecoversByItself(t *testing.T) {
	t.Parallel()
	ensemble := zktest.Start(t, 1)
	server := ensemble[0]
	a, b := stand(t, "a", server.Address), stand(t, "b", server.Address)
	awaitLeaders(t, 1, a, b)

	server.Signal(syscall.SIGSTOP)
	awaitLeaders(t, 0, a, b)
	server.Signal(syscall.SIGCONT)
	awaitLeaders(t, 1, a, b)

	server.Kill()
	awaitLeaders(t, 0, a, b)
	a.awaitLog(server.Address + `/taierd error="dial tcp ` + server.Address + `: connect: connection refused"`)
	server.Start()
	awaitLeaders(t, 1, a, b)

	server.Kill()
	awaitLeaders(t, 0, a, b)
	ensemble.Wipe()
	awaitLeaders(t, 1, a, b)
}

func TestNamesAreLookedUpAtEachDial(t *testing.T) {
	t.Parallel()
	old, moved := zktest.Start(t, 1)[0], zktest.Start(t, 1)[0]
	var record atomic.Pointer[zktest.Server]
	record.Store(old)
	a := stand(t, "a", "gone.invalid,zk.invalid", withRecords(func() map[string]*zktest.Server {
		return map[string]*zktest.Server{"only": record.Load()}
	}))
	awaitLeaders(t, 1, a)
	old.Kill()
	awaitLeaders(t, 0, a)
	record.Store(moved)
	awaitLeaders(t, 1, a)
}

func TestANameWithSeveralAddressesPassesOverAServerWithNoQuorum(t *testing.T) {
	t.Parallel()
	split, healthy := zktest.Start(t, 2), zktest.Start(t, 1)[0]
	records := map[string]*zktest.Server{"first": split[0], "second": split[1], "third": healthy}
	a := stand(t, "a", "zk.invalid", withRecords(func() map[string]*zktest.Server { return records }))
	awaitLeaders(t, 1, a)
	a.withdraw()

	split[1].Kill() // the first still accepts connections, and the second refuses them
	split[0].AwaitNoQuorum()
	awaitLeaders(t, 1, stand(t, "b", "zk.invalid", withRecords(func() map[string]*zktest.Server { return records })))
}
