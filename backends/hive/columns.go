package hive

import (
	"regexp"
	"slices"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"icebroker/backends/hivetable"
	"icebroker/internal/metadata"
)

func hiveColumns(doc *metadata.Document) (fields []*hms.FieldSchema, err error) {
	const maxName = 128
	columns, err := hivetable.Columns(doc, maxName)
	for _, column := range columns {
		fields = append(fields, &hms.FieldSchema{Name: column.Name, Type: column.Type, Comment: column.Comment})
	}
	return fields, err
}

// innermostType matches a type with parameters, none of which has parameters of its own.
var innermostType = regexp.MustCompile(strings.ReplaceAll(
	`(decimal|char)\(\d+(, ?\d+)?\)|(array|map|uniontype)<N(,N)*>|struct<(N:N(,N:N)*)?>`, "N", `[^<>(),:]+`))

// isUnparsable reports whether another writer has stored a type that Hive cannot read.
func isUnparsable(column *hms.FieldSchema) bool {
	for text := column.Type; strings.ContainsFunc(text, func(r rune) bool { return !hivetable.IsNameRune(r) }); {
		reduced := innermostType.ReplaceAllStringFunc(text, func(inner string) string {
			if strings.ContainsFunc(inner, func(r rune) bool { return !hivetable.IsNameRune(r) && !strings.ContainsRune("<>(),:", r) }) {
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
