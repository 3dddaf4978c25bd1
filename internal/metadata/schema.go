package metadata

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Schema is a table's or a view's columns. Like the types below, it keeps members that it does not know in Unknown.
type Schema struct {
	Type               string         `json:"type"`
	ID                 int64          `json:"schema-id"`
	IdentifierFieldIDs []int32        `json:"identifier-field-ids,omitempty"`
	Fields             []Field        `json:"fields"`
	Unknown            jsontext.Value `json:",embed"`
}

// Field is a column, or a field of a struct.
type Field struct {
	ID             *int32          `json:"id"`
	Name           string          `json:"name"`
	Required       *bool           `json:"required"`
	Type           *Type           `json:"type"`
	Doc            *string         `json:"doc,omitzero"`
	InitialDefault *jsontext.Value `json:"initial-default,omitzero"`
	WriteDefault   *jsontext.Value `json:"write-default,omitzero"`
	Unknown        jsontext.Value  `json:",embed"`
}

// Type is an Iceberg type.
type Type struct {
	// Name is "struct", "list", "map", or a primitive as Java writes it: "long", "decimal(9, 2)", "fixed[16]".
	Name string `json:"type"`

	Fields []Field `json:"fields,omitzero"`

	ElementID       *int32 `json:"element-id,omitzero"`
	Element         *Type  `json:"element,omitzero"`
	ElementRequired *bool  `json:"element-required,omitzero"`

	KeyID         *int32 `json:"key-id,omitzero"`
	Key           *Type  `json:"key,omitzero"`
	ValueID       *int32 `json:"value-id,omitzero"`
	Value         *Type  `json:"value,omitzero"`
	ValueRequired *bool  `json:"value-required,omitzero"`

	Unknown jsontext.Value `json:",embed"`

	primitive bool
}

// nestedType is Type without its JSON methods.
type nestedType Type

// UnmarshalJSONFrom reads a primitive's name or a nested type's object.
func (t *Type) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if t.primitive = decoder.PeekKind() == '"'; !t.primitive {
		return json.UnmarshalDecode(decoder, (*nestedType)(t))
	}
	name, err := decoder.ReadValue()
	t.Name = canonicalTypeName(textOf(name))
	return err
}

// MarshalJSONTo is the reverse of UnmarshalJSONFrom.
func (t *Type) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if t.primitive {
		return encoder.WriteToken(jsontext.String(t.Name))
	}
	return json.MarshalEncode(encoder, (*nestedType)(t))
}

// children returns a nested type's fields, with a list's and a map's parts as fields. They share their ids with t.
func (t *Type) children() []Field {
	switch {
	case t.primitive:
		return nil
	case t.Name == "list":
		return []Field{{ID: t.ElementID, Name: "element", Required: t.ElementRequired, Type: t.Element}}
	case t.Name == "map":
		return []Field{
			{ID: t.KeyID, Name: "key", Required: new(true), Type: t.Key},
			{ID: t.ValueID, Name: "value", Required: t.ValueRequired, Type: t.Value},
		}
	}
	return t.Fields
}

func (s *Schema) contentKey() string {
	identifiers := slices.Compact(slices.Sorted(slices.Values(s.IdentifierFieldIDs)))
	return string(marshal(Schema{Fields: s.Fields, IdentifierFieldIDs: identifiers}))
}

func (b *builder) addSchema(args *rawObject) error {
	schema, err := unmarshal[Schema]("schema", args.get("schema"))
	if err != nil {
		return err
	}
	return b.putSchema(schema)
}

func (b *builder) putSchema(schema *Schema) error {
	columns, err := indexColumns(schema)
	if err != nil {
		return err
	}
	if !b.IsView() && columns.highestID > b.int("last-column-id") {
		b.set("last-column-id", encodeInt(columns.highestID))
	}
	return schemas.add(b, schema.contentKey(), contentKeyAs("schema", (*Schema).contentKey), 0, func(id int64) ([]byte, error) {
		if err := b.checkNewSchema(schema, columns); err != nil {
			return nil, err
		}
		schema.ID, b.columnsBySchemaID[id] = id, columns // a removed schema may have had this id
		return marshal(schema), nil
	})
}

// assignFreshIDs gives fields fresh ids in Java's order: a struct's own fields first, then what each of them holds.
// It records each old id's replacement, or 0 if the old id was used twice.
func assignFreshIDs(fields []Field, last *int32, replacements map[int32]int32) {
	for _, field := range fields {
		if field.ID == nil {
			continue // indexColumns reports it
		}
		*last++
		if _, repeated := replacements[*field.ID]; repeated {
			replacements[*field.ID] = 0
		} else {
			replacements[*field.ID] = *last
		}
		*field.ID = *last
	}
	for _, field := range fields {
		if field.Type != nil {
			assignFreshIDs(field.Type.children(), last, replacements)
		}
	}
}
