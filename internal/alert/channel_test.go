package alert

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/textproto"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-smtp"

	"taierd/internal/apitypes"
	"taierd/internal/secret"
	"taierd/internal/testkit/certtest"
	"taierd/internal/testkit/pgtest"
)

var check = pgtest.Check

func channel(t *testing.T, text string) Channel {
	var cs Channels
	check(t, cs.UnmarshalText([]byte("c: "+text)))
	return cs["c"]
}

// awkward holds text that a careless channel would take for markup, for a header or for the end of a message.
var awkward = apitypes.Alert{
	Key:   "k1",
	Title: "订单 failed\r\nBcc: eve@example.com",
	Text:  "<!channel> *a* & b\n.\nend",
	Link:  "http://console/jobs/1",
}

// The signatures were worked out with openssl dgst -sha256 -hmac.
func TestRequests(t *testing.T) {
	for kind, c := range map[Kind]struct{ secret, query, signature, body string }{
		Slack: {body: `&lt;!channel&gt; *a* &amp; b`},
		DingTalk: {
			secret: "SECabc",
			query:  "&sign=s70k7%2FiqeFJrhlEAPSnI9WrGLqC5YHz9Hg5m2rQkeQk%3D&timestamp=1800000000000",
			body:   "<!channel> *a* & b",
		},
		Webhook: {secret: "whsec_a2V5", signature: "v1,waCAXaxA7VB9WVrWoyd14GkyJ3sVs0g2Ldgg6GHMwsY=", body: "<!channel> *a* & b"},
	} {
		to := channel(t, fmt.Sprintf("{type: %s, url: 'http://hook/?access_token=t'}", kind))
		address, _ := to.parseURL(to.URL)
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
	box := startMailbox(t)
	c := box.channel(t, "[Ana <a@example.com>, b@example.com]")
	alert := awkward
	alert.At = time.Date(2027, 3, 1, 7, 0, 0, 0, time.UTC)
	check(t, sendAlert(t, c, alert))

	message, err := mail.ReadMessage(bytes.NewReader((<-box.received).text))
	check(t, err)
	for name, want := range map[string]string{
		"Subject":        "[taierd] 订单 failed Bcc: eve@example.com",
		"From":           "<t@example.com>",
		"To":             `"Ana" <a@example.com>, <b@example.com>`,
		"Bcc":            "",
		"Date":           "Mon, 01 Mar 2027 07:00:00 +0000",
		"Message-ID":     "<k1@example.com>",
		"Auto-Submitted": "auto-generated",
		"Content-Type":   "text/plain; charset=UTF-8",
	} {
		got, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get(name))
		if err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
	body, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	check(t, err)
	if !strings.Contains(string(body), "<!channel> *a* & b\r\n.\r\nend") {
		t.Errorf("got %q", body)
	}
}

func TestOneWrongAddressKeepsAnAlertFromNoOther(t *testing.T) {
	box := startMailbox(t)
	check(t, sendAlert(t, box.channel(t, "[unknown@example.com, a@example.com]"), awkward))
	if got := fmt.Sprint((<-box.received).to); got != "[a@example.com]" {
		t.Errorf("it went to %s", got)
	}
}

func TestAnAddressThatIsPutOffGetsItsMailLaterAndAlone(t *testing.T) {
	box := startMailbox(t)
	c := box.channel(t, "[busy@example.com, unknown@example.com, a@example.com]")
	secrets, err := secret.Open(nil)
	check(t, err)
	sender := &Sender{Secrets: secrets}
	var reached []string
	for range 2 {
		result := sender.send(t.Context(), c, awkward, reached)
		if reached = result.Reached; !strings.Contains(result.Cause, "451") || fmt.Sprint(reached) != "[a@example.com]" {
			t.Errorf("got %+v", result)
		}
	}
	box.isRelieved.Store(true)
	last := sender.send(t.Context(), c, awkward, reached)
	got := fmt.Sprint((<-box.received).to, (<-box.received).to)
	if got != "[a@example.com] [busy@example.com]" || last.Cause != "" {
		t.Errorf("it went to %s, and ended as %+v", got, last)
	}
}

// The server offers only LOGIN, as Microsoft 365 does, and hangs up on localhost, as Google's relay does.
func TestMailSignsInWithLoginAndGivesARealName(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	heard := make(chan []string, 1)
	go func() {
		var lines []string
		defer func() { heard <- lines }()
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		text := textproto.NewConn(conn)
		replies := []string{"220 ready", "250-hello\r\n250 AUTH LOGIN XOAUTH2", "334 VXNlcm5hbWU6", "334 UGFzc3dvcmQ6", "235 ok"}
		for _, reply := range replies {
			_ = text.PrintfLine("%s", reply)
			line, _ := text.ReadLine()
			lines = append(lines, line)
		}
	}()
	c := channel(t, fmt.Sprintf("{type: email, url: 'smtp://ana:key@%s', from: t@example.com, to: a@example.com}", listener.Addr()))
	_ = sendAlert(t, c, awkward) // the server ends there
	lines := <-heard
	if got := fmt.Sprint(lines[1:]); got != "[AUTH LOGIN YW5h a2V5 MAIL FROM:<t@example.com>]" || strings.Contains(lines[0], "localhost") {
		t.Errorf("the server heard %q", lines)
	}
	for machine, want := range map[string]string{
		"n1": "example.com", "localhost.localdomain": "example.com", "n1.example.org": "n1.example.org",
	} {
		if got := helloName(machine, &mail.Address{Address: "t@example.com"}); got != want {
			t.Errorf("on %s, it says EHLO %s", machine, got)
		}
	}
}

func TestWhichRefusedAddressesFailAnAlert(t *testing.T) {
	box := startMailbox(t)
	test := apitypes.Alert{Event: apitypes.TestEvent}
	for _, c := range []struct {
		name, to string
		alert    apitypes.Alert
		want     string
	}{
		{name: "all of them", to: "[unknown@example.com]", alert: awkward, want: "to unknown@example.com: 550"},
		{name: "all, for now", to: "[unknown@example.com, busy@example.com]", alert: awkward, want: "to busy@example.com: 451"},
		{name: "one, in a test", to: "[a@example.com, unknown@example.com]", alert: test, want: "to unknown@example.com: 550"},
	} {
		err := sendAlert(t, box.channel(t, c.to), c.alert)
		if !strings.HasPrefix(fmt.Sprint(err), c.want) || len(box.received) > 0 {
			t.Errorf("%s: got %v, and %d messages", c.name, err, len(box.received))
		}
	}
}

// The server would take the mail without TLS, so only a sender that uses TLS can object to its certificate.
func TestMailUsesTLSAndChecksTheCertificate(t *testing.T) {
	pem := certtest.SelfSigned(t, "127.0.0.1")
	certificate, err := tls.LoadX509KeyPair(pem, pem)
	check(t, err)
	config := &tls.Config{Certificates: []tls.Certificate{certificate}}
	for _, scheme := range []string{"smtp", "smtps"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		if scheme == "smtps" {
			listener = tls.NewListener(listener, config)
		}
		box := serveMailbox(t, listener, config)
		c := box.channel(t, "a@example.com")
		c.URL = scheme + "://" + box.address
		if err := sendAlert(t, c, awkward); !strings.Contains(fmt.Sprint(err), "failed to verify certificate") {
			t.Errorf("%s: got %v", scheme, err)
		}
	}
}

func TestMailStopsWithItsContext(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		c := Channel{From: "t@example.com"}
		ended <- c.mail(ctx, &url.URL{Scheme: "smtp", Host: silent.Addr().String()}, "", awkward, nil)
	}()
	conn, err := silent.Accept()
	check(t, err)
	defer conn.Close()
	// A greeting and its answer show that the sender is past connecting.
	fmt.Fprint(conn, "220 ready\r\n")
	_, err = conn.Read(make([]byte, 1))
	check(t, err)

	cancel()
	select {
	case err := <-ended:
		if err == nil {
			t.Error("an alert that was never sent gave no error")
		}
	case <-time.After(5 * time.Second):
		t.Error("it still waits for the server")
	}
}

