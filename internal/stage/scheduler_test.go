package stage

import (
	"fmt"
	"testing"
	"time"

	"taierd/internal/job"
	"taierd/internal/task"
)

// Many of these are situations that Spark's own scheduler is tested in.

const (
	succeeded = job.OutcomeSucceeded
	failed    = job.OutcomeFailed
)

func mapReduce(t *testing.T, fields string, maps, reducers int) *world {
	return begin(t, fields, fmt.Sprint("m, partitions: ", maps), fmt.Sprint("r, shuffle: m, partitions: ", reducers))
}

func TestOnlyTheLostOutputIsMadeAgain(t *testing.T) {
	w := mapReduce(t, spread, 2, 2)
	onA := w.succeed("A", "m0")
	w.expect("m1")
	w.succeed("B", "m1", "r0")
	w.miss(w.start("r1", "B"), onA)
	w.expect("m0")
	again := w.succeed("B", "m0")
	w.expect("r1")
	if input := w.sets[w.offers[0].Set].Inputs["m"]["0"]; input.Try != again.ID || again.Number != 2 {
		t.Errorf("it reads %+v, and try %d made it", input, again.Number)
	}
	w.succeed("B", "r1")
	w.expect("succeeded")
}

func TestAnAttemptCountsOnceHoweverManyTasksMissAnInput(t *testing.T) {
	w := mapReduce(t, spread, 1, 8)
	output := w.succeed("A", "m0")
	var readers []*Try
	for i := range 8 {
		readers = append(readers, w.start(fmt.Sprint("r", i), "B"))
	}
	for _, reader := range readers {
		w.miss(reader, output)
	}
	w.succeed("A", "m0", "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7")
	w.expect("succeeded")
}

func TestFourAttemptsThatMissAnInputFailTheJob(t *testing.T) {
	w := mapReduce(t, "", 1, 1)
	for range 4 {
		w.expect("m0")
		output := w.succeed("A", "m0")
		w.miss(w.start("r0", "A"), output)
	}
	w.expect("failed: stage 1 (r) found inputs gone in 4 attempts in a row: it is gone")
}

func TestASuccessClearsTheCountOfMissedInputs(t *testing.T) {
	w := begin(t, "", "a", "b, shuffle: a", "c, shuffle: b")
	output := w.succeed("A", "a0")
	missThrice := func() {
		for range 3 {
			w.miss(w.start("b0", "A"), output)
			output = w.succeed("A", "a0")
		}
	}
	missThrice()
	middle := w.succeed("A", "b0")
	w.miss(w.start("c0", "A"), middle)
	missThrice()
	w.succeed("A", "b0", "c0")
	w.expect("succeeded")
}

func TestALateMissOfAZombieStartsNoFurtherAttempt(t *testing.T) {
	w := mapReduce(t, spread, 1, 2)
	output := w.succeed("A", "m0")
	late := w.start("r1", "B")
	w.miss(w.start("r0", "B"), output)
	w.succeed("A", "m0")
	current := w.start("r0", "B")
	w.miss(late, output)
	w.expect("r1")
	if w.offers[0].Set != current.Set {
		t.Error("a further attempt was begun")
	}
}

func TestAZombiesSuccessCountsAndTheChildStartsOnce(t *testing.T) {
	w := begin(t, spread, "a", "m, shuffle: a, partitions: 3", "r, shuffle: m")
	output := w.succeed("A", "a0")
	zombie := w.start("m2", "B")
	w.miss(w.start("m0", "B"), output)
	w.expect("a0")
	w.succeed("A", "a0")
	w.expect("m0 m1") // not m2, which is still running
	w.succeed("A", "m0", "m1")
	w.expect("")
	w.end(zombie, succeeded)
	w.expect("r0")
}

func TestAZombieThatIsLostLeavesAHoleThatTheChildWaitsFor(t *testing.T) {
	w := begin(t, spread, "a", "m, shuffle: a, partitions: 2, retries: 0", "r, shuffle: m")
	output := w.succeed("A", "a0")
	zombie := w.start("m1", "B")
	w.miss(w.start("m0", "A"), output)
	w.succeed("A", "a0", "m0")
	w.end(zombie, job.OutcomeLost)
	w.expect("m1")
}

