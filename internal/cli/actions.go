package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/cycle"
	"taierd/internal/job"
	"taierd/internal/words"
)

// selectionFlags are the jobs that an action is for.
type selectionFlags struct {
	Jobs []client.JobName `arg:"" optional:"" name:"job" complete:"job" help:"${jobs_help}"`
	filterFlags
	DryRun bool `help:"List the jobs, and change nothing."`
}

// Validate is called by the parser.
func (f *selectionFlags) Validate() error {
	named := len(f.Jobs) > 0
	if named == f.hasFilter() {
		return errors.New("name some jobs, or give a filter such as --day, --task, --tag or --status, but not both")
	}
	return nil
}

func (f *selectionFlags) selection() apitypes.Selection {
	return apitypes.Selection{Jobs: toStrings(f.Jobs), Filter: f.filter()}
}

// wording takes the verb's participle too, which a dry run does not use.
func (f *selectionFlags) wording(verb, done string) actionWording {
	if f.DryRun {
		return actionWording{verb: verb, outcome: "to " + verb, dryRun: true}
	}
	return actionWording{verb: verb, outcome: done}
}

// fingerprintFlags are the selectionFlags of an action that can be tied to its dry run.
type fingerprintFlags struct {
	selectionFlags
	IfUnchanged *apitypes.Fingerprint `placeholder:"FINGERPRINT" help:"Refuse if the jobs have changed since the dry run that gave this."`
}

// Validate is called by the parser.
func (f *fingerprintFlags) Validate() error {
	if f.IfUnchanged != nil && *f.IfUnchanged == "" { // as from a variable that is not set
		return errors.New("--if-unchanged is empty; give it the fingerprint that --dry-run prints")
	}
	return f.selectionFlags.Validate()
}

func (f *fingerprintFlags) dryRunOptions() apitypes.DryRunOptions {
	options := apitypes.DryRunOptions{DryRun: f.DryRun}
	if f.IfUnchanged != nil {
		options.IfUnchanged = *f.IfUnchanged
	}
	return options
}

type rerunCommand struct {
	fingerprintFlags
	Downstream     bool `help:"Also rerun every job below them that has run."`
	AllPartitions  bool `xor:"partitions" help:"Keep no finished partition of a job with steps."`
	KeepPartitions bool `xor:"partitions" help:"Keep the finished partitions even of the steps that were edited since."`
	SkipWait       bool `help:"Do not wait for their tasks' conditions. It also starts a named job that waits for those now."`
	Wait           bool `help:"Wait for the jobs, and those that they unblock, to end, and exit with 1 unless all succeeded."`
}

func (c *rerunCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	result, err := server.Rerun(ctx, apitypes.RerunRequest{
		Selection:      c.selection(),
		Downstream:     c.Downstream,
		AllPartitions:  c.AllPartitions,
		KeepPartitions: c.KeepPartitions,
		SkipWait:       c.SkipWait,
		DryRunOptions:  c.dryRunOptions(),
	})
	if err != nil {
		return err
	}
	wording := actionWording{verb: "rerun", outcome: "to rerun", dryRun: c.DryRun}
	if err := inv.showActionResult(result, wording); err != nil {
		return err
	}
	if !c.Wait || c.DryRun {
		return nil
	}

	unsuccessful, err := inv.waitForJobs(ctx, server, slices.Concat(result.Jobs, result.Revived))
	if err != nil {
		return err
	}
	if len(unsuccessful) > 0 {
		return fmt.Errorf("%s did not succeed: %s", words.Count(len(unsuccessful), "job"), words.List(unsuccessful, 5))
	}
	return nil
}

type killCommand struct {
	fingerprintFlags
	Wait bool `help:"Wait until their processes have ended."`
}

func (c *killCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	result, err := server.Kill(ctx, apitypes.KillRequest{Selection: c.selection(), DryRunOptions: c.dryRunOptions()})
	if err != nil {
		return err
	}
	if err := inv.showActionResult(result, c.wording("kill", "killed")); err != nil {
		return err
	}
	if !c.Wait || c.DryRun {
		return nil
	}

	// The jobs that were not running have ended already.
	running := slices.DeleteFunc(result.Jobs, func(target job.Target) bool { return target.Was != job.Running })
	_, err = inv.waitForJobs(ctx, server, running)
	return err
}

type markSuccessCommand struct {
	Job    string         `arg:"" complete:"job" help:"An id, TASK@DAY or TASK@DAYTHH:MM[:SS]. With --from and --to, a task."`
	From   *cycle.TimeRef `and:"range" placeholder:"DAY" help:"Mark all of the task's times from this day or time, even those with no job."`
	To     *cycle.TimeRef `and:"range" placeholder:"DAY" help:"The last day or time."`
	Reason string         `placeholder:"TEXT" help:"Why, for the job's reason and the audit."`
	Result assignments    `sep:"none" placeholder:"NAME=VALUE" help:"One of the job's results. It may be repeated."`
}

// Validate is called by the parser.
func (c *markSuccessCommand) Validate() error {
	isRange := c.From != nil || c.To != nil
	if isRange && c.Result != nil {
		return errors.New("--result is for one job, and cannot go with --from and --to")
	}
	if _, err := c.Result.values("--result"); err != nil || isRange || c.Job == "" {
		return err
	}
	_, err := job.ParseRef(c.Job)
	return err
}

