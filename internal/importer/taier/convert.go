package taier

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"taierd/internal/cycle"
	"taierd/internal/importer"
	"taierd/internal/job"
	"taierd/internal/task"
	"taierd/internal/words"
)

// The keys of an imported task's meta, by which Taier's routes know it.
const (
	MetaID     = "taier_id"
	MetaTenant = "taier_tenant"
	MetaType   = "taier_type"
	MetaPeriod = "taier_period"
	// MetaWorkflow is on a workflow's tasks, and on its start, which has no id.
	MetaWorkflow = "taier_workflow"
)

var (
	noteWaits       = importer.Heading{Rank: 1, Text: "These now wait for a parent's latest job, as Taier's manual says. Taier waited only when both fired at the same time"}
	noteBodiless    = importer.Heading{Rank: 2, Text: "These are frozen, with a body that fails until you fill it in. They block their children"}
	noteUnbuilt     = importer.Heading{Rank: 3, Text: "These are frozen, since Taier made no jobs for them. They block their children"}
	noteSilent      = importer.Heading{Rank: 4, Text: "These have no schedule, since they never fire in Taier"}
	noteEnded       = importer.Heading{Rank: 5, Text: "These go on after an earlier job has ended in any way. Taier said so, but waited for a success"}
	noteUpstream    = importer.Heading{Rank: 6, Text: "These wait for their parents' previous jobs, as Taier does, though its form says downstream"}
	noteWorkflow    = importer.Heading{Rank: 7, Text: "These workflows' tasks now heed its parents and its freeze. NAME.start comes before them, and NAME after"}
	noteGone        = importer.Heading{Rank: 8, Text: "These have a parent that is deleted or not published, which is left out as in Taier"}
	noteRenamed     = importer.Heading{Rank: 9, Text: "These have new names"}
	noteConnections = importer.Heading{Rank: 10, Text: "Give the daemon these connections before you apply"}
	noteApp         = importer.Heading{Rank: 11, Text: "These run an application from where Taier kept it"}
	noteDatabase    = importer.Heading{Rank: 12, Text: "These start in Spark's default database, not the tenant's, and lack Taier's functions"}
	noteFiles       = importer.Heading{Rank: 13, Text: "These used resource files, which are not carried over"}
	noteSlips       = importer.Heading{Rank: 14, Text: "These have a ${NAME} or a date that Taier did not fill in, now written with ${$}, " +
		"or an offset that counts seconds, now written with s. See whether that was meant"}
	noteEverywhere = importer.Heading{Rank: 15, Text: "Throughout"}
)

// source is a row on its way to being a task.
type source struct {
	*row
	plan
	title   string // its new name
	planErr error
	members []*source // of a workflow
	start   string    // the name of a workflow's first task
	within  *source   // its workflow
}

type converter struct {
	importer.Import
	sources     map[int64]*source
	origins     []*source // of each task
	names       importer.Names
	connections map[string]string
	queues      map[string]string // ours, by Taier's
	scripts     int
	meetings    map[[2]string]bool
}

func convert(rows []*row, zone cycle.Zone) (*importer.Import, error) {
	c := &converter{sources: map[int64]*source{}, names: importer.Names{}, connections: map[string]string{}, queues: map[string]string{}, meetings: map[[2]string]bool{}}
	all := make([]*source, len(rows))
	for i, r := range rows {
		all[i] = &source{row: r}
		if c.sources[r.id] = all[i]; !r.kind.streams() {
			all[i].plan, all[i].planErr = readPlan(r.conf, zone)
		}
		if all[i].planErr != nil || r.kind.streams() {
			all[i].plan = plan{Timing: cycle.Timing{Timezone: zone}}
		}
	}
	c.name(all)
	c.gather(all)
	for _, s := range all {
		c.add(s)
	}
	for _, name := range slices.Sorted(maps.Keys(c.connections)) {
		c.Note(noteConnections, "%s: %s", name, c.connections[name])
	}
	if c.scripts > 0 {
		c.Note(noteEverywhere, "Scripts (%s) run on taierd's nodes, and not on YARN.", words.Count(c.scripts, "task"))
	}
	c.Note(noteEverywhere, "A child of a failed, killed or frozen job is upstream_failed, and revives when that is rerun.")
	c.Note(noteEverywhere, "Slots that an outage missed are run afterwards, and an edit takes effect at once.")
	return &c.Import, c.mend()
}

