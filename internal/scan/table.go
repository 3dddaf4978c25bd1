package scan

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"icebroker/internal/fault"
	"icebroker/internal/metadata"
)

// Table is what planning needs of one state of a table. It never changes.
type Table struct {
	UUID string

	schemas         map[int64]*schema
	currentSchemaID int64
	// columns holds each column of any schema, with its newest type.
	columns   map[int32]*column
	specs     map[int32]*spec
	snapshots map[int64]*snapshot
	// current is nil for a table without data.
	current     *snapshot
	branchHeads []int64
	// hasImportedFiles says that data files may have come from outside Iceberg, with no columns for their partition.
	hasImportedFiles bool
	bytes            int
}

type snapshot struct {
	ID           int64    `json:"snapshot-id"`
	ParentID     *int64   `json:"parent-snapshot-id"`
	SchemaID     *int64   `json:"schema-id"`
	ManifestList string   `json:"manifest-list"`
	Manifests    []string `json:"manifests"`
	Summary      struct {
		Operation string `json:"operation"`
	} `json:"summary"`
}

type spec struct {
	id     int32
	fields []partitionField
}

type partitionField struct {
	id, sourceID int32
	name         string
	transform    transform
}

func (s *spec) isUnpartitioned() bool {
	return !slices.ContainsFunc(s.fields, func(field partitionField) bool { return !field.transform.isVoid() })
}

type storedSpec struct {
	ID     int32                  `json:"spec-id"`
	Fields []storedPartitionField `json:"fields"`
}

type storedPartitionField struct {
	ID        *int32  `json:"field-id"`
	SourceID  int32   `json:"source-id"`
	SourceIDs []int32 `json:"source-ids"`
	Name      string  `json:"name"`
	Transform string  `json:"transform"`
}

type storedTable struct {
	FormatVersion     int               `json:"format-version"`
	UUID              string            `json:"table-uuid"`
	Schemas           []metadata.Schema `json:"schemas"`
	CurrentSchemaID   int64             `json:"current-schema-id"`
	Specs             []storedSpec      `json:"partition-specs"`
	Snapshots         []*snapshot       `json:"snapshots"`
	CurrentSnapshotID *int64            `json:"current-snapshot-id"`
	Refs              map[string]struct {
		Type       string `json:"type"`
		SnapshotID int64  `json:"snapshot-id"`
	} `json:"refs"`
	Properties struct {
		NameMapping jsontext.Value `json:"schema.name-mapping.default"`
	} `json:"properties"`

	// Format version 1 may have only these.
	Schema *metadata.Schema       `json:"schema"`
	Spec   []storedPartitionField `json:"partition-spec"`
}

// newestFormatVersion is the last whose manifests and deletes this package knows.
const newestFormatVersion = 3

// snapshotBytes is what a decoded snapshot takes, however short its text.
const snapshotBytes = 160

// ParseTable reads a table's metadata.
func ParseTable(document []byte) (*Table, error) {
	var stored storedTable
	if err := json.Unmarshal(document, &stored, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, damaged("its metadata cannot be read: %v", err)
	}
	if stored.FormatVersion > newestFormatVersion {
		return nil, fault.Unsupported.New("The server cannot plan scans of a table of format version %d", stored.FormatVersion)
	}
	if len(stored.Schemas) == 0 && stored.Schema != nil {
		stored.Schemas, stored.CurrentSchemaID = []metadata.Schema{*stored.Schema}, stored.Schema.ID
	}
	if len(stored.Specs) == 0 {
		stored.Specs = []storedSpec{{Fields: stored.Spec}}
	}
	t := &Table{
		UUID: stored.UUID, currentSchemaID: stored.CurrentSchemaID, hasImportedFiles: stored.Properties.NameMapping != nil,
		bytes:   len(document) + snapshotBytes*len(stored.Snapshots),
		schemas: map[int64]*schema{}, columns: map[int32]*column{}, specs: map[int32]*spec{}, snapshots: map[int64]*snapshot{},
	}
	if err := t.addSchemas(stored.Schemas); err != nil {
		return nil, err
	}
	for _, each := range stored.Specs {
		t.specs[each.ID] = each.parse()
	}
	return t, t.addSnapshots(&stored)
}

// CacheBytes is roughly the memory that the table holds.
func (t *Table) CacheBytes() int { return t.bytes }

func (t *Table) addSchemas(stored []metadata.Schema) error {
	for _, each := range stored {
		indexed := newSchema()
		if err := indexed.addFields(each.Fields, nil); err != nil {
			return err
		}
		t.schemas[each.ID], t.bytes = indexed, t.bytes+indexed.bytes
		for id, c := range indexed.byID {
			// A type is only ever promoted to a later kind.
			if known := t.columns[id]; known == nil || c.kind >= known.kind {
				t.columns[id] = c
			}
		}
	}
	if t.schemas[t.currentSchemaID] == nil {
		return damaged("it lacks its current schema")
	}
	return nil
}

func (s storedSpec) parse() *spec {
	const firstFieldID = 1000
	parsed := &spec{id: s.ID}
	for i, stored := range s.Fields {
		field := partitionField{id: firstFieldID + int32(i), sourceID: stored.SourceID, name: stored.Name, transform: transformNamed(stored.Transform)}
		if stored.ID != nil {
			field.id = *stored.ID
		}
		if len(stored.SourceIDs) == 1 {
			field.sourceID = stored.SourceIDs[0]
		} else if len(stored.SourceIDs) > 1 {
			field.transform = transform{}
		}
		parsed.fields = append(parsed.fields, field)
	}
	return parsed
}

func (t *Table) addSnapshots(stored *storedTable) error {
	for _, each := range stored.Snapshots {
		if each != nil {
			t.snapshots[each.ID] = each
		}
	}
	currentID := stored.CurrentSnapshotID
	for name, ref := range stored.Refs {
		if ref.Type == "branch" {
			t.branchHeads = append(t.branchHeads, ref.SnapshotID)
		}
		if name == "main" {
			currentID = &ref.SnapshotID
		}
	}
	if currentID == nil || *currentID == -1 {
		return nil
	}
	if t.current = t.snapshots[*currentID]; t.current == nil {
		return damaged("it lacks its current snapshot")
	}
	t.branchHeads = append(t.branchHeads, *currentID)
	return nil
}

// partitionsBy reports whether any spec has a field made from a column.
func (t *Table) partitionsBy(c *column) bool {
	for _, spec := range t.specs {
		if slices.ContainsFunc(spec.fields, func(field partitionField) bool { return field.sourceID == c.id }) {
			return true
		}
	}
	return false
}

func damaged(format string, args ...any) error {
	return fault.Validation.New("Cannot plan a scan of the table: "+format, args...)
}
