package executor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"taierd/internal/task"
)

const (
	keysFile     = "keys"
	maxKeysBytes = 32 << 20 // more than the most keys can take
)

// openOutput opens what a command left. The daemon may be root, so it follows no link, and waits on no pipe.
func openOutput(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

// readKeys returns the lines of an output's file keys, but for blank ones. It is never nil.
func readKeys(output string) ([]task.Key, error) {
	file, err := openOutput(filepath.Join(output, keysFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil, errors.New("another step takes its partitions from it, but it wrote no file $TAIER_OUTPUT/keys")
	} else if err != nil {
		return nil, fmt.Errorf("its file keys is not a plain file: %w", errors.Unwrap(err))
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxKeysBytes+1))
	if err != nil {
		return nil, err
	} else if len(text) > maxKeysBytes {
		return nil, errors.New("its file keys is larger than 32 MiB, which is the limit")
	}
	keys := []task.Key{}
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\uFEFF")) {
		if line = strings.TrimSpace(line); line != "" && len(keys) <= task.MaxPartitions {
			keys = append(keys, task.Key(line))
		}
	}
	if err := task.CheckKeys(keys); err != nil {
		return nil, fmt.Errorf("its file keys: %w", err)
	}
	return keys, nil
}

func writeKeys(output string, keys []task.Key) error {
	var text []byte
	for _, key := range keys {
		text = append(append(text, key...), '\n')
	}
	return os.WriteFile(filepath.Join(output, keysFile), text, 0o644)
}

// removeLoneKeys leaves an output empty if it held nothing but its keys.
func removeLoneKeys(output string) error {
	if entries, err := os.ReadDir(output); err != nil || len(entries) != 1 {
		return err
	}
	return os.Remove(filepath.Join(output, keysFile))
}
