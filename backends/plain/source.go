package plain

import (
	"context"
	"iter"

	"icebroker/backends"
	"icebroker/backends/hivetable"
	"icebroker/internal/model"
)

// Source is a metastore's record of the tables that are not Iceberg's. Its methods follow backends.Backend's rules for names
// and errors.
type Source interface {
	// PlainEntries leaves out the names that are free, or that a view or an Iceberg table has.
	PlainEntries(ctx context.Context, namespace model.Namespace, names []string) ([]*Entry, error)
	// PlainPartitions yields a table's registered partitions, and makes each call to the metastore through gate.
	PlainPartitions(ctx context.Context, gate backends.Gate, id model.Ident) iter.Seq2[Partition, error]
	// RenamePlain renames a table within its namespace, through gate, and applies KeepAs to it. A refusal leaves the table
	// under its old name.
	RenamePlain(ctx context.Context, gate backends.Gate, id model.Ident, name, backup string) error
}

// Entry is a table as Hive's data model describes it.
type Entry struct {
	Name string
	// Created, in Unix seconds, tells the table from an earlier one of its name.
	Created int64
	// Format is that of backends.GenericTable.
	Format                 string
	Storage                Storage
	Columns, PartitionKeys []Column
	Parameters             map[string]string
	// Properties are the parameters that are safe to show.
	Properties map[string]string
	// Description is Glue's, which has a comment of its own beside the parameter.
	Owner, Description string
	// Obstacle, if set, is a reason of the source's own not to serve the table.
	Obstacle string
}

// NewEntry leaves the columns to its caller.
func NewEntry(table hivetable.Table, created int64) *Entry {
	generic := table.Generic()
	return &Entry{
		Name: table.Name, Created: created, Format: generic.Format, Parameters: table.Parameters, Properties: generic.Properties,
		Storage: Storage{Location: generic.Location, InputFormat: table.InputFormat, Options: table.SerDeParameters},
	}
}

// Storage says where the files of a table or partition are, and how they are read.
type Storage struct {
	// Location is where Spark reads.
	Location    string
	InputFormat string
	// Options are the SerDe's parameters.
	Options map[string]string
}

// Column has its type in Hive's syntax.
type Column struct{ Name, Type, Comment string }

// Partition has one unescaped value for each partition key.
type Partition struct {
	Values  []string
	Storage Storage
}