// mailbox is an SMTP server. It refuses unknown@ for good, and busy@ for now.
type mailbox struct {
	address    string
	received   chan receivedMail
	isRelieved atomic.Bool // busy@ is no longer busy
}

type receivedMail struct {
	to   []string
	text []byte
}

func startMailbox(t *testing.T) *mailbox {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	return serveMailbox(t, listener, nil)
}

// serveMailbox offers STARTTLS if it is given a config.
func serveMailbox(t *testing.T, listener net.Listener, config *tls.Config) *mailbox {
	box := &mailbox{address: listener.Addr().String(), received: make(chan receivedMail, 10)}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &mailSession{box: box}, nil
	}))
	server.TLSConfig = config
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return box
}

func (b *mailbox) channel(t *testing.T, to string) Channel {
	return channel(t, fmt.Sprintf("{type: email, url: 'smtp://%s', from: t@example.com, to: %s}", b.address, to))
}

type mailSession struct {
	box *mailbox
	to  []string
}

func (*mailSession) Mail(string, *smtp.MailOptions) error { return nil }
func (*mailSession) Reset()                               {}
func (*mailSession) Logout() error                        { return nil }

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	switch to {
	case "unknown@example.com":
		return &smtp.SMTPError{Code: 550, Message: "no such user"}
	case "busy@example.com":
		if !s.box.isRelieved.Load() {
			return &smtp.SMTPError{Code: 451, Message: "try later"}
		}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *mailSession) Data(r io.Reader) error {
	text, err := io.ReadAll(r)
	s.box.received <- receivedMail{to: s.to, text: text}
	return err
}

