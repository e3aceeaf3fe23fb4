package api

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"taierd/internal/apitypes"
	"taierd/internal/stage"
	"taierd/internal/task"
)

// pinnedNames are the names in the OpenAPI document that differ from Go's. Clients are generated from that document,
// so a type that is renamed keeps its released name here. TestWhatWasReleased fails if one is lost.
var pinnedNames = map[reflect.Type]string{
	reflect.TypeFor[apitypes.ActionResult](): "Acted",
	reflect.TypeFor[apitypes.ApplyResult]():  "Applied",
	reflect.TypeFor[apitypes.FreezeResult](): "Frozen",
	reflect.TypeFor[apitypes.PurgeResult]():  "Purged",
	reflect.TypeFor[stage.Shape]():           "Stage",
	reflect.TypeFor[stage.Summary]():         "StageProgress",
	reflect.TypeFor[task.Problem]():          "ValidationError",
	reflect.TypeFor[task.Set]():              "TaskSet",
}

func schemaName(t reflect.Type, hint string) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if name, pinned := pinnedNames[t]; pinned {
		return name
	}
	return huma.DefaultSchemaNamer(t, hint)
}

// newSchemas also describes the types whose JSON does not follow from their Go form.
func newSchemas() huma.Registry {
	schemas := huma.NewMapRegistry("#/components/schemas/", schemaName)
	schemas.RegisterTypeAlias(reflect.TypeFor[task.Partitions](), reflect.TypeFor[partitionsSchema]())
	schemas.RegisterTypeAlias(reflect.TypeFor[apitypes.Cause](), reflect.TypeFor[causeSchema]())
	return schemas
}

type partitionsSchema struct{}

func (partitionsSchema) Schema(huma.Registry) *huma.Schema {
	text := &huma.Schema{Type: huma.TypeString}
	return &huma.Schema{OneOf: []*huma.Schema{
		{Type: huma.TypeInteger, Description: "A count, for the keys from 0."},
		{Type: huma.TypeArray, Items: text, Description: "The keys."},
		{Type: huma.TypeObject, Properties: map[string]*huma.Schema{"from": text}, Description: "The step whose file keys lists them."},
	}}
}

type causeSchema struct{}

func (causeSchema) Schema(huma.Registry) *huma.Schema {
	schema := &huma.Schema{Type: huma.TypeString}
	for _, cause := range apitypes.Causes {
		schema.Enum = append(schema.Enum, string(cause))
	}
	return schema
}
