package metadata

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/avro"

	"icebroker/internal/fault"
)

// avroSchema is the schema in a manifest's or a manifest list's header. The file's writer chooses it, so it is checked
// to describe only records whose cost to read is in proportion to their size.
type avroSchema struct {
	root *avro.SchemaNode
	// named holds the cost of each named type, by its name without a namespace.
	named map[string]avroTypeCost
	// skipRecord finds the end of a record without decoding any field.
	skipRecord *avro.Schema
	// listReader decodes a record into a ListedManifest, and manifestReader into a storedEntry.
	listReader, manifestReader func() (*avro.Schema, error)
}

type avroTypeCost struct {
	// types counts the type and all inside it. It stops just past maxAvroSchemaTypes.
	types int
	// mayBeEmpty says that a value takes no bytes.
	mayBeEmpty bool
}

const tooManyAvroTypes = maxAvroSchemaTypes + 1

// recentAvroSchemas holds schemas by their text. A table's manifests share a few, and parsing one takes longer than
// decoding a hundred records.
var recentAvroSchemas struct {
	sync.Mutex
	byText map[string]*avroSchema
	bytes  int
}

func parseAvroSchema(text []byte) (_ *avroSchema, err error) {
	recent := &recentAvroSchemas
	recent.Lock()
	schema := recent.byText[string(text)]
	recent.Unlock()
	if schema != nil {
		return schema, nil
	}
	if schema, err = newAvroSchema(text); err != nil {
		return nil, err
	}
	recent.Lock()
	defer recent.Unlock()
	if recent.bytes += len(text); recent.byText == nil || recent.bytes > maxAvroSchemaSize {
		recent.byText, recent.bytes = map[string]*avroSchema{}, len(text)
	}
	recent.byText[string(text)] = schema
	return schema, nil
}

func newAvroSchema(text []byte) (*avroSchema, error) {
	if len(text) > maxAvroSchemaSize {
		return nil, fault.TooLarge.New("its Avro schema is larger than %d KiB", maxAvroSchemaSize>>10)
	}
	parsed, err := avro.Parse(string(text))
	if err != nil {
		return nil, err
	}
	schema := &avroSchema{root: parsed.Root(), named: map[string]avroTypeCost{}}
	if schema.cost(schema.root).types > maxAvroSchemaTypes {
		return nil, fault.TooLarge.New(
			"its Avro schema is recursive, has more than %d types, or has an array of values that take no bytes", maxAvroSchemaTypes)
	}
	schema.listReader = sync.OnceValues(func() (*avro.Schema, error) {
		return readerFor[ListedManifest](parsed, "manifest_path", "partition_spec_id")
	})
	schema.manifestReader = sync.OnceValues(func() (*avro.Schema, error) { return readerFor[storedEntry](parsed, "status") })
	noFields, err := (&avro.SchemaNode{Type: "record", Name: schema.root.Name, Namespace: schema.root.Namespace}).Schema()
	if err != nil {
		return nil, err
	}
	schema.skipRecord, err = avro.Resolve(parsed, noFields)
	return schema, err
}

func (s *avroSchema) cost(node *avro.SchemaNode) avroTypeCost {
	referred, name := s.named[withoutNamespace(node.Type)], withoutNamespace(node.Name)
	namesake := s.named[name] // in another namespace; a reference is taken for the costlier of the two
	if name != "" {
		s.named[name] = avroTypeCost{types: tooManyAvroTypes} // what a reference from inside the type finds
	}
	types := max(1, referred.types)
	mayBeEmpty := referred.mayBeEmpty || node.Type == "null" || name != "" && node.Type != "enum" && node.Size == 0
	for i := range node.Fields {
		field := s.cost(&node.Fields[i].Type)
		types, mayBeEmpty = types+field.types, mayBeEmpty && field.mayBeEmpty
	}
	for i := range node.Branches {
		types += s.cost(&node.Branches[i]).types
	}
	for _, inner := range []*avro.SchemaNode{node.Items, node.Values} {
		if inner == nil {
			continue
		}
		element := s.cost(inner)
		if types += element.types; element.mayBeEmpty {
			types = tooManyAvroTypes
		}
	}
	types = min(types, tooManyAvroTypes)
	if name != "" {
		s.named[name] = avroTypeCost{max(types, namesake.types), mayBeEmpty || namesake.mayBeEmpty}
	}
	return avroTypeCost{types, mayBeEmpty}
}

func withoutNamespace(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// checkPartitionType refuses a manifest whose partition values are not primitives. iceberg-go would decode them into
// untyped values, which take hundreds of times their size.
func (s *avroSchema) checkPartitionType() error {
	partition := avroFieldType(avroFieldType(s.root, "data_file"), "partition")
	if partition.Type != "record" {
		return errors.New("its records have no data_file with a partition")
	}
	for _, field := range partition.Fields {
		if s.cost(&field.Type).types > 1+len(field.Type.Branches) {
			return fmt.Errorf("its partition field %.60q is not of a primitive type", field.Name)
		}
	}
	return nil
}

func avroFieldType(record *avro.SchemaNode, name string) *avro.SchemaNode {
	if at := slices.IndexFunc(record.Fields, func(field avro.SchemaField) bool { return field.Name == name }); at >= 0 {
		return &record.Fields[at].Type
	}
	return new(avro.SchemaNode)
}
