package task

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	beginsTransaction = regexp.MustCompile(`^(BEGIN|START TRANSACTION|XA)\b|` +
		`^SET (SESSION |LOCAL |@@(SESSION\.|LOCAL\.)?)?AUTOCOMMIT\b`)
	turnsAutocommitOff = regexp.MustCompile(`^SET .*AUTOCOMMIT ?:?= ?'?(0|OFF|FALSE)\b`)
	endsTransaction    = regexp.MustCompile(`^(COMMIT|END|ABORT|ROLLBACK|PREPARE TRANSACTION)\b`)
	// keepsTransaction matches what only looks like one of those two: a compound statement of MariaDB's,
	// or a rollback to a savepoint.
	keepsTransaction = regexp.MustCompile(`^BEGIN NOT ATOMIC\b|^ROLLBACK (WORK |TRANSACTION )?TO\b`)

	// MySQL commits before and after each of these.
	commitsImplicitly = regexp.MustCompile(`^(CREATE|ALTER|DROP|RENAME|TRUNCATE|GRANT|REVOKE|LOCK|UNLOCK|` +
		`ANALYZE|OPTIMIZE|REPAIR|CHECK|FLUSH|RESET|INSTALL|UNINSTALL)\b`)
	onlyTemporary = regexp.MustCompile(`^(CREATE|CREATE OR REPLACE|DROP) TEMPORARY\b|^DROP PREPARE\b`)
	endsSession   = regexp.MustCompile(`^(COMMIT|ROLLBACK)( WORK)?( AND NO CHAIN)? RELEASE$`)
	changesRows   = []string{"INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE"}
	// changesNoRows may come before a CREATE, whose commit then has nothing to make lasting.
	changesNoRows = []string{"CREATE", "SET", "USE", "SELECT", "SHOW"}
)

// opening returns the start of a statement, in capitals, with one space between words.
func (s *Statement) opening(engine Engine) string {
	const enough = 200
	start := withoutComments(s.Parts[0][:min(len(s.Parts[0]), enough)], engine)
	if engine == MySQL {
		start = versionCommentMark.ReplaceAllString(start, " ")
	}
	return strings.ToUpper(strings.Join(strings.Fields(start), " "))
}

var versionCommentMark = regexp.MustCompile(`/\*M?!\d*|\*/`)

// OutsideTransaction is the advice for a statement that cannot be part of its script's transaction.
const OutsideTransaction = "make it a task or a step of its own, or set autocommit: true to commit each statement by itself"

// Batch is consecutive statements of a script.
type Batch struct {
	Statements    []Statement
	InTransaction bool // taierd puts a transaction around them
}

// Batches cuts a body's statements into transactions. It fails if the server would commit part of one by itself.
func (b *Body) Batches(statements []Statement, engine Engine) (batches []Batch, _ error) {
	if b.SQL == "" || b.Autocommits() {
		return []Batch{{Statements: statements}}, nil
	}
	for len(statements) > 0 {
		batch := firstBatch(statements, engine)
		if batch.InTransaction && engine == MySQL {
			if err := checkImplicitCommits(batch.Statements); err != nil {
				return nil, err
			}
		}
		batches = append(batches, batch)
		statements = statements[len(batch.Statements):]
	}
	return batches, nil
}

// firstBatch ends at a COMMIT that follows no BEGIN, whose author takes a transaction to be open, as in Oracle.
// A script that begins one itself runs as it is written.
func firstBatch(statements []Statement, engine Engine) Batch {
	for i, s := range statements {
		switch opening := s.opening(engine); {
		case keepsTransaction.MatchString(opening):
		case beginsTransaction.MatchString(opening):
			return Batch{Statements: statements}
		case endsTransaction.MatchString(opening):
			return Batch{Statements: statements[:i+1], InTransaction: i > 0}
		}
	}
	return Batch{Statements: statements, InTransaction: len(statements) > 1}
}

// checkImplicitCommits refuses a statement at which MySQL would commit changes before the transaction ends.
func checkImplicitCommits(statements []Statement) error {
	changed := false
	for _, s := range statements {
		opening := s.opening(MySQL)
		if onlyTemporary.MatchString(opening) {
			continue
		}
		changed = changed || !slices.Contains(changesNoRows, s.Verb) || strings.HasPrefix(opening, "CREATE OR REPLACE")
		if changed && commitsImplicitly.MatchString(opening) {
			return fmt.Errorf("line %d: MySQL cannot run %s inside the script's transaction; %s", s.Line, s.Verb, OutsideTransaction)
		}
	}
	return nil
}

// LastTransactionEnd returns the index of the last statement that ends a transaction of the script's own, or -1.
func (b Batch) LastTransactionEnd(engine Engine) int {
	last := -1
	hasBegun := false
	for i, s := range b.Statements {
		switch opening := s.opening(engine); {
		case keepsTransaction.MatchString(opening):
		case endsTransaction.MatchString(opening), strings.HasPrefix(opening, "XA COMMIT"):
			last = i
		case beginsTransaction.MatchString(opening):
			if hasBegun && engine == MySQL && !turnsAutocommitOff.MatchString(opening) { // this commits the one before
				last = i
			}
			hasBegun = true
		case hasBegun && engine == MySQL && commitsImplicitly.MatchString(opening) && !onlyTemporary.MatchString(opening):
			last = i
		}
	}
	return last
}

// leftOpen finds a change of rows inside a transaction of the script's own, which no COMMIT follows.
func (b Batch) leftOpen(engine Engine) (line int, found bool) {
	if b.InTransaction {
		return 0, false
	}
	lastEnd := b.LastTransactionEnd(engine)
	hasBegun, isAutocommitOff := false, false
	for i, s := range b.Statements {
		opening := s.opening(engine)
		if i == lastEnd {
			hasBegun = false
		}
		switch {
		case s.Verb == "SET" && beginsTransaction.MatchString(opening):
			isAutocommitOff = turnsAutocommitOff.MatchString(opening)
		case beginsTransaction.MatchString(opening) && !keepsTransaction.MatchString(opening):
			hasBegun = true
		case i > lastEnd && (hasBegun || isAutocommitOff) && slices.Contains(changesRows, s.Verb):
			return s.Line, true
		}
	}
	return 0, false
}

// MayHaveCommitted reports whether a script that ends inside a transaction may have committed something before it.
func MayHaveCommitted(batches []Batch, engine Engine) bool {
	if len(batches) > 1 || batches[0].LastTransactionEnd(engine) >= 0 {
		return true
	}
	for _, s := range batches[0].Statements {
		if beginsTransaction.MatchString(s.opening(engine)) {
			return false
		}
		if s.Verb != "SET" && s.Verb != "USE" {
			break
		}
	}
	return true
}

// EndsSession reports whether a statement has MySQL end the transaction and then close the connection.
func (s *Statement) EndsSession() bool { return endsSession.MatchString(s.opening(MySQL)) }
