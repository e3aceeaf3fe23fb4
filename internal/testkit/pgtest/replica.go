package pgtest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"taierd/internal/postgres"
)

// Replica starts a streaming replica beside the server, which it reaches at a TCP address.
// It returns once every commit waits for the replica.
func (s *Server) Replica(t testing.TB, address string) *Server {
	t.Helper()
	installed, err := postgres.FindPrograms("", "")
	Check(t, err)
	dir, err := os.MkdirTemp(filepath.Dir(s.dir), "taierd-pg-")
	Check(t, err)
	host, port, _ := net.SplitHostPort(address)
	const script = `"$1/pg_basebackup" -D "$2/data" -h "$3" -p "$4" -U taierd \
		--checkpoint=fast --write-recovery-conf --no-sync &&
		chown -R --reference="$5" "$2"`
	backup := exec.Command("sh", "-c", script, "sh", installed, dir, host, port, s.dir)
	if output, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("copying the server: %v: %s", err, output)
	}
	replica, err := startAt(dir, s.bin)
	Check(t, err)
	s.Exec(t, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	s.Exec(t, `SELECT pg_reload_conf()`)
	primary := &Database{Name: "taierd", t: t}
	primary.MoveTo(s)
	defer primary.Pool.Close()
	primary.Await("1", `SELECT count(*) FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'`)
	// Until a commit has waited, others may still have gone by the old setting.
	primary.Exec(`SELECT pg_logical_emit_message(true, 'pgtest', '')`)
	return replica
}
