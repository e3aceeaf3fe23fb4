package job

import (
	"slices"

	"taierd/internal/words"
)

// Rule says what a child needs of its parents. Airflow calls it a trigger rule.
type Rule string

// The rules.
const (
	RuleSuccess Rule = "success"
	RuleEnded   Rule = "ended"
	// RuleNotFailed is for the join after a branch.
	RuleNotFailed Rule = "not_failed"
	// RuleFailed is for clean-up.
	RuleFailed Rule = "failed"
)

// Rules lists them all, in the order of the SQL type edge_rule.
var Rules = []Rule{RuleSuccess, RuleEnded, RuleNotFailed, RuleFailed}

// UnmarshalText reads a rule in any letter case.
func (r *Rule) UnmarshalText(text []byte) error { return words.OneOf(r, text, Rules...) }

// Effect is what one parent means for its child.
type Effect string

// The effects.
const (
	// Holds makes the child wait.
	Holds Effect = "holds"
	// Blocks makes the child upstream_failed.
	Blocks Effect = "blocks"
	// Skips makes the child skipped, unless another parent of the same dependency passes.
	// A child's dependencies with RuleFailed count as one.
	Skips Effect = "skips"
	// Passes lets the child run.
	Passes Effect = "passes"
)

// Effect says what a parent with some status means for its child. This is the one home of "which parent blocks".
// Queries that walk the graph use its copy schedule_parent_effect, which a test in the store compares with it.
func (r Rule) Effect(parent Status) Effect {
	switch {
	case !parent.Final():
		return Holds
	case r == RuleEnded:
		return Passes
	case r == RuleFailed && parent.Broken() && parent != Frozen:
		return Passes
	case r == RuleFailed:
		return Skips
	case parent.Broken():
		return Blocks
	case parent == Skipped && r != RuleNotFailed:
		return Skips
	}
	return Passes
}

// CanBeInherited reports whether a child may owe its final status to a parent under this rule.
func (r Rule) CanBeInherited() bool {
	return slices.ContainsFunc(Finals, func(parent Status) bool { return r.Effect(parent) != Passes })
}

// LookedPast reports whether a task that depends on its own previous job passes over a job with this status,
// and waits for the one before it.
func (s Status) LookedPast() bool { return s == Skipped || s == Frozen }
