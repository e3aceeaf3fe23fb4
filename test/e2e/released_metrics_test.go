package e2e_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/testkit/pgtest"
)

var (
	metricTypeLine = regexp.MustCompile(`^# TYPE (\w+) (\w+)`)
	metricLabel    = regexp.MustCompile(`(\w+)="([^"]*)"`)
)

// addMetrics reads a real scrape: each metric's type, its labels, and the values that rules select by.
func (s surface) addMetrics(n *node) {
	// Some metrics are left out until a day has been built, and one whenever the forecast is slow to come.
	n.run("build", "--day", "today")
	var scrape string
	pgtest.Eventually(n.t, func() error {
		scrape = n.request(n.token(), "GET", "/metrics", "").body
		if !strings.Contains(scrape, "taierd_deadlines") {
			return errors.New("metric taierd_deadlines was released, and is gone")
		}
		return nil
	})

	var metric string
	for line := range strings.Lines(scrape) {
		if match := metricTypeLine.FindStringSubmatch(line); match != nil {
			metric = "metric " + match[1]
			s[metric] = []string{match[2]}
		}
		if strings.HasPrefix(line, "#") {
			continue
		}
		for _, label := range metricLabel.FindAllStringSubmatch(line, -1) {
			name := label[1] + "==" + label[2]
			if label[1] == "taierd_cluster" { // each cluster has a value of its own
				name = label[1]
			}
			if !slices.Contains(s[metric], name) {
				s[metric] = append(s[metric], name)
			}
		}
	}
	// Prometheus's library serves these only where the kernel has the counters.
	delete(s, "metric taierd_process_network_receive_bytes_total")
	delete(s, "metric taierd_process_network_transmit_bytes_total")
}
