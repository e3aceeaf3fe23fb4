package alert

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"net/url"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"taierd/internal/task"
	"taierd/internal/words"
)

// Kind is what a channel speaks.
type Kind string

// The kinds.
const (
	Webhook   Kind = "webhook"
	Slack     Kind = "slack"
	DingTalk  Kind = "dingtalk"
	Feishu    Kind = "feishu"
	WeCom     Kind = "wecom"
	PagerDuty Kind = "pagerduty"
	Email     Kind = "email"
)

// Channel is a place that alerts go to, as the daemon's configuration names it.
type Channel struct {
	Type Kind   `yaml:"type"`
	URL  string `yaml:"url"`
	// URLSecret names the secret that holds the URL.
	URLSecret string `yaml:"url_secret"`
	// Secret names the one that holds the signing key, the mail password, or PagerDuty's integration key.
	Secret string     `yaml:"secret"`
	From   string     `yaml:"from"`
	To     recipients `yaml:"to"`
}

// recipients is an address list, or a YAML list of them.
type recipients []*mail.Address

func (r *recipients) UnmarshalYAML(node *yaml.Node) error {
	list := []string{node.Value}
	if node.Kind != yaml.ScalarNode {
		if err := node.Decode(&list); err != nil {
			return err
		}
	}
	addresses, err := mail.ParseAddressList(strings.Join(list, ","))
	if err != nil {
		return err
	}
	*r = addresses
	return nil
}

// SecretNames lists the secrets that a channel needs.
func (c Channel) SecretNames() []string {
	return slices.DeleteFunc([]string{c.URLSecret, c.Secret}, func(name string) bool { return name == "" })
}

// Channels is the setting: each channel by its name.
type Channels map[string]Channel

var channelKeys = []string{"type", "url", "url_secret", "secret", "from", "to"}

// UnmarshalText reads YAML. Its errors quote no URL, which may hold a token.
func (cs *Channels) UnmarshalText(text []byte) error {
	var nodes map[string]yaml.Node
	if yaml.Unmarshal(text, &nodes) != nil {
		return errors.New("write each as NAME: {type: TYPE, url: URL}, once")
	}
	*cs = Channels{}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		var c Channel
		if !task.IsName(task.Name(name)) {
			problems = append(problems, fmt.Errorf("%q: a name may hold only letters, digits, _ . and -", name))
		} else if err := c.read(nodes[name]); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
		(*cs)[task.Name(name)] = c
	}
	return errors.Join(problems...)
}

// Names lists the channels.
func (cs Channels) Names() []string { return slices.Sorted(maps.Keys(cs)) }

// URLs returns those that stand in the settings, for masking. Whoever has one can post to its channel.
func (cs Channels) URLs() (urls []string) {
	const minTokenLength = 16 // a last part of the path that is this long may be a token, and is masked by itself too
	for _, c := range cs {
		address, err := c.parseURL(c.URL)
		if err != nil || c.URL == pagerDutyURL { // it has url_secret instead, or is everyone's
			continue
		}
		urls = append(urls, c.URL)
		if last := path.Base(address.Path); len(last) >= minTokenLength {
			urls = append(urls, last)
		}
	}
	return urls
}

func (c *Channel) read(node yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return errors.New("write it as {type: TYPE, url: URL}")
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if key := pair[0].Value; !slices.Contains(channelKeys, key) {
			return fmt.Errorf("unknown key %q; the keys are %s", key, strings.Join(channelKeys, ", "))
		}
	}
	if node.Decode(c) != nil {
		return errors.New("its keys each take one value, once, but for to, which takes mail addresses")
	}
	if err := words.OneOf(&c.Type, []byte(c.Type), Webhook, Slack, DingTalk, Feishu, WeCom, PagerDuty, Email); err != nil {
		return fmt.Errorf("type: %w", err)
	}
	if c.Type == PagerDuty && c.URLSecret == "" {
		c.URL = cmp.Or(c.URL, pagerDutyURL)
	}
	return c.check()
}

// check refuses the keys that do not go together.
func (c *Channel) check() error {
	_, fromErr := mail.ParseAddress(c.From)
	switch {
	case (c.URL == "") == (c.URLSecret == ""):
		return errors.New("give url, or url_secret")
	case c.Type == Email && (fromErr != nil || c.To == nil):
		return errors.New("email needs the addresses from and to")
	case c.Type != Email && (c.From != "" || c.To != nil):
		return errors.New("only email takes from and to")
	case (c.Type == Slack || c.Type == WeCom) && c.Secret != "":
		return fmt.Errorf("%s takes no secret; its URL is one, which url_secret can name", c.Type)
	case c.Type == PagerDuty && c.Secret == "":
		return errors.New("pagerduty needs secret: the name of a secret that holds the service's integration key")
	case c.URL == "":
		return nil
	}
	_, err := c.parseURL(c.URL)
	return err
}

func (c *Channel) parseURL(address string) (*url.URL, error) {
	schemes := []string{"http", "https"}
	form := "https://HOST/PATH"
	if c.Type == Email {
		schemes = []string{"smtp", "smtps"}
		form = "smtp://[USER@]HOST[:PORT], or smtps:// for TLS from the start"
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || !slices.Contains(schemes, u.Scheme) {
		return nil, errors.New("its URL must be written as " + form)
	}
	return u, nil
}
