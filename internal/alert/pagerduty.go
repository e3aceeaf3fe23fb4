package alert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/task"
	"taierd/internal/words"
)

// pagerDutyURL is that of the Events API v2, for accounts outside the EU.
const pagerDutyURL = "https://events.pagerduty.com/v2/enqueue"

type pagerDutyEvent struct {
	RoutingKey string            `json:"routing_key"`
	Action     string            `json:"event_action"`
	DedupKey   string            `json:"dedup_key"`
	Payload    *pagerDutyPayload `json:"payload,omitempty"`
	Links      []pagerDutyLink   `json:"links,omitempty"`
}

type pagerDutyPayload struct {
	Summary   string         `json:"summary"`
	Source    string         `json:"source"`
	Severity  string         `json:"severity"`
	Timestamp time.Time      `json:"timestamp"`
	Component string         `json:"component,omitempty"`
	Class     apitypes.Event `json:"class"`
	Details   struct {
		Text string `json:"text"`
	} `json:"custom_details"`
}

type pagerDutyLink struct {
	URL  string `json:"href"`
	Text string `json:"text"`
}

// severities holds the events that are more or less than an error.
var severities = map[apitypes.Event]string{
	apitypes.DeadlineMissed: "critical",
	apitypes.NoMaster:       "critical",
	apitypes.SensorError:    "warning",
	apitypes.JobOverrun:     "warning",
	apitypes.DiskLow:        "warning",
	apitypes.TestEvent:      "info",
}

// writePagerDuty opens an incident or, for a recovery, resolves the one that has the same dedup_key.
func writePagerDuty(m *message) ([]byte, error) {
	const maxSummaryBytes, maxKeyBytes = 1024, 255
	a := m.alert
	event := pagerDutyEvent{RoutingKey: m.secret, Action: "resolve", DedupKey: cut(cmp.Or(a.Incident, a.Key), maxKeyBytes)}
	if a.Event == apitypes.Recovered {
		return json.Marshal(event)
	}
	event.Action = "trigger"
	event.Payload = &pagerDutyPayload{
		Summary:   cut(words.Line(a.Title), maxSummaryBytes),
		Source:    "taierd",
		Severity:  cmp.Or(severities[a.Event], "error"),
		Timestamp: a.At,
		Class:     a.Event,
	}
	event.Payload.Details.Text = cut(a.Text, usualTextBytes)
	if a.Job != nil {
		event.Payload.Component = a.Job.Task
	}
	if a.Link != "" {
		event.Links = []pagerDutyLink{{URL: a.Link, Text: "Open in taierd"}}
	}
	if link := (task.Notes{Runbook: a.Runbook}).RunbookLink(); link != "" {
		event.Links = append(event.Links, pagerDutyLink{URL: link, Text: "Runbook"})
	}
	return json.Marshal(event)
}

func checkPagerDutyAnswer(body []byte) error {
	var answer struct {
		Status, Message string
		Errors          []string
	}
	switch err := json.Unmarshal(body, &answer); {
	case err != nil || answer.Status == "":
		return errOtherAnswer
	case answer.Status != "success":
		return fmt.Errorf("it answered %s: %s", answer.Message, strings.Join(answer.Errors, "; "))
	}
	return nil
}
