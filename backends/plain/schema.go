package plain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
)

// fieldIDs gives each field an id that never changes. A field is known by its path in lower case, so a column that is dropped
// and added again has its old values again, as in Hive.
type fieldIDs map[string]int

func (ids fieldIDs) of(path string) int {
	if ids[path] == 0 {
		ids[path] = len(ids) + 1
	}
	return ids[path]
}

func pathOf(parent, name string) string { return fmt.Sprintf("%s%q", parent, strings.ToLower(name)) }

// memberName is the name under which a table knows the field at an index of its parent.
func memberName(parent field, index int) string {
	switch parent.Kind {
	case kindList:
		return "element"
	case kindMap:
		return []string{"key", "value"}[index]
	}
	return parent.Fields[index].Name
}

// layout is a definition in Iceberg's terms.
type layout struct {
	*definition
	ids    fieldIDs
	schema *iceberg.Schema
	spec   iceberg.PartitionSpec
}

func newLayout(d *definition, ids fieldIDs, schemaID int) *layout {
	l := &layout{definition: d, ids: ids}
	l.schema = iceberg.NewSchema(schemaID, l.icebergFields("", d.Columns)...)
	var partitioning []iceberg.PartitionField
	for i, key := range d.keys() {
		partitioning = append(partitioning, iceberg.PartitionField{
			SourceIDs: []int{l.columnID(key)}, FieldID: firstPartitionID + i, Name: key.Name, Transform: iceberg.IdentityTransform{},
		})
	}
	l.spec = iceberg.NewPartitionSpec(partitioning...)
	return l
}

func (l *layout) columnID(column field) int { return l.ids[pathOf("", column.Name)] }

func (l *layout) icebergFields(parent string, fields []field) []iceberg.NestedField {
	converted := make([]iceberg.NestedField, len(fields))
	for i, f := range fields {
		converted[i] = iceberg.NestedField{ID: l.ids.of(pathOf(parent, f.Name)), Name: f.Name, Doc: f.Doc}
	}
	for i, f := range fields {
		converted[i].Type = icebergType(f, l.icebergFields(pathOf(parent, f.Name), f.Fields))
	}
	return converted
}

var icebergPrimitives = map[string]iceberg.Type{
	kindBoolean: iceberg.PrimitiveTypes.Bool, kindInt: iceberg.PrimitiveTypes.Int32, kindLong: iceberg.PrimitiveTypes.Int64,
	kindFloat: iceberg.PrimitiveTypes.Float32, kindDouble: iceberg.PrimitiveTypes.Float64,
	kindString: iceberg.PrimitiveTypes.String, kindBinary: iceberg.PrimitiveTypes.Binary, kindDate: iceberg.PrimitiveTypes.Date,
	kindTimestamp: iceberg.PrimitiveTypes.Timestamp, kindTimestampTz: iceberg.PrimitiveTypes.TimestampTz,
}

func icebergType(f field, members []iceberg.NestedField) iceberg.Type {
	switch f.Kind {
	case kindStruct:
		return &iceberg.StructType{FieldList: members}
	case kindList:
		return &iceberg.ListType{ElementID: members[0].ID, Element: members[0].Type}
	case kindMap:
		return &iceberg.MapType{KeyID: members[0].ID, KeyType: members[0].Type, ValueID: members[1].ID, ValueType: members[1].Type}
	case kindDecimal:
		return iceberg.DecimalTypeOf(f.Size, f.Scale)
	}
	return icebergPrimitives[f.Kind]
}

// narrower lists the other kinds in a file that both Spark and Iceberg read as a table's kind.
var narrower = map[string][]string{
	kindLong: {kindInt}, kindDouble: {kindFloat}, kindString: {kindBinary},
	kindTimestampTz: {kindInt96, kindMillis, kindMicros}, kindTimestamp: {kindMillis, kindMicros},
}

// checkReadable refuses a file's field that Iceberg's readers would not read as Spark reads the table's.
func checkReadable(wanted, stored field) error {
	if stored.Kind != wanted.Kind && !slices.Contains(narrower[wanted.Kind], stored.Kind) ||
		wanted.Kind == kindDecimal && (stored.Scale != wanted.Scale || stored.Size > wanted.Size) {
		return fmt.Errorf("its column %s is %s, where the table has %s", stored.Name, stored.typeName(), wanted.typeName())
	}
	shared := 0
	for i, member := range stored.Fields {
		if match := find(wanted.Fields, memberName(stored, i)); match != nil {
			if err := checkReadable(*match, member); err != nil {
				return err
			}
			shared++
		}
	}
	if wanted.Kind == kindStruct && shared == 0 {
		return fmt.Errorf("it shares no field of %q with the table", wanted.Name)
	}
	return nil
}

// nameMapping maps each spelling in the table and in its files to an id. PyIceberg needs one even for a column that the table
// lacks. A file's copy of a partition column gets an id of its own, because Spark takes the partition's value.
func (l *layout) nameMapping(files [][]field) (mapping iceberg.NameMapping, _ error) {
	for _, columns := range slices.Concat([][]field{l.dataColumns()}, files) {
		for _, column := range columns {
			path := pathOf("", column.Name)
			if find(l.keys(), column.Name) != nil {
				path = "copy of " + path
			}
			if err := l.addMapping((*[]iceberg.MappedField)(&mapping), path, column.Name, column); err != nil {
				return nil, err
			}
		}
	}
	return mapping, nil
}

func (l *layout) addMapping(siblings *[]iceberg.MappedField, path, name string, f field) error {
	id := l.ids.of(path)
	if f.ID != nil && *f.ID != id {
		return unservable("its files give column %s a field id of their own, which Iceberg's readers would follow instead of its name", f.Name)
	}
	at := slices.IndexFunc(*siblings, func(mapped iceberg.MappedField) bool { return *mapped.FieldID == id })
	if at < 0 {
		at, *siblings = len(*siblings), append(*siblings, iceberg.MappedField{FieldID: &id})
	}
	mapped := &(*siblings)[at]
	// DuckDB looks an element up by its wrapper's name, and would read those of Hive's lists as nulls.
	for _, spelling := range []string{name, f.Name, f.Wrapper} {
		if spelling != "" && !slices.Contains(mapped.Names, spelling) {
			mapped.Names = append(mapped.Names, spelling)
		}
	}
	for i, member := range f.Fields {
		if err := l.addMapping(&mapped.Fields, pathOf(path, memberName(f, i)), memberName(f, i), member); err != nil {
			return err
		}
	}
	return nil
}
