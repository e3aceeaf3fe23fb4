package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// A flag with the tag "setting" may also be given by an environment variable, or by a key of the configuration file. With
// setting:"path", a relative path in that file starts from the file's folder.
const settingTag = "setting"

const variablePrefix = "TAIERD_"

// setting is a value that has not been parsed yet.
type setting struct {
	text   string
	origin string // the variable, or the file, line and key, for messages
	dir    string // the configuration file's folder, if the value comes from there
}

// pathHolder is a setting with paths inside it, which start from the configuration file's folder too.
type pathHolder interface {
	Rebase(dir string)
}

// settingKey returns the key for a flag's name. The configuration file may have either.
func settingKey(name string) string { return strings.ReplaceAll(name, "-", "_") }

// configFile returns the file of settings, if the flag or a variable names one.
func configFile(flag string) string { return cmp.Or(flag, os.Getenv(variablePrefix+"CONFIG")) }

// fillSettings gives each setting that no flag gave the value of its variable, or else of its key in the configuration file.
func fillSettings(parsed *kong.Context, configFlag string) error {
	fromFile, err := readConfigFile(configFile(configFlag), knownSettings(parsed.Model))
	if err != nil {
		return usageError{error: err}
	}
	var problems []error
	for _, flag := range parsed.Flags() {
		if !flag.Tag.Has(settingTag) {
			continue
		}
		if wasGiven(parsed, flag) {
			if isPath(flag) && startsWithTilde(flag.Target.String()) {
				problems = append(problems, fmt.Errorf("--%s: %w", flag.Name, errTilde))
			}
			continue
		}
		key := settingKey(flag.Name)
		value := settingFromEnvironment(key)
		if value.text == "" {
			value = fromFile[key]
		}
		if value.text == "" {
			continue
		}
		if err := value.assignTo(flag); err != nil {
			problems = append(problems, err)
		}
	}
	if len(problems) > 0 {
		return usageError{error: errors.Join(problems...)}
	}
	return nil
}

// knownSettings returns the settings of every command by key, since all commands share one configuration file.
func knownSettings(model *kong.Application) map[string]*kong.Flag {
	known := map[string]*kong.Flag{}
	for _, command := range model.Leaves(false) {
		for _, flag := range allFlags(command) {
			if flag.Tag.Has(settingTag) {
				known[settingKey(flag.Name)] = flag
			}
		}
	}
	return known
}

// allFlags returns a command's flags, with those that it inherits and those that are hidden.
func allFlags(command *kong.Node) []*kong.Flag { return slices.Concat(command.AllFlags(false)...) }

func wasGiven(parsed *kong.Context, flag *kong.Flag) bool {
	return slices.ContainsFunc(parsed.Path, func(element *kong.Path) bool { return element.Flag == flag })
}

func isPath(flag *kong.Flag) bool { return flag.Tag.Get(settingTag) == "path" }

var errTilde = errors.New("~ is not expanded here; write the whole path, or ./~ for a folder of that name")

func startsWithTilde(path string) bool { return strings.HasPrefix(path, "~") }

func settingFromEnvironment(key string) setting {
	variable := variablePrefix + strings.ToUpper(key)
	return setting{text: strings.TrimSpace(os.Getenv(variable)), origin: variable}
}

// assignTo parses the value as if it had followed the flag on the command line.
func (s setting) assignTo(flag *kong.Flag) error {
	if isPath(flag) && startsWithTilde(s.text) {
		return fmt.Errorf("%s: %w", s.origin, errTilde)
	}
	if isPath(flag) && s.dir != "" && !filepath.IsAbs(s.text) {
		s.text = filepath.Join(s.dir, s.text)
	}
	scanner := kong.ScanFromTokens(kong.Token{Type: kong.FlagValueToken, Value: s.text})
	if err := flag.Parse(scanner, flag.Target); err != nil {
		// kong's message starts with the flag, which is not what the user wrote.
		message := strings.TrimPrefix(err.Error(), "--"+flag.Name+": ")
		return fmt.Errorf("%s: %s", s.origin, message)
	}
	if paths, ok := flag.Target.Addr().Interface().(pathHolder); ok {
		paths.Rebase(s.dir)
	}
	return nil
}
