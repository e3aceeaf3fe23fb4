package connection

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"taierd/internal/task"
)

const defaultConnectTimeout = 30 * time.Second

var errBadURL = errors.New(
	"its url is not valid; write it as SCHEME://USER@HOST:PORT/DATABASE, with special characters percent-encoded")

// checkDatabase checks the settings of a database, and works out its engine.
func (s *Settings) checkDatabase() error {
	if s.DeployMode != "" || s.REST != "" || s.SparkHome != "" || s.Conf != nil {
		return errors.New("a database takes only url and password_secret")
	}
	scheme, _, _ := strings.Cut(s.URL, "://")
	switch scheme {
	case "postgres", "postgresql":
		config, err := PostgresConfig(s.URL)
		if err != nil {
			return err
		}
		s.Engine = task.PostgreSQL
		s.urlPassword = config.Password
	case "mysql", "mariadb":
		config, err := MySQLConfig(s.URL)
		if err != nil {
			return err
		}
		s.Engine = task.MySQL
		s.urlPassword = config.Passwd
	default:
		return errors.New("a url starts with postgres:// or mysql://; for Spark, write {master: MASTER}")
	}
	return nil
}

var passwordInURL = regexp.MustCompile(`^\w+://[^/@]*:[^/@]+@|[?&]password=`)

// PostgresConfig reads the URL of a PostgreSQL database.
func PostgresConfig(address string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return nil, errBadURL
	}
	// PGPASSWORD is for the scheduler's own database, and must not be sent to another.
	if config.Password == os.Getenv("PGPASSWORD") && !passwordInURL.MatchString(address) {
		config.Password = ""
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, defaultConnectTimeout)
	return config, nil
}

// MySQLConfig reads the URL of a MySQL database. Its query holds the driver's options, and socket=PATH for a Unix socket.
func MySQLConfig(address string) (*mysql.Config, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errBadURL
	}
	options := parsed.Query()
	server := "tcp(" + parsed.Host + ")"
	if socket := options.Get("socket"); socket != "" {
		server = "unix(" + socket + ")"
	}
	options.Del("socket")
	path := cmp.Or(parsed.EscapedPath(), "/")
	config, err := mysql.ParseDSN(server + path + "?" + options.Encode())
	if err != nil {
		return nil, errBadURL
	}
	config.User = parsed.User.Username()
	config.Passwd, _ = parsed.User.Password()
	config.Timeout = cmp.Or(config.Timeout, defaultConnectTimeout)
	config.Logger = &mysql.NopLogger{}
	config.InterpolateParams = false
	return config, nil
}
