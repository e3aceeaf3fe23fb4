package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"taierd/internal/api"
	"taierd/internal/job"
	"taierd/internal/store"
	"taierd/internal/words"
)

// selectionFlags are the jobs that rerun and kill act on.
type selectionFlags struct {
	Jobs []jobName `arg:"" optional:"" name:"job" complete:"job" help:"Each an id, TASK@DAY or TASK@DAYTHH:MM[:SS]. Give these or a filter."`
	filterFlags
	DryRun bool `help:"List the jobs, and change nothing."`
}

// Validate is called by the parser.
func (f *selectionFlags) Validate() error {
	if (len(f.Jobs) > 0) == (f.filterFlags != filterFlags{}) {
		return errors.New("name some jobs, or give a filter of --day, --task, --status or --backfill, but not both")
	}
	return nil
}

func (f *selectionFlags) selection() store.Selection {
	sel := store.Selection{Filter: store.Filter(f.filterFlags)}
	for _, name := range f.Jobs {
		sel.Jobs = append(sel.Jobs, string(name))
	}
	return sel
}

func (s *session) showActed(a store.Acted, dryRun bool, verb, past string) error {
	defer func() {
		for _, warning := range a.Warnings {
			fmt.Fprintln(s.log, "warning:", warning)
		}
	}()
	return show(s, a, func(w io.Writer) {
		t := newTable(w, "ID", "JOB", "KIND", "WAS", "ACTION")
		for i, j := range slices.Concat(a.Jobs, a.Revived) {
			action := verb
			if i >= len(a.Jobs) {
				action = "unblock"
			}
			t.add(fmt.Sprint(j.ID), j.Name(), string(j.Kind), string(j.Was), action)
		}
		t.flush()
		summary := words.Count(len(a.Jobs), "job") + " " + past
		if len(a.Revived) > 0 {
			summary += fmt.Sprintf(", and %d unblocked", len(a.Revived))
		}
		if dryRun {
			summary = "Dry run, so nothing has changed: " + summary
		}
		fmt.Fprintln(w, summary+".")
	})
}

// awaitJobs waits for jobs to end, and returns the names of those that did not succeed.
func (s *session) awaitJobs(ctx context.Context, server *client, jobs []store.Target) (unsuccessful []string, _ error) {
	bar, ended := s.progress(len(jobs)), 0
	defer bar.end()
	for batch := range slices.Chunk(jobs, 1000) {
		var ids []string
		for _, j := range batch {
			ids = append(ids, strconv.FormatInt(int64(j.ID), 10))
		}
		if err := poll(func() (bool, error) {
			page, err := get[api.Page[store.Job]](ctx, server, "/jobs?"+url.Values{"limit": {"1000"}, "id": {strings.Join(ids, ",")}}.Encode())
			if err != nil {
				return false, err
			}
			ended, ids = ended+len(ids), nil
			for _, j := range page.Items {
				if !j.Status.Final() {
					ended, ids = ended-1, append(ids, strconv.FormatInt(int64(j.ID), 10))
				} else if j.Status != job.Succeeded {
					unsuccessful = append(unsuccessful, fmt.Sprintf("%s is %s", j.Name(), j.Status))
				}
			}
			bar.show(ended, "")
			return ids == nil, nil
		}); err != nil {
			return nil, err
		}
	}
	return unsuccessful, nil
}

type rerunCommand struct {
	selectionFlags
	Downstream     bool `help:"Also rerun every job below them that has run."`
	AllPartitions  bool `xor:"partitions" help:"Keep no finished partition of a job with steps."`
	KeepPartitions bool `xor:"partitions" help:"Keep the finished partitions even of the steps that were edited since."`
	Wait           bool `help:"Wait for the jobs, and those that they unblock, to end, and exit with 1 unless all succeeded."`
}

func (c *rerunCommand) Run(ctx context.Context, s *session, server *client) error {
	a, err := post[store.Acted](ctx, server, "/rerun", store.RerunRequest{
		Selection: c.selection(), Downstream: c.Downstream, DryRun: c.DryRun,
		AllPartitions: c.AllPartitions, KeepPartitions: c.KeepPartitions,
	})
	if err != nil {
		return err
	}
	if err := s.showActed(a, c.DryRun, "rerun", "to rerun"); err != nil || !c.Wait || c.DryRun {
		return err
	}
	unsuccessful, err := s.awaitJobs(ctx, server, slices.Concat(a.Jobs, a.Revived))
	if unsuccessful != nil {
		return fmt.Errorf("%s did not succeed: %s", words.Count(len(unsuccessful), "job"), words.List(unsuccessful, 5))
	}
	return err
}

type killCommand struct {
	selectionFlags
	Wait bool `help:"Wait until their processes have ended."`
}

func (c *killCommand) Run(ctx context.Context, s *session, server *client) error {
	a, err := post[store.Acted](ctx, server, "/kill", store.KillRequest{Selection: c.selection(), DryRun: c.DryRun})
	if err != nil {
		return err
	}
	if err := s.showActed(a, c.DryRun, "kill", map[bool]string{true: "to kill", false: "killed"}[c.DryRun]); err != nil || !c.Wait || c.DryRun {
		return err
	}
	_, err = s.awaitJobs(ctx, server, slices.DeleteFunc(a.Jobs, func(j store.Target) bool { return j.Was != job.Running }))
	return err
}

type markCommand struct {
	jobArgument
	Reason string `placeholder:"TEXT" help:"Why, for the job's reason and the audit."`
}

func (c *markCommand) Run(ctx context.Context, s *session, server *client) error {
	a, err := post[store.Acted](ctx, server, c.path()+"/mark-success", api.MarkRequest{Reason: c.Reason})
	if err != nil {
		return err
	}
	return s.showActed(a, false, "mark", "marked successful")
}

type frontCommand struct {
	jobArgument
}

func (c *frontCommand) Run(ctx context.Context, s *session, server *client) error {
	a, err := call[store.Acted](ctx, server, http.MethodPost, c.path()+"/front", nil)
	if err != nil {
		return err
	}
	return s.showActed(a, false, "front", "moved to the front")
}
