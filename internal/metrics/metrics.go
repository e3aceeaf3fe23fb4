// Package metrics shows a node and its cluster to Prometheus. No label names a task or a job.
package metrics

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"taierd/internal/apitypes"
	"taierd/internal/forecast"
	"taierd/internal/job"
	"taierd/internal/reader"
	"taierd/internal/store"
)

// mostQueues have a label of their own. The rest are added up as (other).
const mostQueues = 100

// Metrics counts what this node does, and reads the rest from the database at each scrape.
type Metrics struct {
	store      *store.Store
	forecaster *reader.Forecaster
	channels   []string
	attempts   *prometheus.CounterVec
	http.Handler
}

// New returns the handler of /metrics.
func New(db *store.Store, forecaster *reader.Forecaster, channels []string) *Metrics {
	m := &Metrics{store: db, forecaster: forecaster, channels: channels, attempts: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "taierd_attempts_total", Help: "Attempts whose end this node has recorded.",
	}, []string{"outcome"})}
	for _, outcome := range job.Outcomes {
		if outcome != job.OutcomeRunning && outcome != job.OutcomeInputLost {
			m.attempts.WithLabelValues(string(outcome))
		}
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, m.attempts, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "taierd"}))
	m.Handler = promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	return m
}

// Count notes the end of an attempt.
func (m *Metrics) Count(outcome job.Outcome) { m.attempts.WithLabelValues(string(outcome)).Inc() }

// Describe announces nothing, since what there is depends on the database answering.
func (*Metrics) Describe(chan<- *prometheus.Desc) {}

type gauges chan<- prometheus.Metric

func (g gauges) set(name, help string, value float64) {
	g <- prometheus.MustNewConstMetric(prometheus.NewDesc("taierd_"+name, help, nil, nil), prometheus.GaugeValue, value)
}

func (g gauges) setBy(name, help, label string, values map[string]float64) {
	desc := prometheus.NewDesc("taierd_"+name, help, []string{label}, nil)
	for key, value := range values {
		g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, key)
	}
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func counts[Key ~string](keys []Key, counted map[Key]int) map[string]float64 {
	values := map[string]float64{}
	for _, key := range keys {
		values[string(key)] = float64(counted[key])
	}
	return values
}

// Collect reads the cluster.
func (m *Metrics) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Second)
	defer cancel()
	g := gauges(to)
	status, err := m.store.Status(ctx)
	if g.set("database_up", "Whether this node could read the cluster's state.", truth(err == nil)); err != nil {
		return
	}
	g.set("shadow", "Whether jobs succeed without running.", truth(status.Shadow))
	g.setBy("jobs_today", "Today's jobs.", "status", counts(job.Statuses, status.Jobs))
	g.set("dispatch_lag_seconds", "How long the oldest due job has waited for its first look.", status.Lag)
	g.set("repairs", "Jobs that were ever found stranded. It should be 0.", float64(status.Repairs))
	g.set("clock_jumped", "Whether a jump of the database's clock holds up scheduling.", truth(status.ClockProblem != ""))
	g.nodes(status)
	g.queues(status.Queues)
	g.builds(status)
	g.outbox(status.Outbox, m.channels)
	if f, _ := m.forecaster.Recent(ctx, time.Second); f != nil {
		g.setBy("deadlines", "The deadlines up to tomorrow that are not met yet.", "outlook", counts(forecast.Outlooks, f.Counts))
	}
}

func (g gauges) nodes(status apitypes.Status) {
	var alive, slots, used int
	master := false
	for _, n := range status.Nodes {
		if n.Alive {
			alive, slots, used = alive+1, slots+n.Slots, used+n.Running
		}
		master = master || n.Self && status.Master != nil && *status.Master == n.Name
	}
	shortOfDisk := slices.ContainsFunc(status.Nodes, func(n apitypes.NodeStatus) bool { return n.Self && n.DiskProblem != "" })
	g.set("disk_low", "Whether this node stores no logs for want of disk.", truth(shortOfDisk))
	g.set("master", "Whether this node is master.", truth(master))
	g.set("has_master", "Whether any node is.", truth(status.Master != nil))
	g.set("epoch", "How many terms of a master there have been.", float64(status.Epoch))
	g.set("nodes_alive", "The nodes that hold a lease.", float64(alive))
	g.set("slots", "Their slots.", float64(slots))
	g.set("slots_used", "Those of them in use.", float64(used))
}

func (g gauges) queues(queues []apitypes.QueueStatus) {
	queued, running := map[string]float64{}, map[string]float64{}
	for i, q := range queues {
		if i >= mostQueues {
			q.Name = "(other)"
		}
		queued[q.Name] += float64(q.Queued)
		running[q.Name] += float64(q.Running)
	}
	g.setBy("queue_depth", "Jobs that lack only room.", "queue", queued)
	g.setBy("queue_running", "Running jobs.", "queue", running)
}

func (g gauges) builds(status apitypes.Status) {
	var last apitypes.Build
	ahead, failed := status.Today-1, 0
	for _, b := range status.Builds {
		if failed += b.FailedTasks; b.StartedAt == nil || b.EndedAt == nil {
			continue
		}
		if b.Day == ahead+1 {
			ahead++
		}
		if last.EndedAt == nil || b.EndedAt.After(*last.EndedAt) {
			last = b
		}
	}
	g.set("built_ahead_seconds", "How long from now the built days last.", status.Timezone.Start(ahead+1).Sub(status.Now).Seconds())
	g.set("build_failed_tasks", "Tasks that some day lacks, since they could not be built.", float64(failed))
	if last.EndedAt != nil {
		g.set("build_duration_seconds", "How long the last new day took to build.", last.EndedAt.Sub(*last.StartedAt).Seconds())
		g.set("build_age_seconds", "How long ago that ended.", status.Now.Sub(*last.EndedAt).Seconds())
	}
}

func (g gauges) outbox(backlogs []apitypes.Backlog, channels []string) {
	unsent, age := counts(append(channels[:len(channels):len(channels)], "(other)"), nil), 0.0
	for _, b := range backlogs {
		if !slices.Contains(channels, b.Channel) {
			b.Channel = "(other)"
		}
		unsent[b.Channel] += float64(b.Unsent)
		age = max(age, b.Age)
	}
	g.setBy("outbox_depth", "Alerts that are not sent yet.", "channel", unsent)
	g.set("outbox_age_seconds", "How long the oldest has waited.", age)
}
