package task

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// DefaultRunsOn is the connection of a body with an image that names none.
const DefaultRunsOn = "containers"

// Resources are what a container may use. On Kubernetes, it is also given that much.
type Resources struct {
	Memory Memory `json:"memory,omitempty" doc:"As in 512M or 2G. The units are powers of 1,024."`
	CPU    Cores  `json:"cpu,omitempty" doc:"Cores, as in 2, 0.5 or 500m."`
}

// Memory is an amount of it, in MiB.
type Memory int64

// Bytes returns the amount in bytes.
func (m Memory) Bytes() int64 { return int64(m) << 20 }

var memoryPattern = regexp.MustCompile(`^(?i)(\d+(?:\.\d+)?)\s*([mgt])i?b?$`)

// UnmarshalText reads the spellings of Docker and of Kubernetes alike.
func (m *Memory) UnmarshalText(text []byte) error {
	const least, most = 8, 1 << 30
	found := memoryPattern.FindStringSubmatch(strings.TrimSpace(string(text)))
	if found == nil {
		return fmt.Errorf("%q is not an amount such as 512M or 2G", text)
	}
	number, _ := strconv.ParseFloat(found[1], 64)
	mebibytes := math.Ceil(number * math.Pow(1024, float64(strings.Index("mgt", strings.ToLower(found[2])))))
	if mebibytes < least || mebibytes > most {
		return fmt.Errorf("%q is not between 8M and 1024T", text)
	}
	*m = Memory(mebibytes)
	return nil
}

// MarshalText writes whole GiB as such.
func (m Memory) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

func (m Memory) String() string {
	if m%1024 == 0 {
		return fmt.Sprintf("%dG", m/1024)
	}
	return fmt.Sprintf("%dM", int64(m))
}

// Cores is an amount of CPU, in thousandths of a core.
type Cores int64

var coresPattern = regexp.MustCompile(`^(\d*\.?\d+)(m?)$`)

// UnmarshalText reads 2, 0.5 or 500m.
func (c *Cores) UnmarshalText(text []byte) error {
	const least, most = 10, 10_000_000
	found := coresPattern.FindStringSubmatch(strings.TrimSpace(string(text)))
	if found == nil {
		return fmt.Errorf("%q is not a number of cores, such as 2, 0.5 or 500m", text)
	}
	thousandths, _ := strconv.ParseFloat(found[1], 64)
	if found[2] == "" {
		thousandths *= 1000
	}
	if thousandths < least || thousandths > most {
		return fmt.Errorf("%q is not between 0.01 and 10,000 cores", text)
	}
	*c = Cores(math.Round(thousandths))
	return nil
}

// UnmarshalJSON also takes a number.
func (c *Cores) UnmarshalJSON(text []byte) error {
	return c.UnmarshalText([]byte(strings.Trim(string(text), `"`)))
}

// MarshalText writes whole and parts of cores.
func (c Cores) MarshalText() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(c)/1000, 'f', -1, 64), nil
}

// mayRunInContainer reports whether the body is of a kind that an image is for.
func (b *Body) mayRunInContainer() bool { return b.Shell != "" || b.Command != nil }

// HasUseFor reports whether a key of a file's defaults means anything to the task. If not, the task does not take it.
func (s *Spec) HasUseFor(key string) bool {
	switch key {
	case "image":
		return slices.ContainsFunc(s.Bodies(), (*Body).mayRunInContainer)
	case "runs_on", "resources":
		return slices.ContainsFunc(s.Bodies(), func(b *Body) bool { return b.mayRunInContainer() && b.Image+s.Image != "" })
	case "files":
		return s.hasProgram()
	case "skip_on_exit_code":
		return s.IsProgram()
	}
	return true
}

// completeContainer gives a step what its task says of containers, and any body the default of runs_on.
func (b *Body) completeContainer(ofTask Body) {
	if len(b.Command) == 0 {
		b.Command = nil
	}
	if b.mayRunInContainer() {
		b.Image = cmp.Or(b.Image, ofTask.Image)
	}
	b.Image = strings.TrimSpace(b.Image)
	if b.Image != "" {
		b.RunsOn = cmp.Or(Name(b.RunsOn), Name(ofTask.RunsOn), DefaultRunsOn)
		b.Resources = cmp.Or(b.Resources, ofTask.Resources)
	}
	if b.Resources != nil && *b.Resources == (Resources{}) {
		b.Resources = nil
	}
}

// passContainerToSteps drops the task's own keys for containers, once some step has taken them.
func (s *Spec) passContainerToSteps() {
	if slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Image != "" }) {
		s.Image = ""
		s.RunsOn = ""
		s.Resources = nil
	}
}

// imagePattern is a little wider than what registries take.
var imagePattern = regexp.MustCompile(`^[A-Za-z0-9][\w.:/@+-]*$`)

// checkContainer checks the keys for containers, of a body that may have none.
func (it item) checkContainer(s *Spec, b *Body) {
	switch {
	case it.misread():
	case b.Image == "" && b.Command != nil:
		it.refuse("command", "command runs in a container, and needs image; on a node, write shell")
	case b.Image == "" && b.RunsOn != "":
		it.refuse("runs_on", "runs_on says where a container runs, and needs image")
	case b.Image == "" && b.Resources != nil:
		it.refuse("resources", "resources limits a container, and needs image")
	case b.Image == "":
	case !b.mayRunInContainer():
		it.refuse("image", "only shell and command run in an image")
	case !imagePattern.MatchString(b.Image):
		it.refuse("image", "%.200q is not the name of an image, such as python:3.13; no parameter is filled into it", b.Image)
	case len(b.Command) == 1 && strings.ContainsAny(b.Command[0], " \n"), b.Command != nil && b.Command[0] == "":
		it.refuse("command", "command is a list of a program and its arguments, as in [python, load.py]; for a script, write shell")
	case s.RunAs != "":
		it.refuse("run_as", "run_as is a user of the node; a container runs as the user of its image or of its connection")
	case s.Workdir != "" && s.Files == nil && !path.IsAbs(s.Workdir):
		it.refuse("workdir", "in an image, workdir is a whole path, or a folder among the task's files")
	case s.Steps != nil && (strings.Contains(b.text(), VarInputs) || strings.Contains(b.text(), VarOutput)):
		it.refuse("image", "a step in a container has no %s or %s; hand its data on through a store", VarInputs, VarOutput)
	default:
		it.checkConnectionOf(b, "runs_on")
	}
}
