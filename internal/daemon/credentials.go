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
	"taierd/internal/words"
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
	var problems []error
	for _, reach := range d.credentialsInReach(user, vault) {
		const text = "job_user %s can %s, and so could every job; let only the daemon's user reach that file"
		problems = append(problems, fmt.Errorf(text, d.JobUser, reach))
	}
	return user, errors.Join(problems...)
}

// CheckUser is for ops.Node.
func (n *node) CheckUser(name string) error {
	user, err := account.Lookup(name)
	switch {
	case n.Shadow:
		return nil
	case err != nil:
		return fmt.Errorf("%w, so the team's commands are refused here", err)
	case user.IsOwn():
		return errors.New("that is the daemon's own user, which can read every team's secrets, and the admin token")
	case name == n.JobUser:
		return errors.New("that is job_user, which can read the files and the variables of the jobs that have no team")
	}
	live := &Daemon{Config: n.live.Load().Config, ConfigFile: n.ConfigFile, Folder: n.Folder}
	if reach := live.credentialsInReach(user, n.secrets); reach != nil {
		return fmt.Errorf("it can %s; let only the daemon's user do that", words.List(reach, 5))
	}
	return nil
}

// credentialsInReach says what a user can do, as in "read /etc/key", that would give it more than its task names.
func (d *Daemon) credentialsInReach(user *account.Account, vault *secret.Vault) (reach []string) {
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
	try := func(name string, access uint32, verb string) {
		if name != "" && user.Can(name, access) {
			reach = append(reach, verb+" "+name)
		}
	}
	for _, name := range private {
		try(name, unix.R_OK, "read")
	}
	try(d.ConfigFile, unix.W_OK, "change")
	for _, settings := range d.Connections {
		try(settings.Containers.Socket, unix.W_OK, "use")
	}
	return reach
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
