package task

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A pattern in depends stands for the other tasks of the same source that it fits. A checked task has those in Depends,
// and keeps the pattern in WrittenDepends. Each apply works them out again for all tasks, so a child also waits for
// a task that is added later, from another file.

// These keep a few patterns from costing gigabytes or hours.
const (
	maxPatternParents = 1_000_000     // of all tasks together
	maxPatternWork    = 1_000_000_000 // names compared with a pattern
)

// IsNamedSource tells a source that was given a name from the path of a file.
func IsNamedSource(source string) bool { return source != "" && !strings.HasPrefix(source, "/") }

func (d Dependency) isPattern() bool { return !Pattern(d.Task).IsName() }

func (d Dependency) withoutRule() Dependency {
	return Dependency{Task: d.Task, Match: d.Match, Offset: d.Offset}
}

// restorePatterns puts them back in place of the tasks that they stood for.
func (s *Spec) restorePatterns() {
	if s.WrittenDepends != nil {
		s.Depends = slices.Clone(s.WrittenDepends)
		s.WrittenDepends = nil
	}
}

// WithPatterns returns the task with its depends as they were written.
func (s Spec) WithPatterns() Spec {
	s.restorePatterns()
	return s
}

// writtenIndex returns the entry of the written depends that one of Depends comes from.
func (s *Spec) writtenIndex(nth int) int {
	if s.WrittenDepends == nil {
		return nth
	}
	d := s.Depends[nth]
	if named := slices.Index(s.WrittenDepends, d); named >= 0 {
		return named
	}
	fits := func(written Dependency) bool { return Pattern(written.Task).Fits(d.Task) }
	return max(slices.IndexFunc(s.WrittenDepends, fits), 0)
}

// dependsField returns where one of Depends was written.
func (s *Spec) dependsField(nth int) string { return "depends." + strconv.Itoa(s.writtenIndex(nth)) }

// patternNote follows a message about one of Depends that nobody has written by name.
func (s *Spec) patternNote(nth int) string {
	if s.WrittenDepends == nil || !s.WrittenDepends[s.writtenIndex(nth)].isPattern() {
		return ""
	}
	return fmt.Sprintf(" (by the pattern %q)", s.WrittenDepends[s.writtenIndex(nth)].Task)
}

// UnmatchedPatterns returns those that stand for no task, as one may where more is defined elsewhere.
func (s *Spec) UnmatchedPatterns() (unmatched []Dependency) {
	for _, written := range s.WrittenDepends {
		if !slices.ContainsFunc(s.Depends, func(d Dependency) bool { return Pattern(written.Task).Fits(d.Task) }) {
			unmatched = append(unmatched, written)
		}
	}
	return unmatched
}

// RestoreSafePatterns gives the stored tasks of an export their patterns again. A task keeps the names too if its pattern
// fits a task of another source there, since in one file it would stand for that one as well.
func (s *Set) RestoreSafePatterns() {
	if !slices.ContainsFunc(s.Tasks, func(t Task) bool { return t.WrittenDepends != nil }) {
		return
	}
	inOneFile := newGraph(s, &Set{})
	clear(inOneFile.sources)
	finder := new(checker).newPatternFinder(inOneFile)
	for i := range s.Tasks {
		t := &s.Tasks[i]
		isOthers := func(name string) bool {
			return patternSource(s.Tasks[inOneFile.index[name]].Source) != patternSource(t.Source)
		}
		fitsOthers := func(d Dependency) bool {
			return d.isPattern() && slices.ContainsFunc(finder.find(sourcePattern{pattern: Pattern(d.Task)}), isOthers)
		}
		if !slices.ContainsFunc(t.WrittenDepends, fitsOthers) {
			t.restorePatterns()
		}
	}
}

// SpellOutPatterns drops those that RestoreSafePatterns has left beside their names, and returns their tasks.
func (s *Set) SpellOutPatterns() (names []string) {
	for i := range s.Tasks {
		if t := &s.Tasks[i]; t.WrittenDepends != nil {
			t.WrittenDepends = nil
			names = append(names, t.Name)
		}
	}
	return names
}

// patternFinder finds the tasks that patterns fit.
type patternFinder struct {
	// bySource has the tasks of each named source, in the order of their names. Those from paths are all under "",
	// since a path varies from one machine to the next.
	bySource map[string][]knownName
	found    map[sourcePattern][]string
	work     int
	parents  int
}

// knownName is a task's name, or its former one. So a parent that is renamed keeps its children.
type knownName struct{ name, task string }

type sourcePattern struct {
	source  string
	pattern Pattern
}

func patternSource(source string) string {
	if !IsNamedSource(source) {
		return ""
	}
	return source
}

func (k *checker) sourceOf(g *graph, i int) string {
	return patternSource(cmp.Or(k.KeptSources[g.tasks[i].Name], g.sources[i]))
}

func (k *checker) newPatternFinder(g *graph) *patternFinder {
	f := &patternFinder{bySource: map[string][]knownName{}, found: map[sourcePattern][]string{}}
	for i, t := range g.tasks {
		source := k.sourceOf(g, i)
		f.bySource[source] = append(f.bySource[source], knownName{name: t.Name, task: t.Name})
		if _, isTaken := g.index[t.RenamedFrom]; t.RenamedFrom != "" && !isTaken {
			f.bySource[source] = append(f.bySource[source], knownName{name: t.RenamedFrom, task: t.Name})
		}
	}
	for names := range maps.Values(f.bySource) {
		slices.SortFunc(names, func(a, b knownName) int { return strings.Compare(a.name, b.name) })
	}
	return f
}

