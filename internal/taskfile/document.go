package taskfile

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"taierd/internal/task"

	"go.yaml.in/yaml/v3"
)

// document is one YAML document that is being added to a Set.
type document struct {
	decoder
	files  *Files
	source string
	lines  lineFinder

	defaultsNode   *yaml.Node
	defaultForEach *yaml.Node
	defaults       []*defaultKey // nil until plainDefaults has read them
	defaultLines   []keyLine
	inheritances   [][]*defaultKey // the defaults that each of its tasks is to get
}

// readDocument adds one YAML document to the Set.
func (f *Files) readDocument(file, source string, root *yaml.Node, folded foldedValues) {
	d := &document{
		decoder: decoder{file: file, problems: &f.problems, folded: folded},
		files:   f,
		source:  source,
		lines:   lineFinder{},
	}
	sections := d.sections(root)
	for _, key := range []string{"tasks", "teams"} {
		if list := sections[key]; list != nil && !isNull(list) {
			f.prunedLists++
		}
	}
	// These are copies, from which each node is dropped once it is read. That frees its memory.
	teams := slices.Clone(items(sections["teams"]))
	queues := slices.Clone(items(sections["queues"]))
	calendars := slices.Clone(items(sections["calendars"]))
	tasks := slices.Clone(items(sections["tasks"]))
	if count := len(f.Tasks) + len(tasks); count > task.MaxTasks {
		f.giveUp(task.Problem{File: file, Message: task.TooManyTasks(count).Message})
		return
	}
	if len(f.origins)+len(teams)+len(queues)+len(calendars)+len(tasks) > maxItems {
		f.giveUp(task.Problem{File: file, Message: errTooManyItems.Error()})
		return
	}
	if node := sections["defaults"]; node != nil {
		d.defaultsNode = node
		d.defaultForEach = valueOf(node, forEachKey)
		d.defaultLines = d.lines.keyLines(node)
	}
	clear(sections)
	firstTeam := len(f.Teams)
	f.Teams = readEach(d, "teams", teams, f.Teams)
	for i := firstTeam; i < len(f.Teams); i++ {
		f.Teams[i].Source = source
	}
	f.Queues = readEach(d, "queues", queues, f.Queues)
	f.Calendars = readEach(d, "calendars", calendars, f.Calendars)
	d.readTasks(tasks)
}

// sections returns the values of a document's top-level keys.
func (d *document) sections(root *yaml.Node) map[string]*yaml.Node {
	if isNull(root) {
		return nil
	}
	if resolve(root).Kind != yaml.MappingNode {
		d.report(root, "expected a mapping with the key tasks, found %s", describe(root))
		return nil
	}
	sections := map[string]*yaml.Node{}
	known := []string{"defaults", "teams", "queues", "calendars", "tasks"}
	for _, e := range d.entries(root, "") {
		if slices.Contains(known, e.key.Value) {
			sections[e.key.Value] = e.value
		} else if !strings.HasPrefix(e.key.Value, "x-") { // x- keys are ignored, so that they can hold anchors
			d.unknownKey(e.key, known)
		}
	}
	return sections
}

// readEach appends the teams, the queues or the calendars of a document to list.
func readEach[T task.Team | task.Queue | task.Calendar](d *document, section string, nodes []*yaml.Node, list []T) []T {
	for i := 0; i < len(nodes) && !d.files.stopped(); i++ {
		var item T
		d.read(section, len(list), nodes[i], d.locate(nodes[i]), reflect.ValueOf(&item))
		d.charge(nodes[i], jsonSize(&item))
		list = append(list, item)
		nodes[i] = nil
	}
	return list
}

// locate returns where an item stands.
func (d *document) locate(node *yaml.Node) origin {
	return origin{file: d.file, line: node.Line, own: d.lines.keyLines(node), defaults: d.defaultLines}
}

// read decodes one item, and notes where it came from.
func (d *document) read(section string, index int, node *yaml.Node, from origin, into reflect.Value) {
	d.subject = subject(section, node)
	d.location = task.Locate(section, index)
	d.files.origins[d.location] = from
	d.decode(node, into.Elem(), "")
}

// charge adds an item to the size of the request that would apply the files. The sum leaves out
// the tasks' sources, which --source can shorten, so it refuses nothing that a server would take.
func (d *document) charge(node *yaml.Node, bytes int) {
	f := d.files
	f.requestBytes += bytes
	if f.requestBytes <= MaxFileBytes {
		return
	}
	const tooLarge = "the definitions are larger than 64 MiB, which is the limit of one apply"
	p := task.Problem{File: d.file, Line: node.Line}
	p.Message = fmt.Sprintf("%s: with it and all that comes before it, %s; apply them in parts", d.subject, tooLarge)
	if len(d.defaults) > 0 && f.inheritedBytes > f.requestBytes/2 {
		largest := slices.MaxFunc(d.defaults, func(a, b *defaultKey) int {
			return cmp.Compare(a.givenBytes, b.givenBytes)
		})
		p.Line = largest.line
		p.Message = fmt.Sprintf("defaults: with %s copied into each task, %s; give it only to the tasks that need it",
			largest.name, tooLarge)
	}
	f.giveUp(p)
}

// subject names an item for messages: `task "orders"`.
func subject(section string, node *yaml.Node) string {
	noun := strings.TrimSuffix(section, "s")
	if name := valueOf(node, "name"); name != nil && resolve(name).Value != "" {
		return fmt.Sprintf("%s %.128q", noun, resolve(name).Value)
	}
	return "a " + noun
}

// jsonSize returns the length of a value as the client sends it, with the comma or colon that follows it.
func jsonSize(value any) int {
	var size byteCount
	encoder := json.NewEncoder(&size)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // definitions can always be encoded; the newline stands for the comma
	return int(size)
}

// byteCount is a writer that only counts.
type byteCount int

func (n *byteCount) Write(text []byte) (int, error) {
	*n += byteCount(len(text))
	return len(text), nil
}
