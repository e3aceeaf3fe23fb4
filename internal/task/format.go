package task

import (
	"reflect"
	"strconv"
	"strings"
)

// Format is a version of the stored form of tasks. A node ignores or rejects what a later format added.
// So a key that is added after a release carries the tag since:"N", and NewestFormat becomes N.
type Format int32

const (
	// FirstFormat is that of the first release.
	FirstFormat Format = 1
	// NewestFormat is the newest that this binary reads.
	NewestFormat Format = 1
)

// Format returns the oldest format that holds all that the task says, and a key that needs it.
func (s *Spec) Format() (format Format, key string) { return formatOf(reflect.ValueOf(s)) }

func formatOf(value reflect.Value) (format Format, key string) {
	format = FirstFormat
	consider := func(other Format, otherKey string) {
		if other > format {
			format, key = other, otherKey
		}
	}
	switch value.Kind() {
	case reflect.Pointer:
		consider(formatOf(value.Elem()))
	case reflect.Slice:
		for _, item := range value.Seq2() {
			consider(formatOf(item))
		}
	case reflect.Struct:
		for field, fieldValue := range value.Fields() {
			if !field.IsExported() || fieldValue.IsZero() {
				continue
			}
			if number, err := strconv.Atoi(field.Tag.Get("since")); err == nil {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				consider(Format(number), name)
			}
			consider(formatOf(fieldValue))
		}
	}
	return format, key
}
