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
