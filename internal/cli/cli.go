// Package cli is the command line. It parses arguments, calls the server through package client, and prints the answer.
// No scheduling rule lives in it.
//
// A command is a struct whose fields are its arguments and flags, listed in commands.go. The parser, kong, calls its Run
// method with whichever of these it takes: a context.Context, the *invocation, and a *client.Client.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"taierd/internal/task"
)

// The exit codes.
const (
	exitDone = iota
	exitFailed
	exitUsage
)

// invocation is what every command runs with: the global flags, and where to print.
type invocation struct {
	globalFlags
	args    []string
	version string
	stdout  io.Writer // for the result
	stderr  io.Writer // for warnings and progress
}

// usageError is the error for a command that was given wrongly.
type usageError struct{ error }

func newUsageError(message string) error { return usageError{error: errors.New(message)} }

// exitWith is the error of a command that has said all that there is to say, and only needs an exit code.
type exitWith int

func (code exitWith) Error() string { return fmt.Sprint("exit code ", int(code)) }

// Main runs one command and returns its exit code.
func Main(args []string, version string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		// Nobody asked for this help, so it counts as an error.
		Main([]string{"help"}, version, stderr, stderr)
		return exitUsage
	}

	parser := newParser(stdout, stderr)
	if args[0] == completeCallback {
		printCompletions(stdout, parser, args[1:])
		return exitDone
	}
	parsed, err := parser.parseCommand(args)
	if parser.printedHelp {
		return exitDone
	}
	if err != nil {
		fmt.Fprintf(stderr, "taierd: %v\nRun `taierd help` or `taierd help COMMAND` for usage.\n", err)
		return exitUsage
	}
	if err := fillSettings(parsed, parser.commands.Globals.Config); err != nil {
		return reportError(stderr, err)
	}

	inv := &invocation{globalFlags: parser.commands.Globals, args: args, version: version, stdout: stdout, stderr: stderr}
	// kong calls connect only for a command that takes a client, so the others need no server.
	if err := parsed.BindToProvider(inv.connect); err != nil {
		return reportError(stderr, err)
	}
	if err := parsed.Run(inv); err != nil {
		return reportError(stderr, err)
	}
	return exitDone
}

// commandParser is kong's parser, with what it fills in.
type commandParser struct {
	*kong.Kong
	commands    commands
	printedHelp bool
}

func newParser(stdout, stderr io.Writer) *commandParser {
	parser := &commandParser{}
	parser.Kong = kong.Must(&parser.commands,
		kong.Name("taierd"),
		kong.Description("A batch scheduler for data teams."),
		kong.Writers(stdout, stderr),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Exit(func(int) { parser.printedHelp = true }), // kong would end the process after printing help
		kong.BindTo(context.Background(), (*context.Context)(nil)),
		longHelpTexts,
	)
	return parser
}

// parseCommand is Parse, but also knows the forms `help COMMAND` and `--version`, and psql's arguments to `sql`.
func (p *commandParser) parseCommand(args []string) (*kong.Context, error) {
	switch args[0] {
	case "help":
		args = slices.Concat(args[1:], []string{"--help"})
	case "--version":
		args = slices.Concat([]string{"version"}, args[1:])
	}
	parsed, err := p.Parse(args)
	if err == nil && parsed.Selected().Name == "sql" {
		return p.Parse(separatePsqlFlags(args))
	}
	return parsed, err
}

// reportError prints an error, and returns the exit code for it.
func reportError(stderr io.Writer, err error) int {
	if code, ok := errors.AsType[exitWith](err); ok {
		return int(code)
	}
	if problems, ok := errors.AsType[task.Problems](err); ok {
		// Without a prefix each line looks like a compiler's, and editors can jump to it.
		fmt.Fprintln(stderr, problems)
		return exitFailed
	}
	fmt.Fprintln(stderr, "taierd:", strings.TrimSpace(err.Error()))
	if _, ok := errors.AsType[usageError](err); ok {
		return exitUsage
	}
	return exitFailed
}
