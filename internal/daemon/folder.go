package daemon

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// Folder is a node's data folder.
type Folder string

const (
	idFile          = "node.id"
	tokenFile       = "admin.token"
	urlFile         = "server.url"
	certificateFile = "server.crt"
)

// FindFolder returns the given folder, or else the user's default one.
func FindFolder(dir string) (_ Folder, err error) {
	if dir == "" {
		if dir, err = defaultFolder(); err != nil {
			return "", err
		}
	}
	dir, err = filepath.Abs(dir)
	return Folder(dir), err
}

func defaultFolder() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "taierd"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no default data folder (%w); give --data-dir", err)
	}
	return filepath.Join(home, ".local", "state", "taierd"), nil
}

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// Server returns the URL of the daemon that runs on the folder.
func (f Folder) Server() (string, error) { return f.read(urlFile) }

// Token returns that daemon's admin token.
func (f Folder) Token() (string, error) { return f.read(tokenFile) }

// Certificate returns the file of that daemon's certificate, if it uses TLS.
func (f Folder) Certificate() string { return f.path(certificateFile) }

// lock makes the folder and keeps other daemons out until the file is closed.
func (f Folder) lock() (*os.File, error) {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	file, err := os.OpenFile(f.path("lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("locking the data folder: %w", err)
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another taierd is running on the data folder %s", f)
		}
		return nil, fmt.Errorf("locking the data folder: %w", err)
	}
	return file, nil
}

func (f Folder) read(name string) (string, error) {
	text, err := os.ReadFile(f.path(name))
	return strings.TrimSpace(string(text)), err
}

// write replaces a file whole, with mode 0600.
func (f Folder) write(name, text string) error {
	file, err := os.CreateTemp(string(f), name+".new")
	if err != nil {
		return err
	}
	_, err = file.WriteString(text + "\n")
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), f.path(name))
}

// readOrGenerate returns the text in a file. If there is none, it first writes a random one.
func (f Folder) readOrGenerate(name string) (string, error) {
	text, err := f.read(name)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return "", err
	}
	if text != "" {
		return text, nil
	}
	text = rand.Text()
	if err := f.write(name, text); err != nil {
		return "", err
	}
	return text, nil
}

// commandMark tells this folder's commands from all others on the machine, even from those of a copy of the folder.
func (f Folder) commandMark(id string) string { return id + "." + f.inode() }

func (f Folder) inode() string {
	var stat syscall.Stat_t
	_ = syscall.Stat(string(f), &stat)
	return fmt.Sprint(stat.Ino)
}
