package connection

import (
	"errors"
	"strings"
	"time"

	"taierd/internal/task"
)

const defaultConnectTimeout = 30 * time.Second

var errBadURL = errors.New(
	"its url is not valid; write it as SCHEME://USER@HOST:PORT/DATABASE, with special characters percent-encoded")

// checkDatabase checks the settings of a database, and works out its engine.
func (s *Settings) checkDatabase() error {
	if s.DeployMode != "" || s.REST != nil || s.TokenSecret != "" || s.SparkHome != "" || s.Conf != nil {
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
