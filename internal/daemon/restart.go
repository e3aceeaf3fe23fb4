package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"taierd/internal/dealer"
	"taierd/internal/host/account"
	"taierd/internal/words"
)

// A restart replaces the program of this process, so neither systemd nor Docker sees the daemon end. The API's socket
// stays open, and requests wait on it for the new program.

// listenerVariable hands that socket over, as its descriptor and the setting listen that it was made for.
const listenerVariable = "TAIER_LISTENER"

type restart struct {
	program  string
	listener *os.File // set once a restart is under way
}

// ownProgram returns the path by which this program was started. It keeps a link, which an upgrade may point elsewhere.
func ownProgram() string {
	path, _ := exec.LookPath(os.Args[0])
	named, _ := os.Stat(path)
	running, _ := os.Stat("/proc/self/exe")
	if named == nil || !os.SameFile(named, running) { // whoever started it has given it another name
		path, _ = os.Executable()
	}
	path, _ = filepath.Abs(path)
	return path
}

// restartWhenAsked stops the node for a restart, once one is asked for that can succeed.
func (n *node) restartWhenAsked(claiming context.Context, listener net.Listener) {
	for {
		select {
		case <-claiming.Done():
			return
		case <-n.restartAsked:
		case <-n.Restart:
		}
		err := n.checkNextStart(claiming)
		if claiming.Err() != nil {
			return
		}
		var socket *os.File
		if err == nil {
			socket, err = listener.(*net.TCPListener).File()
		}
		if err != nil {
			n.refuseRestart(claiming, err)
			continue
		}
		n.drain(dealer.ErrRestart)
		if !errors.Is(context.Cause(claiming), dealer.ErrRestart) { // a drain has come first
			socket.Close()
			return
		}
		n.restart.listener = socket
		n.Log.Info("restarting; running jobs go on", "program", n.restart.program)
		notifyReloading()
		return
	}
}

// checkNextStart has the new program read the settings, since the jobs would be lost if it then failed to start.
func (n *node) checkNextStart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	check := exec.CommandContext(ctx, n.restart.program, append(os.Args[1:], "--check")...)
	check.SysProcAttr = &unix.SysProcAttr{AmbientCaps: account.CapabilitiesToPassOn()}
	output, err := check.CombinedOutput()
	if err != nil {
		return errors.New(cmp.Or(strings.Join(strings.Fields(string(output)), " "), err.Error()))
	}
	return nil
}

// noteRestartProblem has status show why a restart did not do all that it should.
func (n *node) noteRestartProblem(ctx context.Context, cause error) {
	problem := words.Line(n.secrets.Mask(cause.Error()))
	n.Log.Error("the restart has failed", "error", problem)
	if err := n.db.SetRestartProblem(ctx, n.currentSession(), problem); err != nil {
		n.Log.Warn("that could not be stored", "error", err)
	}
}

func (n *node) refuseRestart(ctx context.Context, cause error) {
	n.noteRestartProblem(ctx, fmt.Errorf("it goes on as it is, since it could not have started again: %w", cause))
	select {
	case <-n.restartAsked: // a renewal has brought the same request again meanwhile
	default:
	}
}

// startAfresh returns only with an error.
func (d *Daemon) startAfresh() error {
	descriptor := d.restart.listener.Fd()
	if _, err := unix.FcntlInt(descriptor, unix.F_SETFD, 0); err != nil {
		return fmt.Errorf("restarting: %w", err)
	}
	environment := append(os.Environ(), fmt.Sprintf("%s=%d %s", listenerVariable, descriptor, d.Listen))
	return fmt.Errorf("restarting %s: %w", d.restart.program, account.Exec(d.restart.program, os.Args, environment))
}

// inheritedListener returns the socket that a restart has handed over, or nil if there is none for the setting listen.
func (d *Daemon) inheritedListener() net.Listener {
	number, address, _ := strings.Cut(os.Getenv(listenerVariable), " ")
	os.Unsetenv(listenerVariable)
	descriptor, err := strconv.Atoi(number)
	if err != nil {
		return nil
	}
	socket := os.NewFile(uintptr(descriptor), "listener")
	defer socket.Close()
	if address != d.Listen {
		return nil
	}
	listener, _ := net.FileListener(socket) // without it, the start makes a new one
	return listener
}
