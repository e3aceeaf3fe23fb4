// Package account lets the daemon act as the user of a command, with that user's rights and no more.
//
// A daemon that is not root needs only CAP_SETUID and CAP_SETGID for that. It has no other
// right over the user's files and processes, so it becomes that user to read, remove or signal them.
package account

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Account is a user of this machine. A nil one is the daemon's own.
type Account struct {
	Name, Home string
	syscall.Credential
}

// Lookup finds a user that this process may run commands as.
func Lookup(name string) (*Account, error) {
	found, err := user.Lookup(name)
	if err != nil {
		return nil, errors.New("there is no such user on this node")
	}
	a := &Account{
		Name:       name,
		Home:       found.HomeDir,
		Credential: syscall.Credential{Uid: parseID(found.Uid), Gid: parseID(found.Gid)},
	}
	switch {
	case a.IsOwn():
		return a, nil
	case !CanChangeUser():
		return nil, errors.New("to change user, the daemon must run as root, or have CAP_SETUID and CAP_SETGID")
	case a.Uid == 0:
		return nil, errors.New("only a daemon that runs as root runs commands as root")
	}
	groups, err := found.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("reading its groups: %w", err)
	}
	for _, group := range groups {
		a.Groups = append(a.Groups, parseID(group))
	}
	return a, nil
}

func parseID(id string) uint32 {
	n, _ := strconv.ParseUint(id, 10, 32) // on Linux, an id is always a number
	return uint32(n)
}

// OwnerOf returns the user that a file belongs to.
func OwnerOf(file os.FileInfo) *Account {
	stat := file.Sys().(*syscall.Stat_t)
	return &Account{Credential: syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}}
}

// IsOwn reports whether it is the daemon's own user.
func (a *Account) IsOwn() bool { return a == nil || int(a.Uid) == ownUser }

// ownUser is read once, since a thread that acts as another user would give that one.
var ownUser = os.Geteuid()

// ForChild returns what a new process needs to become the user, or nil if it stays ours.
func (a *Account) ForChild() *syscall.Credential {
	if a.IsOwn() {
		return nil
	}
	return &a.Credential
}

// InOurGroup returns the user with the daemon's group too, to make a folder inside one of the daemon's.
func (a *Account) InOurGroup() *Account {
	if a == nil {
		return nil
	}
	member := *a
	member.Groups = append(slices.Clip(a.Groups), uint32(os.Getegid()))
	return &member
}

// Do runs work as the user. Goroutines that work starts are not that user.
func (a *Account) Do(work func() error) error {
	if a.IsOwn() {
		return work()
	}
	done := make(chan error, 1)
	go func() {
		// Linux keeps a user for each thread. This one is never unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // the first thread cannot end, so it waits while another does the work
			defer runtime.UnlockOSThread()
			done <- a.Do(work)
			return
		}
		if err := a.assume(); err != nil {
			done <- fmt.Errorf("acting as user %d: %w", a.Uid, err)
			return
		}
		done <- work()
	}()
	return <-done
}

// assume makes the calling thread the user. It changes only the effective ids, so that the user's processes
// cannot signal or trace the thread. It makes the system calls itself, since Go's own would change all threads.
func (a *Account) assume() error {
	const unchanged = ^uintptr(0)
	groups := make([]int, len(a.Groups))
	for i, group := range a.Groups {
		groups[i] = int(group)
	}
	if err := unix.Setgroups(groups); err != nil {
		return err
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESGID, unchanged, uintptr(a.Gid), unchanged); errno != 0 {
		return errno
	}
	if _, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uintptr(a.Uid), unchanged); errno != 0 {
		return errno
	}
	return nil
}

// Can reports whether the user may read (unix.R_OK) or write (unix.W_OK) a file.
func (a *Account) Can(name string, access uint32) bool {
	err := a.Do(func() error { return unix.Faccessat(unix.AT_FDCWD, name, access, unix.AT_EACCESS) })
	return err == nil
}
