//go:build engines

package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// mutation replaces the one place in a source file that has some text.
type mutation struct{ file, old, replacement string }

// mutant builds taierd with mutations, each in a file of its own.
func mutant(t *testing.T, mutations ...mutation) (program string) {
	dir, replaced := t.TempDir(), map[string]string{}
	for i, m := range mutations {
		file, err := filepath.Abs("../../" + m.file)
		check(t, err)
		source, err := os.ReadFile(file)
		check(t, err)
		if strings.Count(string(source), m.old) != 1 {
			t.Fatalf("%s must hold %q once", file, m.old)
		}
		replaced[file] = fmt.Sprintf("%s/mutant%d.go", dir, i)
		check(t, os.WriteFile(replaced[file], []byte(strings.Replace(string(source), m.old, m.replacement, 1)), 0o600))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replaced})
	check(t, err)
	check(t, os.WriteFile(dir+"/overlay.json", overlay, 0o600))
	check(t, build(dir+"/taierd", false, "-overlay", dir+"/overlay.json"))
	return dir + "/taierd"
}
