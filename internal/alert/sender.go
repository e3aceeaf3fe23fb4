package alert

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"taierd/internal/access"
	"taierd/internal/apitypes"
	"taierd/internal/refusal"
	"taierd/internal/secret"
	"taierd/internal/store"
	"taierd/internal/task"
	"taierd/internal/words"
)

const (
	sendTimeout = 15 * time.Second
	// claimDuration is how long a channel is left to a node that may have died while sending.
	claimDuration = sendTimeout + 5*time.Second
	maxBackoff    = 30 * time.Second
	// A channel that people read gets a digest when more alerts than digestAfter wait, of up to digestSize.
	digestAfter = 5
	digestSize  = 25
)

// minIntervals keep within Slack's limit of a message a second, and DingTalk's of 20 a minute.
var minIntervals = map[Kind]time.Duration{Slack: time.Second, DingTalk: 3500 * time.Millisecond}

// Sender empties the outbox of each channel that this node has.
type Sender struct {
	Store    *store.Store
	Channels Channels
	Secrets  *secret.Vault
	URL      string // of the console
	Log      *slog.Logger
}

// Run sends until ctx ends. Each channel has its own loop, so a slow one delays no other.
func (s *Sender) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for name := range s.Channels {
		loops.Go(func() { s.runChannel(ctx, name) })
	}
	loops.Wait()
}

// runChannel sends the alerts of one channel until ctx ends.
func (s *Sender) runChannel(ctx context.Context, name string) {
	channel := s.Channels[name]
	var wait, backoff time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		waiting, _ := s.Store.ClaimOutbox(ctx, name, claimDuration, digestSize) // the lease reports an outage
		if len(waiting) == 0 {
			wait = tick
			continue
		}
		message, covered := channel.nextMessage(waiting)
		cause := ""
		if err := s.send(ctx, channel, message); err != nil {
			cause = err.Error()
			if backoff == 0 && ctx.Err() == nil {
				s.Log.Error("a channel did not take an alert, which is being retried", "channel", name, "error", cause)
			}
			backoff = min(max(2*backoff, time.Second), maxBackoff)
		} else {
			backoff = 0
		}
		wait = max(backoff, minIntervals[channel.Type])
		// The result is recorded even at shutdown, so that what was sent is not sent again. If recording fails, it is.
		recordCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		_ = s.Store.SettleOutbox(recordCtx, name, covered, cause, wait)
		cancel()
	}
}

// nextMessage returns the first waiting alert, or a digest of them all, and the deliveries that this covers.
func (c Channel) nextMessage(waiting []store.Delivery) (apitypes.Alert, []store.Delivery) {
	if c.Type == Webhook || len(waiting) <= digestAfter {
		return waiting[0].Alert, waiting[:1]
	}
	return digest(waiting), waiting
}

// send sends one alert. Its error holds no secret.
func (s *Sender) send(ctx context.Context, c Channel, a apitypes.Alert) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	secrets, err := s.Secrets.Read(c.SecretNames())
	if err != nil {
		return err
	}
	err = c.deliver(ctx, secrets, a)
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it gave no answer in %s", sendTimeout)
	}
	masked := s.Secrets.Mask(err.Error())
	return errors.New(words.Line(masked))
}

func (c Channel) deliver(ctx context.Context, secrets map[string]string, a apitypes.Alert) error {
	address, err := c.parseURL(cmp.Or(c.URL, secrets[c.URLSecret]))
	if err != nil {
		return err
	}
	if c.Type == Email {
		return c.mail(ctx, address, secrets[c.Secret], a)
	}
	return c.post(ctx, address, secrets[c.Secret], a)
}

// Test sends an alert to a channel at once, past the outbox.
func (s *Sender) Test(ctx context.Context, name string, by access.Actor) (apitypes.Alert, error) {
	c, known := s.Channels[task.Name(name)]
	if !known {
		suggestion := words.Suggest(name, slices.Values(s.Channels.Names()))
		message := fmt.Sprintf("the node that answered has no channel %q in its setting channels%s", name, suggestion)
		return apitypes.Alert{}, refusal.NotFound(message)
	}
	a := apitypes.Alert{
		Key:   "test-" + rand.Text(),
		Event: apitypes.TestEvent,
		At:    time.Now().UTC(),
		Link:  s.URL,
		Title: "A test of channel " + task.Name(name),
		Text:  fmt.Sprintf("%s asked for it. Nothing is wrong.", by),
	}
	if err := s.send(ctx, c, a); err != nil {
		return a, refusal.Conflict(fmt.Sprintf("channel %s did not take the alert: %v", name, err))
	}
	return a, nil
}

// digest makes one message of many, for channels that people read.
func digest(deliveries []store.Delivery) apitypes.Alert {
	first := deliveries[0].Alert
	text := first.Text + "\n" + first.Link + "\n\nThe others:"
	for _, other := range deliveries[1:] {
		text += fmt.Sprintf("\n%s %s", other.Alert.Title, other.Alert.Link)
	}
	return apitypes.Alert{
		Key:   fmt.Sprintf("%s-and-%d", first.Key, len(deliveries)-1),
		Event: first.Event,
		At:    first.At,
		Title: fmt.Sprintf("%d alerts, the first: %s", len(deliveries), first.Title),
		Text:  text,
	}
}
