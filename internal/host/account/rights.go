package account

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// capabilities are those of the calling thread.
type capabilities struct {
	header unix.CapUserHeader
	sets   [2]unix.CapUserData
}

func readCapabilities() (*capabilities, error) {
	c := &capabilities{header: unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}}
	err := unix.Capget(&c.header, &c.sets[0])
	return c, err
}

// CanChangeUser reports whether this process may become another user.
var CanChangeUser = sync.OnceValue(func() bool {
	const needed = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	c, err := readCapabilities()
	return err == nil && c.sets[0].Permitted&needed == needed
})

// CapabilitiesToPassOn returns the capabilities that the worker and the supervisor need in order to change user too.
// A child of root needs none.
func CapabilitiesToPassOn() []uintptr {
	if ownUser == 0 || !CanChangeUser() {
		return nil
	}
	return []uintptr{unix.CAP_SETUID, unix.CAP_SETGID}
}

// WithoutRights runs start, which starts a process, so that the process inherits none of our capabilities.
// It would otherwise keep those that systemd gave us, even as another user.
func WithoutRights(start func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	c, err := readCapabilities()
	if err != nil {
		return err
	}
	if c.sets[0].Inheritable|c.sets[1].Inheritable != 0 {
		// Emptying the inheritable set empties the ambient set too.
		c.sets[0].Inheritable = 0
		c.sets[1].Inheritable = 0
		if err := unix.Capset(&c.header, &c.sets[0]); err != nil {
			return err
		}
	}
	return start()
}

// Exec replaces this process by a program that has the same rights. It returns only with an error.
func Exec(program string, args, environment []string) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for _, capability := range CapabilitiesToPassOn() { // WithoutRights may have run on this thread
		c, err := readCapabilities()
		if err != nil {
			return err
		}
		c.sets[0].Inheritable |= 1 << capability
		if err := unix.Capset(&c.header, &c.sets[0]); err != nil {
			return err
		}
		if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, capability, 0, 0); err != nil {
			return err
		}
	}
	return unix.Exec(program, args, environment)
}
