package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/words"
)

type statusCommand struct{}

func (statusCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	status, err := server.Status(ctx)
	if err != nil {
		return err
	}
	return show(inv, status, func(w io.Writer) { printStatus(w, status) })
}

func printStatus(w io.Writer, status apitypes.Status) {
	if status.Shadow {
		fmt.Fprintln(w, "Mode:   shadow; jobs succeed without running")
	}
	master := formatOr(status.Master, "none; jobs run on, but nothing is built")
	fmt.Fprintf(w, "Master: %s (epoch %d)\n", master, status.Epoch)
	fmt.Fprintf(w, "Time:   %s (%s)\n", formatTime(status.Timezone, status.Now), status.Timezone)
	fmt.Fprintf(w, "Today:  %s\n", formatCounts(status.Jobs))
	if status.Stale > 0 {
		count := words.Count(status.Stale, "job")
		if status.Stale >= apitypes.MostStaleCounted {
			count = "at least " + count
		}
		const advice = "`taierd jobs --stale` lists them, and `taierd rerun --stale` redoes those that may be repeated"
		fmt.Fprintf(w, "Stale:  %s; %s\n", count, advice)
	}
	printHolds(w, status)
	fmt.Fprintln(w)
	printNodes(w, status.Nodes...)
	fmt.Fprintln(w)
	printQueues(w, status.Queues)
	printOverrides(w, status)
	fmt.Fprintln(w)
	printBuilds(w, status.Builds...)
	printClusterProblems(w, status)
}

func printHolds(w io.Writer, status apitypes.Status) {
	if status.Held == 0 {
		return
	}
	fmt.Fprintf(w, "Held:   %s; `taierd jobs --held` lists them, and `taierd release` lets them start\n", words.Count(status.Held, "job"))
	for _, held := range status.Holds {
		fmt.Fprintf(w, "        %s (job %d) is %s\n", held.Name(), held.ID, printable(orDash(held.Reason)))
	}
}

func printOverrides(w io.Writer, status apitypes.Status) {
	for _, queue := range status.Queues {
		if queue.Override != nil {
			override := printable(queue.Override.Describe(status.Timezone))
			fmt.Fprintf(w, "The limit of queue %s is an override: %d, %s.\n", queue.Name, *queue.Limit, override)
		}
	}
}

func printNodes(w io.Writer, nodes ...apitypes.NodeStatus) {
	table := newTable(w, "NODE", "STATE", "SLOTS", "RUNNING", "QUEUES", "LABELS")
	for _, node := range nodes {
		table.add(
			node.Name,
			nodeState(node),
			strconv.Itoa(node.Slots),
			strconv.Itoa(node.Running),
			joinOr(node.Queues, " ", "all"),
			strings.Join(node.Labels, " "),
		)
	}
	table.flush()
}

func nodeState(node apitypes.NodeStatus) string {
	switch {
	case node.Restarting:
		return "restarting"
	case node.Draining:
		return "draining"
	case node.Alive:
		return "alive"
	default:
		return "down"
	}
}

func printQueues(w io.Writer, queues []apitypes.QueueStatus) {
	table := newTable(w, "QUEUE", "LIMIT", "RUNNING", "QUEUED", "SERVED BY")
	for _, queue := range queues {
		table.add(
			queue.Name,
			orDash(queue.Limit),
			strconv.Itoa(queue.Running),
			strconv.Itoa(queue.Queued),
			joinOr(queue.Nodes, " ", "no node"),
		)
	}
	table.flush()
}

func printClusterProblems(w io.Writer, status apitypes.Status) {
	if status.ClockProblem != "" {
		fmt.Fprintf(w, "\nOn hold: %s\n", status.ClockProblem)
	}
	for _, node := range status.Nodes {
		if node.DiskProblem != "" {
			fmt.Fprintf(w, "\nNode %s stores no logs: %s\n", node.Name, printable(node.DiskProblem))
		}
		if node.RestartProblem != "" {
			fmt.Fprintf(w, "\nThe restart of node %s has failed: %s\n", node.Name, printable(node.RestartProblem))
		}
	}
	for _, backlog := range status.Outbox {
		alerts := words.Count(backlog.Unsent, "alert")
		cause := formatOr(backlog.Error, "no node has tried yet")
		fmt.Fprintf(w, "\nChannel %s has not taken %s: %s\n", printable(backlog.Channel), alerts, cause)
	}
}
