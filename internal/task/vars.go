package task

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"taierd/internal/words"
)

// Var declares a variable whose value arrives at run time.
type Var struct {
	Default *string  `json:"default,omitempty"`
	Choices []string `json:"choices,omitempty" doc:"The values that it may have."`
	Pattern string   `json:"pattern,omitempty" doc:"A regular expression that must match the whole value."`
	From    string   `json:"from,omitempty" doc:"The parent whose result is its value."`
	Result  string   `json:"result,omitempty" doc:"The name of that result."`
}

// reservedVariable matches the names that would change how a shell, the loader, an interpreter or a client runs.
var reservedVariable = regexp.MustCompile(`^(?:` +
	`ENV|PS[0-4]|CDPATH|GLOBIGNORE|PROMPT_COMMAND|POSIXLY_CORRECT|ZDOTDIR|SHELL|TMPDIR|` +
	`(?:LD|DYLD|MALLOC)_\w+|GLIBC_TUNABLES|GCONV_PATH|LOCPATH|NLSPATH|HOSTALIASES|RES_OPTIONS|` +
	`PYTHON[A-Z]+|PERL5?(?:LIB|OPT|DB)|RUBY(?:LIB|OPT)|NODE_(?:OPTIONS|PATH)|LUA_(?:INIT|C?PATH)|` +
	`R_(?:PROFILE|ENVIRON|LIBS)\w*|AWK(?:LIB)?PATH|` +
	`CLASSPATH|JAVA_(?:HOME|OPTS|TOOL_OPTIONS)|_JAVA_OPTIONS|JDK_JAVA_OPTIONS|` +
	`PYSPARK_\w+|(?:SPARK|HADOOP|YARN)_(?:HOME|CONF_DIR|\w*OPTS)|` +
	`GIT_(?:SSH|ASKPASS|EXEC_PATH|CONFIG|EXTERNAL_DIFF|PROXY_COMMAND)\w*|SSH_ASKPASS|EDITOR|VISUAL|PAGER|` +
	`GIT_DIR|RSYNC_RSH|LESSOPEN|OPENSSL_CONF|KUBECONFIG|AWS_CONFIG_FILE|MAKEFLAGS|PGOPTIONS|` +
	`TAR_OPTIONS|PSQLRC|XDG_CONFIG_HOME|CURL_HOME|WGETRC|SSL_CERT_(?:FILE|DIR)|\w+_CA_BUNDLE|(?i:(?:https?|ftp|all|no)_proxy))$`)

// CheckVarName refuses a name that no variable may have.
func CheckVarName(name string) error {
	switch {
	case !variablePattern.MatchString(name) || len(name) > maxNameRunes:
		return fmt.Errorf("%.128q is not a variable's name, which holds up to 128 of A-Z, a-z, 0-9 and _, and starts with no digit", name)
	case strings.HasPrefix(name, "TAIER_"):
		return fmt.Errorf("%s: names that start with TAIER_ are set by the scheduler", name)
	case shellVariable.MatchString(name) || reservedVariable.MatchString(name):
		return fmt.Errorf("%s would change how a command runs, so no value from outside may set it; choose another name", name)
	}
	return nil
}

// IsHarmlessVariable reports whether no program is likely to read a variable of that name by itself.
func IsHarmlessVariable(name string) bool {
	return name == strings.ToLower(name) && CheckVarName(name) == nil
}

// CheckGiven refuses values from a person or an event that no task could take.
func CheckGiven(values map[string]string) error {
	if len(values) > maxVars {
		return fmt.Errorf("that is %d variables; the limit is 100", len(values))
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := CheckVarName(name); err != nil {
			return err
		}
		if !isText(values[name]) {
			return fmt.Errorf("the value of %s is not text: it holds a NUL, or is not UTF-8", name)
		}
	}
	if len(joinEntries(values)) > maxValuesBytes {
		return errors.New("the variables are larger than 64 KiB together, which is the limit")
	}
	return nil
}

// CheckKey refuses the key of an event or of a run.
func CheckKey(key string) error {
	switch {
	case key == "":
		return errors.New("the key is empty")
	case len(key) > MaxKeyBytes:
		return errors.New("the key is longer than 255 bytes, which is the limit")
	case !isText(key) || strings.ContainsAny(key, "\r\n"):
		return errors.New("the key must be one line of text")
	}
	return nil
}

func isText(value string) bool { return utf8.ValidString(value) && !strings.ContainsRune(value, 0) }

func (v Var) wholePattern() (*regexp.Regexp, error) {
	// It is compiled alone first, or one such as a)|(b would escape the brackets.
	if _, err := regexp.Compile(v.Pattern); err != nil {
		return nil, err
	}
	return regexp.Compile(`\A(?:` + v.Pattern + `)\z`)
}

// misfit says why a value does not fit, in words that follow it. It is empty if the value does.
func (v Var) misfit(value string) string {
	if v.Choices != nil && !slices.Contains(v.Choices, value) {
		return "is not one of " + words.List(v.Choices, 10)
	}
	if v.Pattern == "" {
		return ""
	}
	if pattern, err := v.wholePattern(); err != nil || !pattern.MatchString(value) {
		return "does not match the pattern " + v.Pattern
	}
	return ""
}

// ReadsResults reports whether a variable of the task comes from a parent.
func (s *Spec) ReadsResults() bool {
	for _, v := range s.Vars {
		if v.From != "" {
			return true
		}
	}
	return false
}

// HasInputs reports whether the task's jobs have variables, or have waited for something, that their attempts must know of.
func (s *Spec) HasInputs() bool {
	return s.Vars != nil || s.WaitsFor(OnFile) || s.Wait != nil && s.Steps != nil
}

// completeVars copies what it changes, since a file's defaults may share it among tasks.
func (s *Spec) completeVars() {
	s.Vars = mapValues(s.Vars, func(_ string, v Var) Var {
		v.From = Name(v.From)
		v.Result = Name(v.Result)
		if len(v.Choices) == 0 {
			v.Choices = nil
		}
		return v
	})
	if len(s.Vars) == 0 {
		s.Vars = nil
	}
	s.Results = storedNames(s.Results)
}

// ReadsOwnResults reports whether a variable of the task comes from its own earlier jobs.
func (s *Spec) ReadsOwnResults() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Vars)), func(v Var) bool { return v.From == s.Name })
}
