package executor

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// copyTree fills an empty folder with the files, folders and links of another.
// Unlike os.CopyFS, it keeps the modes and times of files, and takes any name.
func copyTree(to, from string) error {
	return filepath.WalkDir(from, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == from {
			return err
		}
		target := to + strings.TrimPrefix(name, from)
		info, err := entry.Info()
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(target, info.Mode().Perm()|0o700)
		case entry.Type() == fs.ModeSymlink:
			destination, err := os.Readlink(name)
			if err != nil {
				return err
			}
			return os.Symlink(destination, target)
		case entry.Type().IsRegular():
			return copyFile(target, name, info)
		}
		return nil // a pipe or a socket holds nothing
	})
}

func copyFile(to, from string, info fs.FileInfo) error {
	source, err := openOutputFile(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	if err := errors.Join(err, target.Chmod(info.Mode().Perm()), target.Close()); err != nil {
		return err
	}
	return os.Chtimes(to, time.Time{}, info.ModTime())
}
