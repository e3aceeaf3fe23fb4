package worker

import (
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"

	"taierd/internal/host/account"
)

// link is the daemon's end of the connection to one worker.
type link struct {
	name     string
	process  int
	conn     net.Conn
	requests *outbox[request]
	events   *gob.Decoder
	gone     chan struct{} // closed once the worker, and all that it ran, has ended

	// Pool.mu guards the rest.
	held       int  // how many attempts it holds
	quitting   bool // it was told to end
	recorded   []ID // the attempts that it is yet to be told to forget
	hiddenSent int  // how much the vault hid when the worker was last told of that
	sets       sentSets
	users      map[string]bool // the run_as of its attempts
}

// socketPath names a worker's socket through the open folder, since an address holds only 107 bytes.
func socketPath(folder *os.File, name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), name)
}

// startWorker starts one, with its socket in a folder.
func startWorker(folder *os.File) (*link, error) {
	name := rand.Text()[:8]
	socket, err := listen(socketPath(folder, name))
	if err != nil {
		return nil, err
	}
	// An upgrade may have replaced the file that os.Executable names.
	cmd := exec.Command("/proc/self/exe")
	cmd.Args = []string{processName, name}
	cmd.Stderr = os.Stderr
	cmd.ExtraFiles = []*os.File{socket}
	// A session of its own lets it outlive a signal to the daemon's process group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, AmbientCaps: account.CapabilitiesToPassOn()}
	err = errors.Join(cmd.Start(), socket.Close())
	if err != nil {
		return nil, errors.Join(err, os.Remove(socketPath(folder, name)))
	}
	l, _, err := attach(folder, name)
	if err != nil {
		_ = cmd.Process.Kill()
		return nil, errors.Join(err, cmd.Wait(), os.Remove(socketPath(folder, name)))
	}
	return l, cmd.Process.Release() // reap waits for it
}

func listen(path string) (*os.File, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		return nil, err
	}
	return listener.File()
}

// attach connects to a worker, and returns the attempts that it holds.
func attach(folder *os.File, name string) (*link, []Ticket, error) {
	// A worker that has given up answers only by ending, once it has stopped its work.
	const longestWait = time.Minute
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: socketPath(folder, name)})
	if err != nil {
		return nil, nil, err
	}
	events := gob.NewDecoder(conn)
	var first event
	_ = conn.SetReadDeadline(time.Now().Add(longestWait))
	if err := events.Decode(&first); err != nil {
		return nil, nil, errors.Join(err, conn.Close())
	}
	_ = conn.SetReadDeadline(time.Time{})
	l := &link{
		name: name, process: first.Hello.Process, conn: conn, requests: newOutbox[request](conn), events: events,
		gone: make(chan struct{}), users: map[string]bool{},
	}
	return l, first.Hello.Held, nil
}

// reap collects a worker that has ended. It does nothing for the worker of a daemon that was another process.
func (l *link) reap() { _, _ = syscall.Wait4(l.process, nil, 0, nil) }
