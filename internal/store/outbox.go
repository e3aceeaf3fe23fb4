package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Event is the kind of an alert.
type Event string

// The events.
const (
	JobFailed      Event = "failed"
	JobOverrun     Event = "overrun"
	Recovered      Event = "recovered"
	DeadlineAtRisk Event = "deadline_at_risk"
	DeadlineMissed Event = "deadline_missed"
	BuildPartial   Event = "build_partial"
	BuildOverdue   Event = "build_overdue"
	NoMaster       Event = "no_master"
	NodeLost       Event = "node_lost"
	DiskLow        Event = "disk_low"
	TestEvent      Event = "test"
)

// Alert is what a webhook is sent. Its JSON is also its stored form.
type Alert struct {
	Key           string     `json:"key"`
	Event         Event      `json:"event"`
	At            time.Time  `json:"at"`
	Title         string     `json:"title"`
	Text          string     `json:"text"`
	Link          string     `json:"link"`
	Job           *AlertJob  `json:"job,omitempty"`
	Owner         string     `json:"owner,omitempty"`
	Log           []string   `json:"log,omitempty"`
	Failures      int        `json:"failures,omitempty"`
	Blocked       int        `json:"blocked"`
	Deadlines     []Threat   `json:"deadlines,omitempty"`
	DeadlineCount int        `json:"deadline_count"`
	RestartBy     *time.Time `json:"restart_by,omitempty"`
}

// Outgoing is an alert and where it goes.
type Outgoing struct {
	Alert
	Topic    string // alerts of one topic keep their order
	Channels []string
}

// raise does nothing for a key that it has seen.
func raise(ctx context.Context, tx pgx.Tx, a Outgoing) error {
	_, err := tx.Exec(ctx, `
		WITH a AS (INSERT INTO schedule_alert (key, at, topic, body) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING id, topic)
		INSERT INTO schedule_outbox (alert_id, channel, topic) SELECT DISTINCT id, unnest($5::text[]), topic FROM a`,
		a.Key, a.At, a.Topic, asJSON(a.Alert), a.Channels)
	return err
}

// Topics returns those that have had an alert since a time.
func (s *Store) Topics(ctx context.Context, since time.Time) (topics map[string]bool, err error) {
	err = s.main.QueryRow(ctx, `SELECT COALESCE(json_object_agg(topic, true), '{}') FROM schedule_alert WHERE at > $1`, since).Scan(&topics)
	return topics, err
}

// Delivery is an alert in a channel's outbox.
type Delivery struct {
	ID    int64
	Alert Alert
}

// ClaimOutbox returns some of a channel's unsent alerts, unless the channel is resting or another
// node has it. It is then this one's for a time. An alert that keeps failing holds up only its own topic.
func (s *Store) ClaimOutbox(ctx context.Context, channel string, hold time.Duration, limit int) ([]Delivery, error) {
	return writeAndCollect(ctx, s, pgx.RowToStructByPos[Delivery], `
		WITH held AS (
			INSERT INTO schedule_channel AS c SELECT $1, clock_timestamp() + $2::interval
			WHERE EXISTS (SELECT FROM schedule_outbox WHERE channel = $1 AND sent_at IS NULL)
			  AND NOT EXISTS (SELECT FROM schedule_channel WHERE name = $1 AND free_at > clock_timestamp())
			ON CONFLICT (name) DO UPDATE SET free_at = excluded.free_at WHERE c.free_at <= clock_timestamp() RETURNING 1)
		SELECT alert_id, (SELECT body FROM schedule_alert WHERE id = alert_id) FROM schedule_outbox o
		WHERE EXISTS (SELECT FROM held) AND channel = $1 AND sent_at IS NULL
		  AND NOT EXISTS (SELECT FROM schedule_outbox WHERE channel = $1 AND sent_at IS NULL AND topic = o.topic AND alert_id < o.alert_id)
		ORDER BY tries, alert_id LIMIT $3`, channel, hold, limit)
}

// SettleOutbox records a try, which failed if it has a cause, and lets the channel rest.
func (s *Store) SettleOutbox(ctx context.Context, channel string, tried []Delivery, cause string, rest time.Duration) error {
	return s.exec(ctx, `
		WITH rested AS (UPDATE schedule_channel SET free_at = clock_timestamp() + $4::interval WHERE name = $1)
		UPDATE schedule_outbox SET tries = tries + 1, error = NULLIF($3, ''), sent_at = CASE WHEN $3 = '' THEN schedule_now() END
		WHERE channel = $1 AND alert_id = ANY($2) AND sent_at IS NULL`, channel, column(tried, func(d Delivery) int64 { return d.ID }), cause, rest)
}

// Backlog is the alerts that a channel has not taken.
type Backlog struct {
	Channel string  `json:"channel"`
	Unsent  int     `json:"unsent"`
	Age     float64 `json:"age_seconds" doc:"Of the oldest."`
	Error   *string `json:"error" doc:"Of a try. Null if no node has tried, as when none has the channel."`
}

const selectBacklogs = `SELECT channel, count(*), date_part('epoch', clock_timestamp() - min(written_at)), max(error) FROM schedule_outbox WHERE sent_at IS NULL GROUP BY channel ORDER BY channel`
