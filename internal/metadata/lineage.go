package metadata

import "slices"

// CurrentSnapshotID returns the id of the head of a table's main branch, or 0 and false.
func (d *Document) CurrentSnapshotID() (int64, bool) {
	if id, exists := d.currentSnapshotID(); exists {
		return id, true
	}
	return 0, false
}

// Predecessor returns a table's previous metadata file and the snapshot that was current in it, as far as its logs say.
func (d *Document) Predecessor() (file string, snapshotID int64) {
	files := d.list("metadata-log").entries
	if len(files) == 0 {
		return "", 0
	}
	last := objectOf(files[len(files)-1].raw)
	for _, e := range slices.Backward(d.list("snapshot-log").entries) {
		if logged := objectOf(e.raw); logged.int("timestamp-ms") <= last.int("timestamp-ms") {
			return last.text("metadata-file"), logged.int("snapshot-id")
		}
	}
	return last.text("metadata-file"), 0
}

// SchemaID returns the id of the current schema of a table or a view.
func (d *Document) SchemaID() int64 { return objectOf(d.SchemaJSON()).int("schema-id") }

// SnapshotHeader places a snapshot in its table's history. ParentID is 0 if it has no parent.
type SnapshotHeader struct{ ID, ParentID, Sequence, TimestampMS int64 }

func headerOf(snapshot *rawObject) SnapshotHeader {
	return SnapshotHeader{snapshot.int("snapshot-id"), snapshot.int("parent-snapshot-id"), snapshot.int("sequence-number"), snapshot.int("timestamp-ms")}
}

// SnapshotHeaders lists a table's snapshots, in the order stored.
func (d *Document) SnapshotHeaders() []SnapshotHeader {
	headers := make([]SnapshotHeader, len(d.list("snapshots").entries))
	for i, e := range d.list("snapshots").entries {
		headers[i] = headerOf(objectOf(e.raw))
	}
	return headers
}

// DescribeSnapshot returns a snapshot's header and summary, which are empty if the table does not have it.
func (d *Document) DescribeSnapshot(id int64) (SnapshotHeader, map[string]string) {
	snapshot := objectOf(d.list("snapshots").get(id))
	return headerOf(snapshot), textMapOf(snapshot.get("summary"))
}

// SnapshotsNotIn returns the ids of the snapshots that an earlier document lacks, in the order stored.
func (d *Document) SnapshotsNotIn(earlier *Document) (ids []int64) {
	had := make(map[int64]bool, earlier.SnapshotCount())
	for _, e := range earlier.list("snapshots").entries {
		had[e.key] = true
	}
	for _, e := range d.list("snapshots").entries {
		if !had[e.key] {
			ids = append(ids, e.key)
		}
	}
	return ids
}

// AddedSnapshotIDs returns the ids of the snapshots that the commit adds and does not remove again, in its order.
func (c *Commit) AddedSnapshotIDs() (ids []int64) {
	surviving := c.survivingSnapshots()
	for _, update := range c.updates {
		if id := objectOf(update.args.get("snapshot")).int("snapshot-id"); update.name == "add-snapshot" && surviving[id] != nil {
			ids = append(ids, id)
		}
	}
	return ids
}
