package connection

import (
	"crypto/tls"
	"fmt"
	"strings"
	"testing"
)

func TestWrongConnectionsAreRefusedWithoutTheirPasswords(t *testing.T) {
	for text, want := range map[string]string{
		"a: postgres://u:hunter2@h/d":                                            "",
		"a: {url: 'mysql://u:hunter2@h/d?tls=true'}":                             "",
		"a: {master: yarn, conf: {spark.cores.max: 4}}":                          "",
		"a: {master: 'spark://h:1', rest: 'http://h:2'}":                         "",
		"a: mysql://u:hunter2#@h/d":                                              "its url is not valid",
		"a: oracle://u:hunter2@h":                                                "starts with postgres:// or mysql://",
		"a: {url: 'mysql://h', password: hunter2}":                               `unknown key "password"`,
		"a: {master: yarn, deploy_mode: cluster}":                                "cluster mode is refused",
		"a: {master: 'k8s://h', deploy_mode: Cluster}":                           "needs kubeconfig: PATH or kubernetes: in-cluster",
		"a: {master: 'k8s://h', kubernetes: in-cluster}":                         "",
		"a: {master: yarn, kubeconfig: k}":                                       "with a master that starts with k8s://",
		"a: {engine: 'unix:///s', mounts: ['/a:/b:ro']}":                         "",
		"a: {engine: 'tcp://h:2375'}":                                            "engine is a socket of this machine",
		"a: {engine: 'unix:///s', mounts: [/a]}":                                 "as SOURCE:/TARGET",
		"a: {engine: 'unix:///s', registry: h}":                                  "go together",
		"a: {engine: 'unix:///s', namespace: n}":                                 "namespace does not go with engine",
		"a: {kubeconfig: k, privileged: true}":                                   "privileged does not go with Kubernetes",
		"a: {url: 'mysql://u:hunter2@h/d', user: u}":                             "user goes with engine",
		"a: {kubernetes: prod}":                                                  "takes only in-cluster",
		"a: {kubeconfig: k, pod_template: {tolerations: []}}":                    "has the keys metadata and spec",
		"a: {kubeconfig: k, pod_template: {spec: {containers: [{name: main}]}}}": "is named job",
		"a: {master: 'spark://h:1', deploy_mode: cluster}":                       "needs the master's REST address",
		"a: {master: yarn, conf: {spark.submit.deployMode: x}}":                  "conf may not set",
		"a: {}":                       "give url for a database",
		"a: [postgres://u:hunter2@h]": "its keys each take one value",
		"a: postgres://u:hunter2@h/d\na: postgres://u:hunter2@h/d": "once",
	} {
		err := new(Set).UnmarshalText([]byte(text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || (want == "") != (err == nil) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestTheSchedulersOwnPasswordGoesToNoConnection(t *testing.T) {
	t.Setenv("PGPASSWORD", "own!")
	for address, want := range map[string]string{"u@h:1/d": "", "u:own%21@h/d": "own!", "h/d?password=other": "other"} {
		if config, err := PostgresConfig("postgres://" + address); err != nil || config.Password != want {
			t.Errorf("%s: got %+v, %v", address, config, err)
		}
	}
}

func TestLibpqsOptionsAreNotSentAsSettings(t *testing.T) {
	config, err := PostgresConfig("postgres://a,b/d?keepalives=1&keepalives_idle=5&keepalives_interval=2&keepalives_count=3" +
		"&gssencmode=disable&sslcompression=0&fallback_application_name=x&tcp_user_timeout=9&load_balance_hosts=disable" +
		"&hostaddr=127.0.0.2,127.0.0.3&sslmode=require&ssl_min_protocol_version=TLSv1.3&search_path=s")
	if err != nil {
		t.Fatal(err)
	}
	addresses, _ := config.LookupFunc(t.Context(), "b")
	got := fmt.Sprint(config.RuntimeParams, addresses, config.Fallbacks[0].TLSConfig.MinVersion == tls.VersionTLS13)
	if got != "map[search_path:s] [127.0.0.3] true" {
		t.Errorf("got %s", got)
	}
	first := map[string]bool{}
	for range 100 {
		config, _ := PostgresConfig("postgres://a,b/d?load_balance_hosts=random&sslmode=prefer")
		first[config.Host] = config.TLSConfig != nil && config.Fallbacks[0].Host == config.Host
	}
	if !first["a"] || !first["b"] {
		t.Errorf("the hosts that came first, and with TLS before none: %v", first)
	}
}

func TestOptionsThatCannotBeFollowedAreRefusedBeforeAnySignIn(t *testing.T) {
	for address, want := range map[string]string{
		"postgres://h/d?gssencmode=require":   "gssencmode may be disable or prefer",
		"postgres://h/d?sslcrl=hunter2":       "sslcrl is not supported",
		"postgres://h/d?sslMode=require":      "for TLS, write sslmode",
		"postgres://h/d?keepalives_idle=soon": "takes a whole number",
		"postgres:///d?hostaddr=127.0.0.1":    "needs a host in the URL",
		"mysql://h/d?ssl-mode=hunter2":        "with DISABLED, PREFERRED, REQUIRED",
		"mysql://h/d?enabledTLSProtocols=1.2": "for TLS, write ssl-mode",
		"mysql://h/d?ssl-ca=/nowhere":         "its ssl-ca",
		"mysql://h/d?serverTimezone=UTC":      "leave out JDBC's options",
		"mysql://h/d?password=hunter2":        "goes before the host",
		"mysql://h/d?strict=true":             "set sql_mode",
		"mysql://h/d?a=1;tls=true":            "its url is not valid",
	} {
		err := new(Set).UnmarshalText([]byte("a: " + address))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
}

func TestEverySpellingOfTLSIsFollowed(t *testing.T) {
	for query, want := range map[string]string{
		"":                  "none",
		"ssl-mode=DISABLED": "none",
		"useSSL=false&verifyServerCertificate=false": "none",
		"tls=preferred":                             "if offered",
		"sslMode=PREFERRED":                         "if offered",
		"ssl-mode=REQUIRED":                         "encrypted",
		"tls=skip-verify":                           "encrypted",
		"useSSL=true&verifyServerCertificate=false": "encrypted",
		"ssl=1&tls=false":                           "encrypted",
		"useSSL=true&verifyServerCertificate=true":  "signed",
		"ssl_mode=verify_ca":                        "signed",
		"tls=true":                                  "named h",
		"ssl-mode=VERIFY_IDENTITY":                  "named h",
	} {
		config, err := MySQLConfig("mysql://h/d?" + query)
		if err != nil {
			t.Fatal(err)
		}
		got := "encrypted"
		switch {
		case config.TLS == nil:
			got = "none"
		case config.AllowFallbackToPlaintext:
			got = "if offered"
		case !config.TLS.InsecureSkipVerify:
			got = "named " + config.TLS.ServerName
		case config.TLS.VerifyConnection != nil:
			got = "signed"
		}
		if got != want || config.Params != nil {
			t.Errorf("%s: got %s and the variables %v, want %s", query, got, config.Params, want)
		}
	}
}

func TestRestTakesSeveralMasters(t *testing.T) {
	for text, want := range map[string]string{
		"'http://a:1, b:2'":                 "[http://a:1 http://b:2]",
		"[https://a:1, 'http://b:2']":       "[https://a:1 http://b:2]",
		"'http://u:p,w@a:1,http://u:x@b:2'": "[http://u:p,w@a:1 http://u:x@b:2]",
	} {
		var set Set
		err := set.UnmarshalText([]byte("s: {master: 'spark://a:7,b:7', rest: " + text + "}"))
		if got := fmt.Sprint(set["s"].REST); err != nil || got != want {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}
