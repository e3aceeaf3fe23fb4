package taierapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"taierd/internal/apitypes"
)

type node struct {
	jobHead
	ChildNode  []*node `json:"childNode"`
	ParentNode []*node `json:"parentNode"`

	job apitypes.Job
}

type offspring struct {
	DirectType number `json:"directType"`
	RootNode   *node  `json:"rootNode"`
}

const downwards, mostNodes = 2, 5000

// displayOffSpring draws a tree, so a job that is reached twice stands twice. A task's edge to itself is left out.
func (c *call) displayOffSpring(ctx context.Context, in struct {
	oneJob
	Level, DirectType number
}) (offspring, error) {
	root, err := c.reader.FindJob(ctx, string(in.JobID))
	if err = cmp.Or(err, c.loadTasks(ctx)); err != nil {
		return offspring{}, err
	}
	if root, err = c.rolledUp(ctx, root); err != nil {
		return offspring{}, err
	}
	tree := offspring{in.DirectType, &node{jobHead: c.head(root), job: root}}
	level, size := []*node{tree.RootNode}, 1
	for left := cmp.Or(max(in.Level, 0), 6); len(level) > 0; left-- {
		var next []*node
		for _, n := range level {
			related := []*node{}
			if left > 0 {
				if related, err = c.related(ctx, n.job, in.DirectType == downwards); err != nil {
					return tree, err
				} else if size += len(related); size > mostNodes {
					return tree, fail(badParameters, "that tree has over 5,000 jobs, which is the limit; ask for fewer levels")
				}
			}
			if next = append(next, related...); in.DirectType == downwards {
				n.ChildNode = related
			} else {
				n.ParentNode = related
			}
		}
		level = next
	}
	return tree, nil
}

// related shows a workflow as one job to those outside it.
func (c *call) related(ctx context.Context, to apitypes.Job, down bool) (_ []*node, err error) {
	self, from := c.task(to.Task), to
	if !down { // a workflow's parents are its start's
		if from, err = c.instead(ctx, to, self.gate); err != nil {
			return nil, err
		}
	}
	relatives, children, err := c.reader.Relatives(ctx, fmt.Sprint(from.ID))
	if down {
		relatives = children
	}
	nodes := []*node{}
	for _, r := range relatives {
		j, e := apitypes.Job{ID: r.ID, Task: r.Task, Status: r.Status, ScheduledAt: r.ScheduledAt}, c.task(r.Task)
		if e.within != nil && (e.within != self.within || e == e.within.gate) {
			e = e.within
		}
		if r.ID == 0 || e == self || e == self.within {
			continue
		} else if c.parts[e.ID] != nil {
			if j, err = c.reader.FindJob(ctx, fmt.Sprint(r.ID)); err == nil {
				j, err = c.instead(ctx, j, e)
			}
			if err != nil {
				return nil, err
			}
		}
		nodes = append(nodes, &node{jobHead: c.head(j), job: j})
	}
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.job.ID, b.job.ID) })
	return slices.CompactFunc(nodes, func(a, b *node) bool { return a.job.ID == b.job.ID }), err
}
