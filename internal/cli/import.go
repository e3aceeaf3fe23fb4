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
	Airflow importAirflowCommand `cmd:"" help:"Print the tasks of Airflow 2 or 3. Its database is only read."`
	Dolphin importDolphinCommand `cmd:"" name:"dolphinscheduler" help:"Print the tasks of DolphinScheduler 3.1 to 3.3."`
	Taier   importTaierCommand   `cmd:"" help:"Print the published tasks of a Taier 1.4 database, which is only read."`
	Crontab importCrontabCommand `cmd:"" help:"Print the tasks of a crontab."`
}

type importTaierCommand struct {
	URL      string     `arg:"" name:"mysql-url" help:"${mysql_url_help}"`
	Timezone cycle.Zone `default:"Asia/Shanghai" help:"The zone that Taier's JVM ran in."`
	Into     string     `placeholder:"DIR" help:"Write files of about 16 MiB into this new folder, to be applied one by one in order."`
}

func (c *importTaierCommand) Run(ctx context.Context, inv *invocation) error {
	imported, err := taier.Read(ctx, c.URL, c.Timezone)
	if err != nil {
		return err
	}
	if c.Into == "" {
		return inv.printImport(imported)
	}
	var files []importer.File
	for i, part := range imported.Parts(taskfile.MaxFileBytes / 4) {
		var text bytes.Buffer
		if err := taskfile.WriteYAML(&text, part); err != nil {
			return err
		}
		files = append(files, importer.File{Name: fmt.Sprintf("%03d.yaml", i+1), Text: text.Bytes()})
	}
	if err := inv.writeImportFiles(c.Into, files); err != nil {
		return err
	}
	return inv.summarizeImport(imported, "")
}

// writeImportFiles writes them into a new folder, and prints their paths.
func (inv *invocation) writeImportFiles(dir string, files []importer.File) error {
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	var paths []string
	for _, file := range files {
		path := filepath.Join(dir, file.Name)
		if err := os.WriteFile(path, file.Text, 0o666); err != nil {
			return err
		}
		paths = append(paths, path)
	}
	return show(inv, paths, func(w io.Writer) { fmt.Fprintln(w, strings.Join(paths, "\n")) })
}

// openInput takes - for standard input.
func openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(path)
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
	options := crontab.Options{File: "crontab", Name: c.Name, Kind: c.kind(), Zone: c.Timezone, IgnoresCronTZ: c.IgnoreCronTZ}
	if c.File != "-" {
		options.File = c.File
	}
	input, err := openInput(c.File)
	if err != nil {
		return err
	}
	defer input.Close()
	imported, err := crontab.Read(input, options)
	if err != nil {
		return err
	}
	return inv.printImport(imported)
}

// printImport prints the task file even if some of the source was refused.
func (inv *invocation) printImport(imported *importer.Import) error {
	if err := inv.printTaskFile(imported); err != nil {
		return err
	}
	return inv.summarizeImport(imported, "")
}

func (inv *invocation) printTaskFile(imported *importer.Import) error {
	file, err := inv.encodeTaskFile(imported.Set)
	if err != nil {
		return err
	}
	return inv.printImported(imported, file)
}

func (inv *invocation) printImported(imported *importer.Import, file []byte) error {
	if len(file) > taskfile.MaxFileBytes {
		tooLarge := errors.New("it is larger than 64 MiB, which is the limit of one apply; --into DIR writes it in parts")
		imported.Refuse("the task file", tooLarge)
	}
	_, err := inv.stdout.Write(file)
	return err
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

// summarizeImport prints the warnings and the problems, and the number of tasks with some more words on them.
// It returns an error if there were problems.
func (inv *invocation) summarizeImport(imported *importer.Import, ofTasks string) error {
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
	fmt.Fprintf(stderr, "Imported %s%s.\n", words.Count(len(imported.Tasks), "task"), ofTasks)
	if slices.ContainsFunc(imported.Tasks, func(t task.Task) bool { return len(t.Depends) > 0 }) {
		fmt.Fprintln(stderr, "Apply them with --assume-done, or a job is blocked by each parent that ran before the move.")
	}
	if len(imported.Problems) > 0 {
		return fmt.Errorf("the import is not whole: it had %s", words.Count(len(imported.Problems), "problem"))
	}
	return nil
}
