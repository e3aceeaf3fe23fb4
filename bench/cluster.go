package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"taierd/internal/postgres"
)

// freeAddress returns an address on loopback that nothing listened on a moment ago.
func freeAddress() *net.TCPAddr {
	listener := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr)
}

// background runs a server, with all that it starts, until stop is called.
func background(server *exec.Cmd) (stop func()) {
	server.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	check(server.Start())
	return func() {
		check(syscall.Kill(-server.Process.Pid, syscall.SIGKILL))
		_ = server.Wait() // it says that it was killed
	}
}

// startZooKeeper runs the server of Debian's package.
func (s *site) startZooKeeper() (address string, stop func()) {
	listen := freeAddress()
	dir := must(os.MkdirTemp(s.dir, "zookeeper"))
	config := filepath.Join(dir, "zoo.cfg")
	check(os.WriteFile(config, fmt.Appendf(nil, "dataDir=%s\nclientPortAddress=%s\nclientPort=%d\nadmin.enableServer=false\n",
		dir, listen.IP, listen.Port), 0o600))
	return listen.String(), background(exec.Command("java", "-Xmx64m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", "/usr/share/java/zookeeper.jar", "org.apache.zookeeper.server.ZooKeeperServerMain", config))
}

// noopOnNodes runs the no-op jobs on a cluster.
func (s *site) noopOnNodes(count int, zookeeper string) float64 {
	defer s.serve("--zookeeper", zookeeper, "--node", "node0")()
	for i := 1; i < count; i++ {
		peer := *s
		peer.dir = filepath.Join(s.dir, fmt.Sprint("node", i))
		check(os.MkdirAll(peer.dir, 0o700))
		defer peer.start("--zookeeper", zookeeper, "--node", filepath.Base(peer.dir))()
	}
	return s.noopRate()
}

func nodes(s *site) []figure {
	zookeeper, stop := s.startZooKeeper()
	defer stop()
	one := s.noopOnNodes(1, zookeeper)
	four := s.noopOnNodes(4, zookeeper)
	return []figure{{"no-op jobs/s on 4 nodes", four}, {"  on 1", one}, {"  4/1 (at least 1)", four / one}}
}

// distance is how much longer each answer of the database takes on a farSite.
const distance = time.Millisecond

// relay stands between a site and its database. It delays the answers, and counts the round trips of each round.
type relay struct {
	mu    sync.Mutex
	trips []float64
}

// far measures a chain and the no-op jobs with a database that is a millisecond away.
func far(s *site) []figure {
	const socketFile = ".s.PGSQL.5432"
	listener := must(net.Listen("unix", filepath.Join(s.dir, socketFile)))
	defer listener.Close()
	var r relay
	go r.serve(listener, filepath.Join(*socket, socketFile))
	distant := s.through(postgres.URL(s.dir, s.name))
	defer func() { s.day = distant.day }()
	defer distant.pool.Close()

	figures := append([]figure{{"1 ms from PostgreSQL: SELECT 1, ms", distant.pingMilliseconds()}}, chain(distant)...)
	figures = append(figures, figure{"  round trips in a link's round", r.takeMedian()})
	figures = append(figures, noop(distant)...)
	return append(figures, figure{"  round trips in such a round", r.takeMedian()})
}

func (s *site) pingMilliseconds() float64 {
	times := make([]float64, 100)
	for i := range times {
		times[i] = 1000 * timed(func() { s.exec(`SELECT 1`) })
	}
	return quantile(times, 0.5)
}

func (r *relay) serve(listener net.Listener, database string) {
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		check(err)
		server := must(net.Dial("unix", database))
		c := &relayed{relay: r}
		go forward(server, client, c.onRequest)
		go forward(client, server, c.onAnswer)
	}
}

// relayed is one connection through a relay.
type relayed struct {
	*relay
	deals  atomic.Bool // it is one of those that run rounds
	inThis int         // the round trips of the transaction under way
}

func (c *relayed) onRequest(request []byte) {
	if bytes.Contains(request, []byte("schedule_wakeup RETURNING")) {
		c.deals.Store(true)
	}
	_ = syscall.Nanosleep(new(syscall.NsecToTimespec(distance.Nanoseconds())), nil) // Go's own timers are too coarse
}

// onAnswer counts by PostgreSQL's message ReadyForQuery, which ends each round trip and says whether a transaction is open.
func (c *relayed) onAnswer(answer []byte) {
	const ready = "Z\x00\x00\x00\x05"
	switch {
	case !c.deals.Load():
	case bytes.HasSuffix(answer, []byte(ready+"T")):
		c.inThis++
	case bytes.HasSuffix(answer, []byte(ready+"I")) && c.inThis > 0:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.trips = append(c.trips, float64(c.inThis+1))
		c.inThis = 0
	}
}

// takeMedian returns the median of the round trips in the rounds since it was last called.
func (r *relay) takeMedian() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	median := quantile(r.trips, 0.5)
	r.trips = nil
	return median
}

// forward copies one direction of a connection.
func forward(to io.WriteCloser, from io.Reader, observe func([]byte)) {
	defer to.Close()
	buffer := make([]byte, 1<<20)
	for {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		observe(buffer[:size])
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}
