package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"taierd/internal/apitypes"
)

// recordingWebhook keeps the first request that it is sent, headers and all.
type recordingWebhook struct {
	url      string
	requests chan webhookRequest
}

type webhookRequest struct {
	method string
	header http.Header
	body   string
}

func newRecordingWebhook(t *testing.T) *recordingWebhook {
	hook := &recordingWebhook{requests: make(chan webhookRequest, 1)}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case hook.requests <- webhookRequest{r.Method, r.Header, string(body)}:
		default:
		}
	}))
	t.Cleanup(receiver.Close)
	hook.url = receiver.URL
	return hook
}

// settings make it the channel "hook". Any variable will do for the secret, which is there so that requests are signed.
func (w *recordingWebhook) settings() []string {
	return []string{
		"--secrets", "KEY: {env: TZ}",
		"--channels", fmt.Sprintf("hook: {type: webhook, url: %q, secret: KEY}", w.url),
	}
}

// addWebhook takes the headers from a real request. No one alert has every field, so those come from their type.
func (s surface) addWebhook(n *node, hook *recordingWebhook) {
	n.run("alert", "test", "hook")
	request := <-hook.requests
	s["webhook method"] = []string{request.method}
	s["webhook headers"] = webhookHeaderNames(request.header)
	s["webhook test body"] = topLevelNames(n, request.body)
	s["webhook body"] = sentNames("body", reflect.TypeFor[apitypes.Alert]())

	events := []apitypes.Event{
		apitypes.JobFailed, apitypes.Recovered, apitypes.DeadlineAtRisk, apitypes.DeadlineMissed,
		apitypes.BuildPartial, apitypes.BuildOverdue, apitypes.NoMaster, apitypes.NodeLost, apitypes.DiskLow, apitypes.TestEvent,
	}
	for _, event := range events {
		s["webhook events"] = append(s["webhook events"], string(event))
	}
}

// webhookHeaderNames gives each header's name, and the part of its value that is the same in every request.
func webhookHeaderNames(header http.Header) []string {
	var names []string
	for name := range header {
		switch value := header.Get(name); name {
		case "Accept-Encoding", "Content-Length":
			// Go's HTTP client adds these.
		case "Content-Type":
			mediaType, _, _ := strings.Cut(value, ";")
			names = append(names, name+"="+mediaType)
		case "Webhook-Signature":
			version, _, _ := strings.Cut(value, ",")
			names = append(names, name+"="+version)
		default:
			names = append(names, name)
		}
	}
	return names
}
