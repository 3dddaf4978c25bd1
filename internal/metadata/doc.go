// Package metadata reads and changes Iceberg table and view metadata, by the rules of Iceberg's Java implementation,
// and finds the files that a table refers to. It does no I/O: callers hand it bytes.
//
// A [Document] is one metadata file, and never changes. [Parse] makes one from stored JSON, [NewTable] and [NewView]
// from a [Create] request, and [Document.Apply] from an earlier one and a [Commit]. [Document.Outcome] tells whether a
// commit whose answer was lost has been applied. [Summarize] reads only what access control needs, from metadata of
// any format version. [WalkFiles] visits a table's files. [DecodeManifest] and [DecodeManifestList] give the compact
// form that scan planning caches.
//
// A Document keeps the bytes that it was parsed from and only indexes them (rawjson.go). A commit changes a builder,
// which copies the parts that it does not touch. So a commit costs little more than what it changes, and members,
// types and transforms that this package does not know survive it.
//
// All manifests are read within the limits in avro.go. iceberg-go decodes those of a walk, and decides which transform
// takes which type. The document, schemas, partition specs and sort orders have types of our own, because iceberg-go's drop
// unknown members, round large defaults and refuse some schemas that Java reads.
//
// Of this module, the package may import only internal/fault. Of iceberg-go, it may import only the root package: the
// others link Parquet and cloud SDKs.
package metadata
