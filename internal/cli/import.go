package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"taierd/internal/cycle"
	"taierd/internal/importer"
	"taierd/internal/importer/crontab"
	"taierd/internal/importer/taier"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/words"
)

type importCommand struct {
	Taier   importTaierCommand   `cmd:"" help:"Print the published tasks of a Taier 1.4 database, which is only read."`
	Crontab importCrontabCommand `cmd:"" help:"Print the tasks of a crontab."`
}

type importTaierCommand struct {
	URL      string     `arg:"" name:"mysql-url" help:"${mysql_url_help}"`
	Timezone cycle.Zone `default:"Asia/Shanghai" help:"The zone that Taier's JVM ran in."`
	Into     string     `placeholder:"DIR" help:"Write files of about 16 MiB into this new folder, to be applied one by one in order."`
}

func (c *importTaierCommand) Run(ctx context.Context, inv *invocation) error {
	imported, err := taier.Read(ctx, c.URL, os.Getenv("MYSQL_PWD"), c.Timezone)
	if err != nil {
		return err
	}
	if c.Into == "" {
		return inv.printImport(imported)
	}
	paths, err := writeImportParts(c.Into, imported)
	if err != nil {
		return err
	}
	showErr := show(inv, paths, func(w io.Writer) { fmt.Fprintln(w, strings.Join(paths, "\n")) })
	importErr := inv.summarizeImport(imported)
	return cmp.Or(showErr, importErr)
}

// writeImportParts writes numbered task files into a new folder, and returns their paths.
func writeImportParts(dir string, imported *importer.Import) ([]string, error) {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return nil, err
	}
	var paths []string
	for i, part := range imported.Parts(taskfile.MaxFileBytes / 4) {
		var file bytes.Buffer
		if err := taskfile.WriteYAML(&file, part); err != nil {
			return nil, err
		}
		path := filepath.Join(dir, fmt.Sprintf("%03d.yaml", i+1))
		if err := os.WriteFile(path, file.Bytes(), 0o666); err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

type importCrontabCommand struct {
	File     string     `arg:"" help:"A crontab, or - for standard input."`
	Name     string     `help:"What the tasks' names start with. The default is the file's name."`
	System   *bool      `negatable:"" help:"It has a column of users, as /etc/crontab and /etc/cron.d do."`
	Timezone cycle.Zone `placeholder:"ZONE" help:"The zone of cron's machine. The default is the cluster's."`

	IgnoreCronTZ bool `name:"ignore-cron-tz" help:"CRON_TZ moves no job, as under Debian's and Ubuntu's cron."`
}

func (c *importCrontabCommand) kind() crontab.Kind {
	switch {
	case c.System == nil:
		return crontab.Unstated
	case *c.System:
		return crontab.System
	}
	return crontab.Personal
}

func (c *importCrontabCommand) Run(inv *invocation) error {
	input := os.Stdin
	options := crontab.Options{File: "crontab", Name: c.Name, Kind: c.kind(), Zone: c.Timezone, IgnoresCronTZ: c.IgnoreCronTZ}
	if c.File != "-" {
		file, err := os.Open(c.File)
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
		options.File = c.File
	}
	imported, err := crontab.Read(input, options)
	if err != nil {
		return err
	}
	return inv.printImport(imported)
}

// printImport prints the task file even if some of the source was refused.
func (inv *invocation) printImport(imported *importer.Import) error {
	file, err := inv.encodeTaskFile(imported.Set)
	if err != nil {
		return err
	}
	if len(file) > taskfile.MaxFileBytes {
		imported.Refuse("the task file", errors.New(
			"it is larger than 64 MiB, which is the limit of one apply; `import taier --into DIR` writes it in parts"))
	}
	if _, err := inv.stdout.Write(file); err != nil {
		return err
	}
	return inv.summarizeImport(imported)
}

func (inv *invocation) encodeTaskFile(set task.Set) ([]byte, error) {
	if inv.JSON {
		text, err := taskfile.JSON(set)
		if err != nil {
			return nil, err
		}
		return append(text, '\n'), nil
	}
	var file bytes.Buffer
	err := taskfile.WriteYAML(&file, set)
	return file.Bytes(), err
}

// summarizeImport prints the warnings and the problems. It returns an error if there were problems.
func (inv *invocation) summarizeImport(imported *importer.Import) error {
	stderr := bufio.NewWriter(inv.stderr)
	defer stderr.Flush()
	byRank := func(a, b importer.Heading) int { return cmp.Compare(a.Rank, b.Rank) }
	for _, heading := range slices.SortedFunc(maps.Keys(imported.Notes), byRank) {
		fmt.Fprintf(stderr, "warning: %s:\n", heading.Text)
		for _, note := range imported.Notes[heading] {
			fmt.Fprintln(stderr, " ", printable(note))
		}
	}
	for _, problem := range imported.Problems {
		fmt.Fprintln(stderr, printable(problem))
	}
	fmt.Fprintf(stderr, "Imported %s.\n", words.Count(len(imported.Tasks), "task"))
	if slices.ContainsFunc(imported.Tasks, func(t task.Task) bool { return len(t.Depends) > 0 }) {
		fmt.Fprintln(stderr, "Apply them with --assume-done, or a job is blocked by each parent that ran before the move.")
	}
	if len(imported.Problems) > 0 {
		return fmt.Errorf("the import is not whole: it had %s", words.Count(len(imported.Problems), "problem"))
	}
	return nil
}
