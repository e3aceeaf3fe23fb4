package plan

import (
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/cycle"
)

func TestEachKindOfHistoryIsKeptForItsOwnNumberOfDays(t *testing.T) {
	downYesterday := cycle.Past{First: today - 5, Today: today, Ran: []cycle.Day{today - 5, today - 4, today - 3, today - 2}}
	got := NewOldestKept(downYesterday, apitypes.Retention{Logs: 1, Jobs: 2, Audit: 3, Results: 4, Files: 5})
	checkEqual(t, "oldest kept", got, OldestKept{Logs: today - 2, Jobs: today - 3, Audit: today - 4, Results: today - 5, Files: today - 6})
}

func TestWhyAnOldDayIsNotPurged(t *testing.T) {
	oldestKept := today.UTC()
	for name, c := range map[string]struct {
		day  OldDay
		want string
	}{
		"a day with no jobs may go": {day: OldDay{Exists: true}},
		"one that ended long enough ago may go": {
			day: OldDay{Exists: true, LastEndedAt: new(oldestKept.Add(-time.Second))},
		},
		"a day is as old as the last of its jobs to end": {
			day: OldDay{Exists: true, LastEndedAt: &oldestKept}, want: "its last job ended on 2027-03-01",
		},
		"unfinished work keeps it": {
			day: OldDay{Exists: true, Busy: true}, want: "it has unfinished jobs, or is not wholly built",
		},
		"a backfill is named before its jobs": {
			day: OldDay{Exists: true, Busy: true, Backfilling: true}, want: "a backfill of it has not ended",
		},
		"another purge may come first": {want: "another purge has taken it"},
	} {
		checkEqual(t, name, c.day.HeldBecause(cycle.UTC, today), c.want)
	}
}
