package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"taierd/internal/client"
	"taierd/internal/task"
	"taierd/internal/taskfile"
)

// uploadCode sends the content that the server lacks.
func uploadCode(ctx context.Context, server *client.Client, code *taskfile.Code) error {
	missing, err := server.MissingFiles(ctx, code.Hashes())
	if err != nil {
		return err
	}
	return code.InBatches(missing, func(batch map[task.FileHash][]byte) error { return server.Upload(ctx, batch) })
}

// contentsToCompare returns what the server lacks in order to show changed files, as far as a plan has room for that.
func contentsToCompare(ctx context.Context, server *client.Client, code *taskfile.Code) (map[task.FileHash][]byte, error) {
	const mostBytes, mostFiles = 16 << 20, 50_000
	missing, err := server.MissingFiles(ctx, code.Hashes())
	if err != nil || missing == nil {
		return nil, err
	}
	contents := map[task.FileHash][]byte{}
	room := mostBytes
	for _, hash := range missing {
		content, err := code.Content(hash)
		if err != nil {
			return nil, err
		}
		if len(content) <= room && len(contents) < mostFiles && (code.IsList(hash) || task.IsComparable(content)) {
			contents[hash] = content
			room -= len(content)
		}
	}
	return contents, nil
}

func printFileChanges(w io.Writer, changes []task.FileChange) {
	for _, change := range changes {
		line := fmt.Sprintf("  file %s %s", change.Action, printable(change.Path))
		if change.Note != "" {
			line += ": " + change.Note
		}
		fmt.Fprintln(w, line)
		// A carriage return would not show, and a change of line ends would look like no change.
		printLines(w, "    ", strings.ReplaceAll(change.Diff, "\r", `\r`))
	}
}
