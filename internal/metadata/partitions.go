package metadata

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	firstPartitionID = 1000
	unpartitioned    = `{"spec-id":0,"fields":[]}`
)

type partitionSpec struct {
	ID      int64            `json:"spec-id"`
	Fields  []partitionField `json:"fields"`
	Unknown jsontext.Value   `json:",embed"`
}

type partitionField struct {
	Name string `json:"name"`
	sourceTransform
	FieldID *int32         `json:"field-id,omitzero"`
	Unknown jsontext.Value `json:",embed"`
}

// sourceAndTransform is what a field's values are computed from. From v2 on, it never changes for a field id.
func (f *partitionField) sourceAndTransform() string {
	return fmt.Sprint(f.sources(), strings.ToLower(f.Transform))
}
func (f *partitionField) isVoid() bool { return strings.EqualFold(f.Transform, "void") }

func (s *partitionSpec) contentKey() string {
	var content strings.Builder
	for _, field := range s.Fields {
		fmt.Fprintf(&content, "%q%q", field.Name, field.sourceAndTransform())
	}
	return content.String()
}

func (s *partitionSpec) lastFieldID() int64 {
	last := int64(firstPartitionID - 1)
	for _, field := range s.Fields {
		last = max(last, int64(*field.FieldID))
	}
	return last
}

func (s *partitionSpec) check(columns *columnIndex) error {
	if s.Fields == nil {
		return illegalArgument("Invalid partition spec: fields is missing")
	}
	for _, field := range s.Fields {
		if field.isVoid() {
			continue // v1 keeps a dropped field this way, maybe without its column
		}
		if err := field.check(columns, "partition"); err != nil {
			return err
		}
	}
	return nil
}

// partitionSpecs returns the stored specs, with the field ids that v1 implies by position.
func (d *Document) partitionSpecs() ([]*partitionSpec, error) {
	var stored []*partitionSpec
	for _, e := range d.list(specs.member).liveEntries() {
		spec, err := unmarshal[partitionSpec]("partition spec", e.raw)
		if err != nil {
			return nil, err
		}
		spec.assignIDsByPosition()
		stored = append(stored, spec)
	}
	return stored, nil
}

func (s *partitionSpec) assignIDsByPosition() {
	for i := range s.Fields {
		if s.Fields[i].FieldID == nil {
			s.Fields[i].FieldID = new(int32(firstPartitionID + i))
		}
	}
}

func (b *builder) addSpec(args *rawObject) error {
	spec, err := unmarshal[partitionSpec]("partition spec", args.get("spec"))
	if err != nil {
		return err
	}
	return b.putSpec(spec)
}

func (b *builder) putSpec(spec *partitionSpec) error {
	if spec.Fields == nil {
		return illegalArgument("Invalid partition spec: fields is missing")
	}
	for i := range spec.Fields {
		if err := spec.Fields[i].normalize("partition"); err != nil {
			return err
		}
	}
	return specs.add(b, spec.contentKey(), contentKeyAs("partition spec", (*partitionSpec).contentKey), 0, func(id int64) ([]byte, error) {
		columns, err := b.cachedCurrentColumns()
		if err != nil {
			return nil, err
		}
		if err := spec.check(columns); err != nil {
			return nil, err
		}
		if err := b.assignPartitionFieldIDs(spec); err != nil {
			return nil, err
		}
		b.set("last-partition-id", encodeInt(max(b.int("last-partition-id"), spec.lastFieldID())))
		spec.ID = id
		return marshal(spec), spec.checkDistinct()
	})
}

func (s *partitionSpec) checkDistinct() error {
	names, ids := map[string]bool{}, map[int32]bool{}
	for _, field := range s.Fields {
		switch {
		case field.Name == "":
			return illegalArgument("Cannot use empty partition name")
		case names[field.Name]:
			return illegalArgument("Cannot use partition name more than once: %s", field.Name)
		case ids[*field.FieldID]:
			return illegalArgument("Cannot use partition field id more than once: %d", *field.FieldID)
		}
		names[field.Name], ids[*field.FieldID] = true, true
	}
	return nil
}

