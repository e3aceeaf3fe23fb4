package importer

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"taierd/internal/connection"
)

// Database is one read-only snapshot of another scheduler's.
type Database struct {
	pool       *sql.DB
	tx         *sql.Tx
	isPostgres bool
}

// scheme may name a driver, as in the URL that Airflow has in its settings.
var scheme = regexp.MustCompile(`^(postgres|postgresql|mysql|mariadb)(?:\+\w+)?://`)

// IsURL tells an address of any kind from a file's path.
func IsURL(source string) bool {
	return strings.Contains(source, "://") || hasLogin.MatchString(source)
}

// hasLogin is a URL that lacks its scheme. As the name of a missing file, it would be printed with its password.
var hasLogin = regexp.MustCompile(`^[^/]+:.*@`)

var errBadURL = errors.New("write the URL as postgres://USER:PASSWORD@HOST:5432/DATABASE or mysql://USER:PASSWORD@HOST:3306/DATABASE, " +
	"with special characters percent-encoded, and without JDBC's prefix and options")

// OpenDatabase takes a URL that has no password to mean the one in PGPASSWORD or MYSQL_PWD. The caller closes it.
func OpenDatabase(ctx context.Context, url string) (*Database, error) {
	found := scheme.FindStringSubmatch(url)
	if found == nil {
		return nil, errBadURL
	}
	url = found[1] + "://" + url[len(found[0]):]
	db := &Database{isPostgres: strings.HasPrefix(url, "postgres")}
	open := openMySQL
	if db.isPostgres {
		open = openPostgres
	}
	pool, address, err := open(url)
	if err != nil {
		return nil, fmt.Errorf("the database: %w", err)
	}
	db.pool = pool
	if db.tx, err = pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}); err != nil {
		_ = pool.Close()
		return nil, fmt.Errorf("connecting to %s: %w", address, err)
	}
	return db, nil
}

func openPostgres(url string) (_ *sql.DB, address string, _ error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, "", errBadURL
	}
	if err := connection.TakeLibpqOptions(&config.Config); err != nil {
		return nil, "", err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 30*time.Second)
	config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec // which works through a pooler too
	return stdlib.OpenDB(*config), config.Host, nil
}

func openMySQL(url string) (_ *sql.DB, address string, _ error) {
	config, err := connection.MySQLConfig(url)
	if err != nil {
		return nil, "", err
	}
	if config.DBName == "" {
		return nil, "", errBadURL
	}
	config.Passwd = cmp.Or(config.Passwd, os.Getenv("MYSQL_PWD"))
	config.ParseTime = true // as UTC
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, "", err
	}
	return sql.OpenDB(connector), config.Addr, nil
}

// Close ends the snapshot.
func (db *Database) Close() {
	_ = db.tx.Rollback()
	_ = db.pool.Close()
}

// Row holds the text of each cell by its column's name, which spares an importer the types of each version and server.
// NULL is empty, and a time is in RFC 3339.
type Row map[string]string

// Int returns 0 for what is no number.
func (r Row) Int(column string) int64 {
	n, _ := strconv.ParseInt(r[column], 10, 64)
	return n
}

// Bool reads PostgreSQL's and MySQL's.
func (r Row) Bool(column string) bool { return r[column] == "true" || r[column] == "1" }

// Time returns zero for NULL. A time that is stored without a zone is read as UTC.
func (r Row) Time(column string) time.Time {
	at, _ := time.Parse(time.RFC3339Nano, r[column])
	return at.UTC()
}

// Each runs a query, in which each ? is one of some times. take must not use the database.
func (db *Database) Each(ctx context.Context, query string, take func(Row), times ...time.Time) error {
	var arguments []any
	for i, at := range times {
		arguments = append(arguments, at.UTC())
		if db.isPostgres {
			query = strings.Replace(query, "?", fmt.Sprint("$", i+1), 1)
		}
	}
	rows, err := db.tx.QueryContext(ctx, query, arguments...)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	cells := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range cells {
		targets[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		row := make(Row, len(columns))
		for i, column := range columns {
			row[column] = cells[i].String
		}
		take(row)
	}
	return rows.Err()
}

// Has reports whether there is a column that the user may read.
func (db *Database) Has(ctx context.Context, table, column string) (has bool, _ error) {
	query := `SELECT count(*) > 0 FROM information_schema.columns WHERE table_schema = database() AND table_name = ? AND column_name = ?`
	if db.isPostgres {
		query = `SELECT count(*) > 0 FROM information_schema.columns
			WHERE table_schema = ANY(current_schemas(false)) AND table_name = $1 AND column_name = $2`
	}
	err := db.tx.QueryRowContext(ctx, query, table, column).Scan(&has)
	return has, err
}

// EachIfThere is Each for a table that some versions lack, or that the user may not have been granted.
func (db *Database) EachIfThere(ctx context.Context, table string, columns []string, take func(Row)) error {
	has, err := db.Has(ctx, table, columns[len(columns)-1])
	if err != nil || !has {
		return err
	}
	qualified := make([]string, len(columns)) // so that a reserved word needs no quotes
	for i, column := range columns {
		qualified[i] = "t." + column
	}
	return db.Each(ctx, fmt.Sprintf("SELECT %s FROM %s t", strings.Join(qualified, ", "), table), take)
}

// UseUTC has MySQL give its timestamps in UTC, as PostgreSQL's driver does.
func (db *Database) UseUTC(ctx context.Context) error {
	if db.isPostgres {
		return nil
	}
	_, err := db.tx.ExecContext(ctx, `SET time_zone = '+00:00'`)
	return err
}
