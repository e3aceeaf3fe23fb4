package alert

import (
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
	sendLimit = 15 * time.Second
	// hold is how long a channel is left to a node that may have died while sending.
	hold        = sendLimit + 5*time.Second
	longestRest = 30 * time.Second
	// A channel that people read gets a digest when more alerts than digestAfter wait, of up to digestSize.
	digestAfter, digestSize = 5, 25
)

// paces keep within Slack's limit of a message a second, and DingTalk's of 20 a minute.
var paces = map[Kind]time.Duration{Slack: time.Second, DingTalk: 3500 * time.Millisecond}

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
		loops.Go(func() { s.empty(ctx, name) })
	}
	loops.Wait()
}

func (s *Sender) empty(ctx context.Context, name string) {
	c, backoff := s.Channels[name], time.Duration(0)
	for wait := time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		waiting, _ := s.Store.ClaimOutbox(ctx, name, hold, digestSize) // the lease reports an outage
		if wait = tick; len(waiting) == 0 {
			continue
		}
		a := digest(waiting)
		if c.Type == Webhook || len(waiting) <= digestAfter {
			waiting, a = waiting[:1], waiting[0].Alert
		}
		cause := ""
		if err := s.send(ctx, c, a); err == nil {
			backoff = 0
		} else {
			if cause = err.Error(); backoff == 0 && ctx.Err() == nil {
				s.Log.Error("a channel did not take an alert, which is being retried", "channel", name, "error", cause)
			}
			backoff = min(max(2*backoff, time.Second), longestRest)
		}
		wait = max(backoff, paces[c.Type])
		// Also at shutdown, so that what was sent is not sent again. If this fails, it is.
		settling, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		_ = s.Store.SettleOutbox(settling, name, waiting, cause, wait)
		cancel()
	}
}

// send returns an error that holds no secret.
func (s *Sender) send(ctx context.Context, c Channel, a apitypes.Alert) error {
	ctx, cancel := context.WithTimeout(ctx, sendLimit)
	defer cancel()
	secrets, err := s.Secrets.Read(c.SecretNames())
	if err != nil {
		return err
	}
	address, err := c.parse(c.URL + secrets[c.URLSecret])
	switch {
	case err != nil:
	case c.Type == Email:
		err = c.mail(ctx, address, secrets[c.Secret], a)
	default:
		err = c.post(ctx, address, secrets[c.Secret], a)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("it gave no answer in %s", sendLimit)
	}
	return errors.New(words.Line(s.Secrets.Mask(err.Error())))
}

// SecretNames lists the secrets that a channel needs.
func (c Channel) SecretNames() []string {
	return slices.DeleteFunc([]string{c.URLSecret, c.Secret}, func(name string) bool { return name == "" })
}

// Test sends an alert to a channel at once, past the outbox.
func (s *Sender) Test(ctx context.Context, name string, by access.Actor) (apitypes.Alert, error) {
	c, known := s.Channels[task.Name(name)]
	if !known {
		return apitypes.Alert{}, refusal.NotFound(fmt.Sprintf("the node that answered has no channel %q in its setting channels%s", name, words.Suggest(name, slices.Values(s.Channels.Names()))))
	}
	a := apitypes.Alert{
		Key: "test-" + rand.Text(), Event: apitypes.TestEvent, At: time.Now().UTC(), Link: s.URL,
		Title: "A test of channel " + task.Name(name), Text: fmt.Sprintf("%s asked for it. Nothing is wrong.", by),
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
		Key: fmt.Sprintf("%s-and-%d", first.Key, len(deliveries)-1), Event: first.Event, At: first.At,
		Title: fmt.Sprintf("%d alerts, the first: %s", len(deliveries), first.Title), Text: text,
	}
}
