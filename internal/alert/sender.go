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
	"taierd/internal/retryafter"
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
	// maxPartlySentPause is the longest between two tries at the recipients that a mail server has put off.
	maxPartlySentPause = 5 * time.Minute
)

// Sender empties the outbox of each channel that this node has.
type Sender struct {
	Store *store.Store
	// Channels returns them as the settings were last read.
	Channels func() Channels
	Secrets  *secret.Vault
	URL      string // of the console
	Log      *slog.Logger
}

// Run sends until ctx ends. Each channel has its own loop, so a slow one delays no other.
func (s *Sender) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	started := map[string]bool{}
	for {
		for name := range s.Channels() { // a reload may add some
			if !started[name] {
				started[name] = true
				loops.Go(func() { s.runChannel(ctx, name) })
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(tick):
		}
	}
}

// runChannel sends the alerts of one channel, whenever the node has that, until ctx ends.
func (s *Sender) runChannel(ctx context.Context, name string) {
	var wait, backoff time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		var waiting []store.Delivery
		channel, known := s.Channels()[name]
		if known {
			waiting, _ = s.Store.ClaimOutbox(ctx, name, claimDuration, digestSize) // the lease reports an outage
		}
		if len(waiting) == 0 {
			wait = tick
			continue
		}
		message, covered := channel.nextMessage(waiting)
		try := s.send(ctx, channel, message, covered[0].Reached)
		isFirstTrouble := backoff == 0 && len(covered[0].Reached) == 0
		if try.Cause != "" && isFirstTrouble && ctx.Err() == nil {
			s.Log.Error("a channel did not take an alert, which is being retried", "channel", name, "error", try.Cause)
		}
		backoff = min(max(2*backoff, time.Second), maxBackoff)
		if try.Cause == "" || try.Reached != nil { // the channel works, if not for everyone
			backoff = 0
		}
		wait = max(backoff, try.ChannelPause, services[channel.Type].minInterval)
		try.ChannelPause = wait
		try.RetryPause = min(time.Second<<min(covered[0].Tries, 10), maxPartlySentPause)
		// The result is recorded even at shutdown, so that what was sent is not sent again. If recording fails, it is.
		recordCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		_ = s.Store.SettleOutbox(recordCtx, name, covered, try)
		cancel()
	}
}

// send sends one alert, but not to the recipients that it has reached before. A failure's cause holds no secret.
func (s *Sender) send(ctx context.Context, c Channel, a apitypes.Alert, reached []string) store.SendResult {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	secrets, err := s.Secrets.Read(c.SecretNames())
	if err != nil {
		return store.SendResult{Cause: err.Error()}
	}
	err = c.deliver(ctx, secrets, a, reached)
	if err == nil {
		return store.SendResult{}
	}
	partly, _ := errors.AsType[partlySent](err)
	result := store.SendResult{Cause: words.Line(s.Secrets.Mask(err.Error())), Reached: partly.reached, ChannelPause: retryafter.Wait(err)}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		result.Cause = fmt.Sprintf("it gave no answer in %s", sendTimeout)
	}
	return result
}

func (c Channel) deliver(ctx context.Context, secrets map[string]string, a apitypes.Alert, reached []string) error {
	address, err := c.parseURL(cmp.Or(c.URL, secrets[c.URLSecret]))
	if err != nil {
		return err
	}
	if c.Type == Email {
		return c.mail(ctx, address, secrets[c.Secret], a, reached)
	}
	return c.post(ctx, address, secrets[c.Secret], a)
}

// Test sends an alert to a channel at once, past the outbox.
func (s *Sender) Test(ctx context.Context, name string, by access.Caller) (apitypes.Alert, error) {
	channels := s.Channels()
	c, known := channels[task.Name(name)]
	if !known {
		offered := by.Offered(&task.Node{Channels: channels.Names()})
		suggestion := words.Suggest(name, slices.Values(offered.Channels))
		message := fmt.Sprintf("the node that answered has no channel %q in its setting channels%s", name, suggestion)
		return apitypes.Alert{}, refusal.NotFound(message)
	}
	a := apitypes.Alert{
		Key:   "test-" + rand.Text(),
		Event: apitypes.TestEvent,
		At:    time.Now().UTC(),
		Link:  s.URL,
		Title: "A test of channel " + task.Name(name),
		Text:  fmt.Sprintf("%s asked for it. Nothing is wrong.", by.Actor),
	}
	if try := s.send(ctx, c, a, nil); try.Cause != "" {
		return a, refusal.Conflict(fmt.Sprintf("channel %s did not take the alert: %s", name, try.Cause))
	}
	return a, nil
}
