package hivetable

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"icebroker/internal/metadata"
)

// Column is a top-level field of a schema, with Hive's name for its type.
type Column struct {
	Name, Type, Comment string
	ID                  int32
	Required            bool
}

// Columns describes a schema for the tools that browse a catalog. It leaves out what Hive's model cannot hold, such as
// two names that differ only in case or one of more than maxName bytes, because that must not stop a commit.
func Columns(doc *metadata.Document, maxName int) ([]Column, error) {
	const maxComment = 255
	schema, err := doc.Schema()
	if err != nil {
		return nil, err
	}
	var columns []Column
	seen := map[string]bool{}
	for _, field := range schema.Fields {
		folded := strings.ToLower(strings.TrimSpace(field.Name))
		if seen[folded] || len(field.Name) > maxName || strings.ContainsRune(field.Name, 0) {
			continue
		}
		seen[folded] = true
		column := Column{Name: field.Name, Type: hiveType(field.Type), ID: *cmp.Or(field.ID, new(int32)), Required: field.Required != nil && *field.Required}
		if doc := field.Doc; doc != nil {
			column.Comment = strings.ReplaceAll(strings.ToValidUTF8((*doc)[:min(len(*doc), maxComment)], ""), "\x00", "")
		}
		columns = append(columns, column)
	}
	return columns, nil
}

// ViewText is the query in Hive's dialect, or else the first, or else empty.
func ViewText(queries []metadata.Query) string {
	if len(queries) == 0 {
		return ""
	}
	inHive := slices.IndexFunc(queries, func(query metadata.Query) bool { return strings.EqualFold(query.Dialect, "hive") })
	return queries[max(inHive, 0)].SQL
}

// hiveTypes are those that every metastore accepts. Any other Iceberg type is shown as a string.
var hiveTypes = map[string]string{
	"boolean": "boolean", "int": "int", "long": "bigint", "float": "float", "double": "double", "date": "date",
	"timestamp": "timestamp", "timestamptz": "timestamp", "timestamp_ns": "timestamp", "timestamptz_ns": "timestamp",
	"binary": "binary", "fixed": "binary", "variant": "binary", "geometry": "binary", "geography": "binary",
}

func hiveType(t *metadata.Type) string {
	switch {
	case t.Element != nil:
		return fmt.Sprintf("array<%s>", hiveType(t.Element))
	case t.Key != nil && t.Value != nil:
		return fmt.Sprintf("map<%s,%s>", hiveType(t.Key), hiveType(t.Value))
	case t.Name == "struct":
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = NestedName(field.Name) + ":" + hiveType(field.Type)
		}
		return fmt.Sprintf("struct<%s>", strings.Join(fields, ","))
	case strings.HasPrefix(t.Name, "decimal("):
		return strings.ReplaceAll(t.Name, " ", "")
	}
	base, _, _ := strings.Cut(strings.ReplaceAll(t.Name, "[", "("), "(")
	return cmp.Or(hiveTypes[base], "string")
}

// NestedName replaces what Hive's syntax for types cannot hold. Hive 2 stores such a type, and then fails every alter.
func NestedName(name string) string {
	return cmp.Or(strings.Map(func(r rune) rune {
		if IsNameRune(r) {
			return r
		}
		return '_'
	}, name), "_")
}

// IsNameRune reports whether a name inside a type can hold a character.
func IsNameRune(r rune) bool {
	const lastJavaChar = 0xFFFF
	return r <= lastJavaChar && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_. $", r))
}
