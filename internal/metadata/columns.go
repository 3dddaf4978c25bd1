package metadata

import "strings"

// columnIndex indexes every field of a schema, at any depth.
type columnIndex struct {
	all       []*column
	byID      map[int32]*column
	byName    map[columnName]*column
	highestID int64
}

type column struct {
	Field
	parent *column
	// inCollection and inOptional tell whether anything that encloses the column is a list or a map, or may be null.
	inCollection, inOptional bool
}

type columnName struct {
	parent *column
	name   string
}

func (c *column) path() string {
	if c == nil {
		return "the schema"
	}
	if c.parent == nil {
		return c.Name
	}
	return c.parent.path() + "." + c.Name
}

// indexColumns refuses a schema that is incomplete or ambiguous. It takes types that it does not know.
func indexColumns(schema *Schema) (*columnIndex, error) {
	if schema.Type != "struct" || schema.Fields == nil {
		return nil, illegalArgument(`Invalid schema: it needs "type": "struct" and "fields"`)
	}
	size := len(schema.Fields)
	c := &columnIndex{byID: make(map[int32]*column, size), byName: make(map[columnName]*column, size)}
	return c, c.add(schema.Fields, nil)
}

func (c *columnIndex) add(fields []Field, parent *column) error {
	for _, field := range fields {
		col := &column{Field: field, parent: parent}
		if parent != nil {
			col.inCollection = parent.inCollection || parent.Type.Name != "struct"
			col.inOptional = parent.inOptional || !*parent.Required
		}
		name := columnName{parent, field.Name}
		switch {
		case field.ID == nil || field.Required == nil || field.Type == nil:
			return illegalArgument("Invalid schema: field %q needs an id, a type and whether it is required", col.path())
		case c.byID[*field.ID] != nil:
			return illegalArgument("Invalid schema: %s and %s both have the id %d", c.byID[*field.ID].path(), col.path(), *field.ID)
		case c.byName[name] != nil:
			return validationFailed("Invalid schema: multiple fields for name %s", col.path())
		}
		c.all, c.byID[*field.ID], c.byName[name] = append(c.all, col), col, col
		c.highestID = max(c.highestID, int64(*field.ID))
		if err := c.add(field.Type.children(), col); err != nil {
			return err
		}
	}
	return nil
}

// findByPath finds a column by its dotted path. Names may hold dots themselves.
func (c *columnIndex) findByPath(parent *column, path string) *column {
	if col := c.byName[columnName{parent, path}]; col != nil {
		return col
	}
	for end := range len(path) {
		if path[end] != '.' {
			continue
		}
		if outer := c.byName[columnName{parent, path[:end]}]; outer != nil {
			if col := c.findByPath(outer, path[end+1:]); col != nil {
				return col
			}
		}
	}
	return nil
}

func (d *Document) currentColumns() (*columnIndex, error) {
	schema, err := decodeCurrent[Schema](d, schemas)
	if err != nil {
		return nil, err
	}
	return indexColumns(schema)
}

// cachedCurrentColumns is currentColumns, reading each schema once.
func (b *builder) cachedCurrentColumns() (columns *columnIndex, err error) {
	id := b.int(schemas.currentIDMember)
	if b.columnsBySchemaID[id] == nil {
		if columns, err = b.currentColumns(); err != nil {
			return nil, err
		}
		b.columnsBySchemaID[id] = columns
	}
	return b.columnsBySchemaID[id], nil
}

// checkNewSchema refuses what would stop engines from loading the table.
func (b *builder) checkNewSchema(schema *Schema, added *columnIndex) error {
	for _, col := range added.all {
		if err := b.checkColumn(col); err != nil {
			return err
		}
	}
	for _, id := range schema.IdentifierFieldIDs {
		if err := checkIdentifier(id, added.byID[id]); err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) checkColumn(col *column) error {
	version, since := b.int("format-version"), col.Type.sinceVersion()
	switch {
	case col.Name == "":
		return illegalArgument("Invalid schema: field %d in %s has no name", *col.ID, col.parent.path())
	case since == 0 && !b.hasColumnWithType(col):
		return illegalArgument("Cannot parse type of %s: %s", col.path(), excerpt(marshal(col.Type)))
	case col.Type.Name == "unknown" && *col.Required:
		return illegalArgument("Cannot create required field with unknown type: %s", col.path())
	case b.IsView():
	case version < since:
		return illegalArgument("Invalid schema for v%d:\n- Invalid type for %s: %s is not supported until v%d",
			version, col.path(), col.Type.Name, since)
	case version < 3 && col.InitialDefault != nil:
		return illegalArgument("Invalid schema for v%d:\n- Invalid initial default for %s: non-null default (%s) is not supported until v3",
			version, col.path(), excerpt(*col.InitialDefault))
	}
	return checkDefaults(col)
}

// hasColumnWithType reports whether the table has this column with this type, so that a table with a type newer than this
// program can still evolve.
func (b *builder) hasColumnWithType(col *column) bool {
	existing, err := b.cachedCurrentColumns()
	return err == nil && existing.byID[*col.ID] != nil && existing.byID[*col.ID].Type.Name == col.Type.Name
}

func checkIdentifier(id int32, col *column) error {
	var problem string
	switch {
	case col == nil:
		return illegalArgument("Cannot add fieldId %d as an identifier field: field does not exist", id)
	case !col.Type.primitive || col.Type.Name == "variant":
		problem = "not a primitive type field"
	case !*col.Required:
		problem = "not a required field"
	case col.Type.Name == "float" || col.Type.Name == "double":
		problem = "must not be float or double field"
	case col.inCollection || col.inOptional:
		problem = "must not be nested in a list, a map or an optional field"
	default:
		return nil
	}
	return illegalArgument("Cannot add field %s as an identifier field: %s", col.path(), problem)
}

// baseName is a type's or a transform's name without its parameters.
func baseName(name string) string {
	if at := strings.IndexAny(name, "(["); at >= 0 {
		return strings.TrimSpace(name[:at])
	}
	return name
}