// partitionFields indexes the fields of all of a table's specs.
type partitionFields struct {
	byID                 map[int32][]partitionField
	bySourceAndTransform map[string]int32
}

func (p *partitionFields) add(spec *partitionSpec) {
	for _, field := range spec.Fields {
		p.byID[*field.FieldID] = append(p.byID[*field.FieldID], field)
		if !field.isVoid() {
			p.bySourceAndTransform[field.sourceAndTransform()] = max(p.bySourceAndTransform[field.sourceAndTransform()], *field.FieldID)
		}
	}
}

// idBelongsToAnother reports whether a stored spec uses the field's id for another source or transform.
func (p *partitionFields) idBelongsToAnother(field partitionField) bool {
	holders := p.byID[*field.FieldID]
	return len(holders) > 0 && !slices.ContainsFunc(holders, func(holder partitionField) bool {
		return holder.sourceAndTransform() == field.sourceAndTransform() ||
			slices.Equal(holder.sources(), field.sources()) && (holder.isVoid() || field.isVoid())
	})
}

func (b *builder) storedPartitionFields() (*partitionFields, error) {
	if b.partitionFields != nil {
		return b.partitionFields, nil
	}
	stored, err := b.partitionSpecs()
	b.partitionFields = &partitionFields{map[int32][]partitionField{}, map[string]int32{}}
	for _, spec := range stored {
		b.partitionFields.add(spec)
	}
	return b.partitionFields, err
}

// assignPartitionFieldIDs fills in missing field ids. Java would count from 1000 again, and so give one id to two fields.
func (b *builder) assignPartitionFieldIDs(spec *partitionSpec) error {
	stored, err := b.storedPartitionFields()
	if err != nil {
		return err
	}
	if b.int("format-version") == 1 {
		err = spec.assignV1IDs()
	} else {
		err = stored.assignIDs(spec, b.int("last-partition-id"))
	}
	if err == nil {
		stored.add(spec)
	}
	return err
}

func (s *partitionSpec) assignV1IDs() error {
	s.assignIDsByPosition()
	for i, field := range s.Fields {
		if int(*field.FieldID) != firstPartitionID+i {
			return validationFailed("Spec does not use sequential IDs that are required in v1: %s has %d", field.Name, *field.FieldID)
		}
	}
	return nil
}

func (p *partitionFields) assignIDs(spec *partitionSpec, last int64) error {
	last = max(last, firstPartitionID-1)
	for _, field := range spec.Fields {
		if field.FieldID == nil {
			continue
		}
		if p.idBelongsToAnother(field) {
			return validationFailed("Cannot add partition field %s: its id %d belongs to another field", field.Name, *field.FieldID)
		}
		last = max(last, int64(*field.FieldID))
	}
	for i, field := range spec.Fields {
		switch id, known := p.bySourceAndTransform[field.sourceAndTransform()]; {
		case field.FieldID != nil:
		case known:
			spec.Fields[i].FieldID = &id
		case last == math.MaxInt32:
			return illegalArgument("Cannot add partition field %s: no id is left", field.Name)
		default:
			last++
			spec.Fields[i].FieldID = new(int32(last))
		}
	}
	return nil
}

// checkPartitionNames refuses a partition field, in any spec, that has the name of a column other than its source.
// Java cannot load such a table.
func (b *builder) checkPartitionNames() error {
	columns, err := b.cachedCurrentColumns()
	if err != nil {
		return err
	}
	stored, err := b.partitionSpecs()
	for _, spec := range stored {
		for _, field := range spec.Fields {
			namesake := columns.findByPath(nil, field.Name)
			if namesake != nil && field.SourceID != nil && columns.byID[*field.SourceID] != nil && *namesake.ID != *field.SourceID {
				return illegalArgument("Cannot create identity partition sourced from different field in schema: %s", field.Name)
			}
		}
	}
	return err
}