func TestANodesOutputsGoWithItUnlessTheFolderIsShared(t *testing.T) {
	for fields, want := range map[string]string{"": "m0 m1", spread: "r0"} {
		w := mapReduce(t, fields, 2, 1)
		w.succeed("A", "m0", "m1")
		w.Node = "B"
		w.lose("A")
		w.expect(want)
	}
}

func TestAnEmptyOutputIsNeverLost(t *testing.T) {
	w := mapReduce(t, "", 2, 1)
	w.succeed("A", "m0")
	w.report(w.start("m1", "A"), Report{Result: job.Result{Outcome: succeeded}})
	w.lose("A")
	w.expect("m0")
}

func TestARerunSkipsAWholeStageAndRevivesItIfNeeded(t *testing.T) {
	w := begin(t, "", "a", "m, shuffle: a, partitions: 2", "r, shuffle: m, retries: 0")
	first := w.succeed("A", "a0")
	lost := w.succeed("A", "m0", "m1")
	w.end(w.start("r0", "A"), failed)
	w.rerun()
	w.expect("r0")
	w.miss(w.start("r0", "A"), lost)
	w.expect("m1")
	w.miss(w.start("m1", "A"), first)
	w.expect("a0")
}

func TestARerunGoesToTheNodeThatHoldsTheOutputs(t *testing.T) {
	w := mapReduce(t, "", 2, 1)
	w.succeed("A", "m0")
	w.drive(Job{Spec: w.Spec, Version: 1, Attempt: 2, Node: "C"})
	w.expect("m1")
	if w.offers[0].Where.Node != "A" {
		t.Errorf("it is for %+v", w.offers[0].Where)
	}
}

func TestANarrowInputIsMadeAgainOnlyForThePartitionsThatNeedIt(t *testing.T) {
	w := begin(t, spread, "a, partitions: 2", "total, shuffle: a", "share, after: a, shuffle: total")
	first, second := w.succeed("A", "a0"), w.succeed("B", "a1")
	w.succeed("A", "total0")
	if got := fmt.Sprint(w.offers[0].Where.Holders, w.offers[1].Where.Holders); got != "[A] [B]" {
		t.Errorf("they prefer %s", got)
	}
	w.succeed("A", "share0")
	w.miss(w.start("share1", "B"), first, second)
	w.expect("a1")
}

func TestAStageThatIsNotDeterministicRunsAgainWholeWithAllBelowIt(t *testing.T) {
	w := begin(t, spread, "a, partitions: 2, deterministic: false", "b, shuffle: a, partitions: 2", "r, shuffle: b, partitions: 2")
	top := w.succeed("A", "a0", "a1")
	middle := w.succeed("A", "b0", "b1")
	w.miss(w.start("r0", "A"), middle)
	w.expect("b0 b1")
	late := w.start("b1", "B")
	w.miss(w.start("b0", "A"), top)
	w.expect("a0 a1")
	w.succeed("A", "a0", "a1")
	w.end(late, succeeded) // from the old rows
	w.expect("b0 b1")
	middle = w.succeed("A", "b0", "b1")
	// Spark fails the job here. Steps may be run twice, so the finished result is too.
	w.succeed("A", "r0")
	w.miss(w.start("r1", "A"), middle)
	w.succeed("A", "b0", "b1")
	w.expect("r0 r1")
	w.rerun()
	w.expect("r0 r1")
}

func TestFailuresAreCountedByTaskAgainstTheStepThatFailed(t *testing.T) {
	w := begin(t, "", "a, partitions: 3", "b, after: a", "other", "z, shuffle: [b, other]")
	for range 3 {
		w.end(w.start("a0", "A"), failed)
		w.expect("a0 a1 a2 other0")
	}
	w.end(w.start("a0", "A"), job.OutcomeTimedOut)
	w.expect("a1 a2 other0") // the rest go on, so that a rerun has only what failed
	for range 4 {
		w.report(w.start("a1", "A"), Report{Result: job.Result{Outcome: failed}, Step: "b"})
	}
	w.succeed("A", "a2", "other0")
	w.expect("failed: 2 partitions failed; step a failed on partition 0, 4 times: it broke")
	w.rerun()
	w.expect("a0 a1")
}

