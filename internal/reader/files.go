package reader

import (
	"context"
	"fmt"
	"maps"

	"taierd/internal/refusal"
	"taierd/internal/store"
	"taierd/internal/task"
)

// maxComparedBytes bounds the content that one request reads to show changed lines.
const maxComparedBytes = 16 << 20

// FileComparer compares the files of versions, for one request.
type FileComparer struct {
	Store store.Reader
	// Teams are those whose stored files it reaches. Nil is all.
	Teams []task.TeamName
	// Given is content that is not stored, as that of a plan is not.
	Given store.Contents

	comparedBytes int64
}

// List returns the list with a hash, or nil if its content is not there.
func (c *FileComparer) List(ctx context.Context, hash task.FileHash) (*task.FileList, error) {
	if hash == "" {
		return &task.FileList{Start: "."}, nil
	}
	contents, err := c.read(ctx, []task.FileHash{hash})
	content, isThere := contents[hash]
	if err != nil || !isThere {
		return nil, err
	}
	list, err := task.DecodeFileList(content)
	if err != nil {
		return nil, refusal.Invalid(fmt.Sprintf("the list of files %.16s: %v", hash, err))
	}
	return list, nil
}

func (c *FileComparer) read(ctx context.Context, hashes []task.FileHash) (store.Contents, error) {
	given := store.Contents{}
	var others []task.FileHash
	for _, hash := range hashes {
		if content, isGiven := c.Given[hash]; isGiven {
			given[hash] = content
		} else {
			others = append(others, hash)
		}
	}
	if others == nil {
		return given, nil
	}
	held, err := c.Store.HeldBy(ctx, c.Teams, others)
	if err != nil {
		return nil, err
	}
	stored, err := c.Store.Files(ctx, held)
	maps.Copy(given, stored)
	return given, err
}

// Sizes returns the sizes of those among some contents that are stored, and within its reach.
func (c *FileComparer) Sizes(ctx context.Context, hashes []task.FileHash) (map[task.FileHash]int64, error) {
	held, err := c.Store.HeldBy(ctx, c.Teams, hashes)
	if err != nil {
		return nil, err
	}
	return c.Store.FileSizes(ctx, held)
}

// Compare returns the files that differ between two lists, or none if one of those is not there.
func (c *FileComparer) Compare(ctx context.Context, view task.View, from, to task.FileHash) ([]task.FileChange, error) {
	if from == to || view.Outline {
		return nil, nil
	}
	old, err := c.List(ctx, from)
	if err != nil || old == nil {
		return nil, err
	}
	next, err := c.List(ctx, to)
	if err != nil || next == nil {
		return nil, err
	}
	changes := task.CompareFiles(old, next)
	contents, err := c.readCompared(ctx, changes)
	for i := range changes {
		view.ShowLines(&changes[i], contents)
	}
	return changes, err
}

// readCompared goes by the stored sizes, since the list of a plan may give any.
func (c *FileComparer) readCompared(ctx context.Context, changes []task.FileChange) (store.Contents, error) {
	var hashes []task.FileHash
	for _, change := range changes {
		for _, file := range change.Compared() {
			hashes = append(hashes, file.Hash)
		}
	}
	sizes, err := c.Sizes(ctx, hashes)
	if err != nil {
		return nil, err
	}
	var wanted []task.FileHash
	for _, hash := range hashes {
		size := max(sizes[hash], int64(len(c.Given[hash])))
		if c.comparedBytes += size; c.comparedBytes <= maxComparedBytes {
			wanted = append(wanted, hash)
		}
	}
	return c.read(ctx, wanted)
}

// File returns some stored content. The caller must be one who may see all of a task.
func (r Reader) File(ctx context.Context, hash task.FileHash) ([]byte, error) {
	files := FileComparer{Store: r.Store.Reader, Teams: r.caller.FileTeams()}
	contents, err := files.read(ctx, []task.FileHash{hash})
	content, isStored := contents[hash]
	if err == nil && !isStored {
		message := fmt.Sprintf("no file with the hash %.64s is stored; those of an old version may have been purged", hash)
		return nil, refusal.NotFound(message)
	}
	return content, err
}

// MissingFiles returns those among some hashes whose content is not stored.
func (r Reader) MissingFiles(ctx context.Context, hashes []task.FileHash) ([]task.FileHash, error) {
	for _, hash := range hashes {
		if !hash.IsValid() {
			return nil, refusal.Invalid(fmt.Sprintf("%.80q is not a SHA-256 in small hex digits", hash))
		}
	}
	return r.Store.MissingFiles(ctx, r.caller.FileTeams(), hashes)
}
