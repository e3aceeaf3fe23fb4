package alert

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"taierd/internal/apitypes"
	"taierd/internal/retryafter"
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

// message is an alert on its way into a request.
type message struct {
	alert   apitypes.Alert
	secret  string
	now     time.Time
	address *url.URL
	header  http.Header
}

// request writes and signs an alert as the channel's service wants it.
func (c Channel) request(ctx context.Context, address *url.URL, secret string, a apitypes.Alert, now time.Time) (*http.Request, error) {
	header := http.Header{"Content-Type": {"application/json; charset=utf-8"}, "User-Agent": {"taierd"}}
	body, err := services[c.Type].write(&message{alert: a, secret: secret, now: now, address: address, header: header})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	return request, nil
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
	if refusal := c.refusalIn(address, response.StatusCode, answer); refusal != nil {
		return retryafter.Wrap(refusal, response.Header)
	}
	return nil
}

func (c Channel) refusalIn(address *url.URL, status int, answer []byte) error {
	var inBody error
	if check := services[c.Type].check; check != nil {
		inBody = check(answer)
	}
	if c.Type == Webhook {
		inBody = refusalOfAnotherService(address, answer)
	}
	switch {
	case status/100 == 2, inBody != nil && !errors.Is(inBody, errOtherAnswer):
		return inBody
	case c.Type == Slack && slackErrorCode.Match(answer):
		return fmt.Errorf("it answered %d: %s", status, answer)
	}
	return fmt.Errorf("it answered %d %s", status, http.StatusText(status))
}

// refusalOfAnotherService keeps a webhook that leads to a chat's robot from losing every alert as sent.
func refusalOfAnotherService(address *url.URL, answer []byte) error {
	for kind, other := range services {
		if other.path == "" || !strings.Contains(address.Path, other.path) {
			continue
		}
		if refusal := other.check(answer); refusal != nil && !errors.Is(refusal, errOtherAnswer) {
			return fmt.Errorf("%w; give the channel type: %s", refusal, kind)
		}
	}
	return nil
}
