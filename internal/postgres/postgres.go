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
)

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
	if s.bin, err = FindPrograms(bin, strings.TrimSpace(string(version))); err != nil {
		return nil, err
	}
	if s.folder, s.account, err = openFolder(ctx, dir); err != nil {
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
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	died := make(chan error, 1)
	go s.keepRunning(life, died)
	if err := s.awaitReady(ctx, died); err != nil {
		s.Stop()
		return nil, fmt.Errorf("starting the embedded PostgreSQL in %s: %w", dir, err)
	}
	return s, nil
}

// URL is good in this process only. Others connect to the socket in the folder.
func (s *Server) URL() string { return URL(fmt.Sprintf("/proc/self/fd/%d", s.folder.Fd()), "taierd") }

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

// run runs one of PostgreSQL's programs to its end. An error holds its last words.
func (s *Server) run(ctx context.Context, program string, args ...string) error {
	// Pdeathsig fires when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var output lastWords
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = "/", []string{"PATH=/usr/bin:/bin", "TZ=UTC"}, []*os.File{s.folder}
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

type lastWords []byte

func (w *lastWords) Write(p []byte) (int, error) {
	*w = append(*w, p...)
	*w = (*w)[max(len(*w)-1000, 0):]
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
	if err := s.run(ctx, "initdb", "--pgdata", childFolder+"/"+unfinished,
		"--username=taierd", "--auth=trust", "--encoding=UTF8", "--locale=C"); err != nil {
		return fmt.Errorf("creating the embedded database in %s: %w", dir, err)
	}
	if err := os.Rename(filepath.Join(dir, unfinished), filepath.Join(dir, dataName)); err != nil {
		return err
	}
	return s.folder.Sync()
}

func (s *Server) keepRunning(life context.Context, died chan<- error) {
	defer close(s.stopped)
	args := []string{
		"-D", childFolder + "/" + dataName, "-k", childFolder, "-p", "5432",
		"-c", "listen_addresses=", "-c", "log_min_error_statement=panic", "-c", "log_checkpoints=off",
		"-c", "max_locks_per_transaction=1024", // a report over a year locks every day's tables and indexes
	}
	args = append(args, walLimits(s.folder.Name())...)
	for {
		err := s.run(life, "postgres", args...)
		if life.Err() != nil {
			return
		}
		s.log.Error("the embedded PostgreSQL stopped", "error", err)
		select {
		case died <- errors.Join(errors.New("it stopped"), err):
		default:
		}
		select {
		case <-life.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

// walLimits keep the write-ahead log to a sixteenth of a small disk, which it would otherwise fill by itself.
func walLimits(dir string) []string {
	const usualMiB, leastMiB = 1024, 32
	_, total := disk.Size(dir)
	shareMiB := total / 16 >> 20
	if total == 0 || shareMiB >= usualMiB {
		return nil
	}
	return []string{"-c", fmt.Sprintf("max_wal_size=%dMB", max(shareMiB, leastMiB)), "-c", fmt.Sprintf("min_wal_size=%dMB", leastMiB)}
}

// awaitReady has no time limit, since recovery after a crash takes what it takes.
func (s *Server) awaitReady(ctx context.Context, died <-chan error) error {
	for {
		if conn, err := pgx.Connect(ctx, URL(fmt.Sprintf("/proc/self/fd/%d", s.folder.Fd()), "postgres")); err == nil {
			var exists bool
			if err = conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = 'taierd')`).Scan(&exists); err == nil && !exists {
				_, err = conn.Exec(ctx, `CREATE DATABASE taierd`)
			}
			return errors.Join(err, conn.Close(ctx))
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-died:
			return err
		case <-time.After(25 * time.Millisecond):
		}
	}
}
