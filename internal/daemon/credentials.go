package daemon

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"taierd/internal/host/account"
	"taierd/internal/secret"
	"taierd/internal/task"
)

// openVault reads the secrets, and has every other credential in the settings masked too.
func (d *Daemon) openVault() (*secret.Vault, error) {
	vault, err := secret.Open(d.Secrets)
	if err != nil {
		return nil, err
	}
	_, zookeeperPassword, _ := strings.Cut(d.ZookeeperDigest, ":")
	vault.Hide(d.AdminToken, zookeeperPassword)
	vault.Hide(task.URLCredentials(d.Database)...)
	vault.Hide(d.Connections.Passwords()...)
	vault.Hide(d.Channels.URLs()...)
	for _, name := range []string{d.TLSKey, d.ZookeeperKey} {
		if key, err := os.ReadFile(name); err == nil {
			vault.Hide(string(key))
		}
	}
	for _, name := range d.PassEnv {
		if task.IsCredential(name, os.Getenv(name)) {
			vault.Hide(os.Getenv(name))
		}
		vault.Hide(task.URLCredentials(os.Getenv(name))...)
	}
	return vault, nil
}

// jobUser returns the user of the commands that have no run_as, or nil for the daemon's own.
// It closes the data folder to that user, and refuses to start while any other credential is within its reach.
func (d *Daemon) jobUser(vault *secret.Vault) (*account.Account, error) {
	if d.JobUser == "" {
		return nil, nil
	}
	user, err := account.Lookup(d.JobUser)
	if err != nil {
		return nil, fmt.Errorf("job_user %s: %w", d.JobUser, err)
	}
	if user.IsOwn() {
		return nil, nil
	}
	if err := os.Chmod(string(d.Folder), 0o700); err != nil && user.Can(string(d.Folder), unix.W_OK) {
		return nil, fmt.Errorf("closing the data folder to job_user %s: %w", d.JobUser, err)
	}
	private := []string{d.Folder.path(tokenFile), d.TLSKey, d.ZookeeperKey}
	for _, source := range d.Secrets {
		private = append(private, source.File)
	}
	for _, settings := range d.Connections {
		private = append(private, settings.Cluster.CredentialFile())
	}
	if holdsCredential(d.ConfigFile, vault) {
		private = append(private, d.ConfigFile)
	}
	var problems []error
	refuse := func(name string, access uint32, verb string) {
		if name != "" && user.Can(name, access) {
			problems = append(problems, fmt.Errorf("job_user %s can %s %s, and so could every job; "+
				"let only the daemon's user reach that file", d.JobUser, verb, name))
		}
	}
	for _, name := range private {
		refuse(name, unix.R_OK, "read")
	}
	refuse(d.ConfigFile, unix.W_OK, "change")
	for _, settings := range d.Connections {
		refuse(settings.Containers.Socket, unix.W_OK, "use")
	}
	return user, errors.Join(problems...)
}

// holdsCredential reports whether a file holds anything that the vault would mask.
func holdsCredential(file string, vault *secret.Vault) bool {
	content, err := os.ReadFile(file)
	if err != nil {
		return false
	}
	text := string(content)
	return vault.Mask(text) != text
}
