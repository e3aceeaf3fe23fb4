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
	"taierd/internal/taskfile"
	"taierd/internal/words"
)

type importCommand struct {
	Taier   importTaierCommand   `cmd:"" help:"Print the published tasks of a Taier 1.4 database, which is only read."`
	Crontab importCrontabCommand `cmd:"" help:"Print the tasks of a crontab."`
}

type importTaierCommand struct {
	URL      string     `arg:"" name:"mysql-url" help:"As in mysql://USER@HOST:3306/taier. The password may stand there, or in MYSQL_PWD."`
	Timezone cycle.Zone `default:"Asia/Shanghai" help:"The zone that Taier's JVM ran in."`
	Into     string     `placeholder:"DIR" help:"Write files of about 16 MiB into this new folder, to be applied one by one in order."`
}

func (c *importTaierCommand) Run(ctx context.Context, s *session) error {
	im, err := taier.Read(ctx, c.URL, os.Getenv("MYSQL_PWD"), c.Timezone)
	if err != nil {
		return err
	} else if c.Into == "" {
		return s.printImport(im)
	}
	if err := os.Mkdir(c.Into, 0o777); err != nil {
		return err
	}
	var names []string
	for i, part := range im.Parts(taskfile.MaxFileBytes / 4) {
		var file bytes.Buffer
		names = append(names, filepath.Join(c.Into, fmt.Sprintf("%03d.yaml", i+1)))
		if err := cmp.Or(taskfile.WriteYAML(&file, part), os.WriteFile(names[i], file.Bytes(), 0o666)); err != nil {
			return err
		}
	}
	return cmp.Or(show(s, names, func(w io.Writer) { fmt.Fprintln(w, strings.Join(names, "\n")) }), s.summariseImport(im))
}

type importCrontabCommand struct {
	File     string     `arg:"" help:"A crontab, or - for standard input."`
	Name     string     `help:"What the tasks' names start with. The default is the file's name."`
	System   bool       `help:"It has a column of users, as /etc/crontab and /etc/cron.d do."`
	Timezone cycle.Zone `placeholder:"ZONE" help:"The zone of cron's machine. The default is the cluster's."`
}

func (c *importCrontabCommand) Run(s *session) (err error) {
	file, name := os.Stdin, "crontab"
	if c.File != "-" {
		if file, err = os.Open(c.File); err != nil {
			return err
		}
		defer file.Close()
		name = c.File
	}
	im, err := crontab.Read(file, crontab.Options{File: name, Name: c.Name, System: c.System, Zone: c.Timezone})
	if err != nil {
		return err
	}
	return s.printImport(im)
}

// printImport prints the task file even if parts were refused.
func (s *session) printImport(im *importer.Import) (err error) {
	var file bytes.Buffer
	if s.JSON {
		var text []byte
		text, err = taskfile.JSON(im.Set)
		file.Write(append(text, '\n'))
	} else {
		err = taskfile.WriteYAML(&file, im.Set)
	}
	if err != nil {
		return err
	} else if file.Len() > taskfile.MaxFileBytes {
		im.Refuse("the task file", errors.New("it is larger than 64 MiB, which is the limit of one apply; `import taier --into DIR` writes it in parts"))
	}
	if _, err := file.WriteTo(s.out); err != nil {
		return err
	}
	return s.summariseImport(im)
}

func (s *session) summariseImport(im *importer.Import) error {
	log := bufio.NewWriter(s.log)
	defer log.Flush()
	for _, heading := range slices.SortedFunc(maps.Keys(im.Notes), func(a, b importer.Heading) int { return a.Rank - b.Rank }) {
		fmt.Fprintf(log, "warning: %s:\n", heading.Text)
		for _, note := range im.Notes[heading] {
			fmt.Fprintln(log, " ", tame(note))
		}
	}
	for _, problem := range im.Problems {
		fmt.Fprintln(log, tame(problem))
	}
	if fmt.Fprintf(log, "Imported %s.\n", words.Count(len(im.Tasks), "task")); im.Problems != nil {
		return fmt.Errorf("the import is not whole: it had %s", words.Count(len(im.Problems), "problem"))
	}
	return nil
}
