package job

import "testing"

func TestAWaitDecidesWhatBecomesOfAJobWhoseParentsHavePassed(t *testing.T) {
	frozenNow := func(c *Candidate) { c.FrozenNow = true }
	for name, c := range map[string]struct {
		wait   Wait
		edit   func(*Candidate)
		status Status
		code   ReasonCode
		step   WaitStep
	}{
		"it begins":              {status: Waiting, code: ReasonSensor, step: BeginWait},
		"it goes on":             {wait: Wait{Begun: true}, status: Waiting, code: ReasonSensor, step: ResumeWait},
		"it is met":              {wait: Wait{Begun: true, Verdict: VerdictMet}, status: Running},
		"it fails":               {wait: Wait{Begun: true, Verdict: VerdictFail}, status: Failed, code: ReasonWaitFailed},
		"it skips":               {wait: Wait{Begun: true, Verdict: VerdictSkip}, status: Skipped, code: ReasonWaitSkipped},
		"a rerun waits afresh":   {wait: Wait{Verdict: VerdictMet}, status: Waiting, code: ReasonSensor, step: BeginWait},
		"a retry does not wait":  {edit: func(c *Candidate) { c.Status = Retrying }, status: Running},
		"it waits for its time":  {edit: notDueYet, status: Waiting},
		"a parent goes first":    {edit: parentFailed, status: UpstreamFailed, code: ReasonParentFailed, step: DropWait},
		"a frozen task's is not": {edit: frozenNow, status: Frozen, code: ReasonFrozen},
		"a frozen task's timeout is no failure": {
			wait: Wait{Begun: true, Verdict: VerdictFail}, edit: frozenNow, status: Frozen, code: ReasonFrozen,
		},
		"an edit takes a job out of its queue": {
			wait: Wait{Begun: true, Version: 1, Verdict: VerdictMet}, edit: queued, status: Waiting, code: ReasonSensor, step: RenewWait,
		},
	} {
		candidate := due(1)
		candidate.Wait = &c.wait
		if c.edit != nil {
			c.edit(candidate)
		}
		got := round(1, candidate).Decide()[0]
		if got.Status != c.status || got.Reason.Code != c.code || got.WaitStep != c.step {
			t.Errorf("%s: got %s, %q and the step %d", name, got.Status, got.Reason.Code, got.WaitStep)
		}
	}
}

func TestAManualJobStartsWhateverTimeItIsFor(t *testing.T) {
	expect(t, round(9, due(1, manual, notDueYet), due(2, notDueYet)), "1:running 2:waiting")
}

func TestACleanUpWhoseDependencyMatchesNoJobIsSkipped(t *testing.T) {
	expect(t, round(9, due(1, func(c *Candidate) { c.Gate.NeedFailure() })), "1:skipped")
}

func TestASkipAndAFailureThatWouldRepeatAreNotRetried(t *testing.T) {
	retry := Retry{Retries: 3}
	if next := retry.After(Result{Outcome: OutcomeSkipped, Cause: "no rows"}, RetryCounts{}); next.Status != Skipped {
		t.Errorf("a skip gives %+v", next)
	}
	if next := retry.After(Result{Outcome: OutcomeFailed, NoRetry: true}, RetryCounts{}); next.Status != Failed {
		t.Errorf("a lack of a value gives %+v", next)
	}
}
