package taierapi

import (
	"cmp"
	"context"
	"slices"

	"taierd/internal/apitypes"
)

const (
	towardsChildren = 2 // the directType that asks for children; any other asks for parents
	defaultLevels   = 6
	maxTreeNodes    = 5000
)

type treeRequest = struct {
	oneJob
	Level, DirectType number
}

type jobTree struct {
	DirectType number    `json:"directType"`
	RootNode   *treeNode `json:"rootNode"`
}

// treeNode has a list, which may be empty, in the direction that was asked for, and null in the other.
type treeNode struct {
	jobSummary
	ChildNode  []*treeNode `json:"childNode"`
	ParentNode []*treeNode `json:"parentNode"`

	job apitypes.Job
}

func (c *call) newTreeNode(j apitypes.Job) *treeNode {
	return &treeNode{jobSummary: c.newJobSummary(j), job: j}
}

// displayOffSpring returns a tree, so a job that is reached twice appears twice.
func (c *call) displayOffSpring(ctx context.Context, in treeRequest) (jobTree, error) {
	j, err := c.reader.FindJob(ctx, string(in.JobID))
	if err != nil {
		return jobTree{}, err
	}
	if err := c.loadCatalog(ctx); err != nil {
		return jobTree{}, err
	}
	j, err = c.withShownStatus(ctx, j)
	if err != nil {
		return jobTree{}, err
	}
	levels := in.Level
	if levels <= 0 {
		levels = defaultLevels
	}
	root := c.newTreeNode(j)
	if err := c.growTree(ctx, root, levels, in.DirectType == towardsChildren); err != nil {
		return jobTree{}, err
	}
	return jobTree{DirectType: in.DirectType, RootNode: root}, nil
}

// growTree adds the root's children or parents, then theirs, and so on for some levels.
func (c *call) growTree(ctx context.Context, root *treeNode, levels number, downstream bool) error {
	size := 1
	current := []*treeNode{root}
	for depth := number(0); len(current) > 0; depth++ {
		var next []*treeNode
		for _, node := range current {
			related := []*treeNode{}
			if depth < levels {
				jobs, err := c.relatedJobs(ctx, node.job, downstream)
				if err != nil {
					return err
				}
				for _, j := range jobs {
					related = append(related, c.newTreeNode(j))
				}
			}
			size += len(related)
			if size > maxTreeNodes {
				return fail(badParameters, "that tree has over 5,000 jobs, which is the limit; ask for fewer levels")
			}
			if downstream {
				node.ChildNode = related
			} else {
				node.ParentNode = related
			}
			next = append(next, related...)
		}
		current = next
	}
	return nil
}

// relatedJobs returns a job's children or parents, by id. It leaves out a task's dependency on itself.
func (c *call) relatedJobs(ctx context.Context, j apitypes.Job, downstream bool) ([]apitypes.Job, error) {
	ownTask := c.catalog.named(j.Task)
	if !downstream { // a workflow's parents are its start task's
		start, err := c.jobOfTask(ctx, j, ownTask.start)
		if err != nil {
			return nil, err
		}
		j = start
	}
	parents, children, err := c.reader.Relatives(ctx, jobRef(j.ID))
	if err != nil {
		return nil, err
	}
	relatives := parents
	if downstream {
		relatives = children
	}
	var jobs []apitypes.Job
	for _, relative := range relatives {
		task := c.catalog.named(relative.Task).seenFrom(ownTask)
		if relative.ID == 0 || task == ownTask || task == ownTask.workflow {
			continue
		}
		shown := apitypes.Job{ID: relative.ID, Task: relative.Task, Status: relative.Status, ScheduledAt: relative.ScheduledAt}
		if c.catalog.isWorkflow(task.ID) {
			found, err := c.reader.FindJob(ctx, jobRef(relative.ID))
			if err != nil {
				return nil, err
			}
			shown, err = c.jobOfTask(ctx, found, task)
			if err != nil {
				return nil, err
			}
		}
		jobs = append(jobs, shown)
	}
	slices.SortFunc(jobs, func(a, b apitypes.Job) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(jobs, func(a, b apitypes.Job) bool { return a.ID == b.ID }), nil
}

// seenFrom returns the task that stands for t among the relatives of another. A workflow
// stands for its parts to those outside it, and for its start task to all.
func (t *taierTask) seenFrom(other *taierTask) *taierTask {
	if t.workflow != nil && (t.workflow != other.workflow || t == t.workflow.start) {
		return t.workflow
	}
	return t
}
