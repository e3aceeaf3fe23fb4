package executor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"taierd/internal/body"
	"taierd/internal/filecache"
	"taierd/internal/task"
)

// Code is where this node keeps the files of tasks.
type Code struct {
	Cache *filecache.Cache
	// Copies has a folder for each process that runs bodies, which holds a folder for each of its attempts.
	Copies Outputs
	// Owner names this process.
	Owner string
}

// RemoveCopies removes what the processes that have died have left.
func (c *Code) RemoveCopies(isDead func(owner string) bool) (err error) {
	for _, root := range c.Copies.roots() {
		entries, _ := os.ReadDir(root) // it is made at first use
		for _, entry := range entries {
			if isDead(entry.Name()) {
				err = errors.Join(err, c.Copies.removeFolder(entry.Name()))
			}
		}
	}
	return err
}

// codeCopy is the files of one attempt, try or check. Its zero value is that of a task with none.
type codeCopy struct {
	bundle *filecache.Bundle
	top    string // empty unless some body runs on this node
	start  string
}

// openCode makes a fresh copy of a task's files for some of its bodies, which the caller must remove.
func (e *Executor) openCode(ctx context.Context, spec *task.Spec, bodies []*task.Body, source filecache.Source) (c codeCopy, err error) {
	if spec.FilesHash == "" || !slices.ContainsFunc(bodies, (*task.Body).IsProgram) {
		return c, nil
	}
	if c.bundle, err = e.Code.Cache.Open(ctx, spec.FilesHash, source); err != nil {
		return c, fmt.Errorf("fetching its files: %w", err)
	}
	if !slices.ContainsFunc(bodies, (*task.Body).UsesFiles) {
		return c, nil
	}
	user, err := e.UserOf(spec)
	if err != nil {
		return c, err
	}
	ofOwner, err := e.Code.Copies.makeFolder(e.Code.Owner, user)
	if err == nil {
		c.top = filepath.Join(ofOwner, rand.Text()[:10])
		c.start = filepath.Join(c.top, c.bundle.WorkFolder(spec.Workdir))
		err = makeOutputDir(c.top, user)
	}
	if err == nil {
		err = c.bundle.CopyTo(c.top, user)
	}
	if err != nil {
		c.remove()
		return codeCopy{}, fmt.Errorf("copying its files: %w", err)
	}
	return c, nil
}

func (c codeCopy) giveTo(work *body.Work) {
	work.Files = c.bundle
	work.Dir = c.start
}

// remove leaves what it cannot remove to the node's next start.
func (c codeCopy) remove() {
	if c.top != "" {
		_ = removeOutput(c.top)
	}
}
