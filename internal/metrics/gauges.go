package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"taierd/internal/apitypes"
	"taierd/internal/forecast"
	"taierd/internal/job"
)

const (
	// maxQueueLabels is how many queues have a label of their own.
	maxQueueLabels = 100
	// otherLabel adds up the remaining queues, and the channels that this node does not have.
	otherLabel = "(other)"
)

// gauges sends the gauges of one scrape.
type gauges chan<- prometheus.Metric

func (g gauges) set(name, help string, value float64) {
	desc := prometheus.NewDesc("taierd_"+name, help, nil, nil)
	g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value)
}

func (g gauges) setBool(name, help string, holds bool) {
	value := 0.0
	if holds {
		value = 1
	}
	g.set(name, help, value)
}

func (g gauges) setByLabel(name, help, label string, values map[string]float64) {
	desc := prometheus.NewDesc("taierd_"+name, help, []string{label}, nil)
	for key, value := range values {
		g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, key)
	}
}

// labelValues gives each key a value, which is 0 if it was not counted.
func labelValues[Key ~string](keys []Key, counts map[Key]int) map[string]float64 {
	values := map[string]float64{}
	for _, key := range keys {
		values[string(key)] = float64(counts[key])
	}
	return values
}

// setCluster lets a dashboard tell the clusters of one scrape job apart. A real one sorts before its shadows.
func (g gauges) setCluster(id string, isShadow bool) {
	name := "real-" + id[:8]
	if isShadow {
		name = "shadow-" + id[:8]
	}
	g.setByLabel("cluster_info", "Which cluster this node is in. It is always 1.", "taierd_cluster", map[string]float64{name: 1})
}

func (g gauges) setScheduling(status apitypes.Status) {
	g.setBool("shadow", "Whether jobs succeed without running.", status.Shadow)
	g.setByLabel("jobs_today", "Today's jobs.", "status", labelValues(job.Statuses, status.Jobs))
	g.set("dispatch_lag_seconds", "How long the oldest due job has waited for its first look.", status.Lag)
	g.set("repairs", "Jobs that were ever found stranded. It should be 0.", float64(status.Repairs))
	g.setBool("clock_jumped", "Whether a jump of the database's clock holds up scheduling.", status.ClockProblem != "")
}

func (g gauges) setNodes(status apitypes.Status) {
	var alive, slots, slotsUsed int
	var isMaster, diskLow bool
	for _, node := range status.Nodes {
		if node.Alive {
			alive++
			slots += node.Slots
			slotsUsed += node.Running
		}
		if node.Self && status.Master != nil && *status.Master == node.Name {
			isMaster = true
		}
		if node.Self && node.DiskProblem != "" {
			diskLow = true
		}
	}
	g.setBool("disk_low", "Whether this node stores no logs for want of disk.", diskLow)
	g.setBool("master", "Whether this node is master.", isMaster)
	g.setBool("has_master", "Whether any node is.", status.Master != nil)
	g.set("epoch", "How many terms of a master there have been.", float64(status.Epoch))
	g.set("nodes_alive", "The nodes that hold a lease.", float64(alive))
	g.set("slots", "Their slots.", float64(slots))
	g.set("slots_used", "Those of them in use.", float64(slotsUsed))
}

func (g gauges) setQueues(queues []apitypes.QueueStatus) {
	queued := map[string]float64{}
	running := map[string]float64{}
	for i, queue := range queues {
		label := queue.Name
		if i >= maxQueueLabels {
			label = otherLabel
		}
		queued[label] += float64(queue.Queued)
		running[label] += float64(queue.Running)
	}
	g.setByLabel("queue_depth", "Jobs that lack only room.", "queue", queued)
	g.setByLabel("queue_running", "Running jobs.", "queue", running)
}

func (g gauges) setBuilds(status apitypes.Status) {
	var latest apitypes.Build
	failedTasks := 0
	firstUnbuilt := status.Today
	for _, build := range status.Builds {
		failedTasks += build.FailedTasks
		if build.StartedAt == nil || build.EndedAt == nil {
			continue
		}
		if build.Day == firstUnbuilt {
			firstUnbuilt++
		}
		if latest.EndedAt == nil || build.EndedAt.After(*latest.EndedAt) {
			latest = build
		}
	}
	builtAhead := status.Timezone.Start(firstUnbuilt).Sub(status.Now)
	g.set("built_ahead_seconds", "How long from now the built days last.", builtAhead.Seconds())
	g.set("build_failed_tasks", "Tasks that some day lacks, since they could not be built.", float64(failedTasks))
	if latest.EndedAt != nil {
		took := latest.EndedAt.Sub(*latest.StartedAt)
		age := status.Now.Sub(*latest.EndedAt)
		g.set("build_duration_seconds", "How long the last new day took to build.", took.Seconds())
		g.set("build_age_seconds", "How long ago that ended.", age.Seconds())
	}
}

func (g gauges) setOutbox(backlogs []apitypes.Backlog, channels []string) {
	unsent := map[string]float64{otherLabel: 0}
	for _, channel := range channels {
		unsent[channel] = 0
	}
	oldest := 0.0
	for _, backlog := range backlogs {
		label := backlog.Channel
		if !slices.Contains(channels, label) {
			label = otherLabel
		}
		unsent[label] += float64(backlog.Unsent)
		oldest = max(oldest, backlog.Age)
	}
	g.setByLabel("outbox_depth", "Alerts that are not sent yet.", "channel", unsent)
	g.set("outbox_age_seconds", "How long the oldest has waited.", oldest)
}

func (g gauges) setDeadlines(counts map[forecast.Outlook]int) {
	byOutlook := labelValues(forecast.Outlooks, counts)
	g.setByLabel("deadlines", "The deadlines up to tomorrow that are not met yet.", "outlook", byOutlook)
}
