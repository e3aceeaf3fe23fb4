package supervisor

import (
	"os"
	"sync"
	"syscall"
	"time"

	"taierd/internal/host/account"
)

// emptyScansNeeded is how many scans in a row must find no process, before none is believed to be left.
// A process that forks and exits during a scan hides its child from that scan.
const emptyScansNeeded = 2

// processTree returns the roots, their descendants, and the members of the sessions that any of those leads.
func processTree(isRoot func(process) bool) []process {
	var members []process
	below := map[int][]process{}
	seen := map[int]bool{}
	for _, p := range liveProcesses() {
		below[p.parent] = append(below[p.parent], p)
		below[p.session] = append(below[p.session], p)
		if isRoot(p) {
			members = append(members, p)
			seen[p.pid] = true
		}
	}
	for i := 0; i < len(members); i++ { // members grows as the walk goes down
		for _, p := range below[members[i].pid] {
			if !seen[p.pid] {
				members = append(members, p)
				seen[p.pid] = true
			}
		}
	}
	return members
}

// endTree sends a process tree SIGTERM, and SIGKILL once grace has passed.
// It returns when no process is left that we may signal.
func endTree(isRoot func(process) bool, grace time.Duration) {
	known := map[processKey]bool{} // a member stays one when its parent dies
	isMember := func(p process) bool { return known[p.processKey] || isRoot(p) }
	deadline := time.Now().Add(grace)
	emptyScans := 0
	for scan := 1; emptyScans < emptyScansNeeded; scan++ {
		members := processTree(isMember)
		anyAlive := false
		for _, p := range members {
			known[p.processKey] = true
			var signal syscall.Signal // signal 0 only asks whether the process is there for us to signal
			if !time.Now().Before(deadline) {
				signal = syscall.SIGKILL
			}
			if err := syscall.Kill(p.pid, signal); err == nil {
				anyAlive = true
			}
		}
		// SIGTERM is sent only once, so that what a handler starts in order to clean up is left to finish.
		if scan == 1 && grace > 0 {
			terminateGroups(members)
		}
		if !anyAlive {
			emptyScans++
			continue
		}
		emptyScans = 0
		time.Sleep(min(time.Duration(scan)*5*time.Millisecond, 100*time.Millisecond))
	}
}

// terminateGroups sends one SIGTERM to each process group that has one of the members.
func terminateGroups(members []process) {
	signalled := map[int]bool{}
	for _, p := range members {
		if !signalled[p.group] {
			signalled[p.group] = true
			_ = syscall.Kill(-p.group, syscall.SIGTERM)
		}
	}
}

// endTreeAs ends a process tree that belongs to a user. Unless we are root, we must become that user to signal it.
func endTreeAs(user *account.Account, isRoot func(process) bool, grace time.Duration) {
	if os.Getuid() == 0 {
		endTree(isRoot, grace)
		return
	}
	// If we cannot become the user, no command was ever started as that user.
	_ = user.Do(func() error {
		endTree(isRoot, grace)
		return nil
	})
}

// userSet holds the users that commands have run as, other than the daemon's own.
type userSet struct{ byID sync.Map }

func (u *userSet) add(user *account.Account) {
	if !user.IsOwn() {
		u.byID.Store(user.Uid, user)
	}
}

// killTrees kills process trees with no grace, whichever of the users they belong to.
func (u *userSet) killTrees(isRoot func(process) bool) {
	endTree(isRoot, 0)
	for _, user := range u.byID.Range {
		endTreeAs(user.(*account.Account), isRoot, 0)
	}
}

// killMarked kills the commands of a supervisor that died.
func (u *userSet) killMarked(mark string) {
	u.killTrees(func(p process) bool { return p.hasMark(mark + "/") })
}
