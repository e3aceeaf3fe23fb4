package apitypes

import (
	"time"

	"taierd/internal/job"
)

// EventID is a DataEvent's number.
type EventID int64

// DataEvent says that something outside has happened, such as the arrival of a day's data. Jobs may wait for one.
type DataEvent struct {
	ID     EventID           `json:"id"`
	Name   string            `json:"name"`
	Key    string            `json:"key"`
	Vars   map[string]string `json:"vars"`
	SentAt time.Time         `json:"sent_at" doc:"When it was last sent."`
	By     string            `json:"by"`
	Sends  int               `json:"sends" doc:"How often it has been sent."`
}

// EventRequest sends an event.
type EventRequest struct {
	Name string            `json:"name"`
	Key  string            `json:"key" doc:"Tells apart the events of one name, as a day does. At most 255 bytes."`
	Vars map[string]string `json:"vars,omitempty" doc:"Values for the variables of the jobs that wait for it."`
}

// SentEvent is an event, and what sending it did.
type SentEvent struct {
	DataEvent
	Woken    int          `json:"woken" doc:"How many jobs were waiting for it."`
	UsedBy   []job.Target `json:"used_by" doc:"The jobs that have started on it as it was sent before. Only a rerun gives them these values."`
	Warnings []string     `json:"warnings"`
}
