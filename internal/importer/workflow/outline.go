package workflow

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"taierd/internal/task"
)

// Outline writes a JSON value for a person, with a line for each field that is set. Its texts come out unescaped,
// since only then can the credentials in them be found.
func Outline(name string, raw []byte) []string {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var decoded any
	if decoder.Decode(&decoded) != nil {
		return nil
	}
	return outline(name, decoded)
}

func outline(path string, decoded any) (lines []string) {
	switch value := decoded.(type) {
	case nil:
	case []any:
		entryPath := path
		for _, entry := range value {
			lines = append(lines, outline(entryPath, entry)...)
			entryPath = path
			if option, _ := entry.(string); strings.HasPrefix(option, "--") && task.IsCredential(option, "its value") {
				entryPath = path + "." + option[len("--"):]
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if key != "__type" {
				lines = append(lines, outline(fieldPath(path, key, value), value[key])...)
			}
		}
	default:
		if text := fmt.Sprint(value); text != "" {
			lines = []string{OutlineField(path, text)}
		}
	}
	return lines
}

// OutlineField writes one field, and masks the whole of its value if that is a credential.
func OutlineField(name, value string) string {
	if task.IsCredential(name, value) || task.IsCredential(strings.TrimSuffix(name, "s"), value) {
		value = "***"
	}
	return name + ": " + value
}

// fieldPath calls the value of a pair, such as {"name": "DB_PASSWORD", "value": ...}, by its name.
func fieldPath(path, key string, object map[string]any) string {
	if key == "__var" { // Airflow wraps a value as {"__type": ..., "__var": ...}
		return path
	}
	for _, nameKey := range []string{"name", "prop"} {
		if name, isPair := object[nameKey].(string); isPair && key == "value" {
			key = name
		}
	}
	return strings.TrimPrefix(path+"."+key, ".")
}
