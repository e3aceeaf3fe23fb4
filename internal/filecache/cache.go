// Package filecache keeps the files of tasks on a node, and makes the copies that attempts run in.
//
// Content is checked against its hash before it is used, so a cache that is damaged or emptied only costs a new fetch.
package filecache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"taierd/internal/host/disk"
	"taierd/internal/task"
)

// Source returns those among some contents that are stored.
type Source func([]task.FileHash) (map[task.FileHash][]byte, error)

// Cache is one process's view of a folder that several may share. Below it, each file has its hash as its name.
type Cache struct {
	dir      string
	fetching chan struct{} // holds a token during a fetch, so that jobs which start together fetch their files once
	checked  sync.Map      // from a task.FileHash to the change time that its file had when it was checked
}

const (
	listsDir    = "lists"
	contentsDir = "contents"
)

// New returns the Cache in a folder, which is made when it is first needed.
func New(dir string) *Cache { return &Cache{dir: dir, fetching: make(chan struct{}, 1)} }

func (c *Cache) path(kind string, hash task.FileHash) string {
	return filepath.Join(c.dir, kind, string(hash))
}

// Bundle is the files of one version of a task, all of which are in the cache.
type Bundle struct {
	*task.FileList
	cache  *Cache
	source Source
}

// Open fetches what the cache lacks of a list of files.
func (c *Cache) Open(ctx context.Context, hash task.FileHash, source Source) (*Bundle, error) {
	list, err := c.list(hash, source)
	if err != nil {
		return nil, err
	}
	bundle := &Bundle{FileList: list, cache: c, source: source}
	if len(c.lacking(list.Files)) == 0 {
		return bundle, nil
	}
	select {
	case c.fetching <- struct{}{}:
		defer func() { <-c.fetching }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	return bundle, c.fetch(ctx, c.lacking(list.Files), source)
}

// list also notes that the list is in use, which keeps its files from being trimmed.
func (c *Cache) list(hash task.FileHash, source Source) (*task.FileList, error) {
	name := c.path(listsDir, hash)
	content, err := os.ReadFile(name)
	if err == nil && task.HashOf(content) == hash {
		_ = os.Chtimes(name, time.Time{}, time.Now()) // at worst it is fetched again
		return task.DecodeFileList(content)
	}
	contents, err := c.save(listsDir, []task.FileHash{hash}, source)
	if err != nil {
		return nil, err
	}
	return task.DecodeFileList(contents[hash])
}

func (c *Cache) lacking(files []task.File) (lacking []task.File) {
	for _, file := range files {
		if !c.has(file.Hash) {
			lacking = append(lacking, file)
		}
	}
	return lacking
}

// has reads a file only if it has changed since it was last checked.
func (c *Cache) has(hash task.FileHash) bool {
	name := c.path(contentsDir, hash)
	info, err := os.Stat(name)
	if err != nil {
		return false
	}
	changed := disk.ChangeTime(info)
	if checked, _ := c.checked.Load(hash); checked == changed {
		return true
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil || hex.EncodeToString(sum.Sum(nil)) != string(hash) {
		return false
	}
	c.checked.Store(hash, changed)
	return true
}

// fetch takes a few MiB at a time.
func (c *Cache) fetch(ctx context.Context, files []task.File, source Source) error {
	const batchBytes = 4 << 20
	for len(files) > 0 {
		var batch []task.FileHash
		for size := int64(0); len(files) > 0 && size < batchBytes; files = files[1:] {
			batch = append(batch, files[0].Hash)
			size += files[0].Size
		}
		if _, err := c.save(contentsDir, batch, source); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	return nil
}

// save fetches some contents into the cache, and returns them.
func (c *Cache) save(kind string, hashes []task.FileHash, source Source) (map[task.FileHash][]byte, error) {
	contents, err := source(hashes)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(c.dir, kind), 0o700); err != nil {
		return nil, err
	}
	for _, hash := range hashes {
		if task.HashOf(contents[hash]) != hash {
			return nil, fmt.Errorf("the database does not hold the content %.16s; apply the task from its task file", hash)
		}
		if err := replaceFile(c.path(kind, hash), contents[hash]); err != nil {
			return nil, err
		}
	}
	return contents, nil
}

func replaceFile(name string, content []byte) error {
	file, err := os.CreateTemp(filepath.Dir(name), "new-")
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), name)
}

// open fetches a file again if it has gone since the bundle was opened.
func (b *Bundle) open(hash task.FileHash) (*os.File, error) {
	name := b.cache.path(contentsDir, hash)
	file, err := os.Open(name)
	if !errors.Is(err, os.ErrNotExist) {
		return file, err
	}
	if _, err := b.cache.save(contentsDir, []task.FileHash{hash}, b.source); err != nil {
		return nil, err
	}
	return os.Open(name)
}

// Trim removes the files that no attempt has used since a time.
func (c *Cache) Trim(unusedSince time.Time) {
	needed := map[task.FileHash]bool{}
	lists, _ := os.ReadDir(filepath.Join(c.dir, listsDir)) // it may not be made yet
	for _, entry := range lists {
		name := c.path(listsDir, task.FileHash(entry.Name()))
		if info, err := entry.Info(); err != nil || info.ModTime().Before(unusedSince) {
			_ = os.Remove(name)
			continue
		}
		content, _ := os.ReadFile(name)
		if list, err := task.DecodeFileList(content); err == nil {
			for _, file := range list.Files {
				needed[file.Hash] = true
			}
		}
	}
	contents, _ := os.ReadDir(filepath.Join(c.dir, contentsDir))
	for _, entry := range contents {
		hash := task.FileHash(entry.Name())
		if info, err := entry.Info(); err == nil && !needed[hash] && info.ModTime().Before(unusedSince) {
			_ = os.Remove(c.path(contentsDir, hash))
		}
	}
}
