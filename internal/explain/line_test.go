package explain

import (
	"testing"
	"time"

	"taierd/internal/job"
)

func TestWhyOfAJobThatItsParentsLetPass(t *testing.T) {
	dueIn := func(wait time.Duration) func(*RootFacts) {
		return func(f *RootFacts) { f.Line.DueAt = new(f.Now.Add(wait)) }
	}
	inQueueOf := func(limit, running int) func(*RootFacts) {
		return func(f *RootFacts) {
			f.Line.QueueLimit = &limit
			f.Line.QueueRunning = running
		}
	}
	ready := func(f *RootFacts) { f.Line.Ready = true }
	stale := func(f *RootFacts) { f.Line.Stale = true }
	watching := func(f *RootFacts) { f.Line.Watching = true }
	noMaster := func(f *RootFacts) { f.Line.HasMaster = false }
	noNode := func(f *RootFacts) { f.Line.QueueServed = false }
	backfill := func(f *RootFacts) { f.Job.Kind = job.Backfill }
	const (
		front     = "`taierd front 7` makes it the next to start."
		edited    = "waits for its day to be built again, since its task was edited"
		nodesFull = "waits for a free slot on a node that serves queue warehouse"
	)

	checkVerdicts(t, map[string]verdictCase{
		"a retry waits for its delay": {
			facts: root(job.Retrying, "retry 1 of 2 after: exit code 1", dueIn(30*time.Second)),
			cause: "retrying", text: "will be tried again in 30s: retry 1 of 2 after: exit code 1",
			advice: "`taierd rerun 7` tries now, with the newest version of its task.",
		},
		"a retry whose delay is over is starting": {
			facts: root(job.Retrying, "", dueIn(0)), cause: "starting", text: "is due, and about to be looked at",
		},
		"a waiting job that nothing holds is starting": {
			facts: root(job.Waiting, ""), cause: "starting", text: "is due, and about to be looked at",
		},
		"another job of its scheduled time comes before an edit": {
			facts: root(job.Waiting, "waiting for another job of the same slot to end", watching, stale),
			cause: "same_slot", text: "is waiting for another job of the same slot to end", holders: HoldersOfItsTime,
		},
		"an edit comes before its backfill's turn": {
			facts: root(job.Waiting, "", stale, backfill), cause: "day_not_built", text: edited,
		},
		"an edit needs a master": {
			facts: root(job.Waiting, "", stale, noMaster),
			cause: "day_not_built", text: edited + "; there is no master to build it",
			advice: "Check ZooKeeper, and the nodes' logs.",
		},
		"a backfill's job waits for its turn": {
			facts: root(job.Waiting, "its backfill is paused", backfill),
			cause: "backfill", text: "is held back: its backfill is paused", holders: HoldersOfItsBackfill,
		},
		"a queue with no node comes before its limit": {
			facts: root(job.Queued, "", ready, noNode, inQueueOf(1, 1)),
			cause: "no_node", text: "has nowhere to run: no live node serves queue warehouse",
			advice: "`taierd status` shows which queues each node serves.",
		},
		"overlap comes before a full queue": {
			facts: root(job.Queued, "waiting for another job of its task to end", inQueueOf(1, 1)),
			cause: "overlap", text: "is waiting for another job of its task to end", holders: HoldersOfItsTask,
		},
		"a full queue gives its limit": {
			facts: root(job.Queued, "", ready, inQueueOf(1, 1)),
			cause: "queue_full", text: "waits for room in queue warehouse, which has a limit of 1 and 1 job running",
			advice: front + " `taierd queue limit warehouse N --for 4h` widens the queue.", holders: HoldersOfItsQueue,
		},
		"with room in its queue it is the nodes that are full": {
			facts: root(job.Queued, "", ready, inQueueOf(2, 1)),
			cause: "nodes_full", text: nodesFull, advice: front, holders: HoldersOfItsNodes,
		},
		"a backfill's job may find free worker slots kept from it": {
			facts: root(job.Queued, "", ready, backfill),
			cause: "nodes_full", text: nodesFull + "; backfills leave a quarter of each node's slots to other jobs",
			advice: front, holders: HoldersOfItsNodes,
		},
	})
}
