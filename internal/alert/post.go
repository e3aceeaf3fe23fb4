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
var client = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func sign(key []byte, text string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// plainText is an alert for people, cut to what both chat services take: DingTalk's limit is 20,000 bytes.
func plainText(a apitypes.Alert) string {
	const maxBytes = 15_000
	text := a.Title + "\n\n" + a.Text
	if len(text) > maxBytes {
		text = strings.ToValidUTF8(text[:maxBytes], "") + "…"
	}
	return strings.TrimSpace(text + "\n" + a.Link)
}

var (
	slackEscape    = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	slackErrorCode = regexp.MustCompile(`^[a-z_]{1,50}$`)
)

type slackMessage struct {
	Text        string `json:"text"`
	Markdown    bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

type dingTalkMessage struct {
	Type string `json:"msgtype"`
	Text struct {
		Content string `json:"content"`
	} `json:"text"`
}

// request writes and signs an alert as the channel's service wants it.
func (c Channel) request(ctx context.Context, address *url.URL, secret string, a apitypes.Alert, now time.Time) (*http.Request, error) {
	var body []byte
	header := http.Header{"Content-Type": {"application/json; charset=utf-8"}, "User-Agent": {"taierd"}}
	switch c.Type {
	case Slack:
		body, _ = json.Marshal(slackMessage{Text: slackEscape.Replace(plainText(a))})
	case DingTalk:
		message := dingTalkMessage{Type: "text"}
		message.Text.Content = plainText(a)
		body, _ = json.Marshal(message)
		if secret != "" {
			signDingTalkURL(address, secret, now)
		}
	default:
		body, _ = json.Marshal(a)
		if err := setWebhookHeaders(header, a.Key, body, secret, now); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	return request, nil
}

func signDingTalkURL(address *url.URL, secret string, now time.Time) {
	timestamp := strconv.FormatInt(now.UnixMilli(), 10)
	query := address.Query()
	query.Set("timestamp", timestamp)
	query.Set("sign", sign([]byte(secret), timestamp+"\n"+secret))
	address.RawQuery = query.Encode()
}

// setWebhookHeaders follows the Standard Webhooks specification. Without a secret there is no signature.
func setWebhookHeaders(header http.Header, id string, body []byte, secret string, now time.Time) error {
	timestamp := strconv.FormatInt(now.Unix(), 10)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", timestamp)
	if secret == "" {
		return nil
	}
	key := []byte(secret)
	if encoded, found := strings.CutPrefix(secret, "whsec_"); found {
		decoded, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			return errors.New("its secret starts with whsec_, but the rest is not base64")
		}
		key = decoded
	}
	header.Set("Webhook-Signature", "v1,"+sign(key, id+"."+timestamp+"."+string(body)))
	return nil
}

// post sends an alert over HTTP. Its error quotes neither the URL nor a page that may repeat it.
func (c Channel) post(ctx context.Context, address *url.URL, secret string, a apitypes.Alert) error {
	request, err := c.request(ctx, address, secret, a, time.Now())
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // the outer error quotes the URL
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
	refused := response.StatusCode/100 != 2
	switch {
	case refused && c.Type == Slack && slackErrorCode.Match(answer):
		return fmt.Errorf("it answered %d: %s", response.StatusCode, answer)
	case refused:
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	case c.Type == DingTalk:
		return checkDingTalkAnswer(answer)
	}
	return nil
}

// checkDingTalkAnswer reads the body of a 200, since DingTalk refuses with that status too.
func checkDingTalkAnswer(body []byte) error {
	var answer struct {
		Code    *int   `json:"errcode"`
		Message string `json:"errmsg"`
	}
	if err := json.Unmarshal(body, &answer); err != nil || answer.Code == nil {
		return errors.New("its answer is not DingTalk's")
	}
	if *answer.Code != 0 {
		return fmt.Errorf("it answered errcode %d: %s", *answer.Code, answer.Message)
	}
	return nil
}
