package task

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	beginsTransaction = regexp.MustCompile(`^(BEGIN|START TRANSACTION|XA)\b|^SET (SESSION |LOCAL |@@(SESSION\.|LOCAL\.)?)?AUTOCOMMIT\b`)
	endsTransaction   = regexp.MustCompile(`^(COMMIT|END|ABORT|ROLLBACK|PREPARE TRANSACTION)\b`)
	// onlyLooksSo is a compound statement of MariaDB's, or a rollback that leaves the transaction open.
	onlyLooksSo = regexp.MustCompile(`^BEGIN NOT ATOMIC\b|^ROLLBACK (WORK |TRANSACTION )?TO\b`)

	// MySQL commits before and after each of these.
	commitsImplicitly = regexp.MustCompile(
		`^(CREATE|ALTER|DROP|RENAME|TRUNCATE|GRANT|REVOKE|LOCK|UNLOCK|ANALYZE|OPTIMIZE|REPAIR|CHECK|FLUSH|RESET|INSTALL|UNINSTALL)\b`)
	onlyTemporary = regexp.MustCompile(`^(CREATE|CREATE OR REPLACE|DROP) TEMPORARY\b|^DROP PREPARE\b`)
	// changesNoRows may come before a CREATE, whose commit then has nothing to make lasting.
	changesNoRows = []string{"CREATE", "SET", "USE", "SELECT", "SHOW"}
)

// opening returns the start of a statement, in capitals, with one space between words.
func (s *Statement) opening(engine Engine) string {
	const enough = 200
	start := withoutComments(s.Parts[0][:min(len(s.Parts[0]), enough)], engine)
	return strings.ToUpper(strings.Join(strings.Fields(start), " "))
}

// OneTransaction reports whether taierd puts a transaction around a body's statements.
// It fails if it should, but the server would commit part of them by itself.
func (b *Body) OneTransaction(statements []Statement, engine Engine) (bool, error) {
	if b.SQL == "" || b.Autocommits() || len(statements) < 2 {
		return false, nil
	}
	if beginsItsOwn(statements, engine) {
		return false, nil
	}
	if engine != MySQL {
		return true, nil
	}
	changed := false
	for _, s := range statements {
		opening := s.opening(engine)
		if onlyTemporary.MatchString(opening) {
			continue
		}
		changed = changed || !slices.Contains(changesNoRows, s.Verb) || strings.HasPrefix(opening, "CREATE OR REPLACE")
		if changed && commitsImplicitly.MatchString(opening) {
			return false, fmt.Errorf("line %d: MySQL cannot run %s inside the script's transaction; "+
				"make it a task or a step of its own, or set autocommit: true to commit each statement by itself", s.Line, s.Verb)
		}
	}
	return true, nil
}

// beginsItsOwn is false for a script that commits before any BEGIN. Its author takes a transaction to be open, as in Oracle.
func beginsItsOwn(statements []Statement, engine Engine) bool {
	for _, s := range statements {
		switch opening := s.opening(engine); {
		case onlyLooksSo.MatchString(opening):
		case beginsTransaction.MatchString(opening):
			return true
		case endsTransaction.MatchString(opening):
			return false
		}
	}
	return false
}
