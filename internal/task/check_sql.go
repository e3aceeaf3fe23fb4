package task

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// These checks refuse a script that its database's own client could run, and a job could not.

// checkSQL prepares a body's SQL, if it has any, as a job would. Where the connection is not known, it refuses only
// what no engine that the script may be for would take.
func (it item) checkSQL(s *Spec, b *Body, known Engine) {
	if b.sqlScript() == "" {
		return
	}
	script := s.Render(b.sqlScript(), sampleTimes)
	engines := []Engine{known}
	if known == "" {
		engines = possibleEngines(b, script)
	}
	var refusals []error
	for _, engine := range engines {
		err := b.checkStatements(script, engine, it.bodies.variables)
		if err == nil {
			return
		}
		refusals = append(refusals, err)
	}
	it.refuse(b.kinds()[0], "sql: %v", refusals[0])
}

// possibleEngines lists the likeliest first.
func possibleEngines(b *Body, script string) []Engine {
	switch {
	case b.Spark != nil:
		return []Engine{SparkClient}
	case onlyMySQL.MatchString(script) && onlyMySQL.MatchString(bareCode(script, PostgreSQL)):
		return []Engine{MySQL}
	case strings.ContainsAny(script, `$\`) && onlyPostgres.MatchString(bareCode(script, MySQL)):
		return []Engine{PostgreSQL}
	case mysqlSigns.MatchString(script):
		return []Engine{MySQL, PostgreSQL}
	}
	return []Engine{PostgreSQL, MySQL}
}

// These match, outside strings and comments, what the other engine could not read.
var (
	onlyPostgres = regexp.MustCompile(`(?i)(?:(?:^|;)\s*DO|\bAS)\s+\$\w*\$|\\g(?:set|exec|desc|x)\b`)
	onlyMySQL    = regexp.MustCompile(`(?i)` + "`" + `\pL|` +
		`(?:^|;)\s*(?:DELIMITER|USE|SOURCE|SYSTEM|TEE|CHARSET|WARNINGS|CONNECT|LOAD\s+(?:DATA|XML)|` +
		`UNLOCK\s+TABLES?|SET\s+(?:SESSION\s+|@@)?(?:AUTOCOMMIT|SQL_LOG_BIN|BINLOG_FORMAT))\b`)
)

func (b *Body) checkStatements(script string, engine Engine, variables Variables) error {
	statements, err := SplitSQL(script, engine, variables)
	if err != nil {
		return err
	}
	batches, err := b.Batches(statements, engine)
	if err != nil || b.SQL == "" {
		return err
	}
	for _, batch := range batches {
		if err := batch.checkRunnable(engine); err != nil {
			return err
		}
	}
	if line, isOpen := batches[len(batches)-1].leftOpen(engine); isOpen {
		return fmt.Errorf("line %d: no COMMIT follows, so its changes would be rolled back; "+
			"end the script with COMMIT, or with ROLLBACK to mean that", line)
	}
	return nil
}

var (
	readsClientFile = regexp.MustCompile(`^LOAD (DATA|XML) ((LOW_PRIORITY|CONCURRENT) )?LOCAL\b`)
	// needsNoTransaction matches the statements that PostgreSQL refuses inside one.
	needsNoTransaction = regexp.MustCompile(`^(?:VACUUM|ALTER SYSTEM|DISCARD ALL|(?:COMMIT|ROLLBACK) PREPARED|` +
		`(?:CREATE (?:UNIQUE )?|DROP )INDEX CONCURRENTLY|REINDEX (?:\(.*\) )?(?:SCHEMA|DATABASE|SYSTEM|\w+ CONCURRENTLY))\b|` +
		`^CLUSTER(?: VERBOSE)?$|^ALTER TABLE .* DETACH PARTITION .* CONCURRENTLY\b`)
	// needsNoTransactionOnPostgres matches more of those, which MySQL has too.
	needsNoTransactionOnPostgres = regexp.MustCompile(`^(?:(?:CREATE|DROP) (?:DATABASE|TABLESPACE)|ALTER DATABASE .* SET TABLESPACE)\b`)
	commitsInBlock               = regexp.MustCompile(`(?i)\b(?:COMMIT|ROLLBACK)\s*(?:AND\s+(?:NO\s+)?CHAIN\s*)?;`)
	namesProcedure               = regexp.MustCompile(`^(?:CALL|CREATE (?:OR REPLACE )?PROCEDURE) ([^ (]+)`)
	setsBinaryLog                = regexp.MustCompile(`^SET (?:SESSION |@@)?(?:SQL_LOG_BIN|BINLOG_FORMAT)\b`)
	newEnumValue                 = regexp.MustCompile(`(?is)^ALTER\s+TYPE\s.*\sADD\s+VALUE\s+(?:IF\s+NOT\s+EXISTS\s+)?('[^']*')`)
)

func (b Batch) checkRunnable(engine Engine) error {
	hasQueried := false
	hasChanged := false
	var enumValues []string
	committingProcedures := map[string]bool{}
	for _, s := range b.Statements {
		opening := s.opening(engine)
		text := strings.Join(s.Parts, " ")
		var err error
		switch {
		case readsClientFile.MatchString(opening):
			err = errors.New("LOAD DATA LOCAL reads a file of the client's; run mariadb or mysql in a shell body")
		case !b.InTransaction:
		case needsNoTransaction.MatchString(opening), engine == PostgreSQL && needsNoTransactionOnPostgres.MatchString(opening):
			err = fmt.Errorf("this %s cannot run inside the script's transaction; %s", s.Verb, OutsideTransaction)
		case s.Verb == "DO" && commitsInBlock.MatchString(bareCode(text, PostgreSQL)):
			err = errors.New("a DO block cannot commit inside the script's transaction; " + OutsideTransaction)
		case hasQueried && strings.HasPrefix(opening, "SET TRANSACTION ISOLATION"):
			err = errors.New("SET TRANSACTION must come first in the script's transaction; move it up, or set autocommit: true")
		case s.Verb != "ALTER" && slices.ContainsFunc(enumValues, func(value string) bool { return strings.Contains(text, value) }):
			err = errors.New("a new value of an enum cannot be used in the transaction that adds it; put COMMIT after ALTER TYPE")
		case engine == PostgreSQL && s.Verb == "CALL" && committingProcedures[procedureIn(opening)]:
			err = errors.New("a procedure cannot commit inside the script's transaction; " + OutsideTransaction)
		case hasChanged && setsBinaryLog.MatchString(opening):
			err = errors.New("MySQL cannot change its binary log inside a transaction; move it up, or set autocommit: true")
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", s.Line, err)
		}
		hasQueried = hasQueried || !slices.Contains([]string{"SET", "USE", "SHOW", "LOCK"}, s.Verb)
		hasChanged = hasChanged || slices.Contains(changesRows, s.Verb)
		const mostCompared = 20 // keeps the work linear
		if found := newEnumValue.FindStringSubmatch(text); found != nil && len(enumValues) < mostCompared {
			enumValues = append(enumValues, found[1])
		}
		if name := procedureIn(opening); s.Verb == "CREATE" && name != "" {
			committingProcedures[name] = commitsInBlock.MatchString(bareCode(text, PostgreSQL))
		}
	}
	return nil
}

// procedureIn returns the name of the procedure that a statement creates or calls, if it does.
func procedureIn(opening string) string {
	if found := namesProcedure.FindStringSubmatch(opening); found != nil {
		return found[1]
	}
	return ""
}
