package taskfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// HasExtension reports whether a name ends as a task file's does.
func HasExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

var errEmptyFolder = errors.New("the folder holds no .yaml, .yml or .json file; " +
	"to prune all of its tasks, leave one that says tasks: []")

// find returns the task files at any depth of a folder. A path that is no folder is a task file, whatever its name.
func find(path string) (names []string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []string{path}, nil
	}
	// The slash makes the walk enter a folder that is reached by a link.
	root := path + string(filepath.Separator)
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == root {
			return err
		}
		isHidden := strings.HasPrefix(entry.Name(), ".") // .git, editors' lock files, macOS's ._ files
		if isHidden && entry.IsDir() {
			return fs.SkipDir
		}
		if !isHidden && !entry.IsDir() && HasExtension(name) {
			names = append(names, name)
		}
		return nil
	})
	if err == nil && names == nil {
		return nil, errEmptyFolder
	}
	return names, err
}

// Source returns the name under which tasks from a path are recorded.
func Source(path string) string {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	return strings.ToValidUTF8(absolute, "\uFFFD")
}
