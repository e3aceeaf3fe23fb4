package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"taierd/internal/secret"
	"taierd/internal/signon"
)

// liveSettings are a node's settings, with what the last reload has changed in them. They are only read once they are made.
type liveSettings struct {
	Config
	tls      tlsConfigs
	provider *signon.Provider // nil without single sign-on
}

// loadLiveSettings reads the certificates that the settings name.
func (c *Config) loadLiveSettings(secrets *secret.Vault) (live *liveSettings, err error) {
	live = &liveSettings{Config: *c}
	if live.tls, err = c.loadTLS(); err != nil || !c.SignOn.IsSet() {
		return live, err
	}
	authorities, err := LoadAuthorities(c.SignOn.CA)
	if err != nil {
		return nil, fmt.Errorf("sign-on: ca: %w", err)
	}
	live.provider = signon.New(c.SignOn, secrets, authorities)
	return live, nil
}

// withReloadable returns the settings, with those that a reload takes as they are in newer ones.
func (c Config) withReloadable(newer Config) Config {
	c.Secrets = newer.Secrets
	c.Connections = newer.Connections
	c.Channels = newer.Channels
	c.ClusterAlerts = newer.ClusterAlerts
	c.SignOn = newer.SignOn
	c.TLSCert, c.TLSKey = newer.TLSCert, newer.TLSKey
	c.ZookeeperCA, c.ZookeeperCert, c.ZookeeperKey = newer.ZookeeperCA, newer.ZookeeperCert, newer.ZookeeperKey
	return c
}

// reloadWhenAsked answers the command reload and its signal, until ctx ends.
func (n *node) reloadWhenAsked(ctx context.Context) {
	for {
		var signalled bool
		select {
		case <-ctx.Done():
			return
		case <-n.reloadAsked:
		case <-n.Reload:
			signalled = true
		}
		// This is read before the files, so that the answer is to no request that came after them.
		request, pending, _ := n.db.LastReload(ctx, n.currentSession()) // a renewal brings a request again
		if !pending && !signalled {
			continue
		}

		var problem string
		needsRestart, err := n.reload(ctx)
		switch {
		case err != nil:
			problem = strings.Join(strings.Fields(n.secrets.Mask(err.Error())), " ")
			n.Log.Error("the settings were not reloaded, and the old ones stay", "error", problem)
		case needsRestart != nil:
			n.Log.Warn("the settings were reloaded, but for some that only a restart takes", "settings", needsRestart)
		default:
			n.Log.Info("the settings were reloaded")
		}
		if pending {
			_ = n.db.AnswerReload(ctx, request, problem, needsRestart)
		}
	}
}

// reload changes nothing unless all of the new settings pass the checks of a start.
func (n *node) reload(ctx context.Context) (needsRestart []string, _ error) {
	read, err := n.ReadConfig()
	if err != nil {
		return nil, err
	}
	if err := read.Check(); err != nil {
		return nil, err
	}
	if (read.TLSCert == "") != (n.TLSCert == "") {
		return nil, errors.New("only a restart turns TLS on or off")
	}
	next := &Daemon{Config: n.withReloadable(read), ConfigFile: n.ConfigFile, Folder: n.Folder}
	vault, err := next.openVault()
	if err != nil {
		return nil, err
	}
	n.secrets.HideAll(vault.Hidden())
	if _, err := next.jobUser(vault); err != nil {
		return nil, err
	}
	live, err := next.loadLiveSettings(n.secrets)
	if err != nil {
		return nil, err
	}
	if err := n.takeUp(ctx, live); err != nil {
		return nil, err
	}
	return changedSettings(next.Config, read), nil
}

func (n *node) takeUp(ctx context.Context, live *liveSettings) error {
	connections, err := n.database.withScratch(ctx, live.Connections)
	if err != nil {
		return err
	}
	forWorker := n.runSettings
	forWorker.Secrets = live.Secrets
	forWorker.Connections = live.Connections
	setup, err := forWorker.encode()
	if err != nil {
		return err
	}
	if err := n.publishCertificate(live.tls); err != nil {
		return err
	}
	n.runners.reload(live.Secrets, connections)
	n.workers.Reload(setup)
	n.live.Store(live)
	n.warnOfSignOnAddress()
	return nil
}

func (n *node) warnOfSignOnAddress() {
	if n.live.Load().provider != nil && n.PublicURL == "" {
		n.Log.Warn("sign_on sends browsers back to this node's own address; set public_url to the one that people use", "url", n.sender.URL)
	}
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// changedSettings returns the keys in which two settings differ.
func changedSettings(old, next Config) (keys []string) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Config]()) {
		before, after := reflect.ValueOf(old).FieldByIndex(field.Index), reflect.ValueOf(next).FieldByIndex(field.Index)
		if _, isSetting := field.Tag.Lookup("setting"); isSetting && fmt.Sprint(before) != fmt.Sprint(after) {
			name := cmp.Or(field.Tag.Get("name"), wordStart.ReplaceAllString(field.Name, "$1-$2"))
			keys = append(keys, strings.ToLower(strings.ReplaceAll(name, "-", "_")))
		}
	}
	return keys
}
