package scenario_test

import (
	"testing"

	"taierd/internal/apitypes"
	"taierd/internal/job"
)

func TestAnActionThatIsTiedToItsDryRunRefusesJobsThatHaveChanged(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks: [{name: a, schedule: "0 1 1 3 *"}, {name: b, schedule: "0 1 1 3 *"}, {name: c, schedule: "0 2 1 3 *", depends: a}]`)
	w.at("2027-03-01 01:00")
	w.fail("a@01T01:00")
	const changed = "the jobs have changed since the dry run"
	dryRun := func(selection apitypes.Selection) (rerun func() error) {
		request := apitypes.RerunRequest{Selection: selection, DryRunOptions: onlyDryRun}
		request.DryRunOptions = apitypes.DryRunOptions{IfUnchanged: w.rerun(request).Fingerprint}
		return func() error { defer w.deal(); return second(w.ops.Rerun(t.Context(), as("ana"), request)) }
	}
	failed := filtered(apitypes.Filter{Status: job.Failed})

	stale, fresh := dryRun(named("a@01")), dryRun(failed)
	check(t, fresh())
	w.fail("a@01T01:00")
	w.refused(stale(), changed) // it is failed again, but that is another failure

	stale = dryRun(failed)
	w.fail("b@01T01:00")
	w.refused(stale(), changed)
	stale = dryRun(named("a@01"))
	w.mark("a@01")
	w.refused(stale(), changed)
	w.equal(w.runningNames(), "[]")

	kill := func(options apitypes.DryRunOptions) (apitypes.ActionResult, error) {
		return w.ops.Kill(t.Context(), as("ana"), apitypes.KillRequest{Selection: named("c@01"), DryRunOptions: options})
	}
	waiting, err := kill(onlyDryRun)
	check(t, err)
	w.at("2027-03-01 02:00")
	w.refused(second(kill(apitypes.DryRunOptions{IfUnchanged: waiting.Fingerprint})), changed)
	running, err := kill(onlyDryRun)
	check(t, err)
	check(t, second(kill(apitypes.DryRunOptions{IfUnchanged: running.Fingerprint})))
	w.heed()
	w.reason("c@01T02:00", "killed|killed by ana")
}
