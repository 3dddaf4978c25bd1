package metadata

// Snapshot is what a metastore mirrors of a table's current snapshot.
type Snapshot struct {
	ID, TimestampMS int64
	// Summary includes the operation.
	Summary map[string]string
}

// FormatVersion returns the format version of a table or a view.
func (d *Document) FormatVersion() int { return int(d.int("format-version")) }

// SchemaJSON returns the current schema of a table or a view, as it is stored.
func (d *Document) SchemaJSON() []byte {
	raw, _ := schemas.current(d)
	return raw
}

// Schema decodes the current schema of a table or a view. No field has a nil ID, Required or Type.
func (d *Document) Schema() (*Schema, error) { return decodeCurrent[Schema](d, schemas) }

// SpecJSON returns a table's default partition spec as it is stored, or nil if it has no fields.
func (d *Document) SpecJSON() []byte { return d.currentIfItHasFields(specs) }

// SortOrderJSON returns a table's default sort order as it is stored, or nil if it has no fields.
func (d *Document) SortOrderJSON() []byte { return d.currentIfItHasFields(sortOrders) }

func (d *Document) currentIfItHasFields(v versionedList) []byte {
	if raw, _ := v.current(d); len(elementsOf(objectOf(raw).get("fields"))) > 0 {
		return raw
	}
	return nil
}

// CurrentSnapshot returns the head of a table's main branch, if it has one.
func (d *Document) CurrentSnapshot() (Snapshot, bool) {
	id, exists := d.currentSnapshotID()
	if !exists {
		return Snapshot{}, false
	}
	snapshot := objectOf(d.list("snapshots").get(id))
	return Snapshot{ID: id, TimestampMS: snapshot.int("timestamp-ms"), Summary: textMapOf(snapshot.get("summary"))}, true
}

// SnapshotCount returns how many snapshots a table has.
func (d *Document) SnapshotCount() int { return len(d.list("snapshots").entries) }

// MetadataLog returns a table's earlier metadata files, oldest first. Views keep no such log.
func (d *Document) MetadataLog() []string { return d.textOfEach("metadata-log", "metadata-file") }

func (d *Document) textOfEach(list, member string) []string {
	var texts []string
	for _, e := range d.list(list).entries {
		texts = append(texts, objectOf(e.raw).text(member))
	}
	return texts
}

// Queries returns the SQL of a view's current version, in the order stored.
func (d *Document) Queries() []Query {
	version, _ := viewVersions.current(d)
	return queriesOf(objectOf(version))
}
