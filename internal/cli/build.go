package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
	"taierd/internal/words"
)

type buildCommand struct {
	Day cycle.DayRef `required:"" placeholder:"DAY" help:"A day of the cluster's zone, or today or tomorrow."`
}

func (c *buildCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	build, err := server.BuildDay(ctx, apitypes.BuildRequest{Day: c.Day})
	if err != nil {
		return err
	}
	if err := show(inv, build, func(w io.Writer) { printBuilds(w, build) }); err != nil {
		return err
	}
	if build.Status != apitypes.DayBuilt {
		return fmt.Errorf("%s is %s: %s failed to build", build.Day, build.Status, words.Count(build.FailedTasks, "task"))
	}
	return nil
}

func printBuilds(w io.Writer, builds ...apitypes.Build) {
	table := newTable(w, "DAY", "STATUS", "TASKS", "JOBS", "FAILED TASKS")
	for _, build := range builds {
		table.add(
			build.Day.String(),
			string(build.Status),
			strconv.Itoa(build.Tasks),
			strconv.Itoa(build.Jobs),
			strconv.Itoa(build.FailedTasks),
		)
	}
	table.flush()
	for _, build := range builds {
		for _, failure := range build.Failures {
			fmt.Fprintf(w, "%s: task %s was not built: %s\n", build.Day, failure.Task, failure.Error)
		}
	}
}
