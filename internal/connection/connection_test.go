package connection

import (
	"fmt"
	"strings"
	"testing"
)

func TestWrongConnectionsAreRefusedWithoutTheirPasswords(t *testing.T) {
	for text, want := range map[string]string{
		"a: postgres://u:hunter2@h/d":                           "",
		"a: {url: 'mysql://u:hunter2@h/d?tls=true'}":            "",
		"a: {master: yarn, conf: {spark.cores.max: 4}}":         "",
		"a: {master: 'spark://h:1', rest: 'http://h:2'}":        "",
		"a: mysql://u:hunter2#@h/d":                             "its url is not valid",
		"a: oracle://u:hunter2@h":                               "starts with postgres:// or mysql://",
		"a: {url: 'mysql://h', password: hunter2}":              `unknown key "password"`,
		"a: {master: yarn, deploy_mode: cluster}":               "cluster mode is refused",
		"a: {master: 'k8s://h', deploy_mode: Cluster}":          "cluster mode is refused",
		"a: {master: 'spark://h:1', deploy_mode: cluster}":      "needs the master's REST address",
		"a: {master: yarn, conf: {spark.submit.deployMode: x}}": "conf may not set",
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
