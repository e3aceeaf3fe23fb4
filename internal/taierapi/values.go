package taierapi

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"taierd/internal/job"
)

// number is a whole number, which scripts may put in quotes.
type number int64

func (n *number) UnmarshalJSON(text []byte) error {
	var parsed optional
	if err := parsed.UnmarshalJSON(text); err != nil {
		return err
	}
	*n = parsed.value
	return nil
}

// optional is a number for which 0 is not the same as none. "", as from a variable that is not set, is none.
type optional struct {
	value number
	given bool
}

func (o *optional) UnmarshalJSON(text []byte) error {
	unquoted := strings.Trim(string(text), `"`)
	if unquoted == "" || unquoted == "null" {
		return nil
	}
	value, err := strconv.ParseInt(unquoted, 10, 64)
	if err != nil {
		return fmt.Errorf("%.40s is not a whole number", text)
	}
	*o = optional{value: number(value), given: true}
	return nil
}

// jobID is the id that a job has in taierd, written as a string.
type jobID string

func (id *jobID) UnmarshalJSON(text []byte) error {
	*id = jobID(strings.Trim(string(text), `"`))
	return nil
}

// jobRef writes an id in the form by which ops and reader find a job.
func jobRef(id job.ID) string { return fmt.Sprint(id) }

// operator is the person behind a task or a backfill. Its id is always null, since taierd knows only names.
type operator struct {
	OperatorID   *number `json:"operatorId"`
	OperatorName string  `json:"operatorName"`
}

var errNoOperators = fail(badParameters, "operatorId is not supported, since taierd has no users' ids")

// formatTime writes a time in the cluster's zone, and nil as "".
func (c *call) formatTime(at *time.Time) string {
	if at == nil {
		return ""
	}
	return c.Store.Zone().In(*at).Format(time.DateTime)
}

// formatDuration writes a duration in Chinese, as Taier's execTime does. It leaves out the units that are zero.
func formatDuration(d time.Duration) string {
	d = max(d, 0)
	hours := int(d / time.Hour)
	minutes := int(d % time.Hour / time.Minute)
	seconds := int(d % time.Minute / time.Second)
	var text string
	if hours > 0 {
		text += fmt.Sprintf("%d小时", hours)
	}
	if minutes > 0 {
		text += fmt.Sprintf("%d分钟", minutes)
	}
	if seconds > 0 || text == "" {
		text += fmt.Sprintf("%d秒", seconds)
	}
	return text
}
