package account

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

var toChangeUser = []uintptr{unix.CAP_SETUID, unix.CAP_SETGID}

// capabilities are those of the calling thread.
type capabilities struct {
	header unix.CapUserHeader
	sets   [2]unix.CapUserData
}

func readCapabilities() (*capabilities, error) {
	c := &capabilities{header: unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}}
	return c, unix.Capget(&c.header, &c.sets[0])
}

// CanChangeUser reports whether this process may become another user.
var CanChangeUser = sync.OnceValue(func() bool {
	const needed = 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID
	c, err := readCapabilities()
	return err == nil && c.sets[0].Permitted&needed == needed
})

// RightsToHandDown returns the capabilities that a child of a daemon which is not root needs to change user too.
func RightsToHandDown() []uintptr {
	if ownUser == 0 || !CanChangeUser() {
		return nil
	}
	return toChangeUser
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
		c.sets[0].Inheritable, c.sets[1].Inheritable = 0, 0 // which empties the ambient set too
		if err := unix.Capset(&c.header, &c.sets[0]); err != nil {
			return err
		}
	}
	return start()
}
