package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"taierd/internal/client"
	"taierd/internal/daemon"
	"taierd/internal/job"
)

// connect returns a client for the server that the settings name, or else for the one on the data folder.
func (inv *invocation) connect() (*client.Client, error) {
	config, err := inv.findServer()
	if err != nil {
		return nil, err
	}
	config.OnShadow = func() { inv.warn(job.ShadowReason) }
	return client.New(config), nil
}

func (inv *invocation) findServer() (client.Config, error) {
	if inv.Server == "" {
		return inv.findLocalServer("")
	}
	serverURL, err := client.ServerURL(inv.Server)
	if err != nil {
		return client.Config{}, usageError{error: err}
	}
	if inv.Token == "" {
		return inv.findLocalServer(serverURL)
	}
	authorities, err := daemon.LoadAuthorities(inv.ServerCA)
	if err != nil {
		return client.Config{}, fmt.Errorf("server-ca: %w", err)
	}
	return client.Config{URL: serverURL, Token: inv.Token, Authorities: authorities}, nil
}

// findLocalServer reads the URL, token and certificate that a running server keeps in its data folder. If the user asked
// for a URL it must be that server's, since the local token goes to no other.
func (inv *invocation) findLocalServer(askedURL string) (client.Config, error) {
	folder, err := daemon.FindFolder(inv.DataDir)
	if err != nil {
		return client.Config{}, err
	}
	localURL, err := folder.Server()
	switch {
	case askedURL != "" && askedURL != localURL:
		return client.Config{}, fmt.Errorf("there is no token for %s; set TAIERD_TOKEN", askedURL)
	case errors.Is(err, os.ErrNotExist):
		return client.Config{}, fmt.Errorf(
			"no server is running on the data folder %s; start one with `taierd serve`, or give --data-dir or --server", folder)
	case err != nil:
		return client.Config{}, err
	}

	config := client.Config{URL: localURL}
	if client.UsesTLS(localURL) {
		// The certificate is pinned because it seldom names the loopback address.
		config.PinnedCertificate, err = daemon.LoadAuthorities(folder.Certificate())
		if err != nil {
			return client.Config{}, err
		}
	}
	localToken, err := folder.Token()
	if err != nil {
		return client.Config{}, err
	}
	config.Token = cmp.Or(inv.Token, localToken)
	return config, nil
}
