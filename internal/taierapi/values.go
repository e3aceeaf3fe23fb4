package taierapi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"taierd/internal/job"
)

// number is a whole number, which scripts may put in quotes.
type number int64

func (n *number) UnmarshalJSON(text []byte) error {
	var o optional
	err := o.UnmarshalJSON(text)
	*n = o.value
	return err
}

// optional is a number for which 0 is not the same as none. "", as from a variable that is not set, is none.
type optional struct {
	value number
	given bool
}

func (o *optional) UnmarshalJSON(text []byte) error {
	if bare := strings.Trim(string(text), `"`); bare != "" && bare != "null" {
		value, err := strconv.ParseInt(bare, 10, 64)
		if *o = (optional{number(value), true}); err != nil {
			return fmt.Errorf("%.40s is not a whole number", text)
		}
	}
	return nil
}

// jobID is ours, written as a string.
type jobID string

func (id *jobID) UnmarshalJSON(text []byte) error {
	*id = jobID(strings.Trim(string(text), `"`))
	return nil
}

// fits reports whether a list of a filter, which may be empty for any, holds a value.
func fits(list []number, value number) bool { return len(list) == 0 || slices.Contains(list, value) }

type paging struct{ CurrentPage, PageSize number }

type page[Data any] struct {
	CurrentPage int  `json:"currentPage"`
	PageSize    int  `json:"pageSize"`
	TotalCount  int  `json:"totalCount"`
	TotalPage   int  `json:"totalPage"`
	Data        Data `json:"data"`
}

// turn returns an empty page, and the span of all items that belongs on it.
func turn[Data any](p paging, total int) (_ page[Data], from, to int) {
	current, size := int(min(max(p.CurrentPage, 1), 1e9)), 10
	if p.PageSize > 0 {
		size = int(min(p.PageSize, 10_000))
	}
	return page[Data]{CurrentPage: current, PageSize: size, TotalCount: total, TotalPage: (total + size - 1) / size}, min((current-1)*size, total), min(current*size, total)
}

// statusGroup is one key of Taier's statistics. A filter for any of its codes finds all of it.
type statusGroup struct {
	key    string
	theirs []number
	ours   []job.Status // each is written as the code in its place
}

var statusGroups = []statusGroup{
	{"UNSUBMIT", []number{0}, []job.Status{job.Waiting}},
	{"SUBMITTING", []number{10}, nil},
	{"WAITENGINE", []number{16, 11, 1, 2, 14, 17, 19, 23, 25}, []job.Status{job.Queued, job.Retrying}},
	{"RUNNING", []number{4, notFound}, []job.Status{job.Running}},
	{"FINISHED", []number{5, manualSuccess}, []job.Status{job.Succeeded}},
	{"FAILED", []number{8}, []job.Status{job.Failed}},
	{"SUBMITFAILD", []number{9}, nil},
	{"PARENTFAILED", []number{21}, []job.Status{job.UpstreamFailed}},
	{"CANCELED", []number{7, 26, 13}, []job.Status{job.Killed, job.Skipped}},
	{"FROZEN", []number{18}, []job.Status{job.Frozen}},
}

const manualSuccess, notFound = 12, 15

func statusCode(status job.Status, marked bool) number {
	if marked {
		return manualSuccess
	}
	for _, g := range statusGroups {
		if i := slices.Index(g.ours, status); i >= 0 {
			return g.theirs[i]
		}
	}
	return notFound
}

// statusesOf returns nil for no codes, which means any.
func statusesOf(codes []number) []job.Status {
	if len(codes) == 0 {
		return nil
	}
	statuses := []job.Status{}
	for _, g := range statusGroups {
		if slices.ContainsFunc(g.theirs, func(code number) bool { return slices.Contains(codes, code) }) {
			statuses = append(statuses, g.ours...)
		}
	}
	return statuses
}

func (c *call) stamp(at *time.Time) string {
	if at == nil {
		return ""
	}
	return c.Store.Zone().In(*at).Format(time.DateTime)
}

// spell writes a duration in Chinese, as Taier's execTime does.
func spell(d time.Duration) string {
	var text string
	for _, part := range []struct {
		count time.Duration
		unit  string
	}{{d / time.Hour, "小时"}, {d % time.Hour / time.Minute, "分钟"}, {d % time.Minute / time.Second, "秒"}} {
		if part.count > 0 || text == "" && part.unit == "秒" {
			text += fmt.Sprint(max(int(part.count), 0), part.unit)
		}
	}
	return text
}
