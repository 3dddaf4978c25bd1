package scan

import (
	"strings"

	"icebroker/internal/fault"
	"icebroker/internal/metadata"
)

// column is a field at any depth of a schema.
type column struct {
	id   int32
	name string
	// valueType is of kindOther inside a list or a map, where a row has no single value.
	valueType
	// required says that neither the field nor a struct around it can be null.
	required bool
	repeated bool
	// shortName leaves out the word element or value before the fields of a struct, as clients may.
	shortName string
}

type schema struct {
	byID map[int32]*column
	// Each of these holds ambiguous for a name that several columns have.
	byName, byLowerName map[string]*column
	bytes               int
}

var ambiguous = new(column)

// maxSchemaSize bounds the index of a schema, whose names grow with the square of its depth.
const maxSchemaSize = 64 << 20

func newSchema() *schema {
	return &schema{byID: map[int32]*column{}, byName: map[string]*column{}, byLowerName: map[string]*column{}}
}

func (s *schema) addFields(fields []metadata.Field, parent *column) error {
	for _, field := range fields {
		if err := s.add(field.ID, field.Name, field.Type, field.Required != nil && *field.Required, parent); err != nil {
			return err
		}
	}
	return nil
}

func (s *schema) add(id *int32, name string, t *metadata.Type, required bool, parent *column) error {
	if id == nil || t == nil {
		return damaged("its column %s has no id or no type", name)
	}
	c := &column{id: *id, name: name, shortName: name, required: required, valueType: typeNamed(t.Name)}
	if parent != nil {
		c.name, c.shortName = parent.name+"."+name, parent.shortName+"."+name
		c.required, c.repeated = required && parent.required, parent.repeated
	}
	if c.repeated {
		c.valueType = valueType{}
	}
	if err := s.index(c); err != nil {
		return err
	}
	inside := *c
	inside.repeated = true
	switch t.Name {
	case "list":
		return s.add(t.ElementID, "element", t.Element, false, &inside)
	case "map":
		if err := s.add(t.KeyID, "key", t.Key, false, &inside); err != nil {
			return err
		}
		return s.add(t.ValueID, "value", t.Value, false, &inside)
	}
	if c.repeated && (name == "element" || name == "value") {
		c.shortName = parent.shortName
	}
	return s.addFields(t.Fields, c)
}

func (s *schema) index(c *column) error {
	const columnSize = 250
	if s.bytes += columnSize + 4*len(c.name); s.bytes > maxSchemaSize {
		return fault.TooLarge.New("Cannot plan a scan of the table: the names of its columns take more than %d MiB", maxSchemaSize>>20)
	}
	s.byID[c.id] = c
	for _, name := range []string{c.name, c.shortName} {
		claim(s.byName, name, c)
		claim(s.byLowerName, strings.ToLower(name), c)
	}
	return nil
}

func claim(names map[string]*column, name string, c *column) {
	if known := names[name]; known != nil && known != c {
		c = ambiguous
	}
	names[name] = c
}

// binder finds the columns that a request names. Clients disagree on the schema that goes with a snapshot: PyIceberg
// filters by the current names and selects by the snapshot's, and Java claims the snapshot's even for a branch's head.
// So a name that the chosen schema lacks is looked for in the other.
type binder struct {
	table         *Table
	chosen, other *schema
	// eitherMeant is set if a name that both schemas have may mean the column of either.
	eitherMeant   bool
	caseSensitive bool
}

func (b *binder) lookUp(s *schema, name string) *column {
	if b.caseSensitive {
		return s.byName[name]
	}
	return s.byLowerName[strings.ToLower(name)]
}

// find returns the column of a name, or ambiguous.
func (b *binder) find(name string) (*column, error) {
	if c := b.lookUp(b.chosen, name); c != nil {
		return c, nil
	}
	if c := b.lookUp(b.other, name); c != nil {
		return c, nil
	}
	return nil, fault.Validation.New("Cannot find field '%s' in the table's schema", name)
}

// named returns the column that a filter names, or nil if it is not clear which that is.
func (b *binder) named(name string) (*column, error) {
	c, err := b.find(name)
	if err != nil || c == ambiguous {
		return nil, err
	}
	other := b.lookUp(b.other, name)
	switch {
	case !b.eitherMeant || other == nil:
		return c, nil
	case other.id == c.id && other.valueType == c.valueType:
		return &column{id: c.id, name: c.name, valueType: c.valueType, required: c.required && other.required}, nil
	case other.id == c.id && !c.floats() && c.kind != kindDate:
		return other, nil // a literal means the same in the promoted type
	case b.table.partitionsBy(c) || b.table.partitionsBy(other):
		// Spark leaves a filter on partitions to the plan, so files too many would be rows too many.
		return nil, fault.Validation.New("Field '%s' is one column in the snapshot's schema and another in the table's: commit to the table, or plan on the client", name)
	}
	return nil, nil
}

func (b *binder) numbered(id int32) (*column, error) {
	for _, s := range []*schema{b.chosen, b.other} {
		if c := s.byID[id]; c != nil {
			return c, nil
		}
	}
	return nil, fault.Validation.New("Cannot find field %d in the table's schema", id)
}
