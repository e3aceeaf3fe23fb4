package shellcode

import (
	"regexp"
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// Arithmetic says where a script takes the values of variables for more than text.
type Arithmetic struct {
	// Operands are the variables that it computes with by name.
	Operands map[string]bool
	// Evaluates says that it computes with some variable, or takes a value for a variable's name. Any other value may
	// have been copied there.
	Evaluates bool
}

var (
	// Without these options of declare, an index is arithmetic and an assignment is text.
	declaresMap     = regexp.MustCompile(`\b(?:declare|local|typeset)\s+(?:-\w+\s+)*-\w*A`)
	declaresInteger = regexp.MustCompile(`^\w+\s+(?:-\w+\s+)*-\w*i`)
	declaresAlias   = regexp.MustCompile(`^\w+\s+(?:-\w+\s+)*-\w*n`)

	numberTests = []string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
)

// ArithmeticOf returns that of a script. One that cannot be parsed may evaluate anything.
func ArithmeticOf(script string) Arithmetic {
	a := Arithmetic{Operands: map[string]bool{}}
	hasMaps := declaresMap.MatchString(script)
	addIndex := func(index syntax.Node) {
		if hasMaps { // the key of an associative array is text, and only bash knows which array is one
			a.Evaluates = a.Evaluates || index != nil
		} else {
			a.add(index)
		}
	}
	parsed := Walk(script, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.ArithmExp:
			a.add(node.X)
		case *syntax.ArithmCmd:
			a.add(node.X)
		case *syntax.LetClause, *syntax.CStyleLoop:
			a.add(node)
		case *syntax.DeclClause:
			a.addDeclaration(node, script[node.Pos().Offset():node.End().Offset()])
		case *syntax.BinaryTest:
			if slices.Contains(numberTests, node.Op.String()) {
				a.add(node.X, node.Y)
			}
		case *syntax.UnaryTest:
			a.Evaluates = a.Evaluates || node.Op == syntax.TsVarSet
		case *syntax.CallExpr:
			a.Evaluates = a.Evaluates || takesValueForName(node)
		case *syntax.Assign:
			addIndex(node.Index)
		case *syntax.ArrayElem:
			addIndex(node.Index)
		case *syntax.ParamExp:
			addIndex(node.Index)
			a.Evaluates = a.Evaluates || node.Excl
			if node.Slice != nil {
				a.add(node.Slice.Offset, node.Slice.Length)
			}
		}
		return true
	})
	a.Evaluates = a.Evaluates || !parsed
	return a
}

func (a *Arithmetic) addDeclaration(node *syntax.DeclClause, written string) {
	if declaresInteger.MatchString(written) {
		a.add(node)
	}
	hasUnknownName := slices.ContainsFunc(node.Args, func(arg *syntax.Assign) bool { return arg.Name == nil && !isLiteral(arg.Value) })
	a.Evaluates = a.Evaluates || hasUnknownName || declaresAlias.MatchString(written)
}

func isLiteral(word *syntax.Word) bool { return word == nil || word.Lit() != "" }

// takesValueForName reports whether a builtin is given a name that the script does not spell out.
func takesValueForName(call *syntax.CallExpr) bool {
	takesOnlyNames := calls(call, "read", "unset", "mapfile", "readarray", "getopts")
	for i := 1; i < len(call.Args); i++ {
		followsOption := calls(call, "printf", "test", "[") && call.Args[i-1].Lit() == "-v"
		if (takesOnlyNames || followsOption) && !isLiteral(call.Args[i]) {
			return true
		}
	}
	return false
}

// add notes the variables in some expressions, of which any may be nil.
func (a *Arithmetic) add(expressions ...syntax.Node) {
	for _, expression := range expressions {
		if expression != nil {
			syntax.Walk(expression, a.noteOperand)
		}
	}
}

// noteOperand reports whether what lies inside a node is arithmetic too.
func (a *Arithmetic) noteOperand(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.CmdSubst:
		a.Evaluates = true
		return false
	case *syntax.ParamExp:
		a.Evaluates = a.Evaluates || !node.Length
		return !node.Length
	case *syntax.Lit:
		a.Operands[node.Value] = true
		a.Evaluates = a.Evaluates || syntax.ValidName(node.Value)
	}
	return true
}
