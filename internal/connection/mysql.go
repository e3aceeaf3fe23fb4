package connection

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// MySQLConfig reads the URL of a MySQL database. Its query holds the driver's options, the server's variables, the
// options for TLS of MySQL's other clients, and socket=PATH for a Unix socket. Its errors quote no value.
func MySQLConfig(address string) (*mysql.Config, error) {
	parsed, err := url.Parse(address)
	if err != nil {
		return nil, errBadURL
	}
	options, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return nil, errBadURL
	}
	server := "tcp(" + parsed.Host + ")"
	if socket := options.Get("socket"); socket != "" {
		server = "unix(" + socket + ")"
	}
	options.Del("socket")
	security, err := takeMySQLTLS(options)
	if err != nil {
		return nil, err
	}
	if options.Has("strict") { // the driver would panic
		return nil, errors.New("its option strict is no longer the driver's; set sql_mode")
	}
	// The driver splits the list of charset at its commas, and decodes nothing there.
	query := strings.ReplaceAll(options.Encode(), "%2C", ",")
	config, err := mysql.ParseDSN(server + cmp.Or(parsed.EscapedPath(), "/") + "?" + query)
	if err != nil {
		return nil, errBadURL
	}
	if err := checkServerVariables(config.Params); err != nil {
		return nil, err
	}
	config.User = parsed.User.Username()
	config.Passwd, _ = parsed.User.Password()
	config.Timeout = cmp.Or(config.Timeout, defaultConnectTimeout)
	config.Logger = &mysql.NopLogger{}
	config.InterpolateParams = false
	return config, security.applyTo(config)
}

var (
	serverVariable = regexp.MustCompile(`^(?:[a-z\d_.@]+|[A-Z\d_.@]+)$`)
	aboutTLS       = regexp.MustCompile(`(?i)ssl|tls|cert`)
)

// checkServerVariables takes the options that the driver does not know, and would SET once it has signed in.
func checkServerVariables(variables map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch {
		case aboutTLS.MatchString(name):
			return fmt.Errorf("its option %.60s is not supported; for TLS, write ssl-mode, ssl-ca, ssl-cert and ssl-key", name)
		case name == "user" || name == "password":
			return fmt.Errorf("its %s goes before the host, as in mysql://USER:PASSWORD@HOST/DATABASE", name)
		case !serverVariable.MatchString(name):
			return fmt.Errorf("its option %.60s is neither go-sql-driver/mysql's nor a variable of the server; "+
				"leave out JDBC's options", name)
		}
	}
	return nil
}
