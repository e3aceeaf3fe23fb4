package runner

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"taierd/internal/host/account"
)

// markName is a variable that every command gets and hands down. It finds the
// processes that left their session and lost their parent.
const markName = "TAIER_MARK"

// identity tells a process from a later one with the same id.
type identity struct {
	pid   int
	birth string
}

type process struct {
	identity
	parent, group, session int
	program                string
}

func (p process) marked(prefix string) bool {
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.pid))
	return bytes.Contains(append([]byte{0}, environ...), []byte("\x00"+markName+"="+prefix))
}

// processIDs lists every process but ourselves.
func processIDs() (pids []int) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	self := os.Getpid()
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil && pid != self {
			pids = append(pids, pid)
		}
	}
	return pids
}

// processes lists those of them that are alive.
func processes() (all []process) {
	for _, pid := range processIDs() {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		// The fields follow the program's name, which may hold anything.
		nameEnd := bytes.LastIndexByte(stat, ')')
		fields := strings.Fields(string(stat[nameEnd+1:]))
		if len(fields) < 20 || fields[0] == "Z" && fields[17] == "1" { // dead, with no thread left
			continue
		}
		p := process{identity: identity{pid, fields[19]}, program: string(stat[bytes.IndexByte(stat, '(')+1 : nameEnd])}
		p.parent, _ = strconv.Atoi(fields[1])
		p.group, _ = strconv.Atoi(fields[2])
		p.session, _ = strconv.Atoi(fields[3])
		all = append(all, p)
	}
	return all
}

// family returns the roots, their descendants, and the sessions that any of them leads.
func family(isRoot func(process) bool) (members []process) {
	below, seen := map[int][]process{}, map[int]bool{}
	for _, p := range processes() {
		below[p.parent], below[p.session] = append(below[p.parent], p), append(below[p.session], p)
		if isRoot(p) {
			members, seen[p.pid] = append(members, p), true
		}
	}
	for i := 0; i < len(members); i++ {
		for _, p := range below[members[i].pid] {
			if !seen[p.pid] {
				members, seen[p.pid] = append(members, p), true
			}
		}
	}
	return members
}

// endTree sends a family SIGTERM, then SIGKILL after grace, and returns when none
// is left that we may signal.
func endTree(isRoot func(process) bool, grace time.Duration) {
	known := map[identity]bool{} // a member stays one when its parent dies
	deadline := time.Now().Add(grace)
	// A process that forks and exits during a scan hides its child from that scan.
	for round, empty := 0, 0; empty < 2; round++ {
		groups, alive := map[int]bool{}, false
		for _, p := range family(func(p process) bool { return known[p.identity] || isRoot(p) }) {
			var signal syscall.Signal // 0 only asks whether we may
			if !time.Now().Before(deadline) {
				signal = syscall.SIGKILL
			}
			alive = syscall.Kill(p.pid, signal) == nil || alive
			known[p.identity], groups[p.group] = true, true
		}
		// Once only, so that what a handler starts to clean up is left to finish.
		for group := range groups {
			if round == 0 && grace > 0 {
				_ = syscall.Kill(-group, syscall.SIGTERM)
			}
		}
		if empty++; alive {
			empty = 0
			time.Sleep(min(time.Duration(round+1)*5*time.Millisecond, 100*time.Millisecond))
		}
	}
}

// endTreeAs ends a tree of a user's. Only root may signal that user's processes as it is.
func endTreeAs(user *account.Account, isRoot func(process) bool, grace time.Duration) {
	if os.Getuid() == 0 {
		user = nil
	}
	_ = user.Do(func() error { // it could fail only if the user had never had a process
		endTree(isRoot, grace)
		return nil
	})
}

// users are those that commands have run as, other than the daemon's own.
type users struct{ byID sync.Map }

func (u *users) add(user *account.Account) {
	if !user.IsOwn() {
		u.byID.Store(user.Uid, user)
	}
}

// kill kills trees at once, whichever of the users they belong to.
func (u *users) kill(isRoot func(process) bool) {
	endTree(isRoot, 0)
	for _, user := range u.byID.Range {
		endTreeAs(user.(*account.Account), isRoot, 0)
	}
}

// killMarked kills the commands of a supervisor that died.
func (u *users) killMarked(mark string) {
	u.kill(func(p process) bool { return p.marked(mark + "/") })
}
