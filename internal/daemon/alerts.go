package daemon

import (
	"fmt"
	"net/url"
	"slices"
	"time"

	"taierd/internal/alert"
	"taierd/internal/apitypes"
	"taierd/internal/cycle"
	"taierd/internal/secret"
	"taierd/internal/trigger"
	"taierd/internal/words"
)

// Alerting is the settings of alerts.
type Alerting struct {
	Channels      alert.Channels `setting:"" placeholder:"YAML" help:"Where alerts go, as in {NAME: {type: slack, url: URL}}."`
	ClusterAlerts []string       `setting:"" placeholder:"CHANNEL" help:"The channels that hear of the master, the nodes and the builds. The default is all."`
	AlertRepeat   cycle.Duration `setting:"" default:"1h" help:"The least time between two alerts of one cause."`
	PublicURL     string         `setting:"" name:"public-url" placeholder:"URL" help:"Where people reach the console, for links. The default is this node's address."`
}

func (a *Alerting) checkAlerting(secrets secret.Sources) (problems []error) {
	isUnknownSecret := func(name string) bool { return secrets[name] == (secret.Source{}) }
	for _, name := range a.Channels.Names() {
		if slices.ContainsFunc(a.Channels[name].SecretNames(), isUnknownSecret) {
			problem := fmt.Errorf("channels: %s: secret and url_secret take the name of one of the secrets, not a value", name)
			problems = append(problems, problem)
		}
	}
	for _, name := range normalizeNames(a.ClusterAlerts) {
		if _, known := a.Channels[name]; !known {
			suggestion := words.Suggest(name, slices.Values(a.Channels.Names()))
			problems = append(problems, fmt.Errorf("cluster-alerts: there is no channel %q%s", name, suggestion))
		}
	}
	if a.PublicURL != "" && !isWebAddress(a.PublicURL) {
		problems = append(problems, fmt.Errorf("public-url must start with http:// or https:// and a host, unlike %q", a.PublicURL))
	}
	return problems
}

func isWebAddress(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

func (n *node) clusterChannels() []string {
	live := n.live.Load()
	if named := normalizeNames(live.ClusterAlerts); named != nil {
		return named
	}
	return live.Channels.Names()
}

func (n *node) newWatcher() *alert.Watcher {
	longerThanElection := max(3*time.Duration(n.SessionTimeout), 5*time.Second)
	longerThanBuildCheck := max(2*time.Duration(n.TriggerInterval), time.Minute)
	return &alert.Watcher{
		Store:           n.db,
		Forecaster:      n.forecaster,
		Secrets:         n.secrets,
		URL:             n.sender.URL,
		Repeat:          time.Duration(n.AlertRepeat),
		ClusterChannels: n.clusterChannels,
		Graces: map[apitypes.Event]time.Duration{
			apitypes.NoMaster:     longerThanElection,
			apitypes.BuildOverdue: longerThanBuildCheck,
		},
		TriggerDay: func(now time.Time) cycle.Day { return trigger.Day(now, n.db.Zone(), n.BuildTime) },
		Log:        n.Log,
	}
}
