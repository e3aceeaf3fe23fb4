package task

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestTheFormatIsThatOfTheNewestKeyInUse(t *testing.T) {
	type step struct {
		Image string `json:"image,omitempty" since:"3"`
	}
	type spec struct {
		Name  string  `json:"name"`
		Wait  *string `json:"wait,omitempty" since:"2"`
		Steps []step  `json:"steps"`
	}
	for _, c := range []struct {
		spec   spec
		format Format
		key    string
	}{
		{spec{Name: "a", Steps: []step{{}}}, 1, ""},
		{spec{Wait: new("")}, 2, "wait"},
		{spec{Wait: new(""), Steps: []step{{}, {Image: "debian"}}}, 3, "image"},
	} {
		if format, key := formatOf(reflect.ValueOf(&c.spec)); format != c.format || key != c.key {
			t.Errorf("%+v needs format %d for %q", c.spec, format, key)
		}
	}
}

// untagged lists the keys below a type that have no tag since, and the values of their enums.
func untagged(t reflect.Type, path string) (keys []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || field.Tag.Get("since") != "" {
			continue
		}
		keys = append(keys, strings.TrimSuffix(path+name+"="+field.Tag.Get("enum"), "="))
		keys = append(keys, untagged(field.Type, path+name+".")...)
	}
	return keys
}

// firstFormat never changes.
const firstFormat = `
name owner schedule timezone between start end calendar depends depends.task
depends.match=latest,previous,same_day,previous_day,since_previous depends.rule=success,ended queue priority
retries retry_delay timeout deadline catchup=all,latest,none overlap=allow,wait,skip on_lost=retry,fail alerts
frozen meta params env secrets workdir run_as shell virtual sql http http.url http.method http.headers http.body
spark spark.app spark.class spark.args spark.sql spark.conf connection steps steps.name steps.after steps.shuffle
steps.partitions steps.retries steps.timeout steps.prefer steps.speculate steps.deterministic steps.shell
steps.virtual steps.sql steps.http steps.http.url steps.http.method steps.http.headers steps.http.body steps.spark
steps.spark.app steps.spark.class steps.spark.args steps.spark.sql steps.spark.conf steps.connection
placement=node,cluster
`

func TestWhatTheFirstFormatLacksSaysSinceWhen(t *testing.T) {
	for _, key := range untagged(reflect.TypeFor[Spec](), "") {
		// newerValueInUse knows these.
		key = strings.TrimSuffix(key, ",same_week,previous_week,same_month,previous_month")
		key = strings.TrimSuffix(key, ",not_failed,failed")
		if !slices.Contains(strings.Fields(firstFormat), key) {
			t.Errorf("a released node would misread %s; give a new key the tag since, and teach Spec.Format a new value", key)
		}
	}
}
