package postgres

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

const oldestVersion = 15

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// FindPrograms returns the folder of a PostgreSQL of the wanted major version,
// or of any that is new enough if none is wanted.
func FindPrograms(given, wanted string) (string, error) {
	dirs := []string{given}
	if given == "" {
		debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
		redHat, _ := filepath.Glob("/usr/pgsql-*/bin")
		dirs = slices.Concat(redHat, debian, filepath.SplitList(os.Getenv("PATH")))
		slices.Reverse(dirs[:len(redHat)+len(debian)])
	}
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return "", err
		}
		output, _ := exec.Command(filepath.Join(dir, "postgres"), "--version").Output()
		if found := versionPattern.FindSubmatch(output); found != nil {
			if major, _ := strconv.Atoi(string(found[1])); string(found[1]) == wanted || wanted == "" && major >= oldestVersion {
				return dir, nil
			}
		}
	}
	need, install := fmt.Sprintf("PostgreSQL %d or later", oldestVersion), "postgresql"
	if wanted != "" {
		need, install = "PostgreSQL "+wanted+", which made it", "postgresql-"+wanted
	}
	if given != "" {
		return "", fmt.Errorf("the embedded database needs %s, and %s does not hold it", need, given)
	}
	return "", fmt.Errorf("the embedded database needs %s, and none is installed; run `apt-get install %s`, name its folder with --postgres-bin, or use --database URL", need, install)
}
