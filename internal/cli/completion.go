package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completeCallback is the hidden command by which the scripts ask for completions. The words of the line follow it, with
// the unfinished one last.
const completeCallback = "__complete"

// completionScripts has a script for each shell. Where taierd offers nothing, the shell offers files.
var completionScripts = map[string]string{
	"bash": `_taierd() {
	local words
	read -ra words <<< "${COMP_LINE:0:COMP_POINT}."
	words[-1]=${words[-1]%.}
	mapfile -t COMPREPLY < <("$1" __complete "${words[@]:1}")
	local kept=${words[-1]%"$2"} # bash completes only what follows an @ or an =
	COMPREPLY=("${COMPREPLY[@]#"$kept"}")
}
complete -o default -F _taierd taierd
`,
	"zsh": `_taierd() {
	local -a found=(${(f)"$($words[1] __complete "${(@)words[2,CURRENT]}")"})
	(( $#found )) && compadd -- $found || _files
}
compdef _taierd taierd
`,
	"fish": `function __taierd
	set -l words (commandline -opc)
	set -l last (commandline -ct)
	$words[1] __complete $words[2..] "$last"
end
complete -c taierd -f -n '__taierd | string length -q' -a '(__taierd)'
`,
}

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCommand) Run(inv *invocation) error {
	_, err := fmt.Fprint(inv.stdout, completionScripts[c.Shell])
	return err
}

// printCompletions prints what the last of the typed words may become, one to a line.
func printCompletions(w io.Writer, parser *commandParser, typed []string) {
	if len(typed) == 0 {
		return
	}
	unfinished := typed[len(typed)-1]
	line := readPartialLine(parser.Model, typed[:len(typed)-1])
	for _, candidate := range line.candidates(parser, unfinished) {
		if strings.HasPrefix(candidate, unfinished) {
			fmt.Fprintln(w, printable(candidate))
		}
	}
}

// partialLine is what the finished words of a command line say. kong cannot parse a line that is not whole.
type partialLine struct {
	command    *kong.Node
	arguments  int        // how many of the command's arguments are given
	openFlag   *kong.Flag // the last word, if it is a flag that still needs its value
	globalArgs []string   // the global flags with their values, which say where the server is
}

func readPartialLine(model *kong.Application, finished []string) partialLine {
	line := partialLine{command: model.Node}
	for _, word := range finished {
		flag := findFlag(line.command, word)
		subcommand := findSubcommand(line.command, word)
		switch {
		case line.openFlag != nil:
			if slices.Contains(model.Flags, line.openFlag) {
				line.globalArgs = append(line.globalArgs, "--"+line.openFlag.Name, word)
			}
			line.openFlag = nil
		case flag != nil && !flag.IsBool():
			line.openFlag = flag
		case subcommand != nil:
			line.command = subcommand
		case !strings.HasPrefix(word, "-"):
			line.arguments++
		}
	}
	return line
}

func findFlag(command *kong.Node, word string) *kong.Flag {
	for _, flag := range allFlags(command) {
		if "--"+flag.Name == word {
			return flag
		}
	}
	return nil
}

func findSubcommand(command *kong.Node, word string) *kong.Node {
	for _, child := range command.Children {
		if child.Name == word {
			return child
		}
	}
	return nil
}

// candidates returns the words that may come next: values, flags or subcommands.
func (l partialLine) candidates(parser *commandParser, unfinished string) []string {
	if l.openFlag != nil {
		return l.values(parser, l.openFlag.Value, unfinished)
	}
	var names []string
	if strings.HasPrefix(unfinished, "-") {
		for _, flag := range allFlags(l.command) {
			if !flag.Hidden {
				names = append(names, "--"+flag.Name)
			}
		}
		return names
	}
	if argument := l.nextArgument(); argument != nil {
		return l.values(parser, argument, unfinished)
	}
	for _, child := range l.command.Children {
		names = append(names, child.Name)
	}
	return names
}

// nextArgument returns nil if the command takes no more.
func (l partialLine) nextArgument() *kong.Value {
	declared := l.command.Positional
	if l.arguments < len(declared) {
		return declared[l.arguments]
	}
	if last := len(declared) - 1; last >= 0 && declared[last].IsSlice() {
		return declared[last]
	}
	return nil
}

// values returns what a flag or an argument may be. A shell has no place for an error, so it then returns nothing.
func (l partialLine) values(parser *commandParser, value *kong.Value, unfinished string) []string {
	// The global flags are parsed with a command that needs nothing else.
	parsed, err := parser.Parse(slices.Concat(l.globalArgs, []string{"status"}))
	if err != nil {
		return nil
	}
	if err := fillSettings(parsed, parser.commands.Globals.Config); err != nil {
		return nil
	}
	inv := &invocation{globalFlags: parser.commands.Globals, stdout: io.Discard, stderr: io.Discard}
	return inv.completeValue(value, unfinished)
}
