package connection

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"taierd/internal/task"
	"taierd/internal/words"
)

// checkSpark checks the settings of a Spark, and works out whether it is in client or in cluster mode.
func (s *Settings) checkSpark() error {
	mode := "client"
	if s.REST != "" {
		mode = "cluster"
	}
	if s.DeployMode != "" {
		if err := words.OneOf(&mode, []byte(s.DeployMode), "client", "cluster"); err != nil {
			return fmt.Errorf("deploy_mode: %w", err)
		}
	}
	for key := range s.Conf {
		if task.ReservedSparkKey(key) {
			return fmt.Errorf("conf may not set %s; use master and deploy_mode", key)
		}
	}
	switch {
	case s.PasswordSecret != "":
		return errors.New("password_secret is for databases")
	case mode == "client" && s.REST != "":
		return errors.New("rest is for deploy_mode: cluster")
	case mode == "client":
		s.Engine = task.SparkClient
	case !strings.HasPrefix(s.Master, "spark://"):
		return errors.New("cluster mode is refused for any master but a standalone one, " +
			"since spark-submit does not reliably tell its result; use client mode")
	case !isHTTPURL(s.REST):
		return errors.New("cluster mode needs the master's REST address, as in rest: http://HOST:6066")
	default:
		s.Engine = task.SparkCluster
	}
	return nil
}

func isHTTPURL(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}
