package filecache

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"taierd/internal/task"
)

// database counts the files that it is asked for, not counting lists.
type database struct {
	contents map[task.FileHash][]byte
	fetched  atomic.Int32
}

func (d *database) add(names ...string) task.FileHash {
	list := &task.FileList{Start: "."}
	for _, name := range names {
		d.contents[task.HashOf([]byte(name))] = []byte(name)
		list.Files = append(list.Files, task.File{Path: name, Hash: task.HashOf([]byte(name)), Size: int64(len(name))})
	}
	d.contents[task.HashOf(list.Encode())] = list.Encode()
	return task.HashOf(list.Encode())
}

func (d *database) read(hashes []task.FileHash) (map[task.FileHash][]byte, error) {
	for _, hash := range hashes {
		if len(d.contents[hash]) == 1 {
			d.fetched.Add(1)
		}
	}
	return d.contents, nil
}

func TestContentIsFetchedOnceAndKeptWhileItIsUsed(t *testing.T) {
	db := &database{contents: map[task.FileHash][]byte{}}
	old, current := db.add("a", "b"), db.add("b", "c")
	dir := t.TempDir()
	cache := New(dir)
	open := func(list task.FileHash, wantFetched int32) *Bundle {
		t.Helper()
		bundle, err := cache.Open(t.Context(), list, db.read)
		if err != nil || db.fetched.Load() != wantFetched {
			t.Errorf("got %v after %d fetches, want %d", err, db.fetched.Load(), wantFetched)
		}
		return bundle
	}
	var jobs sync.WaitGroup
	for range 8 {
		jobs.Go(func() { open(old, 2) })
	}
	jobs.Wait()
	open(current, 3)

	lastWeek := time.Now().AddDate(0, 0, -7)
	names, _ := filepath.Glob(dir + "/*/*")
	for _, name := range names {
		if err := os.Chtimes(name, lastWeek, lastWeek); err != nil {
			t.Fatal(err)
		}
	}
	open(current, 3)
	cache.Trim(time.Now().Add(-time.Hour))
	open(current, 3)
	bundle := open(old, 4)

	if err := os.RemoveAll(dir); err != nil { // as a person may, to free the disk
		t.Fatal(err)
	}
	copied := t.TempDir()
	err := bundle.CopyTo(copied, nil)
	if content, _ := os.ReadFile(filepath.Join(copied, "b")); err != nil || string(content) != "b" {
		t.Errorf("got %q and %v", content, err)
	}
}

func TestContentThatTheDatabaseLacksIsAnErrorAndNoEmptyFile(t *testing.T) {
	db := &database{contents: map[task.FileHash][]byte{}}
	list := db.add("a")
	delete(db.contents, task.HashOf([]byte("a")))
	if _, err := New(t.TempDir()).Open(t.Context(), list, db.read); err == nil {
		t.Error("it was opened")
	}
}
