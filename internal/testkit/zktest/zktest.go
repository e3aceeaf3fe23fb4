// Package zktest gives tests real ZooKeeper servers, from Debian's package.
package zktest

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"taierd/internal/testkit/pgtest"
)

// Host is a loopback address of this process alone, so that its ports are free.
var Host = net.IPv4(127, byte(os.Getpid()>>16+1), byte(os.Getpid()>>8), byte(os.Getpid())).String()

var ports atomic.Int32

// Port returns a new port of Host, below those that the kernel hands to clients.
func Port() string { return strconv.Itoa(21000 + int(ports.Add(1))) }

// Server is one ZooKeeper process, running or not.
type Server struct {
	Address string
	t       testing.TB
	id      int
	dir     string
	process *exec.Cmd
}

// Ensemble is servers that form one quorum.
type Ensemble []*Server

// Start runs an ensemble until the test ends, with more lines for zoo.cfg.
func Start(t testing.TB, size int, settings ...string) Ensemble {
	t.Helper()
	for id := 1; size > 1 && id <= size; id++ {
		settings = append(settings, fmt.Sprintf("server.%d=%s:%s:%s", id, Host, Port(), Port()))
	}
	var all Ensemble
	for id := 1; id <= size; id++ {
		port := Port()
		s := &Server{Address: Host + ":" + port, t: t, id: id, dir: t.TempDir()}
		s.writeConfig(port, settings)
		t.Cleanup(s.Kill)
		s.Start()
		all = append(all, s)
	}
	all.Await()
	return all
}

func (s *Server) writeConfig(port string, settings []string) {
	s.t.Helper()
	lines := []string{
		"tickTime=250",
		"initLimit=80",
		"syncLimit=20",
		"maxSessionTimeout=600000",
		"dataDir=" + filepath.Join(s.dir, "data"),
		"clientPortAddress=" + Host,
		"clientPort=" + port,
		"maxClientCnxns=0",
		"admin.enableServer=false",
		"preAllocSize=64",
	}
	config := strings.Join(append(lines, settings...), "\n")
	pgtest.Check(s.t, os.WriteFile(filepath.Join(s.dir, "zoo.cfg"), []byte(config), 0o600))
}

var libraries = []string{
	"zookeeper", "slf4j-simple", "netty-codec", "netty-resolver", "netty-transport-native-unix-common", "jctools-core",
}

// Start starts a server that is not running, and does not wait for it.
func (s *Server) Start() {
	s.t.Helper()
	data := filepath.Join(s.dir, "data")
	pgtest.Check(s.t, os.MkdirAll(data, 0o700))
	pgtest.Check(s.t, os.WriteFile(filepath.Join(data, "myid"), []byte(strconv.Itoa(s.id)), 0o600))
	var jars []string
	for _, jar := range libraries {
		jars = append(jars, "/usr/share/java/"+jar+".jar")
	}
	if _, err := os.Stat(jars[0]); err != nil {
		s.t.Fatalf("ZooKeeper is not installed; `make test` installs it: %v", err)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	pgtest.Check(s.t, err)
	defer log.Close()
	process := exec.Command("java", "-Xmx64m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-cp", strings.Join(jars, ":"),
		"org.apache.zookeeper.server.quorum.QuorumPeerMain", filepath.Join(s.dir, "zoo.cfg"))
	process.Stdout = log
	process.Stderr = log
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	pgtest.Check(s.t, process.Start())
	s.process = process
}

// Signal signals a running server.
func (s *Server) Signal(signal syscall.Signal) { pgtest.Check(s.t, s.process.Process.Signal(signal)) }

// Kill ends a server, if it is running.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Process.Kill()
		_ = s.process.Wait()
		s.process = nil
	}
}

// serving asks the server, since its port is open well before it serves.
func (s *Server) serving() bool {
	conn, err := net.Dial("tcp", s.Address)
	if err != nil {
		return false
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Second))
	_, _ = conn.Write([]byte("srvr"))
	answer, _ := io.ReadAll(conn)
	return strings.Contains(string(answer), "Mode:")
}

// Await waits until every server serves.
func (e Ensemble) Await() {
	for _, s := range e {
		s.t.Helper()
		pgtest.Eventually(s.t, func() error {
			if s.serving() {
				return nil
			}
			time.Sleep(100 * time.Millisecond) // it logs each question
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			return fmt.Errorf("ZooKeeper %s does not serve: %s", s.Address, log[max(len(log)-3000, 0):])
		})
	}
}

// AwaitNoQuorum waits until a running server has stopped serving.
func (s *Server) AwaitNoQuorum() {
	s.t.Helper()
	pgtest.Eventually(s.t, func() error {
		if s.serving() {
			return fmt.Errorf("ZooKeeper %s still serves", s.Address)
		}
		return nil
	})
}

// Wipe starts the ensemble again with no data.
func (e Ensemble) Wipe() {
	for _, s := range e {
		s.Kill()
		pgtest.Check(s.t, os.RemoveAll(filepath.Join(s.dir, "data")))
	}
	for _, s := range e {
		s.Start()
	}
	e.Await()
}

// TLS returns the settings of a port that wants a client's certificate. Both
// sides show the one in a PEM file, which also holds its key.
func TLS(port, pem string) []string {
	return []string{
		"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory",
		"secureClientPortAddress=" + Host, "secureClientPort=" + port,
		"ssl.keyStore.location=" + pem, "ssl.trustStore.location=" + pem, "ssl.hostnameVerification=false",
	}
}
