package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"time"

	"taierd/internal/cycle"
	"taierd/internal/importer"
	"taierd/internal/importer/airflow"
	"taierd/internal/importer/dolphin"
	"taierd/internal/importer/workflow"
	"taierd/internal/words"
)

type importAirflowCommand struct {
	Source   string     `arg:"" name:"url|file" help:"Its database, or DAGs as JSON; - is standard input. ${source_url_help}"`
	Timezone cycle.Zone `placeholder:"ZONE" help:"The zone of a DAG that names none. The default is UTC."`
	Into     string     `placeholder:"DIR" help:"Write one file for each DAG into this new folder."`
}

func (c *importAirflowCommand) Run(ctx context.Context, inv *invocation) error {
	options := airflow.Options{Zone: c.Timezone, Now: time.Now()}
	imported, err := readWorkflows(ctx, c.Source, options, airflow.ReadDatabase, airflow.ReadFile)
	if err != nil {
		return err
	}
	return inv.printWorkflows(imported, c.Into)
}

type importDolphinCommand struct {
	Source   string     `arg:"" name:"url|file" help:"Its database, or an export of workflows; - is standard input. ${source_url_help}"`
	Timezone cycle.Zone `placeholder:"ZONE" help:"${dolphin_zone_help}"`
	Into     string     `placeholder:"DIR" help:"Write one file for each workflow into this new folder."`
}

func (c *importDolphinCommand) Run(ctx context.Context, inv *invocation) error {
	options := dolphin.Options{Zone: c.Timezone, Now: time.Now()}
	imported, err := readWorkflows(ctx, c.Source, options, dolphin.ReadDatabase, dolphin.ReadFile)
	if err != nil {
		return err
	}
	return inv.printWorkflows(imported, c.Into)
}

func readWorkflows[Options airflow.Options | dolphin.Options](
	ctx context.Context,
	source string,
	options Options,
	readDatabase func(context.Context, *importer.Database, Options) (*workflow.Import, error),
	readFile func(io.Reader, Options) (*workflow.Import, error),
) (*workflow.Import, error) {
	// All the tasks stay in memory until the command ends, so by default as much garbage would lie beside them.
	const gcPercent = 50
	debug.SetGCPercent(gcPercent)
	if !importer.IsURL(source) {
		file, err := openInput(source)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return readFile(file, options)
	}
	db, err := importer.OpenDatabase(ctx, source)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return readDatabase(ctx, db, options)
}

// printWorkflows prints the tasks even if some of the source was refused.
func (inv *invocation) printWorkflows(imported *workflow.Import, into string) error {
	if err := inv.writeWorkflows(imported, into); err != nil {
		return err
	}
	summary := imported.Summarize()
	printCauses(inv.stderr, "These need a person, and are frozen", summary.Obstacles)
	printCauses(inv.stderr, "These differ", summary.Differences)
	counts := fmt.Sprintf(" of %s: %d came over whole, %d differ, and %d need a person",
		words.Count(len(imported.Workflows), imported.Noun), summary.Whole, summary.Differ, summary.NeedPerson)
	return inv.summarizeImport(&imported.Import, counts)
}

func (inv *invocation) writeWorkflows(imported *workflow.Import, into string) error {
	if into == "" && inv.JSON {
		return inv.printTaskFile(&imported.Import)
	}
	files, err := imported.Files()
	if err != nil {
		return err
	}
	if into != "" {
		return inv.writeImportFiles(into, files)
	}
	texts := make([][]byte, len(files))
	for i, file := range files {
		texts[i] = file.Text
	}
	return inv.printImported(&imported.Import, bytes.Join(texts, []byte("---\n")))
}

func printCauses(w io.Writer, heading string, causes []workflow.Cause) {
	if len(causes) == 0 {
		return
	}
	var text strings.Builder
	fmt.Fprintf(&text, "warning: %s:\n", heading)
	for _, cause := range causes {
		fmt.Fprintf(&text, "  %s: %s\n", words.Count(cause.Tasks, "task"), printable(cause.Text))
		for _, place := range cause.Places {
			fmt.Fprintln(&text, "     ", printable(place))
		}
	}
	fmt.Fprint(w, text.String())
}
