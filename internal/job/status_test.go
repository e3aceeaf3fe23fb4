package job

import (
	"encoding"
	"reflect"
	"slices"
	"testing"
)

func TestGroupsOfStatuses(t *testing.T) {
	for name, c := range map[string]struct {
		holds func(Status) bool
		want  []Status
	}{
		"six are final": {
			holds: Status.Final,
			want:  []Status{Succeeded, Failed, UpstreamFailed, Killed, Frozen, Skipped},
		},
		"four need a person":          {holds: Status.Broken, want: []Status{Failed, UpstreamFailed, Killed, Frozen}},
		"two come before any attempt": {holds: Status.Pending, want: []Status{Waiting, Queued}},
	} {
		for _, status := range Statuses {
			if got := c.holds(status); got != slices.Contains(c.want, status) {
				t.Errorf("%s: got %t for %s", name, got, status)
			}
		}
	}
}

func TestWorstFirstRanksEveryStatusOnce(t *testing.T) {
	ranked := slices.Sorted(slices.Values(WorstFirst))
	all := slices.Sorted(slices.Values(Statuses))
	if !slices.Equal(ranked, all) {
		t.Errorf("it has %v, want %v", ranked, all)
	}
}

// The table is the diagram in docs/concepts.md, with the reruns and marks that it does not draw.
func TestAStatusChangesOnlyAsTheManualSays(t *testing.T) {
	next := map[Status][]Status{
		Waiting:        {Running, Queued, Failed, UpstreamFailed, Skipped, Frozen, Killed, Succeeded},
		Queued:         {Running, Waiting, Skipped, Frozen, Killed, Succeeded},
		Running:        {Succeeded, Retrying, Failed, Killed, Skipped, Waiting},
		Retrying:       {Running, Waiting, Frozen, Killed, Succeeded},
		Succeeded:      {Waiting},
		Failed:         {Waiting, Succeeded},
		UpstreamFailed: {Waiting, Succeeded},
		Killed:         {Waiting, Succeeded},
		Frozen:         {Waiting, Succeeded},
		Skipped:        {Waiting, Succeeded},
	}
	for _, from := range Statuses {
		for _, to := range Statuses {
			if got := from.CanBecome(to); got != slices.Contains(next[from], to) {
				t.Errorf("from %s to %s: got %t", from, to, got)
			}
		}
	}
}

func TestWordsAreReadInAnyLetterCase(t *testing.T) {
	for text, c := range map[string]struct{ into, want encoding.TextUnmarshaler }{
		"Upstream_Failed": {into: new(Status), want: new(UpstreamFailed)},
		"ENDED":           {into: new(Rule), want: new(RuleEnded)},
		"Latest":          {into: new(Catchup), want: new(CatchupLatest)},
		"Skip":            {into: new(Overlap), want: new(OverlapSkip)},
		"Fail":            {into: new(OnLost), want: new(OnLostFail)},
	} {
		if err := c.into.UnmarshalText([]byte(text)); err != nil || !reflect.DeepEqual(c.into, c.want) {
			t.Errorf("%s was not read as a %T: %v", text, c.want, err)
		}
		if c.into.UnmarshalText([]byte("sometimes")) == nil {
			t.Errorf("a %T took an unknown word", c.into)
		}
	}
}
