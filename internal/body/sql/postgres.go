package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"

	"taierd/internal/body"
	"taierd/internal/connection"
	"taierd/internal/task"
)

type postgresSession struct {
	conn *pgconn.PgConn
}

func openPostgres(ctx context.Context, work *body.Work) (session, error) {
	config, err := connection.PostgresConfig(work.Connection.URL)
	if err != nil {
		return nil, err
	}
	applicationName := "taierd job " + work.Variables[task.VarJobID] + " " + work.Identity
	config.Password = cmp.Or(work.Connection.Credential, config.Password)
	config.RuntimeParams["application_name"] = applicationName
	config.RuntimeParams["client_encoding"] = "UTF8"
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) { work.Logf("  %s: %s", notice.Severity, notice.Message) }
	conn, err := pgconn.ConnectConfig(ctx, config)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, refusal
	}
	if err != nil {
		return nil, err
	}
	// Both statements are for a node that dies: the server then drops its query, and the next attempt makes sure.
	// Their errors are ignored, because servers that only speak PostgreSQL's protocol may know neither.
	_ = conn.Exec(ctx, `SET client_connection_check_interval = '1s'`).Close()
	if work.Identity != "" {
		conn.ExecParams(ctx, terminateEarlierSessions, [][]byte{[]byte(applicationName)}, nil, nil, nil).Read()
	}
	return &postgresSession{conn: conn}, nil
}

const terminateEarlierSessions = `
	SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = $1 AND pid <> pg_backend_pid()`

func (p *postgresSession) run(ctx context.Context, statement task.Statement, rows *rowLog) (int64, error) {
	text := statement.Text(func(i int) string { return fmt.Sprintf(" $%d ", i+1) })
	values := make([][]byte, len(statement.Values))
	for i, value := range statement.Values {
		values[i] = []byte(value)
	}
	result := p.conn.ExecParams(ctx, text, values, nil, nil, nil)
	if fields := result.FieldDescriptions(); fields != nil {
		columns := make([]string, len(fields))
		for i, field := range fields {
			columns[i] = field.Name
		}
		rows.beginQuery(columns)
	}
	for result.NextRow() {
		rows.addRow(result.Values())
	}
	tag, err := result.Close()
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if !refused {
		return tag.RowsAffected(), err
	}
	if len(values) > 0 && blamesBoundValue(refusal) {
		refusal.Hint = "A bound value may need a cast, as in ${NAME}::date, and only queries and changes of rows can take one."
	}
	return 0, markPostgresData(refusal)
}

// blamesBoundValue reports whether a refusal looks like that of a bound value with no type, or in the wrong place.
func blamesBoundValue(refusal *pgconn.PgError) bool {
	return refusal.Code == pgerrcode.IndeterminateDatatype || refusal.Code == pgerrcode.ProtocolViolation ||
		strings.Contains(refusal.Message, `"$`)
}

// postgresError is a refusal with its detail and its hint.
type postgresError struct{ *pgconn.PgError }

func (e postgresError) Error() string {
	return strings.Join(strings.Fields(e.PgError.Error()+" "+e.Detail+" "+e.Hint), " ")
}

var doubleQuoted = regexp.MustCompile(`(?s)".*"`)

// markPostgresData makes a body.DataError of a refusal. Its summary leaves out the detail,
// which shows whole rows, and the value that an error in data quotes.
func markPostgresData(refusal *pgconn.PgError) error {
	brief := *refusal
	brief.Detail = ""
	if pgerrcode.IsDataException(brief.Code) {
		brief.Message = doubleQuoted.ReplaceAllString(brief.Message, `"…"`)
	}
	return body.DataError{Err: postgresError{PgError: refusal}, Summary: postgresError{PgError: &brief}.Error()}
}

// refusedInPostgresTransaction reports whether PostgreSQL refused a statement that it would have taken outside a transaction.
func refusedInPostgresTransaction(err error) bool {
	refusal, refused := errors.AsType[postgresError](err)
	codes := []string{pgerrcode.ActiveSQLTransaction, pgerrcode.InvalidTransactionTermination, pgerrcode.UnsafeNewEnumValueUsage}
	hasDeferredWork := refused && refusal.Code == pgerrcode.ObjectInUse && strings.Contains(refusal.Message, "pending trigger events")
	return refused && slices.Contains(codes, refusal.Code) || hasDeferredWork
}

// interrupt sends a key that only this session's server knows, so it can stop no other work.
func (p *postgresSession) interrupt(ctx context.Context) { _ = p.conn.CancelRequest(ctx) } // it gets no answer either way

func (*postgresSession) terminate(context.Context) bool { return false }

func (*postgresSession) answered(err error) bool {
	_, refused := errors.AsType[postgresError](err)
	return refused
}

func (p *postgresSession) escapes() task.Escapes {
	return p.conn.ParameterStatus("standard_conforming_strings") == "off"
}

func (p *postgresSession) begin(ctx context.Context) error { return p.conn.Exec(ctx, "BEGIN").Close() }

func (p *postgresSession) commit(ctx context.Context) error {
	if !p.inTransaction() {
		return nil
	}
	_, err := runUntilStopped(ctx, p, commitStatement, nil) // a deferred constraint may take long, or quote a row
	return err
}

func (p *postgresSession) inTransaction() bool { return p.conn.TxStatus() != 'I' }

func (*postgresSession) noteTransactionEnd(context.Context) {}

// checkCommitted lets a transaction pass that has only read. A transaction gets its id at its first write.
func (p *postgresSession) checkCommitted(ctx context.Context) error {
	if !p.inTransaction() {
		return nil
	}
	result := p.conn.ExecParams(ctx, `SELECT WHERE txid_current_if_assigned() IS NULL`, nil, nil, nil, nil).Read()
	if result.Err != nil || len(result.Rows) == 0 {
		return errLeftOpen
	}
	return nil
}

func (p *postgresSession) close() {
	ctx, cancel := context.WithTimeout(context.Background(), body.CancelTimeout)
	defer cancel()
	p.conn.Close(ctx)
}
