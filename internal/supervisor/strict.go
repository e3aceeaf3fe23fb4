package supervisor

import (
	"errors"
	"os/exec"
	"regexp"
	"strings"
)

// strictShell returns the command for a script with no #! line.
func strictShell(script string) ([]string, error) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		return nil, errors.New("bash is not installed on this node; install it, or start the script with a #! line")
	}
	// Without inherit_errexit, a failure within $(...) would be overlooked.
	command := []string{bash, "-euo", "pipefail", "-O", "inherit_errexit"}
	if strings.Contains(script, "extglob") { // the script is parsed whole, before its own shopt runs
		command = append(command, "-O", "extglob")
	}
	return command, nil
}

// startsBackground matches the & that starts a background job. It may match more, such as an & in a URL.
var startsBackground = regexp.MustCompile(`(^|[^&<>|])&($|[^&>])`)

// needsNoFile reports whether a script can be given to bash -c, which forgets how its background work ended.
func needsNoFile(script string) bool {
	return len(script) < 4096 && !strings.Contains(script, "\n") && !startsBackground.MatchString(script)
}
