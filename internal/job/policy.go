package job

import "taierd/internal/words"

// Catchup says which of a task's missed scheduled times run.
type Catchup string

// The ways to catch up.
const (
	CatchupAll    Catchup = "all"
	CatchupLatest Catchup = "latest"
	CatchupNone   Catchup = "none"
)

// UnmarshalText reads a catch-up in any letter case.
func (c *Catchup) UnmarshalText(text []byte) error {
	return words.OneOf(c, text, CatchupAll, CatchupLatest, CatchupNone)
}

// Overlap says what a job does while another job of its task runs.
type Overlap string

// The ways to overlap.
const (
	OverlapAllow Overlap = "allow"
	OverlapWait  Overlap = "wait"
	OverlapSkip  Overlap = "skip"
)

// UnmarshalText reads an overlap in any letter case.
func (o *Overlap) UnmarshalText(text []byte) error {
	return words.OneOf(o, text, OverlapAllow, OverlapWait, OverlapSkip)
}

// OnLost says what a job does when its node died under it.
type OnLost string

// The answers to a loss.
const (
	OnLostRetry OnLost = "retry"
	OnLostFail  OnLost = "fail"
)

// UnmarshalText reads an answer in any letter case.
func (o *OnLost) UnmarshalText(text []byte) error {
	return words.OneOf(o, text, OnLostRetry, OnLostFail)
}
