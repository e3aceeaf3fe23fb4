package cycle

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"time"
)

// A Timeline can be encoded with gob, since a job's dates are worked out in another process than the one that read it.

type encodedTimeline struct {
	Eras      []Era
	Fills     []PastFill
	Stretches []encodedStretch
}

type encodedStretch struct {
	From, To time.Time
	Schedule *Schedule
	Applied  time.Time
	Absent   bool
}

// GobEncode writes the whole timeline.
func (tl Timeline) GobEncode() ([]byte, error) {
	encoded := encodedTimeline{Eras: tl.eras, Fills: tl.fills}
	for _, s := range tl.stretches {
		next := encodedStretch{From: s.From, To: s.To, Schedule: s.schedule, Applied: s.applied, Absent: s.absent}
		encoded.Stretches = append(encoded.Stretches, next)
	}
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(encoded)
	return data.Bytes(), err
}

// GobDecode reads what GobEncode wrote.
func (tl *Timeline) GobDecode(data []byte) error {
	var encoded encodedTimeline
	err := gob.NewDecoder(bytes.NewReader(data)).Decode(&encoded)
	*tl = Timeline{eras: encoded.Eras, fills: encoded.Fills}
	for _, s := range encoded.Stretches {
		next := stretch{Span: Span{From: s.From, To: s.To}, schedule: s.Schedule, applied: s.Applied, absent: s.Absent}
		tl.stretches = append(tl.stretches, next)
	}
	return err
}

type encodedSchedule struct {
	Timing   Timing
	Calendar *Calendar
}

// GobEncode writes what the schedule was made from, in its stored form.
func (s *Schedule) GobEncode() ([]byte, error) {
	return json.Marshal(encodedSchedule{Timing: s.timing, Calendar: s.calendar})
}

// GobDecode reads what GobEncode wrote.
func (s *Schedule) GobDecode(data []byte) error {
	var encoded encodedSchedule
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	made := NewSchedule(encoded.Timing, encoded.Calendar)
	s.timing = made.timing
	s.calendar = made.calendar
	s.first = made.first
	s.last = made.last
	s.seconds = made.seconds
	return nil
}
