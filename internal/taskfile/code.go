package taskfile

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"taierd/internal/task"
)

// Code is the content that some tasks name in files, with the lists of it.
type Code struct {
	lists map[task.FileHash][]byte
	paths map[task.FileHash]string // where each content was found

	byPath     map[string]task.File
	byPatterns map[string]foundList // many tasks name the same files
	sqlFiles   map[string]string
	taskFiles  map[string]bool // what isTaskFile has said
}

type foundList struct {
	hash task.FileHash
	list *task.FileList
	err  error
}

func newCode() Code {
	return Code{
		lists: map[task.FileHash][]byte{}, paths: map[task.FileHash]string{},
		byPath: map[string]task.File{}, byPatterns: map[string]foundList{}, sqlFiles: map[string]string{},
		taskFiles: map[string]bool{},
	}
}

// Hashes names all of the content, the lists first.
func (c *Code) Hashes() []task.FileHash {
	return slices.Concat(slices.Sorted(maps.Keys(c.lists)), slices.Sorted(maps.Keys(c.paths)))
}

// IsList reports whether a hash is that of a list.
func (c *Code) IsList(hash task.FileHash) bool { return c.lists[hash] != nil }

// Content reads one of the Hashes. If its file has changed since, the server's own hash of it shows that.
func (c *Code) Content(hash task.FileHash) ([]byte, error) {
	if c.IsList(hash) {
		return c.lists[hash], nil
	}
	return os.ReadFile(c.paths[hash])
}

// Contents reads some of the Hashes at once.
func (c *Code) Contents(hashes []task.FileHash) (_ map[task.FileHash][]byte, err error) {
	contents := map[task.FileHash][]byte{}
	for _, hash := range hashes {
		if contents[hash], err = c.Content(hash); err != nil {
			return nil, err
		}
	}
	return contents, nil
}

// InBatches reads some of the Hashes, a few MiB at a time. A larger file is a batch by itself.
func (c *Code) InBatches(hashes []task.FileHash, use func(map[task.FileHash][]byte) error) error {
	const batchBytes, bytesPerFile = 4 << 20, 1 << 10
	batch := map[task.FileHash][]byte{}
	size := 0
	for _, hash := range hashes {
		content, err := c.Content(hash)
		if err != nil {
			return err
		}
		if size > 0 && size+len(content) > batchBytes {
			if err := use(batch); err != nil {
				return err
			}
			batch = map[task.FileHash][]byte{}
			size = 0
		}
		batch[hash] = content
		size += len(content) + bytesPerFile
	}
	if size == 0 {
		return nil
	}
	return use(batch)
}

// readCode reads the files and the sql_file of the tasks from an index on.
func (f *Files) readCode(first int) {
	for i := first; i < len(f.Tasks) && !f.stopped(); i++ {
		t := &f.Tasks[i]
		location := task.Locate("tasks", i)
		from := f.origins[location]
		report := func(key string, err error) {
			if err == nil {
				return
			}
			file, line := f.position(location + task.Location("."+key))
			message := fmt.Sprintf("task %.128q: %s: %v", t.Name, key[strings.LastIndex(key, ".")+1:], err)
			f.problems.Add(task.Problem{Location: location, File: file, Line: line, Message: message})
		}
		report("sql_file", f.readSQLFile(&t.Body, from))
		t.Steps = slices.Clone(t.Steps) // a file's defaults may share them among tasks
		for j := range t.Steps {
			report(fmt.Sprintf("steps.%d.sql_file", j), f.readSQLFile(&t.Steps[j].Body, from))
		}
		if len(t.Files) > 0 {
			report("files", f.Code.attach(&t.Spec, from.file))
		}
	}
}

// readSQLFile turns a body's sql_file into its sql, with the values of its for_each pasted in.
func (f *Files) readSQLFile(b *task.Body, from origin) error {
	if b.SQLFile == "" {
		return nil
	}
	if b.SQL != "" {
		return errors.New("it also has sql; keep one")
	}
	name := b.SQLFile
	if !filepath.IsAbs(name) {
		name = filepath.Dir(from.file) + "/" + name // not cleaned, since the folder may be a link
	}
	text, isRead := f.Code.sqlFiles[name]
	if !isRead {
		var err error
		if text, err = readSQL(name); err != nil {
			return err
		}
		f.Code.sqlFiles[name] = text
	}
	script := cutAtNames(text, from.binding.names)
	b.SQLFile = ""
	if f.requestBytes += len(text) + script.pastedBytes(from.binding); f.requestBytes > MaxFileBytes {
		f.gaveUp = true
		return errors.New("with it and all that comes before it, the definitions are larger than 64 MiB, which is the limit of one apply")
	}
	b.SQL = script.with(from.binding)
	return nil
}

func readSQL(name string) (string, error) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return "", fmt.Errorf("%s: %w", filepath.Clean(name), errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a plain file", name)
	case info.Size() > 2*task.MaxBodyBytes: // UTF-16 may take twice the room
		return "", fmt.Errorf("%s is larger than 1 MiB, which is the limit", name)
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return "", err
	}
	text, unreadable := decodeText(name, content)
	if unreadable != nil {
		return "", fmt.Errorf("%s:%d: %s", name, unreadable.Line, unreadable.Message)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return "", fmt.Errorf("%s is empty", name)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), nil
}

// attach gives a task the hash of its files.
func (c *Code) attach(spec *task.Spec, taskFile string) error {
	key := taskFile + "\x00" + strings.Join(spec.Files, "\x00")
	found, isKnown := c.byPatterns[key]
	if !isKnown {
		found.list, found.err = c.list(taskFile, spec.Files)
		if found.err == nil {
			content := found.list.Encode()
			found.hash = task.HashOf(content)
			c.lists[found.hash] = content
		}
		c.byPatterns[key] = found
	}
	spec.FilesHash = found.hash
	isRelative := spec.Workdir != "" && !filepath.IsAbs(spec.Workdir) && !strings.HasPrefix(spec.Workdir, "~")
	if found.err != nil || !isRelative { // Check refuses any other workdir
		return found.err
	}
	return spec.CheckFiles(found.list, nil)
}

func (c *Code) list(taskFile string, patterns []string) (*task.FileList, error) {
	finder, err := findFiles(taskFile, patterns, c.isTaskFile)
	if err != nil {
		return nil, err
	}
	list := &task.FileList{Start: finder.start}
	for _, name := range slices.Sorted(maps.Keys(finder.found)) {
		file, err := c.describe(filepath.Join(finder.top, name))
		if err != nil {
			return nil, err
		}
		file.Path = name
		file.Executable = finder.found[name].Mode()&0o100 != 0
		list.Files = append(list.Files, file)
	}
	return list, list.Check()
}

// describe returns a file's hash and size.
func (c *Code) describe(name string) (task.File, error) {
	if file, isKnown := c.byPath[name]; isKnown {
		return file, nil
	}
	content, err := os.ReadFile(name)
	if err != nil {
		return task.File{}, err
	}
	file := task.File{Hash: task.HashOf(content), Size: int64(len(content))}
	c.byPath[name] = file
	c.paths[file.Hash] = name
	return file, nil
}

// holds reports whether some task's files take a file.
func (c *Code) holds(name string) bool {
	folder, err := filepath.EvalSymlinks(filepath.Dir(Source(name)))
	_, isTaken := c.byPath[filepath.Join(folder, filepath.Base(name))]
	return err == nil && isTaken
}
