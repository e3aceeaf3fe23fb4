package alert

import "time"

// service is what a kind of channel needs, and what it allows.
type service struct {
	// write returns the body of a request, and may sign the message's address or header. Email has none.
	write func(*message) ([]byte, error)
	// check, if there is one, finds a refusal in the body of an answer.
	check func(body []byte) error
	// path is a part of the service's own URLs, by which a webhook that leads there is known.
	path        string
	minInterval time.Duration // between two messages
	// textBytes is how much text a message has room for. It is 0 where a program reads them, which gets no digests.
	textBytes int
}

// usualTextBytes is within DingTalk's limit of 20,000 bytes, and as much as anyone reads.
const usualTextBytes = 15_000

// The limits are Slack's of a message a second, DingTalk's and WeCom's of 20 a minute, Feishu's of 100 a minute, and
// PagerDuty's of 120 a minute.
var services = map[Kind]service{
	Webhook: {write: writeWebhook},
	Email:   {textBytes: usualTextBytes},
	Slack:   {write: writeSlack, minInterval: time.Second, textBytes: usualTextBytes},
	DingTalk: {
		write: writeDingTalk, check: checkRobotAnswer, path: "/robot/send",
		minInterval: 3500 * time.Millisecond, textBytes: usualTextBytes,
	},
	WeCom: {
		write: writeWeCom, check: checkRobotAnswer, path: "/cgi-bin/webhook/send",
		minInterval: 3500 * time.Millisecond, textBytes: weComTextBytes,
	},
	Feishu: {
		write: writeFeishu, check: checkFeishuAnswer, path: "/open-apis/bot/",
		minInterval: 700 * time.Millisecond, textBytes: usualTextBytes,
	},
	PagerDuty: {write: writePagerDuty, check: checkPagerDutyAnswer, path: "/v2/enqueue", minInterval: 500 * time.Millisecond},
}
