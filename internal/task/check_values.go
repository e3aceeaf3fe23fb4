package task

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"taierd/internal/task/shellcode"
)

// CheckValues refuses the first of some values that does not fit its variable, or would not stay text where the task
// uses it. It passes over those that the task does not declare. origins says where each came from, and may be nil.
func (s *Spec) CheckValues(values, origins map[string]string) error {
	const longestQuoted = 100
	arithmetic := s.arithmetic()
	for _, name := range slices.Sorted(maps.Keys(s.Vars)) {
		value, isGiven := values[name]
		if !isGiven {
			continue
		}
		misfit := s.Vars[name].misfit(value)
		switch {
		case misfit != "":
		case arithmetic.Operands[name] && !onlyFigures.MatchString(value):
			misfit = "is not a number, and its script computes with it"
		case arithmetic.Evaluates && commandInIndex.MatchString(value):
			misfit = "holds a command in [ ], which bash might run, since its script computes with variables"
		case s.leavesURLPath(name, value) || s.leavesFolder(name, values):
			misfit = "would lead to another path"
		default:
			continue
		}
		if IsCredential(name, value) || len(value) > longestQuoted { // a secret that is cut short would escape its mask
			return fmt.Errorf("variable %s: its value%s %s", name, origins[name], misfit)
		}
		return fmt.Errorf(`variable %s: "%s"%s %s`, name, MaskURLs(value), origins[name], misfit)
	}
	return nil
}

// Bash runs the command in a value such as a[$(x)] when it takes that value for arithmetic, or for a variable's name.
var (
	onlyFigures    = regexp.MustCompile(`\A[\d.+-]*\z`)
	commandInIndex = regexp.MustCompile("(?s)\\w\\[.*(?:\\$[({\\[]|`).*\\]")
)

// arithmetic sums up that of all the task's scripts.
func (s *Spec) arithmetic() shellcode.Arithmetic {
	all := shellcode.Arithmetic{Operands: map[string]bool{}}
	for _, b := range s.bodiesAndChecks() {
		if b.isShellScript() {
			found := shellcode.ArithmeticOf(s.parsableScript(b))
			maps.Copy(all.Operands, found.Operands)
			all.Evaluates = all.Evaluates || found.Evaluates
		}
	}
	return all
}

// leavesURLPath reports whether a value would take a request to another path. Its slashes are escaped, but dots cannot be.
func (s *Spec) leavesURLPath(name, value string) bool {
	if value != "." && value != ".." {
		return false
	}
	return slices.ContainsFunc(s.bodiesAndChecks(), func(b *Body) bool {
		if b.HTTP == nil {
			return false
		}
		path, _, _ := strings.Cut(s.Render(b.HTTP.URL, sampleTimes), "?")
		return strings.Contains(path, "${"+name+"}")
	})
}

// leavesFolder reports whether values lead up and out of a file's pattern that names one of them, or leave out a folder.
// It looks at the filled pattern, since a value may hold slashes, or make a ".." with the text around it.
func (s *Spec) leavesFolder(name string, values Variables) bool {
	return slices.ContainsFunc(s.Wait, func(c Condition) bool {
		pattern := s.Render(c.File, sampleTimes)
		placeholder := "${" + name + "}"
		dropsFolder := values[name] == "" && slices.Contains(strings.Split(pattern, "/"), placeholder)
		return dropsFolder || strings.Contains(pattern, placeholder) && stepsUp(values.Fill(pattern, escapeGlob)) > stepsUp(pattern)
	})
}

// stepsUp counts the parts of a pattern that name the folder above. No wildcard matches that name.
func stepsUp(pattern string) (count int) {
	for part := range strings.SplitSeq(pattern, "/") {
		if name, isWhole := Glob(part).Literal(); isWhole && name == ".." {
			count++
		}
	}
	return count
}
