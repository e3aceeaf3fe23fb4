package alert

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"taierd/internal/apitypes"
)

// The messages of the chat services, and their answers. Each is given plain text, in which nobody can be mentioned.

// plainText is an alert for people, in at most some bytes. Only its text is cut, so its title and its link remain.
func plainText(a apitypes.Alert, maxBytes int) string {
	room := maxBytes - len(a.Title) - len(a.Link) - len("\n\n\n")
	return strings.TrimSpace(a.Title + "\n\n" + cut(a.Text, room) + "\n" + a.Link)
}

func cut(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	kept := max(maxBytes-len("…"), 0)
	return strings.ToValidUTF8(text[:kept], "") + "…"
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

func writeSlack(m *message) ([]byte, error) {
	return json.Marshal(slackMessage{Text: slackEscape.Replace(plainText(m.alert, usualTextBytes))})
}

// robotMessage is DingTalk's, and WeCom's.
type robotMessage struct {
	Type string `json:"msgtype"`
	Text struct {
		Content string `json:"content"`
	} `json:"text"`
}

func writeRobotMessage(text string) ([]byte, error) {
	body := robotMessage{Type: "text"}
	body.Text.Content = text
	return json.Marshal(body)
}

func writeDingTalk(m *message) ([]byte, error) {
	if m.secret != "" {
		signDingTalkURL(m.address, m.secret, m.now)
	}
	return writeRobotMessage(plainText(m.alert, usualTextBytes))
}

func signDingTalkURL(address *url.URL, secret string, now time.Time) {
	timestamp := strconv.FormatInt(now.UnixMilli(), 10)
	query := address.Query()
	query.Set("timestamp", timestamp)
	query.Set("sign", sign([]byte(secret), timestamp+"\n"+secret))
	address.RawQuery = query.Encode()
}

// mention is how WeCom's text and Feishu's call on a person. Neither has an escape, so a space is put after the <.
var mention = regexp.MustCompile(`(?i)<(@|/?at\b)`)

func withoutMentions(a apitypes.Alert) apitypes.Alert {
	a.Title = mention.ReplaceAllString(a.Title, "< $1")
	a.Text = mention.ReplaceAllString(a.Text, "< $1")
	return a
}

const weComTextBytes = 2048

func writeWeCom(m *message) ([]byte, error) {
	return writeRobotMessage(plainText(withoutMentions(m.alert), weComTextBytes))
}

// checkRobotAnswer reads the body of a 200, since DingTalk and WeCom refuse with that status too.
func checkRobotAnswer(body []byte) error {
	var answer struct {
		Code    *int   `json:"errcode"`
		Message string `json:"errmsg"`
	}
	if err := json.Unmarshal(body, &answer); err != nil || answer.Code == nil {
		return errOtherAnswer
	}
	if *answer.Code != 0 {
		return fmt.Errorf("it answered errcode %d: %s", *answer.Code, answer.Message)
	}
	return nil
}

var errOtherAnswer = errors.New("its answer is not one that this type of channel gives")

type feishuMessage struct {
	Timestamp string `json:"timestamp,omitempty"`
	Signature string `json:"sign,omitempty"`
	Type      string `json:"msg_type"`
	Content   struct {
		Text string `json:"text"`
	} `json:"content"`
}

// writeFeishu keeps to a limit on the whole request, in which JSON may take six bytes for one character.
func writeFeishu(m *message) ([]byte, error) {
	const maxRequestBytes = 20_000
	body := feishuMessage{Type: "text"}
	if m.secret != "" {
		body.Timestamp = strconv.FormatInt(m.now.Unix(), 10)
		body.Signature = sign([]byte(body.Timestamp+"\n"+m.secret), "") // unlike DingTalk, it signs nothing with this key
	}
	for textBytes := usualTextBytes; ; textBytes = textBytes * 3 / 4 {
		body.Content.Text = plainText(withoutMentions(m.alert), textBytes)
		request, err := json.Marshal(body)
		if len(request) <= maxRequestBytes || textBytes == 0 {
			return request, err
		}
	}
}

// checkFeishuAnswer reads the body of a 200. Some of its successes have only the older StatusCode.
func checkFeishuAnswer(body []byte) error {
	var answer struct {
		Code       *int   `json:"code"`
		Message    string `json:"msg"`
		StatusCode *int
	}
	err := json.Unmarshal(body, &answer)
	code := cmp.Or(answer.Code, answer.StatusCode)
	switch {
	case err != nil || code == nil:
		return errOtherAnswer
	case *code != 0:
		return fmt.Errorf("it answered code %d: %s", *code, answer.Message)
	}
	return nil
}