func sendAlert(t *testing.T, c Channel, a apitypes.Alert) error {
	secrets, err := secret.Open(nil)
	check(t, err)
	sender := &Sender{Secrets: secrets}
	if result := sender.send(t.Context(), c, a, nil); result.Cause != "" {
		return errors.New(result.Cause)
	}
	return nil
}

func TestRefusalsAreErrorsThatHoldNoToken(t *testing.T) {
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
		{DingTalk, 200, `<html>`, "its answer is not one that this type of channel gives"},
		{WeCom, 200, `{"errcode": 0, "errmsg": "ok"}`, "<nil>"},
		{WeCom, 200, `{"errcode": 45009, "errmsg": "api freq out of limit"}`, "errcode 45009: api freq out of limit"},
		{Feishu, 200, `{"code": 0, "msg": "success", "data": {}}`, "<nil>"},
		{Feishu, 200, `{"StatusCode": 0, "StatusMessage": "success"}`, "<nil>"},
		{Feishu, 200, `{"code": 19021, "msg": "sign match fail"}`, "code 19021: sign match fail"},
		{Feishu, 400, `{"code": 9499, "msg": "Bad Request"}`, "code 9499: Bad Request"},
		{Feishu, 502, `{"code": 0}`, "it answered 502 Bad Gateway"},
		{PagerDuty, 202, `{"status": "success", "dedup_key": "k"}`, "<nil>"},
		{PagerDuty, 400, `{"status": "invalid event", "message": "Invalid", "errors": ["a", "b"]}`, "it answered Invalid: a; b"},
		{PagerDuty, 400, `Invalid routing key hunter2`, "it answered 400 Bad Request"},
		{Webhook, 200, `{"code": 19002, "msg": "params error"}`, "code 19002: params error; give the channel type: feishu"},
		{Webhook, 200, `{"errcode": 200}`, "<nil>"},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.answer)
		}))
		if c.status == 0 {
			server.Close()
		}
		to := Channel{Type: c.kind, URL: server.URL + "/open-apis/bot/v2/hook/hunter2"}
		got := fmt.Sprint(sendAlert(t, to, awkward))
		server.Close()
		if !strings.HasSuffix(got, c.want) || strings.Contains(got, "hunter2") {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestBadChannelsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"c: https://hook/hunter2":                                  "write it as {type: TYPE, url: URL}",
		"c: {type: slak, url: 'https://hook/hunter2'}":             "slack",
		"c: {type: slack, ulr: 'https://hook/hunter2'}":            `unknown key "ulr"`,
		"c: {type: slack, url: 'hook/hunter2'}":                    "must be written as https://HOST/PATH",
		"c: {type: pagerduty}":                                     "the service's integration key",
		"c: {type: wecom, url: 'https://hook/hunter2', secret: S}": "wecom takes no secret",
		"c: {type: webhook}":                                       "give url, or url_secret",
		"c: {type: email, url: 'smtp://u:hunter2@mail'}":           "needs the addresses from and to",
	} {
		if got := fmt.Sprint(new(Channels).UnmarshalText([]byte(text))); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s", text, got)
		}
	}
}