func (c *markSuccessCommand) send(ctx context.Context, server *client.Client) (apitypes.ActionResult, error) {
	if c.From != nil {
		return server.MarkRange(ctx, c.Job, apitypes.MarkRangeRequest{Reason: c.Reason, From: *c.From, To: *c.To})
	}
	results, err := c.Result.values("--result")
	if err != nil {
		return apitypes.ActionResult{}, err
	}
	return server.MarkSuccess(ctx, client.JobName(c.Job), apitypes.MarkRequest{Reason: c.Reason, Results: results})
}

func (c *markSuccessCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	result, err := c.send(ctx, server)
	if err != nil {
		return err
	}
	return inv.showActionResult(result, actionWording{verb: "mark", outcome: "marked successful"})
}

type frontCommand struct {
	jobArgument
}

func (c *frontCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	result, err := server.Front(ctx, c.Job)
	if err != nil {
		return err
	}
	return inv.showActionResult(result, actionWording{verb: "front", outcome: "moved to the front"})
}

// actionWording is how the result of an action on jobs is put.
type actionWording struct {
	verb    string // for the column ACTION
	outcome string // follows the count, as in "2 jobs killed"
	dryRun  bool
}

func (inv *invocation) showActionResult(result apitypes.ActionResult, wording actionWording) error {
	err := show(inv, result, func(w io.Writer) { printActionResult(w, result, wording) })
	inv.warn(result.Warnings...) // last, where they are seen
	return err
}

func printActionResult(w io.Writer, result apitypes.ActionResult, wording actionWording) {
	table := newTable(w, "ID", "JOB", "KIND", "WAS", "ACTION")
	addRows := func(targets []job.Target, action string) {
		for _, target := range targets {
			table.add(fmt.Sprint(target.ID), target.Name(), string(target.Kind), string(target.Was), action)
		}
	}
	addRows(result.Jobs, wording.verb)
	addRows(result.Revived, "unblock")
	if len(result.Jobs)+len(result.Revived) > 0 {
		table.flush()
	}

	summary := words.Count(len(result.Jobs), "job") + " " + wording.outcome
	if result.Assumed > 0 {
		summary += ", with " + words.Count(result.Assumed, "slot") + " that had no job"
	}
	if len(result.Revived) > 0 {
		summary += fmt.Sprintf(", and %d unblocked", len(result.Revived))
	}
	if wording.dryRun {
		summary = "Dry run, so nothing has changed: " + summary
	}
	fmt.Fprintln(w, summary+".")
	printStaleCount(w, result.Stale)
	if result.Fingerprint != "" {
		fmt.Fprintf(w, "To do it only if these jobs have not changed since, give --if-unchanged %s.\n", result.Fingerprint)
	}
}

func printStaleCount(w io.Writer, stale int) {
	if stale > 0 {
		const text = "It leaves %s stale, on old input. Once it has ended, `taierd rerun --stale` redoes those that may be repeated.\n"
		fmt.Fprintf(w, text, words.Count(stale, "job"))
	}
}

// waitForJobs shows progress until the jobs have ended. It returns a few words on each that did not succeed.
func (inv *invocation) waitForJobs(ctx context.Context, server *client.Client, targets []job.Target) ([]string, error) {
	progress := newProgress(inv.stderr)
	defer progress.finish()
	ended := 0
	hasSuccess := false
	var endedJobs []apitypes.Job
	for batch := range slices.Chunk(targets, client.MaxJobIDs) {
		var pending []job.ID
		for _, target := range batch {
			pending = append(pending, target.ID)
		}
		err := server.Poll(ctx, func() (bool, error) {
			jobs, err := server.JobsByID(ctx, pending)
			if err != nil {
				return false, err
			}
			// A job that has been deleted is not in the answer, and so counts as ended.
			var stillPending []job.ID
			for _, j := range jobs {
				if !j.Status.Final() {
					stillPending = append(stillPending, j.ID)
				} else if j.Status != job.Succeeded || !hasSuccess { // one success stands for all
					endedJobs = append(endedJobs, j)
					hasSuccess = hasSuccess || j.Status == job.Succeeded
				}
			}
			ended += len(pending) - len(stillPending)
			pending = stillPending
			progress.update(ended, len(targets), "")
			return len(pending) == 0, nil
		})
		if err != nil {
			return nil, err
		}
	}
	var unsuccessful []string
	for _, j := range withoutSuccess(endedJobs) {
		unsuccessful = append(unsuccessful, fmt.Sprintf("%s is %s", j.Name(), j.Status))
	}
	return unsuccessful, nil
}

// withoutSuccess returns those of some ended jobs that should have succeeded, and have not. Where some job has
// succeeded, a branch that was not taken is no failure.
func withoutSuccess(jobs []apitypes.Job) []apitypes.Job {
	startsBranch := func(j apitypes.Job) bool {
		return j.HasReason(job.ReasonNoParentFailed) || j.HasReason(job.OwnSkips...)
	}
	succeeded := func(j apitypes.Job) bool { return j.Status == job.Succeeded }
	hasBranched := slices.ContainsFunc(jobs, succeeded) && slices.ContainsFunc(jobs, startsBranch)
	return slices.DeleteFunc(slices.Clone(jobs), func(j apitypes.Job) bool {
		return succeeded(j) || hasBranched && (startsBranch(j) || j.HasReason(job.ReasonParentSkipped))
	})
}
