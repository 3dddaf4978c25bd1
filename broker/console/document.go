package console

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"icebroker/broker"
	"icebroker/internal/model"
)

// document is what the console shows of a table's or view's metadata. A member that is missing or has the wrong type
// reads as empty, so that a damaged table can still be looked at.
type document struct {
	FormatVersion anyText            `json:"format-version"`
	TableUUID     string             `json:"table-uuid"`
	ViewUUID      string             `json:"view-uuid"`
	Location      string             `json:"location"`
	LastUpdatedMS int64              `json:"last-updated-ms"`
	Properties    map[string]anyText `json:"properties"`

	Schemas            []schemaVersion     `json:"schemas"`
	CurrentSchemaID    int64               `json:"current-schema-id"`
	Specs              []partitionSpec     `json:"partition-specs"`
	DefaultSpecID      int64               `json:"default-spec-id"`
	SortOrders         []sortOrder         `json:"sort-orders"`
	DefaultSortOrderID int64               `json:"default-sort-order-id"`
	Snapshots          []snapshotEntry     `json:"snapshots"`
	CurrentSnapshotID  int64               `json:"current-snapshot-id"`
	Refs               map[string]refEntry `json:"refs"`
	Versions           []viewVersion       `json:"versions"`
	CurrentVersionID   int64               `json:"current-version-id"`

	// Format version 1 may have these in place of the lists.
	OnlySchema schemaVersion `json:"schema"`
	OnlySpec   []layoutField `json:"partition-spec"`

	metadataLocation string
}

func readDocument(ctx context.Context, session *broker.Session, on model.Securable) (*document, error) {
	loaded, err := session.Load(ctx, on, broker.LoadOptions{})
	if err != nil {
		return nil, err
	}
	doc := &document{metadataLocation: loaded.MetadataLocation}
	readLeniently(loaded.Metadata, doc)
	return doc, nil
}

// loadDocument is readDocument for the page's own object, whose heading it completes.
func loadDocument(p *page, on model.Securable) (*document, error) {
	doc, err := readDocument(p.ctx, p.session, on)
	if err != nil {
		return nil, err
	}
	p.Data["Comment"] = string(doc.Properties["comment"])
	p.Data["Plain"] = doc.Properties["icebroker.plain-table"] == "true"
	return doc, nil
}

// readLeniently decodes what it can, and carries on past a member of the wrong type.
func readLeniently(encoded []byte, into any) {
	_ = json.Unmarshal(encoded, into, jsonv1.ReportErrorsWithLegacySemantics(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// anyText reads a JSON string as its content, and any other value but null as its JSON.
type anyText string

// UnmarshalJSON implements json.Unmarshaler.
func (t *anyText) UnmarshalJSON(encoded []byte) error {
	switch jsontext.Value(encoded).Kind() {
	case '"':
		content, _ := jsontext.AppendUnquote(nil, encoded) // it replaces invalid UTF-8
		*t = anyText(content)
	case 'n':
	default:
		*t = anyText(encoded)
	}
	return nil
}

// findByID returns the first element with an id, or nil.
func findByID[T interface{ id() *int64 }](list []T, id int64) *T {
	for i := range list {
		if own := list[i].id(); own != nil && *own == id {
			return &list[i]
		}
	}
	return nil
}

func (s schemaVersion) id() *int64 { return s.ID }
func (s partitionSpec) id() *int64 { return s.ID }
func (s sortOrder) id() *int64     { return s.ID }
func (s snapshotEntry) id() *int64 { return s.ID }
func (v viewVersion) id() *int64   { return v.ID }

type schemaVersion struct {
	ID     *int64        `json:"schema-id"`
	Fields []schemaField `json:"fields"`
}

type schemaField struct {
	ID   int64   `json:"id"`
	Name anyText `json:"name"`
	// Type is the name of a primitive type, or a nestedType.
	Type     jsontext.Value `json:"type"`
	Required bool           `json:"required"`
	Doc      anyText        `json:"doc"`
}

// nestedType is a struct, a list or a map.
type nestedType struct {
	Name            anyText        `json:"type"`
	Fields          []schemaField  `json:"fields"`
	Element         jsontext.Value `json:"element"`
	ElementID       int64          `json:"element-id"`
	ElementRequired bool           `json:"element-required"`
	Key             jsontext.Value `json:"key"`
	KeyID           int64          `json:"key-id"`
	Value           jsontext.Value `json:"value"`
	ValueID         int64          `json:"value-id"`
	ValueRequired   bool           `json:"value-required"`
}

// members lists a struct's fields, a list's element, or a map's key and value.
func (t nestedType) members() []schemaField {
	members := t.Fields
	for _, part := range []schemaField{
		{ID: t.ElementID, Name: "element", Type: t.Element, Required: t.ElementRequired},
		{ID: t.KeyID, Name: "key", Type: t.Key, Required: true},
		{ID: t.ValueID, Name: "value", Type: t.Value, Required: t.ValueRequired},
	} {
		if part.Type != nil {
			members = append(members, part)
		}
	}
	return members
}

type partitionSpec struct {
	ID     *int64        `json:"spec-id"`
	Fields []layoutField `json:"fields"`
}

type sortOrder struct {
	ID     *int64        `json:"order-id"`
	Fields []layoutField `json:"fields"`
}

// layoutField is a field of a partition spec or of a sort order.
type layoutField struct {
	SourceID  int64  `json:"source-id"`
	Transform string `json:"transform"`
	Direction string `json:"direction"`
	NullOrder string `json:"null-order"`
}

type snapshotEntry struct {
	ID          *int64 `json:"snapshot-id"`
	ParentID    int64  `json:"parent-snapshot-id"`
	TimestampMS int64  `json:"timestamp-ms"`
	Summary     struct {
		Operation anyText `json:"operation"`
		Added     anyText `json:"added-records"`
		Deleted   anyText `json:"deleted-records"`
		Rows      anyText `json:"total-records"`
		Files     anyText `json:"total-data-files"`
		Size      anyText `json:"total-files-size"`

		PositionDeletes anyText `json:"total-position-deletes"`
		EqualityDeletes anyText `json:"total-equality-deletes"`
	} `json:"summary"`
}

type refEntry struct {
	SnapshotID int64  `json:"snapshot-id"`
	Type       string `json:"type"`
}

type viewVersion struct {
	ID               *int64          `json:"version-id"`
	SchemaID         int64           `json:"schema-id"`
	DefaultCatalog   string          `json:"default-catalog"`
	DefaultNamespace model.Namespace `json:"default-namespace"`
	Representations  []struct {
		Dialect string `json:"dialect"`
		SQL     string `json:"sql"`
	} `json:"representations"`
}
