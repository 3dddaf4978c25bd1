package metadata

import (
	"strings"

	"github.com/apache/iceberg-go"
)

// sourceTransform is what partition fields and sort fields have in common.
type sourceTransform struct {
	Transform string `json:"transform"`
	SourceID  *int32 `json:"source-id,omitzero"`
	// SourceIDs replaces SourceID for a transform with several arguments.
	SourceIDs []int32 `json:"source-ids,omitzero"`
}

func (t *sourceTransform) sources() []int32 {
	if t.SourceID != nil {
		return []int32{*t.SourceID}
	}
	return t.SourceIDs
}

// normalize spells a known transform in lower case, and refuses one that is incomplete.
func (t *sourceTransform) normalize(what string) error {
	if t.Transform == "" || len(t.sources()) == 0 {
		return illegalArgument("Invalid %s field: it needs a transform and a source-id", what)
	}
	transform, err := iceberg.ParseTransform(t.Transform)
	if err != nil {
		return illegalArgument("Invalid transform %s: its parameter must be a positive 32-bit integer", strings.ToLower(t.Transform))
	}
	if _, unknown := transform.(iceberg.UnknownTransform); !unknown {
		t.Transform = strings.ToLower(t.Transform)
	}
	return nil
}

func (t *sourceTransform) replaceSourceIDs(replacements map[int32]int32, what string) error {
	ids := make([]*int32, 0, 1+len(t.SourceIDs))
	if t.SourceID != nil {
		ids = append(ids, t.SourceID)
	}
	for i := range t.SourceIDs {
		ids = append(ids, &t.SourceIDs[i])
	}
	for _, id := range ids {
		if replacements[*id] == 0 {
			return validationFailed("Cannot find source column for %s field: %s(%d)", what, t.Transform, *id)
		}
		*id = replacements[*id]
	}
	return nil
}

// check refuses a source column that is missing or has the wrong type. what is "partition" or "sort".
func (t *sourceTransform) check(columns *columnIndex, what string) error {
	for _, id := range t.sources() {
		col := columns.byID[id]
		switch {
		case col == nil:
			return validationFailed("Cannot find source column for %s field: %s(%d)", what, t.Transform, id)
		case !col.Type.primitive:
			return validationFailed("Cannot %s by non-primitive source field: %s", what, col.path())
		case !canTransform(t.Transform, col.Type):
			return validationFailed("Invalid source type %s for transform: %s", col.Type.Name, t.Transform)
		case what == "partition" && col.inCollection:
			return validationFailed("Invalid partition field parent: %s is inside a list or a map", col.path())
		}
	}
	return nil
}

// canTransform takes any type or transform that is newer than this program.
func canTransform(name string, source *Type) bool {
	primitive, known := primitives[baseName(source.Name)]
	if !known {
		return true
	}
	transform, err := iceberg.ParseTransform(name)
	if err != nil {
		// Only a stored transform can have a parameter such as 0. That must not make its table unreadable.
		transform, err = iceberg.ParseTransform(baseName(name) + "[1]")
	}
	return err != nil || transform.CanTransform(primitive.libraryType)
}