func TestTenFailedPartitionsEndTheJobAtOnce(t *testing.T) {
	w := begin(t, "", "a, partitions: 100, retries: 0")
	running := w.start("a99", "A")
	for i := range 10 {
		w.end(w.start(fmt.Sprint("a", i), "A"), failed)
	}
	w.expect("")
	w.end(running, job.OutcomeKilled)
	w.expect("failed: 10 partitions failed; step a failed on partition 0: it broke")
}

func TestALossSpendsNoRetryButIsBounded(t *testing.T) {
	w := begin(t, "", "a, retries: 0")
	for range job.MaxLosses {
		w.end(w.start("a0", "A"), job.OutcomeLost)
	}
	w.expect("failed: step a failed on partition 0, 5 times: it broke")
	for fields, outcome := range map[string]job.Outcome{"on_lost: fail": job.OutcomeLost, "": job.OutcomeUnknown} {
		w = begin(t, fields, "a")
		w.end(w.start("a0", "A"), outcome)
		w.expect(string(outcome) + ": step a failed on partition 0: it broke")
	}
}

func TestANewDriverAdoptsWhatIsRunning(t *testing.T) {
	w := mapReduce(t, spread, 3, 1)
	own, other := w.start("m0", "A"), w.start("m1", "B")
	w.Stop(job.Result{Outcome: job.OutcomeInterrupted})
	w.end(own, job.OutcomeInterrupted)
	w.expect("interrupted")
	w.drive(Job{Spec: w.Spec, Attempt: 2, Node: "C"})
	w.expect("m0 m2")
	w.end(other, succeeded)
	w.succeed("C", "m0", "m2")
	w.expect("r0")
}

func TestPartitionsGoByKeyThroughEdits(t *testing.T) {
	w := begin(t, "", "a, partitions: [x, y, z]", "b, after: a")
	w.succeed("A", "ax", "az")
	edited := parse(t, "", "new", "a, shuffle: new, partitions: [w, z, y, x]", "b, after: a")
	w.drive(Job{Spec: edited, Version: 2, Attempt: 2, Node: "A"})
	w.succeed("A", "new0")
	w.expect("aw ay")
	w.logged("running 2 of 4 partitions; 2 kept from version 1")
}

func TestWhatWasMadeFromOtherKeysIsMadeAgain(t *testing.T) {
	for keys, want := range map[string]string{"[y, x]": "load0", "[x, y, z]": "az", "[x]": "merge0"} {
		w := begin(t, "", "a, partitions: [x, y]", "merge, shuffle: a", "load, shuffle: merge")
		w.succeed("A", "ax", "ay", "merge0")
		w.drive(Job{Spec: parse(t, "", "a, partitions: "+keys, "merge, shuffle: a", "load, shuffle: merge"), Attempt: 2, Node: "A"})
		w.expect(want)
		if want == "az" {
			w.succeed("A", "az")
			w.expect("merge0")
		}
	}
}

func TestEachStepHasItsOwnRetriesAndAHandOverGivesNoMore(t *testing.T) {
	w := begin(t, "retries: 1", "a", "b, after: a")
	for _, step := range []string{"a", "b", "b"} {
		w.report(w.start("a0", "A"), Report{Result: job.Result{Outcome: failed, Cause: "no"}, Step: step})
		w.drive(Job{Spec: w.Spec, Attempt: w.Attempt + 1, CountedFrom: 1, Node: "A"})
	}
	w.expect("failed: step b failed on partition 0, 2 times: no")
}

func TestAZombiesFailureCounts(t *testing.T) {
	w := begin(t, spread+", retries: 0", "a", "m, shuffle: a, partitions: 2")
	output := w.succeed("A", "a0")
	zombie := w.start("m1", "B")
	w.miss(w.start("m0", "A"), output)
	w.succeed("A", "a0", "m0")
	w.end(zombie, failed)
	w.expect("failed: step m failed on partition 1: it broke")
}

func TestAStepsRetriesRepeatNoStepThatHasOthers(t *testing.T) {
	w := begin(t, "retries: 0", "pay", "tell, after: pay, retries: 1")
	w.succeed("A", "pay0")
	w.end(w.start("tell0", "A"), failed)
	w.expect("tell0")
}

