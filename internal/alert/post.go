package alert

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"taierd/internal/apitypes"
)

// client follows no redirect: one would turn the POST into a GET, whose 200 would lose the alert.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func sign(key []byte, text string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// plain is an alert for people, cut to what both chat services take: DingTalk's limit is 20,000 bytes.
func plain(a apitypes.Alert) string {
	text := a.Title + "\n\n" + a.Text
	if len(text) > 15_000 {
		text = strings.ToValidUTF8(text[:15_000], "") + "…"
	}
	return strings.TrimSpace(text + "\n" + a.Link)
}

var (
	slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	slackCode   = regexp.MustCompile(`^[a-z_]{1,50}$`)
)

type slackMessage struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

type dingMessage struct {
	Type string `json:"msgtype"`
	Text struct {
		Content string `json:"content"`
	} `json:"text"`
}

// request words and signs an alert as the channel's service wants it.
func (c Channel) request(ctx context.Context, address *url.URL, secret string, a apitypes.Alert, now time.Time) (*http.Request, error) {
	var body []byte
	header := http.Header{"Content-Type": {"application/json; charset=utf-8"}, "User-Agent": {"taierd"}}
	switch c.Type {
	case Slack:
		body, _ = json.Marshal(slackMessage{Text: slackEscape.Replace(plain(a))})
	case DingTalk:
		message := dingMessage{Type: "text"}
		message.Text.Content = plain(a)
		body, _ = json.Marshal(message)
		if query, at := address.Query(), strconv.FormatInt(now.UnixMilli(), 10); secret != "" {
			query.Set("timestamp", at)
			query.Set("sign", sign([]byte(secret), at+"\n"+secret))
			address.RawQuery = query.Encode()
		}
	default: // after the Standard Webhooks specification
		body, _ = json.Marshal(a)
		at, key := strconv.FormatInt(now.Unix(), 10), []byte(secret)
		if encoded, found := strings.CutPrefix(secret, "whsec_"); found {
			var err error
			if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
				return nil, errors.New("its secret starts with whsec_, but the rest is not base64")
			}
		}
		header.Set("Webhook-Id", a.Key)
		if header.Set("Webhook-Timestamp", at); secret != "" {
			header.Set("Webhook-Signature", "v1,"+sign(key, a.Key+"."+at+"."+string(body)))
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err == nil {
		request.Header = header
	}
	return request, err
}

// post quotes neither the URL nor a page that may repeat it.
func (c Channel) post(ctx context.Context, address *url.URL, secret string, a apitypes.Alert) error {
	request, err := c.request(ctx, address, secret, a, time.Now())
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	var ding struct {
		Code    *int   `json:"errcode"`
		Message string `json:"errmsg"`
	}
	switch refused := response.StatusCode/100 != 2; {
	case refused && c.Type == Slack && slackCode.Match(answer):
		return fmt.Errorf("it answered %d: %s", response.StatusCode, answer)
	case refused:
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case c.Type != DingTalk:
	case json.Unmarshal(answer, &ding) != nil || ding.Code == nil: // it refuses with 200 too
		return errors.New("its answer is not DingTalk's")
	case *ding.Code != 0:
		return fmt.Errorf("it answered errcode %d: %s", *ding.Code, ding.Message)
	}
	return nil
}
