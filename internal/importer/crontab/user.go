package crontab

import (
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Only a system crontab has a column of users, and nothing in the file says which kind it is. So each line is held
// against what its first word usually is, and what it is on this machine.

// Kind says whether a crontab has a column of users.
type Kind int

const (
	// Unstated is taken for a user's own, unless a line looks otherwise.
	Unstated Kind = iota
	// Personal is a user's own.
	Personal
	// System has the column.
	System
)

var (
	userColumn = regexp.MustCompile(`^([A-Za-z_][\w.@-]*\$?)\s+(.+)$`)

	usualUsers = strings.Fields(`admin airflow apache backup centos daemon deploy ec2-user etl git hadoop hdfs hive jenkins
		mail munin mysql nginx nobody oracle postgres root spark tomcat ubuntu www www-data yarn`)
	// usualPrograms leaves out the shell's preparations and wrappers, which command.go lists.
	usualPrograms = strings.Fields(`cat chmod chown cp curl date docker echo export find for gzip if java logrotate ls make mkdir
		mv mysqldump pg_dump printf psql rclone restic rm rsync run-parts scp ssh systemctl tar touch true wget`)
	scriptExtensions = []string{".sh", ".bash", ".py", ".php", ".pl", ".rb"}
)

func isUser(word string) bool {
	_, err := user.Lookup(word)
	return err == nil || slices.Contains(usualUsers, word)
}

// isSurelyProgram reports whether a word is a program wherever the crontab comes from.
func isSurelyProgram(word string) bool {
	return wrappers.MatchString(word) || slices.Contains(preparations, word) || slices.Contains(usualPrograms, word) ||
		slices.Contains(scriptExtensions, path.Ext(word))
}

func isInstalled(word string) bool {
	_, err := exec.LookPath(word)
	return err == nil
}

var pathOrGroup = regexp.MustCompile(`^(?:(?:\.|~|\$HOME)?/|[({]|[A-Z_]+=)`)

// mayBeCommand reports whether the text after a first word could be a whole command, and not only arguments.
func mayBeCommand(text string) bool {
	return pathOrGroup.MatchString(text) || isSurelyProgram(firstWord(text))
}

func firstWord(text string) string { return text[:strings.IndexAny(text+" ", " \t")] }

// splitUser takes off the column of users, which only a system crontab has.
func (r *reader) splitUser(where, text string) (user, command string, _ error) {
	parts := userColumn.FindStringSubmatch(text)
	switch {
	case r.Kind == System && parts == nil:
		return "", "", errors.New("with --system, a user and then a command must follow the time")
	case r.Kind == System:
		return parts[1], parts[2], r.checkIsUser(where, parts[1], parts[2])
	case r.Kind == Unstated && parts != nil:
		return "", text, r.checkIsProgram(where, parts[1], parts[2])
	}
	return "", text, nil
}

// programsWithOwnUser are the usual programs that are also run by a user of their name.
var programsWithOwnUser = strings.Fields("docker node rclone restic test")

func (r *reader) checkIsUser(where, word, rest string) error {
	next := firstWord(rest)
	startsProgram := next == word || strings.Contains(next, "bin/") || isSurelyProgram(path.Base(next))
	isProgram := isSurelyProgram(word) || !mayBeCommand(rest) && isInstalled(word)
	switch {
	case slices.Contains(programsWithOwnUser, word) && startsProgram:
	case isProgram && !isUser(word):
		return fmt.Errorf("%.128s looks like a command, and not like a user; a user's own crontab is imported without --system", word)
	case startsProgram, mayBeCommand(rest), isInstalled(next), isSystemFile(r.File):
	case !isUser(word) || isAlsoProgram(word):
		r.Note(noteMayBePersonal, "%s: %.128s", where, word)
	}
	return nil
}

func (r *reader) checkIsProgram(where, word, rest string) error {
	refusal := fmt.Errorf("%.128s looks like a user; a system crontab needs --system, and --no-system says that it is none", word)
	switch {
	case word == "root" || isSystemFile(r.File):
		return refusal
	case isSurelyProgram(word):
	case isUser(word) && (mayBeCommand(rest) || !isAlsoProgram(word)):
		return refusal
	case !mayBeCommand(rest) || isInstalled(word):
	case isSurelyProgram(firstWord(rest)):
		return refusal
	default:
		r.Note(noteMayNeedSystem, "%s: %.128s", where, word)
	}
	return nil
}

// usersNamedAsPrograms are the usual users that share their name with a program.
var usersNamedAsPrograms = strings.Fields("airflow backup deploy etl git hadoop hdfs hive mail mysql nginx yarn")

func isAlsoProgram(user string) bool {
	return slices.Contains(usersNamedAsPrograms, user) || !slices.Contains(usualUsers, user) && isInstalled(user)
}

func isSystemFile(name string) bool {
	return name == "/etc/crontab" || strings.HasPrefix(name, "/etc/cron.d/")
}
