package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"taierd/internal/apitypes"
)

// Outgoing is an alert and where it goes.
type Outgoing struct {
	apitypes.Alert
	Topic    string // alerts of one topic keep their order
	Channels []string
	// Outline, if it is set, goes in place of the alert to those of its channels that are OtherTeams'.
	Outline    *apitypes.Alert
	OtherTeams []string
}

// Raise raises an alert that changes nothing else.
func (s *Store) Raise(ctx context.Context, a Outgoing) error {
	return s.withWatchLock(ctx, func(tx watchTx) error { return tx.raise(ctx, a) })
}

// raise does nothing for a key that it has seen.
func (tx watchTx) raise(ctx context.Context, a Outgoing) error {
	if a.Outline == nil {
		return tx.addToOutbox(ctx, a)
	}
	outline := Outgoing{Alert: *a.Outline, Topic: a.Topic, Channels: a.OtherTeams}
	outline.Incident = a.Incident
	a.Channels = slices.DeleteFunc(slices.Clone(a.Channels), func(channel string) bool { return slices.Contains(a.OtherTeams, channel) })
	if err := tx.addToOutbox(ctx, a); err != nil {
		return err
	}
	return tx.addToOutbox(ctx, outline)
}

func (tx watchTx) addToOutbox(ctx context.Context, a Outgoing) error {
	return tx.exec(ctx, "raising an alert", `
		WITH raised AS (
			INSERT INTO schedule_alert (key, at, topic, body) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING id, topic
		)
		INSERT INTO schedule_outbox (alert_id, channel, topic) SELECT DISTINCT id, unnest($5::text[]), topic FROM raised`,
		a.Key, a.At, a.Topic, asJSON(a.Alert), a.Channels)
}

// TopicsSince returns those that have had an alert since a time. A recovery does not count.
func (r Reader) TopicsSince(ctx context.Context, since time.Time) (topics map[string]bool, _ error) {
	err := r.db.QueryRow(ctx, `
		SELECT COALESCE(json_object_agg(topic, true), '{}') FROM schedule_alert WHERE at > $1 AND body ->> 'event' <> 'recovered'`,
		since).Scan(&topics)
	return topics, wrap("reading recent alerts", err)
}

// Delivery is an alert in a channel's outbox.
type Delivery struct {
	ID      int64
	Alert   apitypes.Alert
	Tries   int
	Reached []string // the recipients of a mail who have it already
}

// ClaimOutbox returns some of a channel's unsent alerts, unless the channel is resting or another
// node has it. It is then this one's for a time. An alert that keeps failing holds up only its own topic,
// and a mail that some recipients have holds up nothing.
func (s *Store) ClaimOutbox(ctx context.Context, channel string, hold time.Duration, limit int) ([]Delivery, error) {
	const query = `
		WITH held AS (
			INSERT INTO schedule_channel AS c (name, free_at) SELECT @channel, clock_timestamp() + @hold::interval
			WHERE EXISTS (
				SELECT FROM schedule_outbox WHERE channel = @channel AND sent_at IS NULL AND (retry_at > clock_timestamp()) IS NOT TRUE)
			  AND NOT EXISTS (SELECT FROM schedule_channel WHERE name = @channel AND free_at > clock_timestamp())
			ON CONFLICT (name) DO UPDATE SET free_at = excluded.free_at WHERE c.free_at <= clock_timestamp()
			RETURNING 1
		)
		SELECT alert_id, (SELECT body FROM schedule_alert WHERE id = alert_id), tries, reached FROM schedule_outbox o
		WHERE EXISTS (SELECT FROM held) AND channel = @channel AND sent_at IS NULL AND (retry_at > clock_timestamp()) IS NOT TRUE
		  AND (reached <> '{}' OR NOT EXISTS (
			SELECT FROM schedule_outbox
			WHERE channel = @channel AND sent_at IS NULL AND topic = o.topic AND alert_id < o.alert_id AND reached = '{}'))
		ORDER BY tries, alert_id LIMIT @most`
	return writeAndCollect(ctx, s, pgx.RowToStructByPos[Delivery], query, args{"channel": channel, "hold": hold, "most": limit})
}

// SendResult is the end of one try at sending.
type SendResult struct {
	Cause        string        // empty if it succeeded
	ChannelPause time.Duration // before anything more is sent to the channel
	// Reached is set if only some recipients of a mail have it. The others are tried again after RetryPause.
	Reached    []string
	RetryPause time.Duration
}

// SettleOutbox records a try, and lets the channel rest.
func (s *Store) SettleOutbox(ctx context.Context, channel string, tried []Delivery, result SendResult) error {
	return s.Write(ctx, func(tx Tx) error {
		return tx.exec(ctx, "recording a try at sending", `
			WITH rested AS (UPDATE schedule_channel SET free_at = clock_timestamp() + @rest::interval WHERE name = @channel)
			UPDATE schedule_outbox
			SET tries = tries + 1, error = NULLIF(@cause, ''), sent_at = CASE WHEN @cause = '' THEN schedule_now() END,
			    reached = COALESCE(@reached::text[], reached),
			    retry_at = CASE WHEN @reached::text[] IS NOT NULL THEN clock_timestamp() + @retry_pause::interval END
			WHERE channel = @channel AND alert_id = ANY(@alerts) AND sent_at IS NULL`,
			args{
				"channel": channel, "alerts": column(tried, func(d Delivery) int64 { return d.ID }),
				"cause": result.Cause, "rest": result.ChannelPause, "reached": result.Reached, "retry_pause": result.RetryPause,
			})
	})
}
