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

// FindPrograms returns the folder of a PostgreSQL of the wanted major version, or of any
// that is new enough if none is wanted. If a folder is given, it looks only there.
func FindPrograms(given, wanted string) (string, error) {
	dirs := []string{given}
	if given == "" {
		dirs = searchPath()
	}
	for _, dir := range dirs {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return "", err
		}
		if holdsVersion(dir, wanted) {
			return dir, nil
		}
	}
	return "", notFoundError(given, wanted)
}

// searchPath lists the folders of Debian's and Red Hat's packages, each from its newest version down, and then PATH.
func searchPath() []string {
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	redHat, _ := filepath.Glob("/usr/pgsql-*/bin")
	slices.Reverse(debian)
	slices.Reverse(redHat)
	return slices.Concat(debian, redHat, filepath.SplitList(os.Getenv("PATH")))
}

func holdsVersion(dir, wanted string) bool {
	output, _ := exec.Command(filepath.Join(dir, "postgres"), "--version").Output()
	match := versionPattern.FindStringSubmatch(string(output))
	if match == nil {
		return false
	}
	if wanted != "" {
		return match[1] == wanted
	}
	major, _ := strconv.Atoi(match[1])
	return major >= oldestVersion
}

func notFoundError(given, wanted string) error {
	needed := fmt.Sprintf("PostgreSQL %d or later", oldestVersion)
	debianPackage := "postgresql"
	if wanted != "" {
		needed = "PostgreSQL " + wanted + ", which made it"
		debianPackage = "postgresql-" + wanted
	}
	if given != "" {
		return fmt.Errorf("the embedded database needs %s, and %s does not hold it", needed, given)
	}
	return fmt.Errorf("the embedded database needs %s, and none is installed; "+
		"run `apt-get install %s`, name its folder with --postgres-bin, or use --database URL", needed, debianPackage)
}
