package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"taierd/internal/apitypes"
	"taierd/internal/client"
	"taierd/internal/job"
)

type logsCommand struct {
	jobArgument
	Tail    *uint `short:"n" placeholder:"N" help:"Begin with the last N lines."`
	Follow  bool  `short:"f" help:"Go on printing until the job ends, through its retries."`
	Attempt int   `placeholder:"N" help:"Only this attempt. The default is the newest."`
	partitionFlags
	Try int `placeholder:"N" help:"With --step or --partition: this try at it. The default is the newest."`
}

// logsOutput is what logs --json prints.
type logsOutput struct {
	JobID   job.ID `json:"job_id"`
	Attempt int    `json:"attempt"`
	Log     string `json:"log"`
}

func (c *logsCommand) Run(ctx context.Context, inv *invocation, server *client.Client) error {
	if c.Attempt < 0 {
		return newUsageError("--attempt counts from 1")
	}
	if c.Try < 0 || (c.Try > 0 && !c.picksPartition()) {
		return newUsageError("--try counts from 1, and goes with --step or --partition")
	}
	detail, err := server.Job(ctx, c.Job)
	if err != nil {
		return err
	}
	if c.Attempt > detail.Attempts {
		return fmt.Errorf("job %d has no attempt %d; it has had %d", detail.ID, c.Attempt, detail.Attempts)
	}
	awaitsRerun := detail.Attempts > 0 && (detail.Status == job.Waiting || detail.Status == job.Queued)
	if c.Follow && c.Attempt == 0 && awaitsRerun {
		fmt.Fprintf(inv.stderr, "Attempt %d, from before the rerun:\n", detail.Attempts)
	}

	printer := &logPrinter{
		flags:   *c,
		server:  server,
		out:     inv.stdout,
		notes:   inv.stderr,
		job:     detail.Job,
		attempt: cmp.Or(c.Attempt, detail.Attempts, 1),
		next:    client.LogQuery{Tail: c.Tail},
	}
	if !inv.JSON {
		return printer.print(ctx)
	}
	var log strings.Builder
	printer.out = &log
	if err := printer.print(ctx); err != nil {
		return err
	}
	attempt := min(printer.attempt, printer.job.Attempts) // 0 for a job that has never started
	return printJSON(inv.stdout, logsOutput{JobID: detail.ID, Attempt: attempt, Log: log.String()})
}

// logPrinter prints a job's output, and remembers how far it has come.
type logPrinter struct {
	flags  logsCommand
	server *client.Client
	out    io.Writer // for the job's output
	notes  io.Writer // for what taierd says about it

	job     apitypes.Job    // as it was last read
	attempt int             // the one that is being printed
	next    client.LogQuery // asks for what has not been printed
}

func (p *logPrinter) print(ctx context.Context) error {
	if p.flags.picksPartition() {
		return p.printTry(ctx)
	}
	var err error
	if p.flags.Follow {
		err = p.server.Poll(ctx, func() (bool, error) { return p.catchUp(ctx) })
	} else if p.job.Attempts > 0 {
		err = p.printAttempt(ctx)
	}
	if err != nil {
		return err
	}
	// The job's reason says nothing about an earlier attempt.
	newest := p.flags.Attempt == 0 || p.flags.Attempt == p.job.Attempts
	if newest && p.job.Reason != nil {
		fmt.Fprintf(p.notes, "Job %d (%s) is %s: %s\n", p.job.ID, p.job.Name(), p.job.Status, *p.job.Reason)
	}
	return nil
}

// catchUp prints what is new, and reports whether no more will come. It reads the job before its log, since a log is
// whole by the time that its attempt shows as ended.
func (p *logPrinter) catchUp(ctx context.Context) (done bool, err error) {
	detail, err := p.server.Job(ctx, client.JobID(p.job.ID))
	if err != nil {
		return false, err
	}
	p.job = detail.Job

	oneAttempt := p.flags.Attempt != 0
	for p.attempt <= p.job.Attempts {
		if err := p.printAttempt(ctx); err != nil {
			return false, err
		}
		if oneAttempt || p.attempt == p.job.Attempts {
			break
		}
		p.attempt++
		p.next = client.LogQuery{}
		fmt.Fprintf(p.notes, "Attempt %d:\n", p.attempt)
	}
	if oneAttempt {
		running := p.attempt == p.job.Attempts && p.job.Status == job.Running
		return !running, nil
	}
	return p.job.Status.Final(), nil
}

// printAttempt prints what is new in the current attempt's log.
func (p *logPrinter) printAttempt(ctx context.Context) error {
	chunk, err := p.server.AttemptLog(ctx, p.job.ID, p.attempt, p.next)
	if err != nil {
		return err
	}
	return p.write(chunk)
}

func (p *logPrinter) write(chunk client.LogChunk) error {
	p.next = client.LogQuery{Offset: chunk.NextOffset}
	_, err := p.out.Write(chunk.Text)
	return err
}

// printTry prints the output of one try at a partition.
func (p *logPrinter) printTry(ctx context.Context) error {
	number := p.flags.Try
	var try apitypes.StageTask
	err := p.server.Poll(ctx, func() (done bool, err error) {
		try, err = p.findTry(ctx, number)
		if err != nil {
			return false, err
		}
		number = try.Attempt // so as to stay with this try when a newer one starts
		chunk, err := p.server.StageTaskLog(ctx, p.job.ID, try.ID, p.next)
		if err != nil {
			return false, err
		}
		if err := p.write(chunk); err != nil {
			return false, err
		}
		return !p.flags.Follow || try.Outcome != job.OutcomeRunning, nil
	})
	if err != nil {
		return err
	}
	p.attempt = try.JobAttempt
	if try.Cause != nil {
		fmt.Fprintf(p.notes, "Try %d is %s: %s\n", try.Attempt, try.Outcome, *try.Cause)
	}
	return nil
}

// findTry returns the try with a number, or the newest for 0, among those that the flags pick.
func (p *logPrinter) findTry(ctx context.Context, number int) (apitypes.StageTask, error) {
	var found *apitypes.StageTask
	filter := client.StageTaskFilter{Step: p.flags.Step, Partition: p.flags.Partition}
	for try, err := range p.server.StageTasks(ctx, client.JobID(p.job.ID), filter) {
		if err != nil {
			return apitypes.StageTask{}, err
		}
		if found != nil && try.Partition != found.Partition {
			return apitypes.StageTask{}, errors.New("that step has several partitions; name one with --partition")
		}
		if found != nil && p.flags.Step == "" && try.Steps[0] != found.Steps[0] {
			return apitypes.StageTask{}, fmt.Errorf(
				"steps %s and %s both have that partition; name one with --step", found.Steps[0], try.Steps[0])
		}
		numberFits := number == 0 || number == try.Attempt
		attemptFits := p.flags.Attempt == 0 || p.flags.Attempt == try.JobAttempt
		if numberFits && attemptFits {
			found = &try
		}
	}
	if found == nil {
		return apitypes.StageTask{}, fmt.Errorf("job %d has had no such try; `taierd partitions %[1]d` lists them", p.job.ID)
	}
	return *found, nil
}
