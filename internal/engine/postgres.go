package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"

	"taierd/internal/task"
)

type postgresSession struct {
	conn *pgconn.PgConn
}

var passwordInURL = regexp.MustCompile(`^\w+://[^/@]*:[^/@]+@|[?&]password=`)

func postgresConfig(address string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return nil, errBadURL
	}
	// PGPASSWORD is for the scheduler's own database, and must not be sent to another.
	if config.Password == os.Getenv("PGPASSWORD") && !passwordInURL.MatchString(address) {
		config.Password = ""
	}
	return config, nil
}

func openPostgres(ctx context.Context, c *Call) (session, error) {
	config, err := postgresConfig(c.Connection.URL)
	if err != nil {
		return nil, err
	}
	config.Password = cmp.Or(c.Password, config.Password)
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 30*time.Second)
	name := "taierd job " + c.Variables[task.VarJobID] + " " + c.Identity
	config.RuntimeParams["application_name"], config.RuntimeParams["client_encoding"] = name, "UTF8"
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { c.logf("  %s: %s", n.Severity, n.Message) }
	config.BuildContextWatcherHandler = func(conn *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: conn, DeadlineDelay: cancelTimeout}
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, refusal
	} else if err != nil {
		return nil, err
	}
	// Both are for a node that dies: the server then drops its query, and the next attempt
	// makes sure. Servers that only speak PostgreSQL's protocol may know neither.
	_ = conn.Exec(ctx, `SET client_connection_check_interval = '1s'`).Close()
	if c.Identity != "" {
		conn.ExecParams(ctx, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = $1 AND pid <> pg_backend_pid()`,
			[][]byte{[]byte(name)}, nil, nil, nil).Read()
	}
	return &postgresSession{conn: conn}, nil
}

func (p *postgresSession) run(ctx context.Context, s task.Statement, row func([][]byte)) (int64, error) {
	values := make([][]byte, len(s.Values))
	for i, value := range s.Values {
		values[i] = []byte(value)
	}
	result := p.conn.ExecParams(ctx, s.Text(func(i int) string { return fmt.Sprint(" $", i+1, " ") }), values, nil, nil, nil)
	for result.NextRow() {
		row(result.Values())
	}
	tag, err := result.Close()
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	if !refused {
		return tag.RowsAffected(), err
	}
	misplaced := refusal.Code == pgerrcode.IndeterminateDatatype || refusal.Code == pgerrcode.ProtocolViolation
	if len(values) > 0 && (misplaced || strings.Contains(refusal.Message, `"$`)) {
		refusal.Hint = "A bound value may need a cast, as in ${NAME}::date, and only queries and changes of rows can take one."
	}
	return 0, postgresError{refusal}.quotingData()
}

// postgresError is a refusal with its detail and its hint.
type postgresError struct{ *pgconn.PgError }

func (e postgresError) Error() string {
	return strings.Join(strings.Fields(e.PgError.Error()+" "+e.Detail+" "+e.Hint), " ")
}

var doubleQuoted = regexp.MustCompile(`(?s)".*"`)

// quotingData leaves out of the summary the detail, which shows whole rows, and the value that an error in data quotes.
func (e postgresError) quotingData() error {
	brief := *e.PgError
	brief.Detail = ""
	if pgerrcode.IsDataException(brief.Code) {
		brief.Message = doubleQuoted.ReplaceAllString(brief.Message, `"…"`)
	}
	return quotesData{e, postgresError{&brief}.Error()}
}

// refusesTransaction reports whether PostgreSQL would have taken a statement outside a transaction.
func refusesTransaction(err error) bool {
	quoting, _ := errors.AsType[quotesData](err)
	refusal, refused := errors.AsType[postgresError](quoting.error)
	codes := []string{pgerrcode.ActiveSQLTransaction, pgerrcode.InvalidTransactionTermination, pgerrcode.UnsafeNewEnumValueUsage}
	return refused && slices.Contains(codes, refusal.Code)
}

func (p *postgresSession) begin(ctx context.Context) error { return p.conn.Exec(ctx, "BEGIN").Close() }

func (p *postgresSession) commit(ctx context.Context) error {
	if !p.inTransaction(ctx) {
		return nil
	}
	_, err := p.run(ctx, command("COMMIT"), nil) // a deferred constraint may quote a row
	return err
}

func (p *postgresSession) inTransaction(context.Context) bool { return p.conn.TxStatus() != 'I' }

func (p *postgresSession) close() {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	p.conn.Close(ctx)
}
