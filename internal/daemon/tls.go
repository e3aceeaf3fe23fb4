package daemon

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
)

// secured is the node's TLS settings, with their files read. Nil means no TLS.
type secured struct {
	listener, zookeeper *tls.Config
}

func (c *Config) loadTLS() (s secured, err error) {
	if c.TLSCert != "" {
		s.listener = &tls.Config{}
		if s.listener.Certificates, err = loadPair(c.TLSCert, c.TLSKey); err != nil {
			return s, fmt.Errorf("tls-cert and tls-key: %w", err)
		}
	}
	if c.ZookeeperTLS || c.ZookeeperCA != "" || c.ZookeeperCert != "" {
		s.zookeeper = &tls.Config{}
		if s.zookeeper.RootCAs, err = LoadAuthorities(c.ZookeeperCA); err != nil {
			return s, fmt.Errorf("zookeeper-ca: %w", err)
		}
		if s.zookeeper.Certificates, err = loadPair(c.ZookeeperCert, c.ZookeeperKey); err != nil {
			return s, fmt.Errorf("zookeeper-cert and zookeeper-key: %w", err)
		}
	}
	return s, nil
}

func loadPair(certificate, key string) ([]tls.Certificate, error) {
	if certificate == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(certificate, key)
	return []tls.Certificate{pair}, err
}

// LoadAuthorities reads a PEM file. With no name it returns nil, which means the system's.
func LoadAuthorities(name string) (*x509.CertPool, error) {
	if name == "" {
		return nil, nil
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", name)
	}
	return pool, nil
}

func (s secured) dialZooKeeper(ctx context.Context, name, address string) (net.Conn, error) {
	if s.zookeeper == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	config := s.zookeeper.Clone()
	config.ServerName = name
	return (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
}
