package alert

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"strings"
	"testing"
	"time"

	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/testkit/pgtest"
)

var check = pgtest.Check

func channel(t *testing.T, text string) Channel {
	var cs Channels
	check(t, cs.UnmarshalText([]byte("c: "+text)))
	return cs["c"]
}

var awkward = store.Alert{Key: "k1", Title: "订单 failed\r\nBcc: eve@example.com", Text: "<!channel> *a* & b\n.\nend", Link: "http://console/jobs/1"}

// The signatures were worked out with openssl dgst -sha256 -hmac.
func TestRequests(t *testing.T) {
	for kind, c := range map[Kind]struct{ secret, query, signature, body string }{
		Slack:    {body: `&lt;!channel&gt; *a* &amp; b`},
		DingTalk: {secret: "SECabc", query: "&sign=s70k7%2FiqeFJrhlEAPSnI9WrGLqC5YHz9Hg5m2rQkeQk%3D&timestamp=1800000000000", body: "<!channel> *a* & b"},
		Webhook:  {secret: "whsec_a2V5", signature: "v1,waCAXaxA7VB9WVrWoyd14GkyJ3sVs0g2Ldgg6GHMwsY=", body: "<!channel> *a* & b"},
	} {
		to := channel(t, fmt.Sprintf("{type: %s, url: 'http://hook/?access_token=t'}", kind))
		address, _ := to.parse(to.URL)
		r, err := to.request(t.Context(), address, c.secret, awkward, time.Unix(1_800_000_000, 0))
		check(t, err)
		raw, _ := io.ReadAll(r.Body)
		var body map[string]any
		check(t, json.Unmarshal(raw, &body))
		if r.URL.RawQuery != "access_token=t"+c.query || r.Header.Get("Webhook-Signature") != c.signature ||
			!strings.Contains(fmt.Sprint(body["text"]), c.body) || kind == Slack && body["mrkdwn"] != false {
			t.Errorf("%s: got %s %v %s", kind, r.URL, r.Header, raw)
		}
	}
}

func TestMailKeepsTextOutOfItsHeaders(t *testing.T) {
	var written bytes.Buffer
	c := channel(t, "{type: email, url: 'smtp://mail', from: t@example.com, to: [Ana <a@example.com>, b@example.com]}")
	c.writeMail(&written, &mail.Address{Address: c.From}, awkward)
	message, err := mail.ReadMessage(&written)
	check(t, err)
	subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	check(t, err)
	to, _ := message.Header.AddressList("To")
	body, _ := io.ReadAll(quotedprintable.NewReader(message.Body))
	if !strings.HasPrefix(subject, "[taierd] 订单 failed") || strings.ContainsAny(subject, "\r\n") || message.Header.Get("Bcc") != "" ||
		len(to) != 2 || !strings.Contains(string(body), "<!channel> *a* & b\r\n.\r\nend") {
		t.Errorf("got %q, %v, %q", subject, message.Header, body)
	}
}

func TestRefusalsAreErrorsThatHoldNoToken(t *testing.T) {
	secrets, err := secret.Open(nil)
	check(t, err)
	for _, c := range []struct {
		kind         Kind
		status       int
		answer, want string
	}{
		{Webhook, 204, "", "<nil>"},
		{Webhook, 302, "", "it answered 302 Found"},
		{Webhook, 404, "no page /hunter2", "it answered 404 Not Found"},
		{Webhook, 0, "", "connection refused"},
		{Slack, 410, "channel_is_archived", "it answered 410: channel_is_archived"},
		{DingTalk, 200, `{"errcode": 0, "errmsg": "ok"}`, "<nil>"},
		{DingTalk, 200, `{"errcode": 310000, "errmsg": "sign not match"}`, "errcode 310000: sign not match"},
		{DingTalk, 200, `<html>`, "its answer is not DingTalk's"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.answer)
		}))
		if c.status == 0 {
			server.Close()
		}
		got := fmt.Sprint((&Sender{Secrets: secrets}).send(t.Context(), Channel{Type: c.kind, URL: server.URL + "/hunter2"}, awkward))
		if server.Close(); !strings.HasSuffix(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestBadChannelsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"c: https://hook/hunter2":                        "write it as {type: TYPE, url: URL}",
		"c: {type: slak, url: 'https://hook/hunter2'}":   "slack",
		"c: {type: slack, ulr: 'https://hook/hunter2'}":  `unknown key "ulr"`,
		"c: {type: slack, url: 'hook/hunter2'}":          "must be written as https://HOST/PATH",
		"c: {type: webhook}":                             "give url, or url_secret",
		"c: {type: email, url: 'smtp://u:hunter2@mail'}": "needs the addresses from and to",
	} {
		if got := fmt.Sprint(new(Channels).UnmarshalText([]byte(text))); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s", text, got)
		}
	}
}
