package alert

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/store"
)

// written returns the body of a request, as text and as JSON.
func written(t *testing.T, kind Kind, secret string, a apitypes.Alert) (raw string, body map[string]any) {
	t.Helper()
	c := Channel{Type: kind}
	address, _ := c.parseURL("http://hook/")
	request, err := c.request(t.Context(), address, secret, a, time.Unix(1_800_000_000, 0))
	check(t, err)
	text, _ := io.ReadAll(request.Body)
	check(t, json.Unmarshal(text, &body))
	return string(text), body
}

// The signature was worked out with openssl dgst -sha256 -hmac.
func TestFeishuIsSignedInItsBody(t *testing.T) {
	got, _ := written(t, Feishu, "key", apitypes.Alert{Title: "a", Text: "b"})
	const want = `{"timestamp":"1800000000","sign":"+oeBn2iNZQUg2pAkAV4D+YyssmToNVtrgzKI+j4oo1w=",` +
		`"msg_type":"text","content":{"text":"a\n\nb"}}`
	if got != want {
		t.Errorf("got %s", got)
	}
}

func TestALongAlertFitsItsServiceKeepsItsLinkAndMentionsNobody(t *testing.T) {
	mentions := strings.Repeat(`<at user_id="all"></at><@ana>订`, 2000)
	long := apitypes.Alert{Title: "订单 failed", Text: mentions, Link: "http://console/jobs/1"}
	feishuRequest, feishu := written(t, Feishu, "", long)
	_, weCom := written(t, WeCom, "", long)
	weComText := weCom["text"].(map[string]any)["content"].(string)
	if len(feishuRequest) > 20_000 || len(weComText) > 2048 || weCom["msgtype"] != "text" {
		t.Errorf("Feishu's request has %d bytes, and WeCom's text %d", len(feishuRequest), len(weComText))
	}
	for _, text := range []string{feishu["content"].(map[string]any)["text"].(string), weComText} {
		isWhole := strings.HasPrefix(text, "订单 failed\n\n< at user_id") && strings.HasSuffix(text, "…\n"+long.Link)
		if !isWhole || strings.Contains(text, "<at") || strings.Contains(text, "<@") || strings.Contains(text, "\uFFFD") {
			t.Errorf("got %.100q ... %q", text, text[len(text)-60:])
		}
	}
}

func TestADigestCoversOnlyTheAlertsThatItNames(t *testing.T) {
	var waiting []store.Delivery
	for i := range digestSize {
		title := fmt.Sprint(strings.Repeat("long_", 20), i, " failed")
		waiting = append(waiting, store.Delivery{Alert: apitypes.Alert{Title: title, Text: strings.Repeat("log ", 900), Link: "http://c/"}})
	}
	for kind, want := range map[Kind]int{Slack: digestSize, WeCom: 12, PagerDuty: 1, Webhook: 1} {
		message, covered := Channel{Type: kind}.nextMessage(waiting)
		sent, _ := written(t, kind, "", message)
		if len(covered) != want || !strings.Contains(sent, covered[len(covered)-1].Alert.Title) {
			t.Errorf("%s: it covers %d alerts, and says %s", kind, len(covered), sent)
		}
	}
}

func TestPagerDutyIsToldWhichIncidentARecoveryResolves(t *testing.T) {
	failed := apitypes.Alert{
		Key: "k1", Incident: "i", Event: apitypes.JobFailed, At: time.Date(2027, 3, 1, 7, 0, 0, 0, time.UTC),
		Title: "a failed", Text: "Cause: x", Link: "http://c/jobs/1", Job: &apitypes.AlertJob{Task: "a"},
	}
	trigger, _ := written(t, PagerDuty, "R", failed)
	resolve, _ := written(t, PagerDuty, "R", apitypes.Alert{Key: "k2", Incident: "i", Event: apitypes.Recovered})
	const wantTrigger = `{"routing_key":"R","event_action":"trigger","dedup_key":"i","payload":{"summary":"a failed","source":"taierd",` +
		`"severity":"error","timestamp":"2027-03-01T07:00:00Z","component":"a","class":"failed","custom_details":{"text":"Cause: x"}},` +
		`"links":[{"href":"http://c/jobs/1","text":"Open in taierd"}]}`
	if trigger != wantTrigger || resolve != `{"routing_key":"R","event_action":"resolve","dedup_key":"i"}` {
		t.Errorf("got\n%s\n%s", trigger, resolve)
	}
	if c := channel(t, "{type: pagerduty, secret: KEY}"); c.URL != pagerDutyURL {
		t.Errorf("its default URL is %q", c.URL)
	}
}
