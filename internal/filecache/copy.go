package filecache

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"taierd/internal/host/account"
	"taierd/internal/task"
)

// CopyTo writes the files into an empty folder of a user. It writes as that user, so that a link which another of the
// user's jobs plants there leads nowhere that the user could not go.
func (b *Bundle) CopyTo(dir string, user *account.Account) error {
	const openAtOnce = 64
	err := user.Do(func() error {
		for _, folder := range b.Folders() {
			if err := os.Mkdir(filepath.Join(dir, folder), 0o755); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for files := range slices.Chunk(b.Files, openAtOnce) {
		if err := b.copySome(dir, files, user); err != nil {
			return err
		}
	}
	return nil
}

// copySome opens the files first, since the user cannot read the cache.
func (b *Bundle) copySome(dir string, files []task.File, user *account.Account) error {
	originals := make([]*os.File, len(files))
	for i, file := range files {
		original, err := b.open(file.Hash)
		if err != nil {
			return err
		}
		defer original.Close()
		originals[i] = original
	}
	return user.Do(func() error {
		for i, file := range files {
			copied, err := os.OpenFile(filepath.Join(dir, file.Path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, file.Mode())
			if err != nil {
				return err
			}
			_, err = io.Copy(copied, originals[i])
			if err = errors.Join(err, copied.Close()); err != nil {
				return err
			}
		}
		return nil
	})
}

// AddTo adds the files to an archive for a container, below a folder that the archive has or is unpacked in.
// Anyone may change them, since the image's user is not known.
func (b *Bundle) AddTo(archive *tar.Writer, top string, modified time.Time) error {
	const forAll = 0o022
	for _, folder := range b.Folders() {
		header := &tar.Header{Typeflag: tar.TypeDir, Name: path.Join(top, folder) + "/", Mode: 0o777, ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
	}
	for _, file := range b.Files {
		header := &tar.Header{Name: path.Join(top, file.Path), Size: file.Size, Mode: int64(file.Mode() | forAll), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		original, err := b.open(file.Hash)
		if err != nil {
			return err
		}
		_, err = io.Copy(archive, original)
		if err = errors.Join(err, original.Close()); err != nil {
			return err
		}
	}
	return nil
}
