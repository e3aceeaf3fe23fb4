package cli

import (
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
	if err := inv.findToken(&config); err != nil {
		return nil, err
	}
	config.OnShadow = func() { inv.warn(job.ShadowReason) }
	return client.New(config), nil
}

// findServer returns its URL, and how to trust it.
func (inv *invocation) findServer() (client.Config, error) {
	if inv.Server == "" {
		return inv.findLocalServer()
	}
	serverURL, err := client.ServerURL(inv.Server)
	if err != nil {
		return client.Config{}, usageError{error: err}
	}
	if inv.Token == "" {
		if local, err := inv.findLocalServer(); err == nil && local.URL == serverURL {
			return local, nil
		}
	}
	authorities, err := daemon.LoadAuthorities(inv.ServerCA)
	if err != nil {
		return client.Config{}, fmt.Errorf("server-ca: %w", err)
	}
	return client.Config{URL: serverURL, Authorities: authorities}, nil
}

// findLocalServer reads the URL and the certificate that a running server keeps in its data folder.
func (inv *invocation) findLocalServer() (client.Config, error) {
	folder, err := daemon.FindFolder(inv.DataDir)
	if err != nil {
		return client.Config{}, err
	}
	localURL, err := folder.Server()
	if errors.Is(err, os.ErrNotExist) {
		return client.Config{}, fmt.Errorf(
			"no server is running on the data folder %s; start one with `taierd serve`, or give --data-dir or --server", folder)
	}
	config := client.Config{URL: localURL}
	if err == nil && client.UsesTLS(localURL) {
		// The certificate is pinned because it seldom names the loopback address.
		config.PinnedCertificate, err = daemon.LoadAuthorities(folder.Certificate())
	}
	return config, err
}

// findToken takes the setting, or else this user's session with the server, or else the token in the data folder.
// That goes to no other server than the folder's own.
func (inv *invocation) findToken(config *client.Config) (err error) {
	if inv.Token != "" {
		config.Token = inv.Token
		return nil
	}
	if config.Token, err = savedSession(config.URL); err != nil || config.Token != "" {
		config.IsSession = true
		return err
	}
	noToken := fmt.Errorf("there is no token for %s; set TAIERD_TOKEN, or run `taierd login`", config.URL)
	folder, err := daemon.FindFolder(inv.DataDir)
	if err != nil {
		return noToken
	}
	if localURL, _ := folder.Server(); localURL != config.URL {
		return noToken
	}
	config.Token, err = folder.Token()
	return err
}
