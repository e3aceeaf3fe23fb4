package task

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// MaxComparedBytes is the size of the largest file whose changes are shown by line.
const MaxComparedBytes = 256 << 10

// FileAction is what an edit does to a file.
type FileAction string

// The actions on a file.
const (
	FileAdded   FileAction = "added"
	FileChanged FileAction = "changed"
	FileRemoved FileAction = "removed"
)

// FileChange is one file that two versions of a task differ in.
type FileChange struct {
	Path   string     `json:"path" doc:"Relative to the task file."`
	Action FileAction `json:"action" enum:"added,changed,removed"`
	Diff   string     `json:"diff,omitempty" doc:"The hunks of a unified diff."`
	Note   string     `json:"note,omitempty" doc:"What else has changed, or why no lines are shown."`

	from, to File
}

// CompareFiles lists the files that differ. A version with no files has an empty list.
func CompareFiles(from, to *FileList) []FileChange {
	old, next := from.byWrittenPath(), to.byWrittenPath()
	all := maps.Clone(old)
	maps.Copy(all, next)
	var changes []FileChange
	for _, name := range slices.Sorted(maps.Keys(all)) {
		before, existed := old[name]
		after, exists := next[name]
		change := FileChange{Path: name, Action: FileChanged, from: before, to: after}
		switch {
		case !existed:
			change.Action = FileAdded
		case !exists:
			change.Action = FileRemoved
		case before.Executable != after.Executable && after.Executable:
			change.Note = "it is now executable"
		case before.Executable != after.Executable:
			change.Note = "it is no longer executable"
		case before.Hash == after.Hash:
			continue
		}
		changes = append(changes, change)
	}
	return changes
}

func (l *FileList) byWrittenPath() map[string]File {
	files := map[string]File{}
	for _, file := range l.Files {
		files[l.AsWritten(file.Path)] = file
	}
	return files
}

func (c *FileChange) hasNewContent() bool { return c.Action == FileChanged && c.from.Hash != c.to.Hash }

// Compared returns the two versions of a file whose lines may be shown, or none.
func (c *FileChange) Compared() []File {
	if !c.hasNewContent() || max(c.from.Size, c.to.Size) > MaxComparedBytes {
		return nil
	}
	return []File{c.from, c.to}
}

// ShowLines fills in the lines that have changed, from as much content as there is, and as the reader may see them.
func (v View) ShowLines(c *FileChange, contents map[FileHash][]byte) {
	if !c.hasNewContent() {
		return
	}
	from, hasOld := contents[c.from.Hash]
	to, hasNew := contents[c.to.Hash]
	note := ""
	switch {
	case !hasOld || !hasNew:
		note = "it is too large, or not text, or too much has changed to show its lines"
	case !IsComparable(from) || !IsComparable(to):
		note = "it is not text"
	case v.Mask != nil && (mayBeAllCredentials(c.Path, from) || mayBeAllCredentials(c.Path, to)):
		note = "only a token that may apply sees its lines"
	default:
		c.Diff = hunks(v.fileText(from), v.fileText(to))
		if c.Diff == "" {
			note = "only a token that may apply sees what has changed in it"
		}
	}
	c.Note = strings.Trim(c.Note+"; "+note, "; ")
}

// IsComparable reports whether some content is text of a size whose changes are shown by line.
func IsComparable(content []byte) bool {
	return len(content) <= MaxComparedBytes && isText(string(content))
}

// taskListKey matches the start of the tasks in a task file.
var taskListKey = regexp.MustCompile(`(?m)^\x{FEFF}?(?:tasks|[{\s]*"tasks")\s*:`)

// mayBeAllCredentials reports whether a credential in a file need not look like one, as in a .env, a key or a task file.
func mayBeAllCredentials(name string, content []byte) bool {
	isHidden := func(part string) bool { return strings.HasPrefix(part, ".") && part != ".." }
	return slices.ContainsFunc(strings.Split(name, "/"), isHidden) || path.Ext(name) == ".env" ||
		bytes.Contains(content, []byte("PRIVATE KEY")) ||
		taskListKey.Match(content)
}

func (v View) fileText(content []byte) string {
	if v.Mask == nil {
		return string(content)
	}
	return hider{View: v}.text(string(content))
}

// hunks returns a unified diff without the two lines that name its files.
func hunks(from, to string) string {
	diff := udiff.Unified("", "", from, to)
	start := strings.Index(diff, "@@")
	if start < 0 {
		return ""
	}
	return diff[start:]
}