// name adds its id to every task whose name another has too, so that no name depends on the order of rows.
func (c *converter) name(all []*source) {
	users := map[string]int{}
	for _, s := range all {
		s.title = importer.Name(s.name)
		users[s.title]++
	}
	for _, shared := range []bool{false, true} {
		for _, s := range all {
			if name := importer.Name(s.name); shared == (users[name] > 1) {
				if shared {
					name = fmt.Sprintf("%.100s.%d", name, s.id)
				}
				if s.title = c.names.Take(name); s.title != s.name {
					c.Note(noteRenamed, "%q (task %d, tenant %d) is %s", s.name, s.id, s.tenant, s.title)
				}
			}
		}
	}
}

func (c *converter) refuse(s *source, err error) {
	c.Refuse(fmt.Sprintf("task %d (%s)", s.id, s.title), fmt.Errorf("%w; it is imported frozen", err))
}

func (c *converter) add(s *source) {
	t := task.Spec{Name: s.title, Timing: s.Timing, Queue: c.queue(s.queue), Retries: int32(s.retries), Frozen: s.status != 0, Meta: map[string]string{
		MetaID: fmt.Sprint(s.id), MetaTenant: fmt.Sprint(s.tenant), MetaType: fmt.Sprint(int(s.kind)), MetaPeriod: fmt.Sprint(s.period),
	}}
	if description := words.Line(s.description); description != "" {
		t.Meta["description"] = description
	}
	if s.within != nil {
		t.Meta[MetaWorkflow] = fmt.Sprint(s.within.id)
	}
	if s.retries > 0 {
		t.RetryDelay = new(cycle.Duration(s.retryDelay))
	}
	if priority, err := strconv.ParseInt(properties(s.properties)["job.priority"], 10, 16); err == nil {
		t.Priority = 10 - int32(priority) // Taier's default is 10, and its lowest goes first
	}
	err := c.fill(&t, s.row)
	if _, expected := errors.AsType[bodiless](err); expected {
		c.Note(noteBodiless, "%s: %v", t.Name, err)
	} else if err != nil {
		c.refuse(s, err)
	}
	if err != nil {
		suspend(&t, s.row, err.Error())
	} else if t.QuoteSlips() {
		c.Note(noteSlips, "%s", t.Name)
	}
	if !t.Virtual { // in Taier, only a task that depends on itself waits for its last job
		t.Overlap = job.OverlapAllow
	}
	switch {
	case s.planErr != nil:
		t.Frozen = true
		c.refuse(s, fmt.Errorf("schedule_conf: %w", s.planErr))
	case s.silent:
		c.Note(noteSilent, "%s: its window or its dates leave out every time", t.Name)
	case s.unbuilt != "" || s.status == 2:
		t.Frozen = true
		c.Note(noteUnbuilt, "%s: %s", t.Name, cmp.Or(s.unbuilt, "it is stopped"))
	}
	if t.Depends = c.depends(s); s.kind == Workflow {
		c.frame(s, &t)
	}
	c.Tasks, c.origins = append(c.Tasks, task.Task{Spec: t}), append(c.origins, s)
}

// queue defines one with no limit, since Taier's are YARN's.
func (c *converter) queue(theirs string) string {
	if theirs = strings.TrimSpace(theirs); theirs == "" || theirs == task.DefaultQueue {
		return ""
	} else if c.queues[theirs] == "" {
		name := importer.Name(theirs)
		if c.queues[theirs] = name; !slices.Contains(c.Queues, task.Queue{Name: name}) {
			c.Queues = append(c.Queues, task.Queue{Name: name})
			c.Note(noteEverywhere, "Queue %s, for %q, has no limit until you give it one.", name, theirs)
		}
	}
	return c.queues[theirs]
}

// mend freezes the tasks that validate would refuse, and takes away what it objects to.
func (c *converter) mend() error {
	for range 100 { // each round finds one loop of a knot
		faults, err := c.Validate()
		if len(faults) == 0 {
			return err
		}
		for _, f := range slices.Backward(faults) {
			t, s := &c.Tasks[f.Task].Spec, c.origins[f.Task]
			_, message, _ := strings.Cut(f.Message, `": `)
			switch nth, _ := strconv.Atoi(f.Field[len(f.Field)-1]); {
			case f.Field[0] != "depends":
				t.Params = nil
				suspend(t, s.row, message)
			case len(f.Field) > 1 && nth < len(t.Depends):
				message += "; its dependency on " + t.Depends[nth].Task + " is left out"
				t.Frozen, t.Depends = true, slices.Delete(t.Depends, nth, nth+1)
			default:
				message += "; its dependencies are left out"
				t.Frozen, t.Depends = true, nil
			}
			c.refuse(s, errors.New(message))
		}
	}
	return errors.New("the tasks depend on each other in over 100 loops, which Taier cannot have run")
}
