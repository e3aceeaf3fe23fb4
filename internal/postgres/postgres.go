// Package postgres runs the embedded database: an installed PostgreSQL, as a
// child process on a private socket. It never deletes a data folder.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/host/account"
	"taierd/internal/host/disk"
)

// The folder is handed to PostgreSQL as an open file, and named through that.
// So it need not be able to walk there (it cannot, below /root), and the path
// never outgrows the 107 bytes of a socket's address.
const (
	childFolder = "/proc/self/fd/3"
	dataName    = "data"
	socketName  = ".s.PGSQL.5432"
)

const pollInterval = 25 * time.Millisecond

// descriptorPath names an open file of this process.
func descriptorPath(fd uintptr) string { return fmt.Sprintf("/proc/self/fd/%d", fd) }

// Server is a running embedded database.
type Server struct {
	folder  *os.File
	bin     string
	account *syscall.Credential // nil for our own
	log     *slog.Logger
	stop    context.CancelFunc
	stopped chan struct{}
}

// Start runs PostgreSQL in dir, making the database if there is none, and
// restarts it whenever it dies. bin is the folder of its programs, or empty to search.
func Start(ctx context.Context, dir, bin string, log *slog.Logger) (*Server, error) {
	s := &Server{log: log, stopped: make(chan struct{})}
	version, err := os.ReadFile(filepath.Join(dir, dataName, "PG_VERSION"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	s.bin, err = FindPrograms(bin, strings.TrimSpace(string(version)))
	if err != nil {
		return nil, err
	}
	s.folder, s.account, err = openFolder(ctx, dir)
	if err != nil {
		return nil, err
	}
	if version == nil {
		err = s.initialize(ctx, dir)
	} else {
		err = removeStaleLocks(dir)
	}
	if err != nil {
		return nil, errors.Join(err, s.folder.Close())
	}
	serverCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	died := make(chan error, 1)
	go s.keepRunning(serverCtx, died)
	if err := s.awaitReady(ctx, died); err != nil {
		s.Stop()
		return nil, fmt.Errorf("starting the embedded PostgreSQL in %s: %w", dir, err)
	}
	return s, nil
}

// URL is good in this process only. Others connect to the socket in the folder.
func (s *Server) URL() string { return URL(descriptorPath(s.folder.Fd()), "taierd") }

// URL returns the address of a database of the server in dir.
func URL(dir, database string) string {
	return "postgres://taierd@/" + database + "?port=5432&sslmode=disable&host=" + url.QueryEscape(dir)
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() {
	s.stop()
	<-s.stopped
	s.folder.Close()
}

// run runs one of PostgreSQL's programs to its end. An error holds the end of its stderr.
func (s *Server) run(ctx context.Context, program string, args ...string) error {
	// Pdeathsig fires when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var output tailBuffer
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, program), args...)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/bin:/bin", "TZ=UTC"}
	cmd.ExtraFiles = []*os.File{s.folder}
	cmd.Stderr = &output
	// SIGINT is its fast shutdown. A group of its own keeps it from a Ctrl-C
	// meant for the daemon, which still has results to write.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account, Pdeathsig: syscall.SIGINT, Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	if err := account.WithoutRights(cmd.Run); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, strings.TrimSpace(string(output)))
	}
	return nil
}

// tailBuffer keeps the end of what is written to it.
type tailBuffer []byte

func (b *tailBuffer) Write(p []byte) (int, error) {
	const keptBytes = 1000
	*b = append(*b, p...)
	excess := max(len(*b)-keptBytes, 0)
	*b = (*b)[excess:]
	return len(p), nil
}

// initialize makes the database under another name first, so that a folder
// called data is always a whole one.
func (s *Server) initialize(ctx context.Context, dir string) error {
	const unfinished = "data.unfinished"
	s.log.Info("creating the embedded database", "folder", dir)
	if err := os.RemoveAll(filepath.Join(dir, unfinished)); err != nil {
		return err
	}
	// Trust is safe: there is no TCP, and only the folder's owner reaches the socket.
	err := s.run(ctx, "initdb", "--pgdata", childFolder+"/"+unfinished,
		"--username=taierd", "--auth=trust", "--encoding=UTF8", "--locale=C")
	if err != nil {
		return fmt.Errorf("creating the embedded database in %s: %w", dir, err)
	}
	if err := os.Rename(filepath.Join(dir, unfinished), filepath.Join(dir, dataName)); err != nil {
		return err
	}
	return s.folder.Sync()
}

// keepRunning restarts PostgreSQL until ctx ends. It tells died of each stop, if there is room.
func (s *Server) keepRunning(ctx context.Context, died chan<- error) {
	defer close(s.stopped)
	args := []string{
		"-D", childFolder + "/" + dataName, "-k", childFolder, "-p", "5432",
		"-c", "listen_addresses=", "-c", "log_min_error_statement=panic", "-c", "log_checkpoints=off",
		"-c", "max_locks_per_transaction=1024", // a report over a year locks every day's tables and indexes
	}
	args = append(args, walLimits(s.folder.Name())...)
	for {
		err := s.run(ctx, "postgres", args...)
		if ctx.Err() != nil {
			return
		}
		s.log.Error("the embedded PostgreSQL stopped", "error", err)
		select {
		case died <- errors.Join(errors.New("it stopped"), err):
		default:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

// walLimits keep the write-ahead log to a sixteenth of a small disk, which it would otherwise fill by itself.
func walLimits(dir string) []string {
	const (
		defaultMiB = 1024 // PostgreSQL's own max_wal_size
		leastMiB   = 32
	)
	_, total := disk.Size(dir)
	shareMiB := total / 16 >> 20
	if total == 0 || shareMiB >= defaultMiB {
		return nil
	}
	return []string{
		"-c", fmt.Sprintf("max_wal_size=%dMB", max(shareMiB, leastMiB)),
		"-c", fmt.Sprintf("min_wal_size=%dMB", leastMiB),
	}
}

// awaitReady has no time limit, since recovery after a crash takes what it takes.
func (s *Server) awaitReady(ctx context.Context, died <-chan error) error {
	for {
		conn, err := pgx.Connect(ctx, URL(descriptorPath(s.folder.Fd()), "postgres"))
		if err == nil {
			err = ensureDatabase(ctx, conn)
			return errors.Join(err, conn.Close(ctx))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-died:
			return err
		case <-time.After(pollInterval):
		}
	}
}

// ensureDatabase creates the database taierd, unless it is there.
func ensureDatabase(ctx context.Context, conn *pgx.Conn) error {
	var exists bool
	err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = 'taierd')`).Scan(&exists)
	if err != nil || exists {
		return err
	}
	_, err = conn.Exec(ctx, `CREATE DATABASE taierd`)
	return err
}
