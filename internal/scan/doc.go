// Package scan plans the scan of a table: it finds the data files that may match a filter, and the delete files that
// apply to each, by the rules of Iceberg's Java implementation. A Source hands it decoded manifests.
//
// ParseTable reads what planning needs of a table's metadata. Table.Pin fixes a client's Request to the table's
// present state, and Table.Scan binds it. Scan.Page then writes the protocol's tasks, a page at a time, from a Cursor.
// Table.Health counts a table's files.
//
// A filter is asked one question, at three levels: may it match an extent, which is what is known of a column's values
// in a manifest, in a partition or in a file? iceberg-go applies the transforms. Its evaluators are private to a
// package that links Arrow, so these are our own.
//
// It may import internal/fault and internal/metadata.
package scan
