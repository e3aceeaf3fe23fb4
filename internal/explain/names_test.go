package explain

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/job"
	"taierd/internal/refusal"
)

// jobsAfterNoon returns failed jobs of the task load, with the ids from 1 on.
func jobsAfterNoon(offsets ...time.Duration) (jobs []apitypes.Job) {
	for i, offset := range offsets {
		jobs = append(jobs, apitypes.Job{
			ID: job.ID(i + 1), Task: "load", Kind: job.Cycle, Status: job.Failed, ScheduledAt: noon.Add(offset),
		})
	}
	return jobs
}

func TestRefusalsOfNames(t *testing.T) {
	ref := parseRef(t, "load@today")
	for name, c := range map[string]struct{ got, want error }{
		"a near name is suggested": {
			got:  UnknownName("task", "laod", []string{"load", "report"}),
			want: refusal.NotFound(`there is no task "laod"; did you mean "load"?`),
		},
		"a long name is cut short": {
			got:  UnknownName("token", strings.Repeat("x", 500), []string{"ana"}),
			want: refusal.NotFound(`there is no token "` + strings.Repeat("x", 128) + `"`),
		},
		"a removed task is not unknown": {got: TaskRemoved("load"), want: refusal.Conflict(`task "load" was removed`)},
		"a reference that fits no job": {
			got: NoSuchJob(ref, false), want: refusal.NotFound("there is no job load@today"),
		},
		"a purge is given as the reason": {
			got:  NoSuchJob(ref, true),
			want: refusal.NotFound("there is no job load@today, and that day has been purged"),
		},
		"a time tells jobs of different times apart": {
			got: AmbiguousJob(ref, jobsAfterNoon(0, time.Hour)),
			want: refusal.Conflict("load@today fits 2 jobs; give a time or an id:\n" +
				"  1  load@2027-03-01T12:00  cycle  failed\n  2  load@2027-03-01T13:00  cycle  failed"),
		},
		"only an id tells jobs of one time apart": {
			got: AmbiguousJob(ref, jobsAfterNoon(0, 0)),
			want: refusal.Conflict("load@today fits 2 jobs; give an id:\n" +
				"  1  load@2027-03-01T12:00  cycle  failed\n  2  load@2027-03-01T12:00  cycle  failed"),
		},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, c.got, c.want)
		}
	}
}

func TestAtMostThirtyFittingJobsAreListed(t *testing.T) {
	err := AmbiguousJob(parseRef(t, "load@today"), jobsAfterNoon(make([]time.Duration, 32)...))
	if !strings.HasSuffix(err.Error(), "\n  30  load@2027-03-01T12:00  cycle  failed\n  and 2 more") {
		t.Errorf("got %s", err)
	}
}

func TestWhichJobsOfADayAReferenceMeans(t *testing.T) {
	jobs := jobsAfterNoon(0, 30*time.Second, 75*time.Second, 105*time.Second)
	for name, c := range map[string]struct {
		ref  string
		want []job.ID
	}{
		"a day means all":                        {ref: "load@today", want: []job.ID{1, 2, 3, 4}},
		"a minute means its first second":        {ref: "load@todayT12:00", want: []job.ID{1}},
		"a minute with no job then means it all": {ref: "load@todayT12:01", want: []job.ID{3, 4}},
		"a second means that one":                {ref: "load@todayT12:00:30", want: []job.ID{2}},
		"another time means none":                {ref: "load@todayT13:00"},
	} {
		var got []job.ID
		for _, j := range FittingJobs(parseRef(t, c.ref), jobs) {
			got = append(got, j.ID)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
