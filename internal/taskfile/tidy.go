package taskfile

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"taierd/internal/job"
	"taierd/internal/task"
)

// sharedKeys are those that WriteTidy may move into defaults, in the order in which it writes them there.
var sharedKeys = []string{
	"owner", "tags", "schedule", "timezone", "start", "end", "queue", "priority", "retries", "retry_delay", "timeout",
	"catchup", "overlap", "frozen", "skip_on_exit_code", "run_as", "connection", "autocommit",
}

// WriteTidy writes a YAML document that reads back as some tasks, as a person would: with what they share in defaults,
// and with short lists on one line. A task may read back with parameters and settings that it has no use for.
func WriteTidy(w io.Writer, comment string, tasks []task.Task) error {
	text, err := JSON(task.Set{Tasks: tasks})
	if err != nil {
		return err
	}
	document, err := fromJSON(text)
	if err != nil {
		return err
	}
	top := document.Content[0]
	written := lookUp(top, "tasks").Content
	defaults := &yaml.Node{Kind: yaml.MappingNode}
	for _, key := range sharedKeys {
		shareKey(key, tasks, written, defaults)
	}
	shareParams(written, defaults)
	for _, node := range append(written, defaults) {
		shorten(node)
	}
	if len(defaults.Content) > 0 {
		top.Content = append([]*yaml.Node{scalar("defaults"), defaults}, top.Content...)
	}
	top.HeadComment = comment
	return writeDocument(w, document)
}

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// lookUp returns nil if the mapping is nil, or lacks the key.
func lookUp(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping != nil && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}

func keysOf(mapping *yaml.Node) (keys []string) {
	for i := 0; mapping != nil && i < len(mapping.Content); i += 2 {
		keys = append(keys, mapping.Content[i].Value)
	}
	return keys
}

func removeKey(mapping *yaml.Node, key string) {
	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			mapping.Content = slices.Delete(mapping.Content, i, i+2)
		}
	}
}

// textOf joins all that a node holds, so that equal nodes have equal text.
func textOf(node *yaml.Node) string {
	parts := []string{node.Value}
	for _, child := range node.Content {
		parts = append(parts, textOf(child))
	}
	return strings.Join(parts, "\x00")
}

// moveCommonest moves the commonest value of a key from some mappings to another, if several have it.
func moveCommonest(key string, from []*yaml.Node, to *yaml.Node) {
	holders := map[string][]*yaml.Node{}
	var most []*yaml.Node
	for _, mapping := range from {
		if value := lookUp(mapping, key); value != nil {
			text := textOf(value)
			holders[text] = append(holders[text], mapping)
			if len(holders[text]) > len(most) {
				most = holders[text]
			}
		}
	}
	if len(most) < 2 {
		return
	}
	to.Content = append(to.Content, scalar(key), lookUp(most[0], key))
	for _, mapping := range most {
		removeKey(mapping, key)
	}
}

// shareKey leaves a key alone if it would change a task that lacks it.
func shareKey(key string, tasks []task.Task, written []*yaml.Node, defaults *yaml.Node) {
	for i := range tasks {
		if lookUp(written[i], key) == nil && !ignoresDefault(key, &tasks[i].Spec, tasks) {
			return
		}
	}
	moveCommonest(key, written, defaults)
}

func ignoresDefault(key string, t *task.Spec, all []task.Task) bool {
	switch key {
	case "connection", "autocommit":
		return t.SQL == "" && t.Spark == nil
	case "retries", "retry_delay":
		return t.Virtual && t.Wait == nil
	case "overlap":
		return t.Virtual && !slices.ContainsFunc(all, func(other task.Task) bool { return other.Overlap == job.OverlapSkip })
	}
	return !t.HasUseFor(key) || t.FollowsParent() && slices.Contains(keysOfParent, key)
}

// variableUse is a name that a script or a template may read, or that is set in env.
var variableUse = regexp.MustCompile(`(?:\$\{?|\{\{)\s*(\w+)`)

// shareParams moves each parameter that no task without it could take for something else.
func shareParams(written []*yaml.Node, defaults *yaml.Node) {
	var names []string
	var ofTasks []*yaml.Node
	mistaken := map[string]bool{}
	for _, node := range written {
		params := lookUp(node, "params")
		for _, use := range variableUse.FindAllStringSubmatch(textOf(node), -1) {
			if lookUp(params, use[1]) == nil {
				mistaken[strings.ToLower(use[1])] = true
			}
		}
		for _, name := range keysOf(lookUp(node, "env")) {
			mistaken[strings.ToLower(name)] = true
		}
		names = append(names, keysOf(params)...)
		ofTasks = append(ofTasks, params)
	}
	slices.Sort(names)
	shared := &yaml.Node{Kind: yaml.MappingNode}
	for _, name := range slices.Compact(names) {
		if !mistaken[name] && task.IsHarmlessVariable(name) {
			moveCommonest(name, ofTasks, shared)
		}
	}
	if len(shared.Content) > 0 {
		defaults.Content = append(defaults.Content, scalar("params"), shared)
	}
}

// shorten writes a list of one as that value, a dependency as its parent's name, and other short things on one line.
func shorten(mapping *yaml.Node) {
	if params := lookUp(mapping, "params"); params != nil && len(params.Content) == 0 {
		removeKey(mapping, "params")
	}
	if lookUp(mapping, "wait") != nil {
		removeKey(mapping, "virtual")
	}
	if depends := lookUp(mapping, "depends"); depends != nil {
		shortenDepends(depends)
	}
	for _, key := range []string{"schedule", "skip_on_exit_code"} {
		if list := lookUp(mapping, key); list != nil && len(list.Content) == 1 {
			*list = *list.Content[0]
		}
	}
	for _, key := range []string{"tags", "secrets", "depends", "command"} {
		const mostLetters = 100
		if list := lookUp(mapping, key); list != nil && len(textOf(list)) < mostLetters {
			list.Style = yaml.FlowStyle
		}
	}
}

func shortenDepends(depends *yaml.Node) {
	for i, dependency := range depends.Content {
		dependency.Style = yaml.FlowStyle
		if len(dependency.Content) == 2 {
			depends.Content[i] = dependency.Content[1]
		}
	}
}
