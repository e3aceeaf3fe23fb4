package connection

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// tlsMode is one of the values of MySQL's --ssl-mode. Each asks for more than the one before.
type tlsMode int

const (
	tlsUnstated tlsMode = iota
	tlsDisabled
	tlsPreferred
	tlsRequired
	tlsVerifyCA
	tlsVerifyIdentity
)

// tlsModes has the words of MySQL's clients, of MariaDB's, and of the driver's option tls.
var tlsModes = map[string]tlsMode{
	"disabled": tlsDisabled, "disable": tlsDisabled, "false": tlsDisabled, "0": tlsDisabled,
	"preferred": tlsPreferred, "prefer": tlsPreferred,
	"required": tlsRequired, "require": tlsRequired, "trust": tlsRequired, "skipverify": tlsRequired,
	"verifyca":       tlsVerifyCA,
	"verifyidentity": tlsVerifyIdentity, "verifyfull": tlsVerifyIdentity, "true": tlsVerifyIdentity, "1": tlsVerifyIdentity,
}

// tlsSwitches are the options that are true or false, with what each asks for when it is true.
var tlsSwitches = map[string]tlsMode{
	"ssl": tlsRequired, "usessl": tlsRequired, "requiressl": tlsRequired,
	"verifyservercertificate": tlsVerifyCA, "sslverifycert": tlsVerifyCA,
	"sslverifyservercert": tlsVerifyIdentity, "sslverifyidentity": tlsVerifyIdentity,
}

// mysqlTLS is what a URL asks of TLS.
type mysqlTLS struct {
	mode          tlsMode
	ca, cert, key string // PEM files
}

// plainSpelling makes one of ssl-mode, ssl_mode and sslMode.
func plainSpelling(text string) string {
	return strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(text))
}

// takeMySQLTLS takes the options for TLS out of a URL's query. Where they differ, the strictest holds.
func takeMySQLTLS(options url.Values) (t mysqlTLS, _ error) {
	for _, name := range slices.Sorted(maps.Keys(options)) {
		value := options.Get(name)
		plain := plainSpelling(name)
		asked, isKnown := tlsModes[plainSpelling(value)]
		ifTrue, isSwitch := tlsSwitches[plain]
		switch {
		case plain == "sslca":
			t.ca = value
		case plain == "sslcert":
			t.cert = value
		case plain == "sslkey":
			t.key = value
		case !isSwitch && plain != "sslmode" && plain != "tls":
			continue
		case !isKnown:
			return t, fmt.Errorf("its option %s has an unknown value; write ssl-mode, "+
				"with DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", name)
		case isSwitch && asked != tlsDisabled:
			t.mode = max(t.mode, ifTrue)
		case !isSwitch || ifTrue == tlsRequired: // not to verify says nothing of whether to encrypt
			t.mode = max(t.mode, asked)
		}
		options.Del(name)
	}
	if t.ca != "" && t.mode != tlsDisabled {
		t.mode = max(t.mode, tlsVerifyCA)
	}
	if t.cert != "" {
		t.mode = cmp.Or(t.mode, tlsRequired)
	}
	return t, nil
}

func (t mysqlTLS) applyTo(config *mysql.Config) error {
	if t.mode <= tlsDisabled {
		return nil
	}
	host, _, _ := net.SplitHostPort(config.Addr) // a socket has none
	secure := &tls.Config{ServerName: host, InsecureSkipVerify: t.mode < tlsVerifyIdentity}
	if t.ca != "" {
		authorities, err := os.ReadFile(t.ca)
		if err != nil {
			return fmt.Errorf("its ssl-ca: %w", err)
		}
		secure.RootCAs = x509.NewCertPool()
		if !secure.RootCAs.AppendCertsFromPEM(authorities) {
			return errors.New("its ssl-ca holds no PEM certificate")
		}
	}
	if t.mode == tlsVerifyCA {
		secure.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, secure.RootCAs) }
	}
	if t.cert != "" || t.key != "" {
		own, err := tls.LoadX509KeyPair(t.cert, cmp.Or(t.key, t.cert))
		if err != nil {
			return fmt.Errorf("its ssl-cert and ssl-key: %w", err)
		}
		secure.Certificates = []tls.Certificate{own}
	}
	config.TLS = secure
	config.AllowFallbackToPlaintext = config.AllowFallbackToPlaintext || t.mode == tlsPreferred
	return nil
}

// verifyChain checks who signed a server's certificate, and not which name is in it.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	return err
}
