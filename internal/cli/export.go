package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"taierd/internal/client"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/words"
)

type exportCommand struct {
	Tasks   []string `arg:"" optional:"" name:"task" complete:"task" help:"Names, or patterns with * and ?. The default is all."`
	Version uint     `placeholder:"N" help:"An earlier version of one task."`
	Into    string   `placeholder:"DIR" help:"Write them to a new folder, together with their files."`
}

func (c *exportCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	set, err := server.Export(ctx, c.Tasks, c.Version)
	if err != nil {
		return err
	}
	if names := set.SpellOutPatterns(); names != nil {
		const text = "these tasks name their parents in place of a pattern, which in one file would also fit another source's tasks: "
		inv.warn(text + words.List(names, 10))
	}
	for i := range set.Tasks {
		set.Tasks[i].Source = "" // a task file has no such key
	}
	for i := range set.Teams {
		set.Teams[i].Source = ""
	}
	if c.Into != "" {
		written, err := exportInto(ctx, server, c.Into, set)
		if err != nil {
			return err
		}
		return show(inv, exportOutput{TaskFiles: written}, func(w io.Writer) { printEach(w, "wrote", written) })
	}

	if slices.ContainsFunc(set.Tasks, func(t task.Task) bool { return t.Files != nil }) {
		fmt.Fprintln(inv.stderr, "Some of these tasks have files, which only --into DIR writes out.")
	}
	if !inv.JSON {
		return taskfile.WriteYAML(inv.stdout, set)
	}
	for i := range set.Tasks {
		set.Tasks[i].FilesHash = ""
	}
	return printJSON(inv.stdout, set)
}

// exportOutput is what export --into --json prints.
type exportOutput struct {
	TaskFiles []string `json:"task_files"`
}

// exportInto gives the tasks that share their files a folder of their own, so that each glob finds just what it did.
// It returns the task files that it has written.
func exportInto(ctx context.Context, server *client.Client, dir string, set task.Set) (written []string, _ error) {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	lists := []task.FileHash{""}
	sets := map[task.FileHash]*task.Set{"": {Teams: set.Teams, Queues: set.Queues, Calendars: set.Calendars}}
	for _, t := range set.Tasks {
		if sets[t.FilesHash] == nil {
			sets[t.FilesHash] = &task.Set{}
			lists = append(lists, t.FilesHash)
		}
		sets[t.FilesHash].Tasks = append(sets[t.FilesHash].Tasks, t)
	}
	for i, hash := range lists {
		folder := "."
		if hash != "" {
			top := fmt.Sprintf("%d-%.40s", i, sets[hash].Tasks[0].Name)
			if folder, err = exportFiles(ctx, server, root, top, hash); err != nil {
				return nil, err
			}
		}
		name, err := exportTaskFile(root, folder, *sets[hash])
		if err != nil {
			return nil, err
		}
		written = append(written, filepath.Join(dir, name))
	}
	return written, nil
}

// exportFiles writes the files of a list below a top folder, and returns the folder in which their task file belongs.
func exportFiles(ctx context.Context, server *client.Client, root *os.Root, top string, hash task.FileHash) (string, error) {
	content, err := server.File(ctx, hash)
	if err != nil {
		return "", err
	}
	list, err := task.DecodeFileList(content)
	if err != nil {
		return "", err
	}
	for _, folder := range append(list.Folders(), ".") {
		if err := root.MkdirAll(path.Join(top, folder), 0o755); err != nil {
			return "", err
		}
	}
	for _, file := range list.Files {
		content, err := server.File(ctx, file.Hash)
		if err != nil {
			return "", err
		}
		if err := root.WriteFile(path.Join(top, file.Path), content, file.Mode()); err != nil {
			return "", err
		}
	}
	return path.Join(top, list.Start), nil
}

// exportTaskFile chooses a name that none of the tasks' files has.
func exportTaskFile(root *os.Root, folder string, set task.Set) (name string, _ error) {
	var text bytes.Buffer
	if err := taskfile.WriteYAML(&text, set); err != nil {
		return "", err
	}
	name = path.Join(folder, "tasks.yaml")
	for number := 2; ; number++ {
		if _, err := root.Lstat(name); errors.Is(err, fs.ErrNotExist) {
			return name, root.WriteFile(name, text.Bytes(), 0o644)
		} else if err != nil {
			return "", err
		}
		name = path.Join(folder, fmt.Sprintf("tasks-%d.yaml", number))
	}
}
