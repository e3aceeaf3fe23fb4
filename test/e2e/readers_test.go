package e2e_test

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"taierd/internal/apitypes"
)

// bulk has a report and a log that are each larger than a socket's buffers.
const bulk = `
  - {name: bulk, virtual: true, schedule: "* * 18-22 * * ?"}
  - {name: chatty, shell: "head -c 8000000 /dev/zero"}
`

// stall sends a request from many clients, none of which reads the answer. The body may be cut short.
func (n *node) stall(clients int, method, path, body string) (hangUp func()) {
	n.t.Helper()
	var conns []net.Conn
	for range clients {
		conn, err := net.Dial("tcp", strings.TrimPrefix(n.url(), "http://"))
		check(n.t, err)
		conns = append(conns, conn)
		check(n.t, conn.(*net.TCPConn).SetReadBuffer(4096))
		_, err = fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: taierd\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
			method, apitypes.Prefix+path, n.token(), 2*len(body), body)
		check(n.t, err)
	}
	hangUp = sync.OnceFunc(func() {
		for _, conn := range conns {
			conn.Close()
		}
	})
	n.t.Cleanup(hangUp)
	return hangUp
}

const stalledBackends = `SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'ClientWrite'`

func TestClientsThatStopReadingHoldUpNobody(t *testing.T) {
	t.Parallel()
	n := newNode(t, server)
	n.binary = release
	n.serve()
	n.apply("tasks:" + bulk)
	n.run("build", "--day", "today")
	chatty := n.runTask("chatty", "--wait")

	hangUps := []func(){n.stall(40, "GET", "/reports/jobs", ""), n.stall(40, "GET", "/jobs/"+chatty+"/log", "")}
	n.Await("2", stalledBackends)
	check(t, n.ready())
	n.apply(`tasks: [{name: new, schedule: "0 23 * * *", shell: "true"}]`)
	n.run("build", "--day", "today")
	n.run("run", "new", "--wait")
	n.run("kill", "new@2027-03-01T23:00")
	if peak := peakMiB(t, n.daemon.Process.Pid); peak > 300 {
		t.Errorf("memory peaked at %.0f MiB", peak)
	}
	for _, hangUp := range hangUps {
		hangUp()
	}

	// With every place taken by a slow client, the next request still gets its turn.
	n.stall(2, "GET", "/reports/jobs", "")
	n.stall(1, "POST", "/plan", `{"tasks": [`)
	n.Await("2", stalledBackends)
	n.prints("2027-03-01 +built", "report", "builds")
	n.run("plan", "tasks.yaml")
}
