package daemon

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
)

// tlsConfigs holds the node's TLS settings, with their files read. Nil means no TLS.
type tlsConfigs struct {
	listener, zookeeper *tls.Config
}

func (c *Config) loadTLS() (configs tlsConfigs, err error) {
	if c.TLSCert != "" {
		configs.listener = &tls.Config{}
		if configs.listener.Certificates, err = loadPair(c.TLSCert, c.TLSKey); err != nil {
			return configs, fmt.Errorf("tls-cert and tls-key: %w", err)
		}
	}
	if c.ZookeeperTLS || c.ZookeeperCA != "" || c.ZookeeperCert != "" {
		configs.zookeeper = &tls.Config{}
		if configs.zookeeper.RootCAs, err = LoadAuthorities(c.ZookeeperCA); err != nil {
			return configs, fmt.Errorf("zookeeper-ca: %w", err)
		}
		if configs.zookeeper.Certificates, err = loadPair(c.ZookeeperCert, c.ZookeeperKey); err != nil {
			return configs, fmt.Errorf("zookeeper-cert and zookeeper-key: %w", err)
		}
	}
	return configs, nil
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

func (n *node) dialZooKeeper(ctx context.Context, name, address string) (net.Conn, error) {
	configs := n.live.Load().tls
	if configs.zookeeper == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	config := configs.zookeeper.Clone()
	config.ServerName = name
	dialer := &tls.Dialer{Config: config}
	return dialer.DialContext(ctx, "tcp", address)
}
