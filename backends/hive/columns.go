package hive

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/internal/metadata"
)

// hiveTypes are those that every metastore accepts. Any other Iceberg type is shown as a string.
var hiveTypes = map[string]string{
	"boolean": "boolean", "int": "int", "long": "bigint", "float": "float", "double": "double", "date": "date",
	"timestamp": "timestamp", "timestamptz": "timestamp", "timestamp_ns": "timestamp", "timestamptz_ns": "timestamp",
	"binary": "binary", "fixed": "binary", "variant": "binary", "geometry": "binary", "geography": "binary",
}

// hiveColumns describes a schema for the tools that browse the metastore. It leaves out what the metastore's
// database cannot hold, such as two names that differ only in case, because that must not stop a commit.
func hiveColumns(doc *metadata.Document) ([]*hms.FieldSchema, error) {
	const maxName, maxComment = 128, 255
	schema, err := doc.Schema()
	if err != nil {
		return nil, err
	}
	var columns []*hms.FieldSchema
	seen := map[string]bool{}
	for _, field := range schema.Fields {
		folded := strings.ToLower(strings.TrimSpace(field.Name))
		if seen[folded] || len(field.Name) > maxName || strings.ContainsRune(field.Name, 0) {
			continue
		}
		seen[folded] = true
		column := &hms.FieldSchema{Name: field.Name, Type: hiveType(field.Type)}
		if doc := field.Doc; doc != nil {
			column.Comment = strings.ReplaceAll(strings.ToValidUTF8((*doc)[:min(len(*doc), maxComment)], ""), "\x00", "")
		}
		columns = append(columns, column)
	}
	return columns, nil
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
			fields[i] = nestedName(field.Name) + ":" + hiveType(field.Type)
		}
		return fmt.Sprintf("struct<%s>", strings.Join(fields, ","))
	case strings.HasPrefix(t.Name, "decimal("):
		return strings.ReplaceAll(t.Name, " ", "")
	}
	base, _, _ := strings.Cut(strings.ReplaceAll(t.Name, "[", "("), "(")
	return cmp.Or(hiveTypes[base], "string")
}

// nestedName replaces what Hive's syntax for types cannot hold. Hive 2 stores such a type, and then fails every alter.
func nestedName(name string) string {
	return cmp.Or(strings.Map(func(r rune) rune {
		if isNameRune(r) {
			return r
		}
		return '_'
	}, name), "_")
}

func isNameRune(r rune) bool {
	const lastJavaChar = 0xFFFF
	return r <= lastJavaChar && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_. $", r))
}

// innermostType matches a type with parameters, none of which has parameters of its own.
var innermostType = regexp.MustCompile(strings.ReplaceAll(
	`(decimal|char)\(\d+(, ?\d+)?\)|(array|map|uniontype)<N(,N)*>|struct<(N:N(,N:N)*)?>`, "N", `[^<>(),:]+`))

// isUnparsable reports whether another writer has stored a type that Hive cannot read.
func isUnparsable(column *hms.FieldSchema) bool {
	for text := column.Type; strings.ContainsFunc(text, func(r rune) bool { return !isNameRune(r) }); {
		reduced := innermostType.ReplaceAllStringFunc(text, func(inner string) string {
			if strings.ContainsFunc(inner, func(r rune) bool { return !isNameRune(r) && !strings.ContainsRune("<>(),:", r) }) {
				return inner
			}
			return "int"
		})
		if reduced == text {
			return true
		}
		text = reduced
	}
	return false
}

// asStored prefers the spelling of whoever wrote the same columns, or else that writer's next alter would change a type.
func asStored(stored, columns []*hms.FieldSchema) []*hms.FieldSchema {
	if len(stored) != len(columns) {
		return columns
	}
	merged := slices.Clone(stored)
	for i, column := range stored {
		if isUnparsable(column) {
			merged[i] = columns[i]
		}
	}
	return merged
}

// columnsBefore returns the columns up to the first that matches. Leaving out only that one would move the others.
func columnsBefore(columns []*hms.FieldSchema, matches func(*hms.FieldSchema) bool) []*hms.FieldSchema {
	if i := slices.IndexFunc(columns, matches); i >= 0 {
		return columns[:i]
	}
	return columns
}

func columnsOf(table *hms.Table) []*hms.FieldSchema {
	if table.Sd == nil {
		return nil
	}
	return table.Sd.Cols
}

// compatiblePrefix returns the columns before the first position whose type changes.
func compatiblePrefix(stored, columns []*hms.FieldSchema) []*hms.FieldSchema {
	for i := range min(len(stored), len(columns)) {
		if stored[i].Type != columns[i].Type {
			return columns[:i]
		}
	}
	return columns
}
