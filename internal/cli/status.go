package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"taierd/internal/api"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/store"
	"taierd/internal/words"
)

type statusCommand struct{}

func (statusCommand) Run(ctx context.Context, s *session, server *client) error {
	status, err := get[store.Status](ctx, server, "/status")
	if err != nil {
		return err
	}
	return show(s, status, func(w io.Writer) {
		master := cmp.Or(status.Master, new("none; jobs run on, but nothing is built"))
		if status.Shadow {
			fmt.Fprintln(w, "Mode:   shadow; jobs succeed without running")
		}
		fmt.Fprintf(w, "Master: %s (epoch %d)\n", *master, status.Epoch)
		fmt.Fprintf(w, "Time:   %s (%s)\n", stamp(status.Timezone, status.Now), status.Timezone)
		fmt.Fprintf(w, "Today:  %s\n\n", counts(status.Jobs))
		printNodes(w, status.Nodes...)
		fmt.Fprintln(w)
		queues := newTable(w, "QUEUE", "LIMIT", "RUNNING", "QUEUED", "SERVED BY")
		for _, q := range status.Queues {
			queues.add(q.Name, orDash(q.Limit), strconv.Itoa(q.Running), strconv.Itoa(q.Queued), cmp.Or(strings.Join(q.Nodes, " "), "no node"))
		}
		queues.flush()
		fmt.Fprintln(w)
		printBuilds(w, status.Builds...)
		if status.ClockProblem != "" {
			fmt.Fprintf(w, "\nOn hold: %s\n", status.ClockProblem)
		}
		for _, n := range status.Nodes {
			if n.DiskProblem != "" {
				fmt.Fprintf(w, "\nNode %s stores no logs: %s\n", n.Name, tame(n.DiskProblem))
			}
		}
		for _, b := range status.Outbox {
			fmt.Fprintf(w, "\nChannel %s has not taken %s: %s\n", tame(b.Channel), words.Count(b.Unsent, "alert"), *cmp.Or(b.Error, new("no node has tried yet")))
		}
	})
}

func counts(jobs map[job.Status]int) string {
	var parts []string
	for _, status := range job.Statuses {
		if jobs[status] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", jobs[status], status))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no jobs")
}

func printNodes(w io.Writer, nodes ...store.NodeStatus) {
	t := newTable(w, "NODE", "STATE", "SLOTS", "RUNNING", "QUEUES", "LABELS")
	for _, n := range nodes {
		state := "down"
		if n.Draining {
			state = "draining"
		} else if n.Alive {
			state = "alive"
		}
		t.add(n.Name, state, strconv.Itoa(n.Slots), strconv.Itoa(n.Running), cmp.Or(strings.Join(n.Queues, " "), "all"), strings.Join(n.Labels, " "))
	}
	t.flush()
}

func printBuilds(w io.Writer, builds ...store.Build) {
	t := newTable(w, "DAY", "STATUS", "TASKS", "JOBS", "FAILED TASKS")
	for _, b := range builds {
		t.add(b.Day.String(), string(b.Status), strconv.Itoa(b.Tasks), strconv.Itoa(b.Jobs), strconv.Itoa(b.FailedTasks))
	}
	t.flush()
	for _, b := range builds {
		for _, f := range b.Failures {
			fmt.Fprintf(w, "%s: task %s was not built: %s\n", b.Day, f.Task, f.Error)
		}
	}
}

type buildCommand struct {
	Day cycle.DayRef `required:"" placeholder:"DAY" help:"A day of the cluster's zone, or today or tomorrow."`
}

func (c *buildCommand) Run(ctx context.Context, s *session, server *client) error {
	build, err := post[store.Build](ctx, server, "/builds", api.BuildRequest{Day: c.Day})
	if err != nil {
		return err
	}
	if err := show(s, build, func(w io.Writer) { printBuilds(w, build) }); err != nil || build.Status == store.Built {
		return err
	}
	return fmt.Errorf("%s is %s: %s failed to build", build.Day, build.Status, words.Count(build.FailedTasks, "task"))
}