// find returns the tasks that a pattern fits, in the order of their names.
func (f *patternFinder) find(key sourcePattern) []string {
	if tasks, isKnown := f.found[key]; isKnown {
		return tasks
	}
	const workOfAMatch = 50
	text := string(key.pattern)
	prefix, suffix := text[:strings.IndexAny(text, "*?")], text[strings.LastIndexAny(text, "*?")+1:]
	names := f.bySource[key.source]
	first, _ := slices.BinarySearchFunc(names, prefix, func(n knownName, prefix string) int { return strings.Compare(n.name, prefix) })
	var tasks []string
	for _, known := range names[first:] {
		if !strings.HasPrefix(known.name, prefix) {
			break
		}
		f.work++
		if !strings.HasSuffix(known.name, suffix) {
			continue
		}
		f.work += workOfAMatch
		if key.pattern.Fits(known.name) {
			tasks = append(tasks, known.task)
		}
	}
	slices.Sort(tasks)
	f.found[key] = slices.Compact(tasks)
	return f.found[key]
}

// resolvePatterns gives each task the parents that its patterns stand for.
func (k *checker) resolvePatterns(g *graph) {
	var finder *patternFinder
	for i, t := range g.tasks {
		if !slices.ContainsFunc(t.Depends, Dependency.isPattern) {
			continue
		}
		if finder == nil {
			finder = k.newPatternFinder(g)
		}
		wasWithinLimits := finder.isWithinLimits()
		t.WrittenDepends = t.Depends
		t.Depends = k.expandPatterns(g, i, finder)
		if wasWithinLimits && !finder.isWithinLimits() {
			k.task(g, i).refuse("depends", "with its patterns, those of all tasks %s", finder.describeExcess())
		}
	}
}

func (f *patternFinder) isWithinLimits() bool {
	return f.work <= maxPatternWork && f.parents <= maxPatternParents
}

func (f *patternFinder) describeExcess() string {
	if f.work > maxPatternWork {
		return "take more than 1,000,000,000 steps to match, which is the limit; start them with more of a name"
	}
	return "stand for more than 1,000,000 parents, which is the limit; put a virtual task between"
}

// expandPatterns returns the parents of task i. One that is also named keeps the rule that it has there.
func (k *checker) expandPatterns(g *graph, i int, finder *patternFinder) (parents []Dependency) {
	t := g.tasks[i]
	taken := map[Dependency]bool{}
	for _, d := range t.WrittenDepends {
		taken[d.withoutRule()] = true
	}
	for nth, d := range t.WrittenDepends {
		if !d.isPattern() {
			parents = append(parents, d)
			continue
		}
		if !finder.isWithinLimits() {
			continue
		}
		for _, name := range k.tasksOfPattern(g, i, nth, finder) {
			d.Task = name
			finder.parents++
			if !taken[d.withoutRule()] {
				taken[d.withoutRule()] = true
				parents = append(parents, d)
			}
		}
	}
	return parents
}

// tasksOfPattern takes one entry of the written depends of task i. It reports one that fits no task, or too many.
func (k *checker) tasksOfPattern(g *graph, i, nth int, finder *patternFinder) []string {
	t := g.tasks[i]
	it := k.task(g, i)
	field := "depends." + strconv.Itoa(nth)
	pattern := Pattern(t.WrittenDepends[nth].Task)
	if !pattern.IsValid() {
		it.refuse(field, "depends: the pattern %.128q may hold only * and ?, and what a name may", pattern)
		return nil
	}
	source := k.sourceOf(g, i)
	tasks := finder.find(sourcePattern{source: source, pattern: pattern})
	self, fitsItself := slices.BinarySearch(tasks, t.Name)
	count := len(tasks)
	if fitsItself {
		count--
	}
	switch {
	case count > MaxParents:
		it.refuse(field, "depends: %q fits %d tasks, and the limit is 1,000 parents; put virtual tasks between", pattern, count)
		return nil
	case count > 0 || k.mayBeElsewhere(string(pattern)):
	case source != "":
		it.refuse(field, "depends: %q fits no other task of the source %q; name a task of another source in full", pattern, source)
	case k.FromFiles:
		it.refuse(field, "depends: %q fits no other task; name a task of another source in full, "+
			"and for other files of this source give those too, or --external", pattern)
	default:
		it.refuse(field, "depends: %q fits no other task that was applied without --source; name any other in full", pattern)
	}
	if fitsItself {
		return slices.Concat(tasks[:self], tasks[self+1:])
	}
	return tasks
}

// checkFollowedPattern is for a task whose schedule is that of a pattern's first task. If the others fired at other
// times, a mere name would decide which day's data it reads from them.
func (k *checker) checkFollowedPattern(g *graph, i int) {
	t := g.tasks[i]
	if !t.FollowsParent() || t.WrittenDepends == nil || !t.WrittenDepends[0].isPattern() {
		return
	}
	pattern := Pattern(t.WrittenDepends[0].Task)
	for _, d := range t.Depends {
		parent, exists := g.index[d.Task]
		if !exists || !pattern.Fits(d.Task) {
			continue
		}
		other := g.tasks[parent]
		if other.Calendar == t.Calendar && timingKey(other.Fires()) == timingKey(t.Fires()) {
			continue
		}
		it := k.task(g, i)
		it.refuse("schedule", "its schedule is @parent, and %q fits %q and %q, whose schedules differ; "+
			"name first in depends the task to follow, or give it a schedule of its own", pattern, t.Depends[0].Task, d.Task)
		return
	}
}
