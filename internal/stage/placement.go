package stage

import (
	"maps"
	"slices"
	"time"

	"taierd/internal/job"
	"taierd/internal/task"
)

// LocalityWait is how long a task waits for a node that it prefers.
const LocalityWait = 3 * time.Second

// SharedSite is the site of the nodes whose folder of outputs is declared shared.
const SharedSite Site = "shared"

// Node is a live node.
type Node struct {
	job.Worker
	Name     string
	Site     Site
	Labels   []string
	Draining bool
}

// Accepts reports whether the node runs a job's tasks at all. One that is
// draining goes on only with the jobs that it drives.
func (n *Node) Accepts(queue, driver string) bool {
	return n.Slots > 0 && n.Serves(queue) && (!n.Draining || n.Name == driver)
}

func (n *Node) labelled(labels []string) bool {
	return slices.ContainsFunc(labels, func(label string) bool { return slices.Contains(n.Labels, label) })
}

// Where says which nodes a task needs and prefers.
type Where struct {
	Node string `json:",omitzero"` // only this one
	Site Site   `json:",omitzero"` // only these

	Holders []string `json:",omitzero"` // first choice: they wrote its input
	Labels  []string `json:",omitzero"` // second choice
	Avoid   string   `json:",omitzero"` // unless there is no other
}

// findHome chooses where the job's files are kept, and chooses again if that node goes.
// A node that holds earlier outputs comes first, so a rerun need not be driven from there.
func (s *Scheduler) findHome(nodes []Node) {
	pinned := s.Spec.Placement != task.Cluster
	isHome := func(n Node) bool { return n.Site == s.home.Site && (!pinned || n.Name == s.home.Name) }
	if slices.ContainsFunc(nodes, isHome) {
		return
	}
	held := map[Site]int{}
	for at, t := range s.outputs {
		if slices.Contains(t.Filled, at.step) {
			held[t.Site]++
		}
	}
	busy := map[string]int{}
	for _, t := range s.running {
		busy[t.Node]++
	}
	// A node's score is compared from left to right.
	score := func(n Node) []int {
		var preferred, own int
		for _, step := range s.Spec.Steps {
			if n.labelled(step.Prefer) {
				preferred++
			}
		}
		if n.Name == s.Node {
			own = 1
		}
		return []int{held[n.Site], busy[n.Name], preferred, own}
	}
	if s.home.Name != "" {
		s.note("node %s is gone, with the outputs that only it held", s.home.Name)
	}
	s.home = slices.MaxFunc(nodes, func(a, b Node) int { return slices.Compare(score(a), score(b)) })
	s.stale = true
	for _, p := range s.stages {
		s.withdraw(p)
	}
}

// where places a set. Files never travel, so tasks that pass them on stay at the job's site.
func (s *Scheduler) where(p *progress, set Set) (w Where) {
	if s.Spec.Placement != task.Cluster {
		return Where{Node: s.home.Name, Site: s.home.Site}
	}
	written := map[string]int{} // outputs with files, by node
	total := 0
	for step, outputs := range set.Inputs {
		for key, output := range outputs {
			if output.Files {
				written[s.outputs[stepPartition{step: step, key: key}].Node]++
				total++
			}
		}
	}
	if total > 0 || len(p.Read) > 0 {
		w.Site = s.home.Site
	}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if written[name]*5 >= total { // Spark's share for a reducer
			w.Holders = append(w.Holders, name)
		}
	}
	for _, step := range p.Steps {
		w.Labels = append(w.Labels, step.Prefer...)
	}
	return w
}

// confinement says why a set that could be spread is not.
func (s *Scheduler) confinement(p *progress) string {
	if site := p.live.where.Site; s.Spec.Placement != task.Cluster || site == "" || site == SharedSite {
		return ""
	}
	return "; only on " + s.home.Name + ", since it passes files on and outputs_shared is not set"
}

// holder returns the node that wrote a partition's narrow input, if it has one and may go there.
func (s *Scheduler) holder(p *progress, key task.Key) (node string) {
	for step, wide := range p.Reads {
		t := s.outputs[stepPartition{step: step, key: key}]
		if !wide && p.live.where.Node == "" && slices.Contains(t.Filled, step) {
			node = max(node, t.Node)
		}
	}
	return node
}

// Open is an offer that has tasks left.
type Open struct {
	Job    job.ID
	Lane   job.Lane
	Queue  string
	Driver string
	Where
	Age  time.Duration
	Left int
	// TeamRoom is how many more stage tasks its job's team may run, or nil for no limit. One team's offers share it.
	TeamRoom *int
	// Taken is how many of them this node is to start.
	Taken int
}

// takers returns the nodes that may start a task of the offer now. nodes[0] is this node.
func (o *Open) takers(nodes []*Node) []*Node {
	keep := func(from []*Node, test func(*Node) bool) []*Node {
		return slices.DeleteFunc(slices.Clone(from), func(n *Node) bool { return !test(n) })
	}
	able := keep(nodes, func(n *Node) bool {
		isAllowed := (o.Node == "" || o.Node == n.Name) && (o.Site == "" || o.Site == n.Site)
		return isAllowed && n.Accepts(o.Queue, o.Driver)
	})
	if others := keep(able, func(n *Node) bool { return n.Name != o.Avoid }); len(others) > 0 {
		able = others
	}
	free := func(n *Node) bool { return n.Fits(o.Lane) }
	if o.Age >= LocalityWait { // preferences end, and it is no longer left for another node
		return keep(able, func(n *Node) bool { return n == nodes[0] && free(n) })
	}
	holders := keep(able, func(n *Node) bool { return slices.Contains(o.Holders, n.Name) })
	labelled := keep(able, func(n *Node) bool { return n.labelled(o.Labels) })
	if first := keep(holders, free); len(first) > 0 {
		return first
	}
	if len(holders)+len(labelled) > 0 {
		return keep(labelled, free)
	}
	return keep(able, free)
}
