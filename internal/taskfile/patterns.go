package taskfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"taierd/internal/task"
)

// maxLookedAt bounds the names that the patterns of one task lead to, so that one such as ../../** is refused quickly.
const maxLookedAt = 500_000

// fileFinder finds the files that the patterns of one task name. Its paths are from the top folder.
type fileFinder struct {
	top        string // the highest folder that a pattern reaches, with no link in its path
	start      string // the folder of the task file
	taskFile   string
	leftOut    [][]string
	isTaskFile func(path string) bool

	found    map[string]fs.FileInfo
	matches  int // of the pattern under way, with those that an earlier one has found
	bytes    int64
	lookedAt int
}

// findFiles returns the finder with all that some patterns name, from the folder of a task file.
func findFiles(taskFile string, patterns []string, isTaskFile func(path string) bool) (*fileFinder, error) {
	folder, err := filepath.EvalSymlinks(filepath.Dir(Source(taskFile)))
	if err != nil {
		return nil, err
	}
	f := &fileFinder{top: folder, start: ".", isTaskFile: isTaskFile, found: map[string]fs.FileInfo{}}
	for _, pattern := range patterns {
		if err := f.reach(strings.TrimPrefix(pattern, "!")); err != nil {
			return nil, fmt.Errorf("%.200s: %w", pattern, err)
		}
	}
	f.taskFile = path.Join(f.start, filepath.Base(taskFile))
	for _, pattern := range patterns {
		if unwanted, isLeftOut := strings.CutPrefix(pattern, "!"); isLeftOut {
			folder, names := f.split(unwanted)
			f.leftOut = append(f.leftOut, slices.Concat(escapedNames(folder), names))
		}
	}
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "!") {
			continue
		}
		f.matches = 0
		if err := f.expand(f.split(pattern)); err != nil {
			return nil, err
		}
		if f.matches == 0 {
			const hint = "hidden names and task files count only if they are written out"
			return nil, fmt.Errorf("%.200s names no file, from the folder of the task file; %s", pattern, hint)
		}
	}
	if len(f.found) == 0 {
		return nil, errors.New("it only leaves files out; also name those to take")
	}
	return f, nil
}

// reach checks a pattern, and moves the top folder up as far as it leads.
func (f *fileFinder) reach(pattern string) error {
	if pattern == "" || path.IsAbs(pattern) || strings.HasPrefix(pattern, "~") {
		return errors.New("write a path that is relative to the task file")
	}
	if _, err := path.Match(pattern, ""); err != nil {
		return errors.New(`it is not a valid glob; write \ before a [ that is part of a name`)
	}
	for !fs.ValidPath(path.Join(f.start, pattern)) {
		if f.top == "/" {
			return errors.New("it leads above the root folder")
		}
		f.start = path.Join(filepath.Base(f.top), f.start)
		f.top = filepath.Dir(f.top)
	}
	return nil
}

// split returns the folder that a pattern starts from, and its names from there.
func (f *fileFinder) split(pattern string) (folder string, names []string) {
	folder = f.start
	for name := range strings.SplitSeq(path.Clean(pattern), "/") {
		if name == ".." {
			folder = path.Dir(folder)
		} else if name != "." {
			names = append(names, name)
		}
	}
	return folder, names
}

// escapedNames returns the names of a path as globs that fit only those.
func escapedNames(folder string) []string {
	if folder == "." {
		return nil
	}
	escaper := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)
	return strings.Split(escaper.Replace(folder), "/")
}

// expand takes what lies below a path, and fits the rest of a pattern.
func (f *fileFinder) expand(at string, rest []string) error {
	info, err := f.stat(at)
	switch {
	case err != nil || info == nil:
		return err
	case !info.IsDir() && len(rest) == 0:
		return f.add(at, info)
	case !info.IsDir() && slices.Equal(rest, []string{"**"}):
		return f.add(at, info)
	case !info.IsDir():
		return nil
	case len(rest) == 0:
		rest = []string{"*"}
	}

	glob, after := rest[0], rest[1:]
	if !strings.ContainsAny(glob, `*?[\`) {
		return f.expand(path.Join(at, glob), after)
	}
	if glob == "**" {
		if len(after) > 0 {
			if err := f.expand(at, after); err != nil {
				return err
			}
		}
		after = rest
	}
	entries, err := os.ReadDir(filepath.Join(f.top, at))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(at, entry.Name())
		fits, _ := path.Match(glob, entry.Name())
		isUnnamed := strings.HasPrefix(entry.Name(), ".") && !strings.HasPrefix(glob, ".")
		// Task files are left out too, or any edit to one would change the files of other tasks.
		if !fits || isUnnamed || name == f.taskFile || f.isTaskFile(filepath.Join(f.top, name)) {
			continue
		}
		if err := f.expand(name, after); err != nil {
			return err
		}
	}
	return nil
}

// stat follows a link. It returns nil for a path that is left out, or is not there.
func (f *fileFinder) stat(name string) (fs.FileInfo, error) {
	if f.lookedAt++; f.lookedAt > maxLookedAt {
		return nil, errors.New("its globs lead to more than 500,000 names; name narrower folders")
	}
	if slices.ContainsFunc(f.leftOut, func(globs []string) bool { return fitsGlobs(globs, strings.Split(name, "/")) }) {
		return nil, nil
	}
	whole := filepath.Join(f.top, name)
	info, err := os.Lstat(whole)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil || info.Mode().Type() != fs.ModeSymlink {
		return info, err
	}

	target, err := filepath.EvalSymlinks(whole)
	if err != nil {
		return nil, fmt.Errorf("%s is a link that leads to no file", whole)
	}
	if !isWithin(target, f.top) {
		const hint = "name that path in files too, or add a ! entry that leaves it out"
		return nil, fmt.Errorf("%s is a link to %s, outside %s; %s", whole, target, f.top, hint)
	}
	for folder := filepath.Dir(whole); isWithin(folder, f.top) && folder != "/"; folder = filepath.Dir(folder) {
		if resolved, _ := filepath.EvalSymlinks(folder); isWithin(resolved, target) {
			return nil, fmt.Errorf("%s is a link to a folder that holds it; add a ! entry that leaves it out", whole)
		}
	}
	return os.Stat(target)
}

func isWithin(name, folder string) bool {
	return strings.HasPrefix(name+"/", strings.TrimSuffix(folder, "/")+"/")
}

// fitsGlobs reports whether the names of a path fit those of a pattern, in which ** stands for any number.
func fitsGlobs(globs, names []string) bool {
	switch {
	case len(globs) == 0:
		return len(names) == 0
	case globs[0] == "**":
		return fitsGlobs(globs[1:], names) || len(names) > 0 && fitsGlobs(globs, names[1:])
	case len(names) == 0:
		return false
	}
	fits, _ := path.Match(globs[0], names[0])
	return fits && fitsGlobs(globs[1:], names[1:])
}

func (f *fileFinder) add(name string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file; add a ! entry that leaves it out", filepath.Join(f.top, name))
	}
	f.matches++
	if f.found[name] != nil {
		return nil
	}
	f.found[name] = info
	f.bytes += info.Size()
	if len(f.found) > task.MaxFiles {
		return task.ErrTooManyFiles
	}
	if f.bytes > task.MaxFilesBytes {
		return task.ErrFilesTooLarge
	}
	return nil
}
