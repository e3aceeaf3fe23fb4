// Package pgtest gives tests real PostgreSQL databases.
package pgtest

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"taierd/internal/postgres"
)

// Server is a PostgreSQL in a temporary folder.
type Server struct {
	dir       string
	bin       string
	server    *postgres.Server
	databases atomic.Int32

	template    sync.Once
	templateErr error
}

// Start fails, and so do the tests, if PostgreSQL is not installed.
func Start() (*Server, error) { return StartIn("", "") }

// StartIn runs the programs of the folder bin in a new folder below parent. Either may be empty.
func StartIn(parent, bin string) (*Server, error) {
	dir, err := os.MkdirTemp(parent, "taierd-pg-")
	if err != nil {
		return nil, err
	}
	return startAt(dir, bin)
}

func startAt(dir, bin string) (*Server, error) {
	server, err := postgres.Start(context.Background(), dir, bin, slog.New(slog.DiscardHandler))
	return &Server{dir: dir, bin: bin, server: server}, err
}

// Exec runs a statement in a database that no test uses.
func (s *Server) Exec(t testing.TB, sql string) {
	t.Helper()
	admin, err := pgx.Connect(t.Context(), s.server.URL())
	Check(t, err)
	defer admin.Close(t.Context())
	_, err = admin.Exec(t.Context(), sql)
	Check(t, err)
}

// Stop removes the server and its data.
func (s *Server) Stop() {
	s.server.Stop()
	os.RemoveAll(s.dir)
}

// Main runs a package's tests with a server in *shared, and returns their exit code.
func Main(m *testing.M, shared **Server) int {
	server, err := Start()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer server.Stop()
	flag.Parse()
	if isBenchmark := flag.Lookup("test.bench").Value.String() != ""; !isBenchmark {
		if err := server.stopSyncing(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	*shared = server
	return m.Run()
}

// stopSyncing spares hundreds of databases their waits for the disk. Only a crash of the machine could tell, and a test
// crashes no more than the server.
func (s *Server) stopSyncing() error {
	ctx := context.Background()
	admin, err := pgx.Connect(ctx, s.server.URL())
	if err != nil {
		return err
	}
	defer admin.Close(ctx)
	if _, err := admin.Exec(ctx, `ALTER SYSTEM SET fsync = off`); err != nil {
		return err
	}
	_, err = admin.Exec(ctx, `SELECT pg_reload_conf()`)
	return err
}

// Socket is the file that the server listens on.
func (s *Server) Socket() string { return filepath.Join(s.dir, ".s.PGSQL.5432") }

// Crash ends the server with no checkpoint. It comes back by itself.
func (s *Server) Crash(t testing.TB) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(s.dir, "data", "postmaster.pid"))
	Check(t, err)
	pid, err := strconv.Atoi(strings.Fields(string(text))[0])
	Check(t, err)
	Check(t, syscall.Kill(pid, syscall.SIGQUIT))
}

// Database is an empty database for one test.
type Database struct {
	Name string
	URL  string
	Pool *pgxpool.Pool
	t    testing.TB
}

// In returns the database as a subtest sees it, so that a wrong answer fails that subtest.
func (d *Database) In(t testing.TB) *Database {
	own := *d
	own.t = t
	return &own
}

// Database makes a new database, with any options of CREATE DATABASE.
func (s *Server) Database(t testing.TB, options ...string) *Database {
	t.Helper()
	d := &Database{Name: fmt.Sprint("test", s.databases.Add(1)), t: t}
	s.Exec(t, "CREATE DATABASE "+d.Name+" "+strings.Join(options, " "))
	d.MoveTo(s)
	return d
}

// Migrated makes a new database that has the schema. Only a server's first call migrates, since a copy is much cheaper.
func (s *Server) Migrated(t testing.TB, migrate func(url string) error) *Database {
	t.Helper()
	s.template.Do(func() {
		s.Exec(t, "CREATE DATABASE migrated")
		s.templateErr = migrate(postgres.URL(s.dir, "migrated"))
		// A database cannot be copied until its last backend has ended.
		s.Exec(t, "SELECT pg_terminate_backend(pid, 120000) FROM pg_stat_activity WHERE datname = 'migrated'")
	})
	Check(t, s.templateErr)
	return s.Database(t, "TEMPLATE migrated")
}

