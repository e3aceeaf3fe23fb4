package policy

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/task"
)

const repeat = time.Hour

var (
	now     = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
	lately  = now.Add(-time.Minute)
	longAgo = now.Add(-repeat - time.Second)
)

func TestWhichAlertOfAnIncidentIsDue(t *testing.T) {
	failed := apitypes.AlertJob{ID: 7}
	mended := &apitypes.AlertJob{ID: 8}
	toldLately := Told{Failing: true, At: &lately, Job: 6}
	toldLongAgo := Told{Failing: true, At: &longAgo, Job: 6}
	flapping := Told{Failing: true, Flapping: true, At: &longAgo, Job: 7}

	for name, c := range map[string]struct {
		incident Incident
		want     apitypes.Event
	}{
		"a first failure is told at once": {incident: Incident{Failed: failed, Untold: 1}, want: apitypes.JobFailed},
		"a task that keeps failing is not told of again within a repeat": {
			incident: Incident{Failed: failed, Untold: 3, Told: toldLately},
		},
		"a task that keeps failing is told of again after a repeat": {
			incident: Incident{Failed: failed, Untold: 3, Told: toldLongAgo}, want: apitypes.JobFailed,
		},
		"with no new failure nothing is repeated": {incident: Incident{Failed: failed, Told: toldLongAgo}},
		"the job that was told of fails again on a rerun": {
			incident: Incident{Failed: apitypes.AlertJob{ID: 6}, Untold: 1, Told: toldLately}, want: apitypes.JobFailed,
		},
		"a failure soon after a recovery is told at once": {
			incident: Incident{Failed: failed, Untold: 1, Told: Told{At: &lately, Job: 6}}, want: apitypes.JobFailed,
		},
		"a failure is told before its recovery": {
			incident: Incident{Failed: failed, Untold: 1, Mended: mended}, want: apitypes.JobFailed,
		},
		"a recovery is told at once": {
			incident: Incident{Failed: failed, FailedAt: lately, Mended: mended, Told: toldLately},
			want:     apitypes.Recovered,
		},
		"a recovery is told only once": {incident: Incident{Failed: failed, Mended: mended, Told: Told{At: &lately}}},
		"a task that has failed since has not recovered": {
			incident: Incident{Failed: failed, Mended: mended, FailedSince: true, Told: toldLately},
		},
		"a flapping task has not recovered within a repeat of its failure": {
			incident: Incident{Failed: failed, FailedAt: lately, Mended: mended, Told: flapping},
		},
		"a flapping task has recovered after a whole repeat": {
			incident: Incident{Failed: failed, FailedAt: longAgo, Mended: mended, Told: flapping},
			want:     apitypes.Recovered,
		},
	} {
		if got := c.incident.Due(now, repeat); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhenAFailureCountsAsFlapping(t *testing.T) {
	for name, c := range map[string]struct {
		before   Told
		flapping bool
	}{
		"a first failure does not":           {},
		"one more of a broken task does not": {before: Told{Failing: true, At: &lately}},
		"one soon after a recovery does":     {before: Told{At: &lately}, flapping: true},
		"one long after a recovery does not": {before: Told{At: &longAgo}},
		"a flapping task stays so":           {before: Told{Failing: true, Flapping: true, At: &longAgo}, flapping: true},
	} {
		incident := Incident{Failed: apitypes.AlertJob{ID: 7}, Told: c.before}
		want := Told{Failing: true, Flapping: c.flapping, At: &now, Job: 7, Channels: []string{"oncall"}}
		if got := incident.AfterFailure(now, repeat, []string{"oncall"}); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestARecoveryForgetsAllButWhenTheFailureWasTold(t *testing.T) {
	incident := Incident{
		Failed: apitypes.AlertJob{ID: 7},
		Told:   Told{Failing: true, Flapping: true, At: &lately, Job: 6, Channels: []string{"oncall"}},
	}
	want := Told{At: &lately, Job: 7}
	if got := incident.AfterRecovery(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestWhoeverHeardOfAFailureHearsOfTheRecovery(t *testing.T) {
	incident := Incident{TaskChannels: []string{"team"}, Told: Told{Channels: []string{"earlier"}}}
	channels := incident.FailureChannels(FailureImpact{Channels: []string{"team", "blocked"}})
	if want := []string{"blocked", "team"}; !slices.Equal(channels, want) {
		t.Errorf("the failure goes to %v, want %v", channels, want)
	}

	incident.Told = incident.AfterFailure(now, repeat, channels)
	incident.TaskChannels = []string{"new"}
	want := []string{"blocked", "earlier", "new", "team"}
	if got := incident.RecoveryChannels(); !slices.Equal(got, want) {
		t.Errorf("the recovery goes to %v, want %v", got, want)
	}
}

func TestAnAlertQuotesNoLogThatMayHoldData(t *testing.T) {
	script := task.Body{Shell: "./load.sh"}
	query := task.Body{SQL: "SELECT 1"}
	for name, c := range map[string]struct {
		spec   *task.Spec
		quoted bool
	}{
		"a script's log is quoted":        {spec: &task.Spec{Body: script}, quoted: true},
		"a query's is not":                {spec: &task.Spec{Body: query}},
		"a request's is not":              {spec: &task.Spec{Body: task.Body{HTTP: &task.HTTP{}}}},
		"one query among steps is enough": {spec: &task.Spec{Steps: []task.Step{{Body: script}, {Body: query}}}},
		"an unknown task's is not":        {},
	} {
		if got := MayQuoteLog(c.spec); got != c.quoted {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
