// Package disk keeps logs from taking the space that scheduling needs.
package disk

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ErrShort refuses a write of a log.
var ErrShort = errors.New("the node is short of disk")

// largeWrite is the size from which writes take turns, so that many cannot all count on the same free space.
const largeWrite = 64 << 10

// Space watches the disk of one folder.
type Space struct {
	Dir string
	// MinFree is the bytes that logs must leave free, or a quarter of the disk if that is less.
	MinFree int64
	// DatabaseFull reports whether the database has lately run out of space, on a disk that may not be ours.
	DatabaseFull func() bool

	largeWrites sync.Mutex

	mu     sync.Mutex
	needed int64 // the free bytes that would end the present shortage; 0 if there is none
}

// Size returns the free and the total bytes of a folder's disk. Both are 0 if it has no size.
func Size(dir string) (free, total int64) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, 0
	}
	return int64(stat.Bavail) * stat.Frsize, int64(stat.Blocks) * stat.Frsize
}

// Problem says why no logs are stored, or is empty.
func (s *Space) Problem() string { return s.problem(0) }

// problem says why no logs could be stored if so many more bytes were taken, or is empty.
func (s *Space) problem(wanted int64) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	free, total := Size(s.Dir)
	floor := min(s.MinFree, total/4)
	if free >= s.needed {
		s.needed = 0
	}
	if s.needed == 0 && floor > 0 && free < floor+wanted {
		s.needed = floor + wanted + floor/8 // a little more, so that it does not flap
	}
	switch {
	case s.needed > 0:
		return fmt.Sprintf("the disk of %s has %d MiB free, and needs %d MiB", s.Dir, free>>20, s.needed>>20)
	case s.DatabaseFull():
		return "the database has run out of disk"
	}
	return ""
}

// Spend calls store if there is room for so many bytes of a log, and otherwise returns ErrShort.
func (s *Space) Spend(bytes int64, store func() error) error {
	if bytes >= largeWrite {
		s.largeWrites.Lock()
		defer s.largeWrites.Unlock()
	}
	if s.problem(2*bytes) != "" { // each byte goes to the table and to the write-ahead log
		return ErrShort
	}
	return store()
}

// ChangeTime is when a file was last written, moved or touched. No program can set it back.
func ChangeTime(info os.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())
}
