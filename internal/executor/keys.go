package executor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"taierd/internal/task"
)

const (
	keysFile     = "keys"
	maxKeysBytes = 32 << 20 // more than the largest allowed list of keys needs
)

// openOutputFile opens what a command left. The daemon may be root, so it follows no link, and waits on no pipe.
func openOutputFile(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
}

// readKeys returns the lines of the file "keys" in an output, without the blank ones. On success it is never nil.
func readKeys(output string) ([]task.Key, error) {
	file, err := openOutputFile(filepath.Join(output, keysFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil, errors.New("another step takes its partitions from it, but it wrote no file $TAIER_OUTPUT/keys")
	}
	if err != nil {
		return nil, fmt.Errorf("its file keys is not a plain file: %w", errors.Unwrap(err))
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxKeysBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxKeysBytes {
		return nil, errors.New("its file keys is larger than 32 MiB, which is the limit")
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, fmt.Errorf("its file keys: %w", err)
	}
	keys := []task.Key{}
	for line := range strings.Lines(string(text)) {
		if key := strings.TrimSpace(line); key != "" {
			keys = append(keys, task.Key(key))
		}
		if len(keys) > task.MaxPartitions { // one too many is enough for CheckKeys to refuse them
			break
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
		text = append(text, key...)
		text = append(text, '\n')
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
