package cluster

import (
	"fmt"
	"strings"
	"testing"
)

func TestEnsembleAsTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"zk1":                         "zk1:2181/taierd",
		" zk1:2181, zk2:2182 /a/b.c/": "zk1:2181,zk2:2182/a/b.c",
		"[::1],[::1]:2/":              "[::1]:2181,[::1]:2/taierd",
		"zk://zk1":                    "leave out the scheme",
		"zk1/a,zk2/a":                 "the root comes once",
		"zk1/a/../b":                  "a root's parts",
		"zk1:2181,":                   "is not a host and port",
		"zk1:99999":                   "is not a host and port",
		"zk1:2181 zk2:2181":           "is not a host and port",
	} {
		var e Ensemble
		err := e.UnmarshalText([]byte(typed))
		if err == nil && e.String() != want || err != nil && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %s, %v; want %s", typed, e, err, want)
		}
	}
}
