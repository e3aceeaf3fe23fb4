package workflow

import (
	"strings"
	"testing"

	"taierd/internal/task"
)

func TestAnOutlineHasTheFieldsThatAreSetAndNoCredential(t *testing.T) {
	raw := `{"id": 9007199254740993, "none": null, "empty": "", "password": "two words",
		"json": "{\"user\": \"etl\", \"password\": \"escaped-1\"}",
		"env": [{"name": "DB_PASSWORD", "value": "of a pair"}],
		"kwargs": {"__type": "dict", "__var": {"api_key": "wrapped one"}}}`
	got := task.MaskCredentials(strings.Join(Outline("", []byte(raw)), "\n"))
	want := `env.name: DB_PASSWORD
env.DB_PASSWORD: ***
id: 9007199254740993
json: {"user": "etl", "password": ***}
kwargs.api_key: ***
password: ***`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}
