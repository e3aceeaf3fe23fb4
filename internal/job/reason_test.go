package job

import (
	"slices"
	"testing"
	"time"
)

func TestEveryReasonHasItsSentence(t *testing.T) {
	const cause = "exit code 1"
	forgotten := parentJob(1, Failed)
	forgotten.Absence = Forgotten

	cases := map[string]struct {
		reason Reason
		want   string
	}{
		"no reason has no sentence": {},
		"an unfinished parent is named": {
			reason: Reason{Code: ReasonParentUnfinished, Parent: new(parentJob(1, Running))},
			want:   "waiting for parent p1@2027-03-01T12:00",
		},
		"a parent whose day is not built": {
			reason: Reason{Code: ReasonParentNotBuilt, Parent: new(absentParent(1, Unbuilt))},
			want:   "waiting for parent p1@2027-03-01T12:00, whose day is not built yet",
		},
		"a parent that failed": {
			reason: Reason{Code: ReasonParentFailed, Parent: new(parentJob(1, Failed))},
			want:   "parent p1@2027-03-01T12:00 failed",
		},
		"a parent that was killed": {
			reason: Reason{Code: ReasonParentFailed, Parent: new(parentJob(1, Killed))},
			want:   "parent p1@2027-03-01T12:00 was killed",
		},
		"a parent that is frozen": {
			reason: Reason{Code: ReasonParentFailed, Parent: new(parentJob(1, Frozen))},
			want:   "parent p1@2027-03-01T12:00 is frozen",
		},
		"a parent that is blocked itself": {
			reason: Reason{Code: ReasonParentFailed, Parent: new(parentJob(1, UpstreamFailed))},
			want:   "parent p1@2027-03-01T12:00 is upstream_failed",
		},
		"a parent whose result is forgotten is not said to have failed": {
			reason: Reason{Code: ReasonParentFailed, Parent: &forgotten},
			want:   "parent p1@2027-03-01T12:00 is so old that its result is no longer kept",
		},
		"a parent that was skipped": {
			reason: Reason{Code: ReasonParentSkipped, Parent: new(parentJob(1, Skipped))},
			want:   "its input was never made: parent p1@2027-03-01T12:00 was skipped",
		},
		"a parent in a missed day": {
			reason: Reason{Code: ReasonDayMissed, Parent: new(absentParent(1, Missed)), Through: absentParent(1, Missed).At.Add(time.Hour)},
			want: "parent p1@2027-03-01T12:00 has no job, since its day was missed; " +
				"`taierd backfill p1 --from 2027-03-01T12:00 --to 2027-03-01T13:00 --missing` runs it, or " +
				"`taierd mark-success p1 --from 2027-03-01T12:00 --to 2027-03-01T13:00` counts it as done",
		},
		"a parent past its end": {
			reason: Reason{Code: ReasonParentMissing, Parent: new(absentParent(1, PastEnd)), Through: absentParent(1, PastEnd).At},
			want: "parent p1@2027-03-01T12:00 has no job, since its task is past its end; " +
				"remove the edge to p1 from depends and rerun this job, or " +
				"`taierd mark-success p1 --from 2027-03-01T12:00 --to 2027-03-01T12:00` counts it as done",
		},
		"an edit that its day does not follow yet": {
			reason: Reason{Code: ReasonDayNotBuilt},
			want:   "its task was edited, and its day is being built again",
		},
		"another job of its scheduled time": {
			reason: Reason{Code: ReasonSameSlot},
			want:   "waiting for another job of the same slot to end",
		},
		"a wait by overlap names the setting": {
			reason: Reason{Code: ReasonOverlap, Overlap: OverlapWait},
			want:   "waiting for another job of its task to end, since overlap is wait",
		},
		"a full queue is named": {
			reason: Reason{Code: ReasonQueueFull, Queue: "warehouse"},
			want:   "waiting for room in queue warehouse",
		},
		"a full team is named": {
			reason: Reason{Code: ReasonTeamFull, Team: "finance"},
			want:   "waiting for room under the max_running of team finance",
		},
		"full nodes": {reason: Reason{Code: ReasonNodesFull}, want: "waiting for a free slot on a node"},
		"a job that was put back in line": {
			reason: Reason{Code: ReasonQueued},
			want:   "waiting for a free slot on a node, or room in its queue",
		},
		"a retry after a failure is counted": {
			reason: Reason{Code: ReasonRetrying, Cause: cause, Retry: 2, Retries: 3},
			want:   "retry 2 of 3 after: exit code 1",
		},
		"a retry after a loss is not counted": {
			reason: Reason{Code: ReasonRetrying, Cause: CauseNodeDied},
			want:   "its node died while it ran",
		},
		"a loss under on_lost: fail": {
			reason: Reason{Code: ReasonLost, Cause: CauseNodeDied, OnLost: OnLostFail},
			want:   "its node died while it ran; not retried, since on_lost is fail",
		},
		"too many losses": {
			reason: Reason{Code: ReasonLost, Cause: CauseNodeDied, OnLost: OnLostRetry},
			want:   "its node died while it ran; not retried after 5 losses",
		},
		"a hold names who made it, and why": {reason: Reason{Code: ReasonHeld, Actor: "ana", Note: "moving"}, want: "held by ana: moving"},
		"a mark names who made it":          {reason: Reason{Code: ReasonMarked, Actor: "ana"}, want: "marked successful by ana"},
		"a mark gives its note": {
			reason: Reason{Code: ReasonMarked, Actor: "ana", Note: "loaded by hand"},
			want:   "marked successful by ana: loaded by hand",
		},
		"a kill names who made it": {reason: Reason{Code: ReasonKilled, Actor: "ana"}, want: "killed by ana"},
		"a killed attempt has named who made it": {
			reason: Reason{Code: ReasonKilled, Cause: "killed by ana"},
			want:   "killed by ana",
		},
		"a killed backfill": {reason: Reason{Code: ReasonBackfillKilled}, want: "its backfill was killed"},
		"a removed task":    {reason: Reason{Code: ReasonTaskRemoved}, want: "its task was removed"},
		"a freeze before it was due": {
			reason: Reason{Code: ReasonFrozen},
			want:   "its task was frozen when it fell due",
		},
		"a freeze after it was due": {
			reason: Reason{Code: ReasonFrozen, AtStart: true},
			want:   "its task was frozen when it would have started",
		},
		"a skip by catchup names the setting": {
			reason: Reason{Code: ReasonCatchupSkipped, Catchup: CatchupLatest},
			want:   "its time was missed, and catchup is latest",
		},
		"a skip by overlap": {
			reason: Reason{Code: ReasonOverlapSkipped},
			want:   "another job of its task was running, and overlap is skip",
		},
		"a running job repeats its attempt":       {reason: Reason{Code: ReasonRunning, Cause: cause}, want: cause},
		"a success repeats its attempt":           {reason: Reason{Code: ReasonSucceeded, Cause: cause}, want: cause},
		"a sensor speaks for itself":              {reason: Reason{Code: ReasonSensor, Cause: cause}, want: cause},
		"so does one that failed":                 {reason: Reason{Code: ReasonWaitFailed, Cause: cause}, want: cause},
		"and one that skipped":                    {reason: Reason{Code: ReasonWaitSkipped, Cause: cause}, want: cause},
		"a skip by exit code repeats its attempt": {reason: Reason{Code: ReasonExitSkipped, Cause: cause}, want: cause},
		"a clean-up with nothing to do": {
			reason: Reason{Code: ReasonNoParentFailed}, want: "no parent has failed, and its rule is failed",
		},
		"a failure repeats its attempt":          {reason: Reason{Code: ReasonFailed, Cause: cause}, want: cause},
		"a timeout repeats its attempt":          {reason: Reason{Code: ReasonTimedOut, Cause: cause}, want: cause},
		"an unknown outcome repeats its attempt": {reason: Reason{Code: ReasonOutcomeUnknown, Cause: cause}, want: cause},
	}

	// The view report.jobs has the sentences of these.
	covered := []ReasonCode{
		ReasonNotDue, ReasonStarting, ReasonNoNode, ReasonNoMaster, ReasonBeingKilled,
		ReasonBackfillTurn, ReasonBackfillPaused,
	}
	for name, c := range cases {
		if got := c.reason.String(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if c.reason.Code != "" && !slices.Contains(ReasonCodes, c.reason.Code) {
			t.Errorf("ReasonCodes lacks %s", c.reason.Code)
		}
		covered = append(covered, c.reason.Code)
	}
	for _, code := range ReasonCodes {
		if !slices.Contains(covered, code) {
			t.Errorf("no case has the code %s", code)
		}
	}
}
