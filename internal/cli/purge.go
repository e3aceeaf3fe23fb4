package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/words"
)

type purgeCommand struct {
	DryRun bool `help:"List what would go, and change nothing."`
}

func (c *purgeCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	result, err := server.Purge(ctx, apitypes.PurgeRequest{DryRun: c.DryRun})
	if err != nil {
		return err
	}
	return show(inv, result, func(w io.Writer) {
		if len(result.Days) > 0 {
			printPurgedDays(w, result.Days)
		}
		printPurgeSummary(w, result, c.DryRun)
		printRetention(w, result.Keep)
	})
}

func printPurgedDays(w io.Writer, days []apitypes.PurgedDay) {
	table := newTable(w, "DAY", "WHAT", "JOBS", "STAYS BECAUSE")
	for _, day := range days {
		table.add(day.Day.String(), string(day.What), fmt.Sprint(day.Jobs), cmp.Or(day.Held, "-"))
	}
	table.flush()
}

func printPurgeSummary(w io.Writer, result apitypes.PurgeResult, dryRun bool) {
	purgedDays := map[apitypes.History]int{}
	for _, day := range result.Days {
		if day.Held == "" {
			purgedDays[day.What]++
		}
	}
	verb := "Purged"
	if dryRun {
		verb = "Dry run, so nothing has changed: it would purge"
	}
	jobDays := words.Count(purgedDays[apitypes.JobHistory], "day")
	logDays := purgedDays[apitypes.LogHistory]
	auditRows := words.Count(int(result.Audit), "audit row")
	fmt.Fprintf(w, "%s the jobs of %s, the logs of %d more, and %s.\n", verb, jobDays, logDays, auditRows)
	if result.Files > 0 {
		fmt.Fprintf(w, "So too %s that no kept version or job needs.\n", words.Count(result.Files, "stored file"))
	}
}

// keptForEver is the retention, in days, of history that is never purged.
const keptForEver = 0

func printRetention(w io.Writer, keep apitypes.Retention) {
	// Logs go with their jobs, so they are never kept for longer.
	logs := keep.Logs
	logsWouldOutlastJobs := keep.Jobs != keptForEver && (logs == keptForEver || logs > keep.Jobs)
	if logsWouldOutlastJobs {
		logs = keep.Jobs
	}
	fmt.Fprintf(w, "Jobs are kept %s, logs %s and the audit %s.\n",
		formatRetention(keep.Jobs), formatRetention(logs), formatRetention(keep.Audit))
}

func formatRetention(days int) string {
	if days == keptForEver {
		return "for ever"
	}
	return words.Count(days, "day")
}
