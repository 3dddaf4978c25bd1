package model

// KindGenericTable is the kind of a Sighting of a table that is not Iceberg's. Grants name such a table as KindTable.
const KindGenericTable Kind = "generic-table"

// Sighting is what a catalog's own record says of a table or view, apart from any file.
type Sighting struct {
	Ident Ident
	// Kind is KindTable, KindView, or KindGenericTable for a table that is not Iceberg's.
	Kind Kind
	// Fingerprint changes whenever the record does. It is empty if only a load can tell.
	Fingerprint string
	// MetadataLocation is empty if only a load can tell, and for a generic table.
	MetadataLocation string
	// Directories are those that the record names, the table's location first: a metastore's copy of an Iceberg table's
	// location and data paths, or a generic table's location and the partitions that lie outside it.
	Directories []string
	// Managed says that the upstream moves or deletes the files when the table is renamed or dropped.
	Managed bool
}

// Changes is a stretch of an upstream's log.
type Changes struct {
	// Complete says that Names is all that changed. It is false if the upstream keeps no log, if the cursor was empty, or
	// if the log has a gap.
	Complete bool
	// Names holds each table or view that was created, changed, dropped or renamed, under its old and its new name.
	Names []Ident
	// Cursor is the end of the stretch.
	Cursor string
}
