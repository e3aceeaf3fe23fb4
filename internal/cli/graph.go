package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/task"
	"taierd/internal/taskfile"
	"taierd/internal/taskgraph"
)

type graphCommand struct {
	Paths []string `arg:"" optional:"" name:"path-or-task" sep:"none" help:"${graph_help}"`
	Task  string   `placeholder:"PATTERN" complete:"task" help:"Draw only these tasks, and those above and below them."`
	labelFlags
	Up     levelsFlag `help:"Add only their parents: all levels, or as many as a number after it says."`
	Down   levelsFlag `help:"The same for their children. With neither flag, both are added."`
	Format string     `enum:"mermaid,dot" default:"mermaid" help:"mermaid or dot."`
}

// levelsFlag is a flag whose number may be left out.
type levelsFlag struct {
	isGiven bool
	levels  apitypes.Levels
}

// IsBool tells the parser that the flag needs no value.
func (*levelsFlag) IsBool() bool { return true }

// Decode is called by the parser.
func (f *levelsFlag) Decode(ctx *kong.DecodeContext) error {
	*f = levelsFlag{isGiven: true, levels: apitypes.AllLevels}
	next := ctx.Scan.Peek()
	number, err := strconv.ParseUint(next.String(), 10, 31)
	switch {
	case err == nil:
		f.levels = apitypes.Levels(number)
		ctx.Scan.Pop()
	case next.Type == kong.FlagValueToken:
		return fmt.Errorf("%q is not a number of levels", next.String())
	}
	return nil
}

func (c *graphCommand) Run(ctx context.Context, inv *invocation) error {
	query := apitypes.GraphQuery{Task: c.Task, Labels: apitypes.Labels(c.labelFlags), Up: c.Up.levels, Down: c.Down.levels}
	if !c.Up.isGiven && !c.Down.isGiven {
		query.Up = apitypes.AllLevels
		query.Down = apitypes.AllLevels
	}
	if c.namesTask() {
		query.Task = c.Paths[0]
		c.Paths = nil
	}
	if query.Task == "" && query.Labels == (apitypes.Labels{}) && (c.Up.isGiven || c.Down.isGiven) {
		return newUsageError("--up and --down need tasks to start from; give --task or --tag")
	}

	graph, err := c.read(ctx, inv, query)
	if err != nil {
		return err
	}
	if len(graph.Tasks) == 0 && query.Labels != (apitypes.Labels{}) {
		return fmt.Errorf("no task matches %s", apitypes.Filter{Task: query.Task, Labels: query.Labels})
	}
	return show(inv, graph, func(w io.Writer) {
		if c.Format == "dot" {
			taskgraph.WriteDOT(w, graph)
		} else {
			taskgraph.WriteMermaid(w, graph)
		}
	})
}

// namesTask reports whether the one argument is no path, and could be a task's name or a pattern.
func (c *graphCommand) namesTask() bool {
	if len(c.Paths) != 1 || c.Task != "" || taskfile.HasExtension(c.Paths[0]) {
		return false
	}
	_, err := os.Lstat(c.Paths[0])
	return err != nil && task.Pattern(task.Name(c.Paths[0])).IsValid()
}

func (c *graphCommand) read(ctx context.Context, inv *invocation, query apitypes.GraphQuery) (none apitypes.TaskGraph, _ error) {
	if len(c.Paths) == 0 {
		server, err := inv.connect()
		if err != nil {
			return none, err
		}
		return server.TaskGraph(ctx, query)
	}
	if query.Team != "" {
		return none, newUsageError("only the server knows a task's team; leave out the paths, or give --tag or --task")
	}
	files := taskfile.Load(c.Paths...)
	if _, err := files.Check(task.Context{Zone: cycle.UTC, Today: cycle.UTC.Day(time.Now()), Partial: true}); err != nil {
		return none, err
	}
	return taskgraph.Cut(taskgraph.Of(files.Tasks), query)
}