// MoveTo connects to the database of this name on a server, such as a replica.
func (d *Database) MoveTo(s *Server) {
	d.t.Helper()
	if d.Pool != nil {
		d.Pool.Close()
	}
	d.URL = postgres.URL(s.dir, d.Name)
	pool, err := pgxpool.New(context.Background(), d.URL+"&timezone=UTC")
	Check(d.t, err)
	d.t.Cleanup(pool.Close)
	d.Pool = pool
}

// Exec runs statements.
func (d *Database) Exec(sql string, args ...any) {
	d.t.Helper()
	_, err := d.Pool.Exec(d.t.Context(), sql, args...)
	Check(d.t, err)
}

// Text returns a query's result as psql -At would print it, with ; between rows.
func (d *Database) Text(sql string, args ...any) string {
	d.t.Helper()
	text, err := d.text(sql, args)
	Check(d.t, err)
	return text
}

func (d *Database) text(sql string, args []any) (string, error) {
	args = append([]any{pgx.QueryExecModeSimpleProtocol}, args...)
	rows, _ := d.Pool.Query(d.t.Context(), sql, args...) // CollectRows reports its error
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		var cells []string
		for _, cell := range row.RawValues() {
			cells = append(cells, string(cell))
		}
		return strings.Join(cells, "|"), nil
	})
	return strings.Join(lines, "; "), err
}

// Expect checks a query's result, as Text writes it.
func (d *Database) Expect(want, sql string, args ...any) {
	d.t.Helper()
	if got := d.Text(sql, args...); got != want {
		d.t.Errorf("%s\n got: %s\nwant: %s", strings.TrimSpace(sql), got, want)
	}
}

// Await waits until a query has a result, through any outage.
func (d *Database) Await(want, sql string, args ...any) {
	d.t.Helper()
	Eventually(d.t, func() error {
		got, err := d.text(sql, args)
		if err == nil && got != want {
			err = fmt.Errorf("%s\n got: %s\nwant: %s", strings.TrimSpace(sql), got, want)
		}
		return err
	})
}

// StopClock holds the scheduler's clock at a time, in UTC unless it says otherwise.
func (d *Database) StopClock(at string) {
	d.t.Helper()
	instant := d.Text(`SELECT $1::timestamptz`, at)
	d.setClock(fmt.Sprintf("timestamptz '%s'", instant))
}

// MoveClock sets the scheduler's clock to a time, and lets it run.
func (d *Database) MoveClock(to string) {
	d.t.Helper()
	offset := d.Text(`SELECT extract(epoch FROM $1::timestamptz - clock_timestamp())`, to)
	d.setClock(fmt.Sprintf("clock_timestamp() + interval '%s seconds'", offset))
}

func (d *Database) setClock(expression string) {
	d.t.Helper()
	d.Exec(`CREATE OR REPLACE FUNCTION schedule_now() RETURNS timestamptz
		LANGUAGE sql VOLATILE AS $$SELECT ` + expression + `$$`)
}

// Trap makes every row written to a table that meets a condition wait, in the
// middle of its transaction, until release is called. caught waits for one to do so.
func (d *Database) Trap(event, table, condition string) (caught, release func()) {
	d.t.Helper()
	conn, err := pgx.Connect(d.t.Context(), d.URL)
	Check(d.t, err)
	_, err = conn.Exec(d.t.Context(), fmt.Sprintf(`
		SELECT pg_advisory_lock(1);
		CREATE FUNCTION trap() RETURNS trigger LANGUAGE plpgsql
		AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
		CREATE TRIGGER trap AFTER %s ON %s FOR EACH ROW WHEN (%s) EXECUTE FUNCTION trap()`, event, table, condition))
	Check(d.t, err)
	release = func() { conn.Close(context.Background()) }
	d.t.Cleanup(release)
	caught = func() {
		d.t.Helper()
		d.Await("t", `
			SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND classid = 0 AND NOT granted
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
	}
	return caught, release
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until check returns nil. Its limit only keeps a broken test from hanging.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for {
		began := time.Now()
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain: %v", err)
		}
		// A check that starts a program must leave the cores to what it is waiting for.
		pause := min(3*time.Since(began), 250*time.Millisecond)
		time.Sleep(max(pause, 20*time.Millisecond))
	}
}