func TestAnInputThatAFailedTryChangedIsMadeAgainForItsRetry(t *testing.T) {
	for retries, want := range map[string]string{"retries: 1": "a0", "retries: 0": "failed: step m failed on partition 0: no"} {
		w := begin(t, retries, "a", "m, shuffle: a")
		output := w.succeed("A", "a0")
		w.report(w.start("m0", "A"), Report{Result: job.Result{Outcome: failed, Cause: "no"}, Gone: []TryID{output.ID}})
		w.expect(want)
	}
}

func TestAnEditRedoesItsStageAndThoseBelow(t *testing.T) {
	steps := []string{"a", "m, shuffle: a, partitions: 2", "r, shuffle: m", "z, shuffle: r"}
	for keptFor, want := range map[int]string{0: "m0 m1 m2", 2: "m2"} {
		w := begin(t, "retries: 0", steps...)
		w.succeed("A", "a0", "m0", "m1", "r0")
		w.end(w.start("z0", "A"), failed)
		for _, try := range w.tries {
			try.KeptFor = keptFor
		}
		edited := parse(t, "retries: 0", "a", "m, shuffle: a, partitions: 3", steps[2], steps[3])
		w.drive(Job{Spec: edited, Version: 2, Earlier: map[int]*task.Spec{1: w.Spec}, Attempt: 2, CountedFrom: 2, Node: "A"})
		w.expect(want)
	}
}

func TestKeysFromAStep(t *testing.T) {
	steps := []string{"l, partitions: 2", "e, partitions: {from: l}", "z, shuffle: e"}
	w := begin(t, "", steps...)
	w.list("l1", "x")
	w.expect("l0")
	w.list("l0", "y", "z")
	w.succeed("A", "ez")
	w.rerun()
	w.expect("ex ey")

	w = begin(t, "", steps...)
	w.list("l0")
	w.list("l1")
	w.expect("z0")

	w = begin(t, "", steps...)
	w.list("l0", "x")
	w.list("l1", "x")
	w.expect(`failed: the keys from all partitions of step l: duplicate key "x"; once that is mended, rerun with --all-partitions`)
}

func TestSpeculation(t *testing.T) {
	for fields, copies := range map[string]bool{"speculate: true": true, "speculate: false": false} {
		w := begin(t, spread, "a, partitions: 4, retries: 0, "+fields)
		slow := w.start("a3", "A")
		quick := []*Try{w.start("a0", "A"), w.start("a1", "A"), w.start("a2", "A")}
		w.now = w.now.Add(time.Second)
		w.end(quick[0], succeeded)
		w.end(quick[1], succeeded)
		w.now = w.now.Add(time.Hour)
		w.plan()
		w.expect("") // 9 in 10 must have succeeded
		w.now = slow.Started.Add(3 * time.Second)
		w.end(quick[2], succeeded)
		w.expect("") // it has not yet taken more than 3 times the median
		w.now = w.now.Add(Tick)
		w.plan()
		if !copies {
			w.expect("")
			continue
		}
		w.now = w.now.Add(Tick)
		w.plan()
		w.expect("a3")
		if w.offers[0].Where.Avoid != "A" || w.offers[0].CopyOf != slow.ID {
			t.Errorf("the copy is %+v", w.offers[0])
		}
		w.succeed("B", "a3")
		slow.Void = true
		w.end(slow, job.OutcomeKilled)
		w.expect("succeeded")
	}
}

func TestWithoutASharedFolderOnlyStagesWithNoFilesSpread(t *testing.T) {
	w := begin(t, "", "alone", "l", "e, partitions: {from: l}", "m", "r, shuffle: m")
	w.Spec.Placement = "cluster"
	w.rerun()
	w.list("l0", "x")
	w.succeed("A", "m0")
	sites := map[string]Site{}
	for _, o := range w.offers {
		sites[w.name(o)] = o.Where.Site
	}
	if got := fmt.Sprint(sites); got != "map[alone0: ex: r0:A]" {
		t.Errorf("got %s", got)
	}
	w.logged("only on A, since it passes files on")
}
