package conf

import (
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/model"
	"icebroker/internal/settings"
)

type schema = map[string]any

// Schema returns a JSON Schema of the file, for editors. It covers keys and shapes; Load checks the rest.
func Schema() ([]byte, error) {
	definitions := schema{}
	root := structSchema(reflect.TypeFor[File](), definitions)
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["title"] = "icebroker configuration"
	root["patternProperties"] = schema{"^x-": true}
	root["definitions"] = definitions
	return json.Marshal(root, json.Deterministic(true), jsontext.WithIndent("  "))
}

// referenceSchema allows a ${NAME} in place of a number or a boolean.
var referenceSchema = schema{"type": "string", "pattern": `\$\{.+\}`}

func schemaOf(kind reflect.Type, definitions schema) schema {
	switch {
	case kind == privilegeType:
		var names []model.Privilege
		for _, object := range []model.Kind{model.KindCatalog, model.KindNamespace, model.KindTable, model.KindView, model.KindPolicy} {
			names = append(names, model.Grantable(object)...)
		}
		slices.Sort(names)
		// The list gives completion; the pattern admits other cases.
		return schema{"anyOf": []schema{{"enum": slices.Compact(names)}, {"type": "string", "pattern": "[a-z$]"}}}
	case isText(kind), kind.Kind() == reflect.String:
		return schema{"type": []string{"string", "number", "boolean"}}
	case kind.Kind() == reflect.Bool:
		return schema{"anyOf": []schema{{"type": "boolean"}, referenceSchema}}
	case kind.Kind() == reflect.Pointer:
		return schemaOf(kind.Elem(), definitions)
	case kind.Kind() == reflect.Slice:
		item := schemaOf(kind.Elem(), definitions)
		return schema{"anyOf": []schema{{"type": []string{"array", "null"}, "items": item}, item}}
	case kind.Kind() == reflect.Map:
		return schema{"type": []string{"object", "null"}, "additionalProperties": schemaOf(kind.Elem(), definitions)}
	case kind.Kind() == reflect.Struct:
		if definitions[kind.String()] == nil {
			definitions[kind.String()] = structSchema(kind, definitions)
		}
		return schema{"$ref": "#/definitions/" + kind.String()}
	}
	return schema{"anyOf": []schema{{"type": "integer"}, referenceSchema}}
}

func structSchema(kind reflect.Type, definitions schema) schema {
	properties, required := schema{}, []string{}
	for _, field := range settings.Fields(kind) {
		properties[field.Key] = schemaOf(field.Type, definitions)
		if field.Required {
			required = append(required, field.Key)
		}
	}
	group := schema{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		group["required"] = required
	}
	return group
}
