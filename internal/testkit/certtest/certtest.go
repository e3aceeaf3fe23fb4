// Package certtest makes certificates for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"taierd/internal/testkit/pgtest"
)

// SelfSigned writes a certificate for an IP address, and its key, to one PEM file.
func SelfSigned(t testing.TB, ip string) (file string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	pgtest.Check(t, err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: rand.Text()},
		IPAddresses: []net.IP{net.ParseIP(ip)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(24 * time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	pgtest.Check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	pgtest.Check(t, err)
	file = filepath.Join(t.TempDir(), "self.pem")
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})
	certificatePEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	pgtest.Check(t, os.WriteFile(file, slices.Concat(keyPEM, certificatePEM), 0o600))
	return file
}
