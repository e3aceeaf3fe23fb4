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

// Embedded is the url of a scratch database beside the embedded one, for trying tasks out.
const Embedded = "embedded"

// UseScratch gives each connection whose url is Embedded the real one, which it asks for only if there is any.
func (set Set) UseScratch(scratchURL func() (string, error)) (err error) {
	for name, settings := range set {
		if settings.URL != Embedded {
			continue
		}
		if settings.URL, err = scratchURL(); err != nil {
			return err
		}
		set[name] = settings
	}
	return nil
}

// checkDatabase checks the settings of a database, and works out its engine.
func (s *Settings) checkDatabase() error {
	if s.DeployMode != "" || s.REST != nil || s.TokenSecret != "" || s.SparkHome != "" || s.Conf != nil {
		return errors.New("a database takes only url and password_secret")
	}
	if s.URL == Embedded {
		s.Engine = task.PostgreSQL
		return nil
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
