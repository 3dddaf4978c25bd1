package metadata

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/twmb/avro"

	"icebroker/internal/memory"
)

// decodeRecords calls use with each record of a file, and the size that it is stored in.
func decodeRecords[T any](file *avroFile, newReader func() (*avro.Schema, error), use func(record *T, size int) error) error {
	reader, err := newReader()
	if err != nil {
		return err
	}
	var record, blank T
	return file.eachRecord(func(encoded []byte) error {
		release, err := memory.Reserve(len(encoded)*decodedPerStoredByte, "Decoding a record")
		if err != nil {
			return err
		}
		defer release()
		record = blank
		if _, err := reader.Decode(encoded, &record); err != nil {
			return err
		}
		return use(&record, len(encoded))
	})
}

// readerFor returns a schema that decodes a file's records into T, and skips the fields that T lacks. Logical types
// are dropped, so that a date or a decimal comes out as it is stored.
func readerFor[T any](stored *avro.Schema, required ...string) (*avro.Schema, error) {
	root := stored.Root()
	for _, name := range required {
		if avroFieldType(root, name).Type == "" {
			return nil, fmt.Errorf("its records have no %s", name)
		}
	}
	dropLogicalTypes(root)
	writer, err := root.Schema()
	if err != nil {
		return nil, err
	}
	keepFieldsOf(reflect.TypeFor[T](), root)
	reader, err := root.Schema()
	if err != nil {
		return nil, err
	}
	return avro.Resolve(writer, reader)
}

func dropLogicalTypes(node *avro.SchemaNode) {
	node.LogicalType, node.Precision, node.Scale, node.Props = "", 0, 0, nil
	for i := range node.Fields {
		node.Fields[i].Props = nil
	}
	eachInnerType(node, dropLogicalTypes)
}

func keepFieldsOf(target reflect.Type, node *avro.SchemaNode) {
	for target.Kind() == reflect.Pointer || target.Kind() == reflect.Slice {
		target = target.Elem()
	}
	switch {
	case target.Kind() != reflect.Struct:
	case node.Type != "record":
		eachInnerType(node, func(inner *avro.SchemaNode) { keepFieldsOf(target, inner) })
	default:
		types := map[string]reflect.Type{}
		for field := range target.Fields() {
			types[field.Tag.Get("avro")] = field.Type
		}
		node.Fields = slices.DeleteFunc(node.Fields, func(field avro.SchemaField) bool { return types[field.Name] == nil })
		for i := range node.Fields {
			keepFieldsOf(types[node.Fields[i].Name], &node.Fields[i].Type)
		}
	}
}

func eachInnerType(node *avro.SchemaNode, visit func(*avro.SchemaNode)) {
	for i := range node.Fields {
		visit(&node.Fields[i].Type)
	}
	for i := range node.Branches {
		visit(&node.Branches[i])
	}
	for _, inner := range []*avro.SchemaNode{node.Items, node.Values} {
		if inner != nil {
			visit(inner)
		}
	}
}

// storedPartitionField is a field of the partition record in a manifest's schema.
type storedPartitionField struct {
	name        string
	id          int32
	logicalType string
}

func (s *avroSchema) partitionFields() (fields []storedPartitionField) {
	logicalTypes := map[string]string{} // of named types, which a later field only refers to
	for _, field := range avroFieldType(avroFieldType(s.root, "data_file"), "partition").Fields {
		described := storedPartitionField{name: field.Name, id: Unset}
		if id, ok := field.Props["field-id"].(int64); ok {
			described.id = int32(id)
		}
		for _, branch := range append([]avro.SchemaNode{field.Type}, field.Type.Branches...) {
			if branch.LogicalType != "" {
				described.logicalType, logicalTypes[withoutNamespace(branch.Name)] = branch.LogicalType, branch.LogicalType
			} else if referred := logicalTypes[withoutNamespace(branch.Type)]; referred != "" {
				described.logicalType = referred
			}
		}
		fields = append(fields, described)
	}
	return fields
}
