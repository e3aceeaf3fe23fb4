package cluster

import (
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
)

const (
	defaultPort = "2181"
	defaultRoot = "/taierd"
)

// Ensemble is ZooKeeper's servers, and the path that we keep to. The zero value is none.
type Ensemble struct {
	Servers []string
	Root    string
}

var (
	hostPattern = regexp.MustCompile(`^[\pL\pN_.:%-]+$`)
	rootPattern = regexp.MustCompile(`^(/\.*[\pL\pN_-][\pL\pN_.-]*)+$`)
)

// UnmarshalText reads HOST[:PORT],...[/ROOT].
func (e *Ensemble) UnmarshalText(text []byte) error {
	*e = Ensemble{Root: defaultRoot}
	wrong := func(why string) error {
		return fmt.Errorf("%q is not HOST:PORT,...[/ROOT], as in zk1:2181,zk2:2181/taierd: %s", text, why)
	}
	if strings.Contains(string(text), "://") {
		return wrong("leave out the scheme")
	}
	servers, root, _ := strings.Cut(strings.TrimSpace(string(text)), "/")
	if strings.Contains(root, ",") {
		return wrong("the root comes once, after the last server")
	}
	root = strings.TrimSuffix(root, "/")
	if root != "" {
		e.Root = "/" + root
	}
	if !rootPattern.MatchString(e.Root) {
		return wrong("a root's parts hold letters, digits, _ . and -")
	}
	for server := range strings.SplitSeq(servers, ",") {
		server = withDefaultPort(strings.TrimSpace(server))
		if !isHostAndPort(server) {
			return wrong(fmt.Sprintf("%q is not a host and port", server))
		}
		e.Servers = append(e.Servers, server)
	}
	return nil
}

func withDefaultPort(server string) string {
	isBareIPv6 := strings.HasSuffix(server, "]")
	if isBareIPv6 || !strings.Contains(server, ":") {
		return server + ":" + defaultPort
	}
	return server
}

func isHostAndPort(server string) bool {
	host, port, _ := net.SplitHostPort(server)
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number != 0 && hostPattern.MatchString(host)
}

// IsZero reports whether there is no ensemble.
func (e Ensemble) IsZero() bool { return e.Servers == nil }

func (e Ensemble) String() string { return strings.Join(e.Servers, ",") + e.Root }
