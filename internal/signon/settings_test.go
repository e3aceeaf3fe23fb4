package signon

import (
	"fmt"
	"strings"
	"testing"
)

func TestSettingsThatAreRefused(t *testing.T) {
	const client, rule = "issuer: https://login.example.com\nclient_id: a\n", "rules: [{group: a, role: viewer}]\n"
	for text, want := range map[string]string{
		client + rule: "<nil>",
		"issuer: http://127.0.0.1:9\nclient_id: a\n" + rule:       "<nil>",
		"issuer: http://login.example.com\nclient_id: a\n" + rule: "issuer must be an https URL",
		"issuer: login.example.com\nclient_id: a\n" + rule:        "issuer must be an https URL",
		"issuer: https://login.example.com\n" + rule:              "client_id is missing",

		client:                                                     "would let nobody in",
		client + rule + "session: 31d":                             "from 1s to 30d",
		client + rule + "session: 0s":                              "from 1s to 30d",
		client + rule + "session: 8":                               "session: ",
		client + rule + "client_id: b":                             "with no key twice",
		client + rule + "client_secret: {file: a}":                 "client_secret takes the name of one of the secrets",
		client + "rules: [{group: a, role: viewer, team: [a, b]}]": "rule 1: team takes one value",
		client + "rules: {group: a, role: viewer, tasks: 'fin.*'}": "<nil>",
		client + rule + "group_claim: groups":                      `unknown key "group_claim"`,

		client + "rules: [{role: admin}]":                           "rule 1: it needs group or email",
		client + "rules: [{group: a}]":                              "rule 1: role must be",
		client + "rules: [{group: a, role: root}]":                  "not one of viewer",
		client + "rules: [{group: a, role: admin, team: fin}]":      "an admin has no team",
		client + "rules: [{group: a, role: viewer, teams: fin}]":    `unknown key "teams"`,
		client + "rules: [{email: '*example.com', role: viewer}]":   "is not an address",
		client + "rules: [{group: a, role: viewer, team: }]":        "team has no value",
		client + "rules: [{group: a, role: viewer, team: ''}]":      "team has no value",
		client + "rules: [{group: a, role: viewer, tasks: []}]":     "tasks has no value",
		client + "rules: [{group: , email: '*@a.b', role: viewer}]": "group has no value",
	} {
		var s Settings
		if got := fmt.Sprint(s.UnmarshalText([]byte(text))); !strings.Contains(got, want) {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
