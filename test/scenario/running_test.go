package scenario_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"taierd/internal/job"
	"taierd/internal/store"
)

func TestRetriesWaitTheirDelayAndKeepEveryAttempt(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: a, schedule: "0 1 * * *", retries: 1, retry_delay: 2m}
  - {name: b, schedule: "0 1 * * *", depends: a}`)
	w.at("2027-03-01 01:00")
	late := w.ending("a@01T01:00", job.OutcomeLost)
	check(t, w.store.Finish(t.Context(), late))
	w.deal()
	check(t, w.store.Finish(t.Context(), late)) // it names an attempt that is over
	w.fail("a@01T01:00")
	w.at("2027-03-01 01:01:59")
	w.reason("a@01T01:00", "retrying|retry 1 of 1 after: it broke")
	w.reason("b@01T01:00", "waiting|waiting for parent a@2027-03-01T01:00")
	w.at("2027-03-01 01:02")
	w.end("a@01T01:00", job.OutcomeTimedOut)
	w.due("a@01T01:00 failed; b@01T01:00 upstream_failed")
	w.Expect("1|lost|n1|01:00; 2|failed|n1|01:00; 3|timed_out|n1|01:02", `
		SELECT attempt, outcome, node, to_char(started_at, 'HH24:MI') FROM report.attempts ORDER BY attempt`)
}

func TestSlotsGoByPriorityAndQueuesKeepTheirLimits(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.dealer.FreeSlots = 2
	w.apply(`queues: {name: one, limit: 1}
tasks:
  - {name: low, schedule: "0 1 * * *", priority: -1}
  - {name: high, schedule: "0 1 * * *", priority: 5}
  - {name: x1, schedule: "0 1 * * *", queue: one, priority: 9}
  - {name: x2, schedule: "0 1 * * *", queue: one, priority: 8}`)
	w.at("2027-03-01 01:00")
	w.due("high@01T01:00 running; low@01T01:00 queued; x1@01T01:00 running; x2@01T01:00 queued")
	w.succeed("high@01T01:00")
	w.jobs("status = 'queued'", "x2@01T01:00 queued")
	w.succeed("x1@01T01:00")
	w.jobs("status = 'running'", "low@01T01:00 running; x2@01T01:00 running")
}

func TestOverlap(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	w.apply(`tasks:
  - {name: wait, schedule: "0 1-3 * * *", overlap: wait, retries: 1, retry_delay: 1h}
  - {name: skip, schedule: "0 1-3 * * *", overlap: skip}`)
	w.at("2027-03-01 01:00")
	w.at("2027-03-01 02:00")
	w.succeed("skip@01T01:00")
	w.fail("wait@01T01:00")
	w.jobs("task = 'wait'", "wait@01T01:00 retrying; wait@01T02:00 queued; wait@01T03:00 waiting")
	w.at("2027-03-01 03:00")
	w.succeed("wait@01T01:00")
	w.due("skip@01T01:00 succeeded; skip@01T02:00 skipped; skip@01T03:00 running; " +
		"wait@01T01:00 succeeded; wait@01T02:00 running; wait@01T03:00 queued")
}

func TestOnlyOneNodeUsesADatabase(t *testing.T) {
	w := begin(t, "2027-03-01 00:30")
	other := store.Node{Name: "n2", Folder: "f2", Lease: time.Hour}
	if _, err := w.store.Join(t.Context(), other); !strings.Contains(fmt.Sprint(err), `node "n1" is using this database`) {
		t.Errorf("got %v", err)
	}
	w.Exec(`UPDATE schedule_node_session SET lease_until = now()`)
	_, err := w.store.Join(t.Context(), other)
	check(t, err)
	if _, err := w.store.Deal(t.Context(), w.dealer); !errors.Is(err, store.ErrSessionEnded) {
		t.Errorf("the old node dealt: %v", err)
	}
	if _, err := w.store.Renew(t.Context(), w.dealer.Session, store.Condition{}); !errors.Is(err, store.ErrSessionEnded) {
		t.Errorf("the old node renewed its lease: %v", err)
	}
}
