package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/testkit/pgtest"
)

// deliveryPeriod is also the schedule of the task sensing, whose jobs wait for the same events as the runs do.
const deliveryPeriod = 4 * time.Second

// chaosVendor is a program outside the cluster. For each of its times it starts a run and sends an event.
// It repeats a request until that is acknowledged and never after, so whatever the cluster loses stays lost.
type chaosVendor struct {
	members []*member
	ctx     context.Context
	work    sync.WaitGroup

	mu      sync.Mutex
	next    time.Time // of the first delivery that has not begun
	stopped bool
	// unanswered has the requests that are not yet acknowledged, with the last error of each.
	unanswered map[string]error
	events     []string // the keys of those that were acknowledged
	runs       []acknowledgedRun
}

type acknowledgedRun struct {
	key string
	apitypes.Job
}

// now reads the database's clock.
func (c *chaos) now() time.Time {
	now, err := time.Parse(time.RFC3339, c.Text(`SELECT to_char(schedule_now() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"')`))
	check(c.t, err)
	return now
}

func (c *chaos) startVendor() {
	first, err := time.Parse(time.DateTime, chaosStart)
	check(c.t, err)
	ctx, stop := context.WithCancel(c.t.Context())
	v := &chaosVendor{members: c.members, ctx: ctx, next: first, unanswered: map[string]error{}}
	c.vendor = v
	c.t.Cleanup(func() { stop(); v.work.Wait() })

	// The database may be away, so the vendor carries its clock on by itself.
	clock, read := c.now(), time.Now()
	v.work.Go(func() {
		for v.pause(100 * time.Millisecond) {
			v.deliverUntil(clock.Add(time.Since(read)))
		}
	})
}

// pause returns false once the test has ended.
func (v *chaosVendor) pause(length time.Duration) bool {
	select {
	case <-v.ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

// deliverUntil begins the deliveries up to a time.
func (v *chaosVendor) deliverUntil(last time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for ; !v.stopped && !v.next.After(last); v.next = v.next.Add(deliveryPeriod) {
		v.deliver(v.next)
	}
}

// deliver asks every node for the same run at once, so that they race for its key. The event goes to the nodes in turn.
// Every other one races the first look of its jobs, and the rest find them waiting. The caller holds the lock.
func (v *chaosVendor) deliver(at time.Time) {
	key := at.Format(time.RFC3339)
	run := fmt.Sprintf(`{"task": "run_first", "downstream": true, "key": %q, "at": %q}`, key, at.Format("2006-01-02T15:04:05"))
	for _, m := range v.members {
		v.insist("run "+key+" on "+m.name, 0, func(int) error {
			started := acknowledgedRun{key: key}
			return v.post(m, "/jobs", run, &started.Job, func() { v.runs = append(v.runs, started) })
		})
	}
	turn := at.Second() / int(deliveryPeriod.Seconds())
	event := fmt.Sprintf(`{"name": "landed", "key": %q, "vars": {"SENT": %[1]q}}`, key)
	v.insist("event "+key, time.Duration(turn%2)*time.Second, func(try int) error {
		m := v.members[(turn+try)%len(v.members)]
		return v.post(m, "/events", event, new(apitypes.SentEvent), func() { v.events = append(v.events, key) })
	})
}

// insist repeats a request in the background until it succeeds. The caller holds the lock.
func (v *chaosVendor) insist(name string, delay time.Duration, send func(try int) error) {
	v.unanswered[name] = nil
	v.work.Go(func() {
		for try := 0; v.pause(delay); try++ {
			err := send(try)
			v.mu.Lock()
			v.unanswered[name] = err
			if err == nil {
				delete(v.unanswered, name)
			}
			v.mu.Unlock()
			if err == nil {
				return
			}
			delay = 400 * time.Millisecond
		}
	})
}

// post calls note, with the lock, if the request was acknowledged.
func (v *chaosVendor) post(m *member, path, body string, reply any, note func()) error {
	got, err := m.send("chaos", "POST", apitypes.Prefix+path, body)
	if err != nil {
		return err
	}
	if got.status != http.StatusOK && got.status != http.StatusCreated {
		return fmt.Errorf("%s answered %+v", m.name, got)
	}
	if err := json.Unmarshal([]byte(got.body), reply); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	note()
	return nil
}

// finish makes the deliveries up to a time and no more, and waits until all are acknowledged.
func (v *chaosVendor) finish(t testing.TB, last time.Time) {
	v.deliverUntil(last)
	pgtest.Eventually(t, func() error {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.stopped = true
		if len(v.unanswered) > 0 {
			return fmt.Errorf("these requests are not acknowledged: %v", v.unanswered)
		}
		return nil
	})
}

// brokenPromises holds what the nodes have acknowledged against what is stored.
func (c *chaos) brokenPromises() []string {
	var runKeys []string
	var runIDs []int64
	var existing []bool
	c.vendor.mu.Lock()
	events := append([]string{}, c.vendor.events...)
	for _, run := range c.vendor.runs {
		runKeys = append(runKeys, run.key)
		runIDs = append(runIDs, int64(run.ID))
		existing = append(existing, run.Existing)
	}
	c.vendor.mu.Unlock()
	return c.list(`
		WITH answer AS (SELECT * FROM unnest($2::text[], $3::bigint[], $4::boolean[]) a (key, id, existing)),
		     run AS (SELECT run_id AS id, count(*) AS jobs FROM schedule_job WHERE run_id IS NOT NULL GROUP BY run_id)
		SELECT 'event ' || sent || ' was acknowledged, and is lost' FROM unnest($1::text[]) sent
		WHERE NOT EXISTS (SELECT FROM schedule_event WHERE name = 'landed' AND key = sent)
		UNION ALL
		SELECT 'run ' || key || ' was acknowledged as job ' || id || ', and does not have its three jobs'
		FROM answer LEFT JOIN run USING (id) WHERE jobs IS DISTINCT FROM 3
		UNION ALL
		SELECT 'several requests were told that they had started run ' || key FROM answer
		WHERE NOT existing GROUP BY key HAVING count(*) > 1`, events, runKeys, runIDs, existing)
}
