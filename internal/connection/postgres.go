package connection

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

var passwordInURL = regexp.MustCompile(`^\w+://[^/@]*:[^/@]+@|[?&]password=`)

// PostgresConfig reads the URL of a PostgreSQL database.
func PostgresConfig(address string) (*pgconn.Config, error) {
	if address == Embedded {
		return nil, errors.New("its url is embedded, and this node runs no embedded database; give it a postgres:// one")
	}
	config, err := pgconn.ParseConfig(address)
	if err != nil {
		return nil, errBadURL
	}
	// PGPASSWORD is for the scheduler's own database, and must not be sent to another.
	if config.Password == os.Getenv("PGPASSWORD") && !passwordInURL.MatchString(address) {
		config.Password = ""
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, defaultConnectTimeout)
	return config, TakeLibpqOptions(config)
}

// TakeLibpqOptions follows the options of libpq that pgx does not know, and would send to the server as settings.
// It refuses those that it cannot follow. Its errors quote no value.
func TakeLibpqOptions(config *pgconn.Config) error {
	client := &libpqClient{config: config, keepAlive: net.KeepAliveConfig{Enable: true}}
	for _, name := range slices.Sorted(maps.Keys(config.RuntimeParams)) {
		isOption, err := client.take(name, config.RuntimeParams[name])
		if err != nil {
			return fmt.Errorf("its option %.60s %w", name, err)
		}
		if isOption {
			delete(config.RuntimeParams, name)
		}
	}
	dialer := &net.Dialer{KeepAliveConfig: client.keepAlive}
	if !client.keepAlive.Enable {
		dialer.KeepAlive = -1
	}
	config.DialFunc = dialer.DialContext
	return nil
}

// libpqClient gathers the options of one URL.
type libpqClient struct {
	config    *pgconn.Config
	keepAlive net.KeepAliveConfig
}

var (
	errUnsupported = errors.New("is not supported")
	// asksForSecurity matches libpq's other options about who is at the other end, and their misspellings.
	asksForSecurity = regexp.MustCompile(`(?i)^(?:(?:use|require)?ssl|tls|requirepeer$|oauth_|scram_\w+_key$)`)
)

func (c *libpqClient) take(name, value string) (isOption bool, err error) {
	switch name {
	case "keepalives":
		c.keepAlive.Enable = value != "0"
	case "keepalives_idle":
		c.keepAlive.Idle, err = seconds(value)
	case "keepalives_interval":
		c.keepAlive.Interval, err = seconds(value)
	case "keepalives_count":
		c.keepAlive.Count, err = wholeNumber(value)
	case "hostaddr":
		err = c.useAddresses(strings.Split(value, ","))
	case "load_balance_hosts":
		if value == "random" {
			c.shuffleHosts()
		}
	case "ssl_min_protocol_version", "ssl_max_protocol_version":
		err = c.limitTLS(name, value)
	case "gssencmode":
		if value != "disable" && value != "prefer" {
			err = errors.New("may be disable or prefer, since taierd has no GSSAPI encryption; use sslmode")
		}
	// Without GSSAPI or compression, and with an application_name of our own, these change nothing.
	// A pooler refuses tcp_user_timeout as a setting, and keepalives notice a dead server as well.
	case "gsslib", "gssdelegation", "sslcompression", "fallback_application_name", "tcp_user_timeout":
	default:
		if asksForSecurity.MatchString(name) {
			return true, fmt.Errorf("%w; for TLS, write sslmode, sslrootcert, sslcert and sslkey", errUnsupported)
		}
		return false, nil
	}
	return true, err
}

func wholeNumber(text string) (int, error) {
	number, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("takes a whole number")
	}
	return int(number), nil
}

func seconds(text string) (time.Duration, error) {
	count, err := wholeNumber(text)
	return time.Duration(count) * time.Second, err
}

// targets returns each host and TLS mode that is tried, in order.
func (c *libpqClient) targets() []*pgconn.FallbackConfig {
	first := &pgconn.FallbackConfig{Host: c.config.Host, Port: c.config.Port, TLSConfig: c.config.TLSConfig}
	return append([]*pgconn.FallbackConfig{first}, c.config.Fallbacks...)
}

// useAddresses connects to these addresses, while certificates are still checked against the hosts' names.
func (c *libpqClient) useAddresses(addresses []string) error {
	var hosts []string
	for _, target := range c.targets() {
		hosts = append(hosts, target.Host)
	}
	hosts = slices.Compact(hosts)
	if len(hosts) != len(addresses) || strings.HasPrefix(hosts[0], "/") {
		return errors.New("needs a host in the URL for each of its addresses")
	}
	c.config.LookupFunc = func(ctx context.Context, host string) ([]string, error) {
		return net.DefaultResolver.LookupHost(ctx, cmp.Or(addresses[slices.Index(hosts, host)], host))
	}
	return nil
}

// shuffleHosts keeps the order of the TLS modes of each host.
func (c *libpqClient) shuffleHosts() {
	ranks := map[pgconn.FallbackConfig]int{}
	rank := func(target *pgconn.FallbackConfig) int {
		server := pgconn.FallbackConfig{Host: target.Host, Port: target.Port}
		if _, ranked := ranks[server]; !ranked {
			ranks[server] = rand.Int()
		}
		return ranks[server]
	}
	targets := c.targets()
	slices.SortStableFunc(targets, func(a, b *pgconn.FallbackConfig) int { return cmp.Compare(rank(a), rank(b)) })
	c.config.Host = targets[0].Host
	c.config.Port = targets[0].Port
	c.config.TLSConfig = targets[0].TLSConfig
	c.config.Fallbacks = targets[1:]
}

var tlsVersions = map[string]uint16{
	"tlsv1": tls.VersionTLS10, "tlsv1.1": tls.VersionTLS11, "tlsv1.2": tls.VersionTLS12, "tlsv1.3": tls.VersionTLS13,
}

func (c *libpqClient) limitTLS(name, value string) error {
	version, known := tlsVersions[strings.ToLower(value)]
	if !known {
		return errors.New("takes a version such as TLSv1.2")
	}
	for _, target := range c.targets() {
		switch {
		case target.TLSConfig == nil:
		case name == "ssl_min_protocol_version":
			target.TLSConfig.MinVersion = version
		default:
			target.TLSConfig.MaxVersion = version
		}
	}
	return nil
}
