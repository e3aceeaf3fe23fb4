package e2e_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"taierd/internal/testkit/pgtest"
)

// TestTutorial follows docs/tutorial.md as a reader does. It saves each yaml block under the name in its first line,
// runs the commands of each console block, and compares what they print with what the page shows.
// It leaves out the one sh block, which installs the binary that the harness has built already.
func TestTutorial(t *testing.T) {
	t.Parallel()
	t.Run("on the embedded database", func(t *testing.T) {
		t.Parallel()
		followTutorial(embedded(t))
	})
	t.Run("across midnight", func(t *testing.T) {
		t.Parallel()
		n := newNode(t, server)
		n.MoveClock("2027-03-01 23:59:57")
		followTutorial(n)
	})
}

var fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

func followTutorial(n *node) {
	page, err := os.ReadFile("../../docs/tutorial.md")
	check(n.t, err)
	blocks := fencedBlock.FindAllStringSubmatch(string(page), -1)
	if len(blocks) == 0 || blocks[0][1] != "sh" {
		n.t.Fatal("the tutorial does not start with a sh block that installs taierd")
	}
	installOnPath(n)
	for _, block := range blocks[1:] {
		language, text := block[1], block[2]
		switch language {
		case "yaml":
			firstLine, _, _ := strings.Cut(text, "\n")
			n.write(strings.TrimPrefix(firstLine, "# "), text)
		case "console":
			for _, step := range parseTutorialSteps(n.t, text) {
				step.follow(n)
			}
		default:
			n.t.Fatalf("this block is neither yaml nor console, so nothing would test it:\n%s", text)
		}
	}
	if n.exited == nil {
		n.t.Fatal("the tutorial never starts the daemon")
	}
	pgtest.Eventually(n.t, func() error {
		if len(n.exited) == 0 {
			return fmt.Errorf("the tutorial has left %s running", n.name)
		}
		return nil
	})
	check(n.t, n.wait())
}

// installOnPath lets a shell find the binary under test as taierd.
func installOnPath(n *node) {
	folder := n.t.TempDir()
	check(n.t, os.Symlink(release, filepath.Join(folder, "taierd")))
	n.env = append(n.env, "PATH="+folder+":"+os.Getenv("PATH"))
}

// tutorialStep is one command of the page, with the output that the page shows for it.
type tutorialStep struct {
	command string
	shown   string
}

func parseTutorialSteps(t testing.TB, block string) []tutorialStep {
	var steps []tutorialStep
	for line := range strings.Lines(block) {
		command, isCommand := strings.CutPrefix(line, "$ ")
		switch {
		case isCommand:
			steps = append(steps, tutorialStep{command: strings.TrimSpace(command)})
		case len(steps) == 0:
			t.Fatalf("this console block does not start with a command:\n%s", block)
		default:
			steps[len(steps)-1].shown += line
		}
	}
	return steps
}

func (s tutorialStep) follow(n *node) {
	words := strings.Fields(s.command)
	switch {
	case words[0] == "export":
		n.env = append(n.env, words[1:]...)
	case strings.HasPrefix(s.command, "taierd serve"):
		n.serve(words[2:]...)
		pgtest.Eventually(n.t, func() error { return s.compare(n.log()) })
	case strings.HasPrefix(s.command, "taierd jobs"):
		// The page tells the reader to wait for a job first.
		pgtest.Eventually(n.t, func() error { return s.runInShell(n) })
	default:
		check(n.t, s.runInShell(n))
	}
}

// runInShell expects the command to fail if the page shows an error of taierd's, and to succeed otherwise.
func (s tutorialStep) runInShell(n *node) error {
	// Only so that a --wait which never returns does not hang the test.
	ctx, cancel := context.WithTimeout(n.t.Context(), 2*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-c", s.command)
	shell.Dir = n.home
	shell.Env = append([]string{"HOME=" + n.home}, n.env...)
	output, err := shell.CombinedOutput()
	showsError := strings.Contains("\n"+s.shown, "\ntaierd: ")
	if err != nil && !showsError {
		return fmt.Errorf("running %s: %w\n%s", s.command, err, output)
	}
	if err == nil && showsError {
		return fmt.Errorf("the page shows an error for %s, but it succeeded:\n%s", s.command, output)
	}
	return s.compare(string(output))
}

// compare checks the whole output. On the page, "..." stands for any text or none, with the spaces around it.
func (s tutorialStep) compare(output string) error {
	var parts []string
	for part := range strings.SplitSeq(maskVaryingText(s.shown), "...") {
		parts = append(parts, regexp.QuoteMeta(strings.TrimSpace(part)))
	}
	pattern := regexp.MustCompile(`(?s)\A` + strings.Join(parts, ".*") + `\z`)
	if !pattern.MatchString(maskVaryingText(output)) {
		return fmt.Errorf("%s printed:\n%s\nbut the page shows:\n%s", s.command, output, s.shown)
	}
	return nil
}

// tutorialDay is the past day that the tutorial backfills. Its times are the same for every reader.
const tutorialDay = "2026-06-01"

var timestampPattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)?`)

// varyingText is what else differs between readers, in the order in which it is masked.
var varyingText = []struct {
	pattern *regexp.Regexp
	mask    string
}{
	{pattern: regexp.MustCompile(`(?m)^\d+  `), mask: "<id> "},
	{pattern: regexp.MustCompile(`(Job|taierd logs|taierd rerun) \d+`), mask: "$1 <id>"},
	{pattern: regexp.MustCompile(`  [\d.]+m?s  `), mask: " <duration> "},
	{pattern: regexp.MustCompile(`127\.0\.0\.1:\d+`), mask: "<address>"},
	{pattern: regexp.MustCompile(`/#[A-Z2-7]+`), mask: "/#<code>"},
	{pattern: regexp.MustCompile(` +`), mask: " "}, // the widths of columns follow the ids
}

func maskVaryingText(text string) string {
	text = timestampPattern.ReplaceAllStringFunc(text, func(timestamp string) string {
		if strings.HasPrefix(timestamp, tutorialDay) {
			return timestamp
		}
		return "<time>"
	})
	for _, varying := range varyingText {
		text = varying.pattern.ReplaceAllString(text, varying.mask)
	}
	return strings.TrimSpace(text)
}
