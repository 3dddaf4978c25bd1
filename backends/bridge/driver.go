// Package bridge serves every catalog that only keeps a pointer to each table's metadata file. It reads, changes and
// writes the files, and leaves the namespaces and the pointers to a Driver.
//
// New makes a backends.Backend of a Driver. A commit reads the table's Pointer, applies the updates to its metadata,
// writes a new file, and asks the driver for a Swap. If another writer came first, it starts again. Transactional and
// PathBased are optional kinds of driver.
//
// It may import backends, backends/polling, backends/turns, cache and internal, and never a driver.
package bridge

import (
	"context"

	"icebroker/backends"
	"icebroker/internal/fault"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
)

// Driver follows the rules of backends.Backend for names and errors. Its reads are never stale.
type Driver interface {
	// Capabilities may ask the upstream, until it has succeeded once.
	Capabilities(ctx context.Context) (backends.Capabilities, error)

	ListNamespaces(ctx context.Context, parent model.Namespace, page backends.Page) (backends.Listing, error)
	// LoadNamespace always reports a "location".
	LoadNamespace(ctx context.Context, namespace model.Namespace) (map[string]string, error)
	CreateNamespace(ctx context.Context, namespace model.Namespace, properties map[string]string) error
	// EditNamespace stores what edit makes of a copy of the current properties. It may call edit more than once.
	EditNamespace(ctx context.Context, namespace model.Namespace, edit func(properties map[string]string)) error
	DropNamespace(ctx context.Context, namespace model.Namespace) error

	List(ctx context.Context, kind model.Kind, namespace model.Namespace, page backends.Page) (backends.Listing, error)
	// Read returns what holds a name, or the zero Pointer if the name or its namespace is free.
	Read(ctx context.Context, id model.Ident) (Pointer, error)
	// Swap applies all the swaps or none. The bridge has written the new files. It returns ErrLostRace if a name no
	// longer holds Base, model.MissingNamespace for a create without a namespace, and fault.StateUnknown if it cannot
	// tell; the bridge then looks for the outcome. It gets several swaps only if the driver is a Transactional. It returns
	// the Stamp that it expects the moved pointers to have, or "" if it does not know.
	Swap(ctx context.Context, swaps ...Swap) (stamp string, err error)
	// Rename moves base to a free name. It returns ErrLostRace if from no longer holds base or if to is taken.
	Rename(ctx context.Context, from, to model.Ident, base Pointer) error
	// Drop forgets base and leaves its files. It returns ErrLostRace if the name no longer holds base.
	Drop(ctx context.Context, id model.Ident, base Pointer) error

	Close() error
}

// Transactional is a Driver that can swap several pointers atomically.
type Transactional interface {
	Driver
	SwapsAtomically()
}

// PathBased is a Driver that derives a table's location from its name, as Iceberg's HadoopCatalog does. Writers compete
// to create the next metadata file, so Swap writes that file itself, and Drop moves the table's directory away.
type PathBased interface {
	Driver
	// TableLocation returns the only location that a new table may have.
	TableLocation(ctx context.Context, id model.Ident) (string, error)
	// NextFile returns the MetadataLocation for a swap that has none yet.
	NextFile(swap Swap) string
	// Purge is Drop that also deletes the table's files.
	Purge(ctx context.Context, id model.Ident, base Pointer) error
}

// ErrLostRace says that another writer came first, and that nothing was changed. The bridge then reads the name
// again and retries.
var ErrLostRace = fault.CommitFailed.New("Another writer changed the pointer")

// KindForeign is the kind of a Pointer whose name is held by something that is not Iceberg's.
const KindForeign model.Kind = "foreign"

// Pointer is what a driver holds under a name.
type Pointer struct {
	// Kind is empty if the name is free.
	Kind             model.Kind
	MetadataLocation string
	// Stamp changes whenever the pointer is written. It is part of the metadata file's cache key, because a table that
	// is dropped and made again may have a different file at the same location.
	Stamp string
	// StampSecond is set by a driver whose stamps count whole seconds: it is the latest time in Stamp, in Unix seconds.
	StampSecond int64
	// Unversioned is set by a driver whose records have neither a version nor a time. Stamp is then the previous metadata
	// location. A file is cached only if a writer generated its name, and it is not marked as its own predecessor.
	Unversioned bool
	// Version is the driver's own token for a later swap.
	Version int64
}

// Swap points a name at a new metadata file.
type Swap struct {
	Ident model.Ident
	Kind  model.Kind
	// Base is the zero Pointer for a create.
	Base Pointer
	// MetadataLocation equals Base's if AssertOnly is set, and when a rewritten file is registered over itself.
	MetadataLocation string
	// AssertOnly marks a table that a transaction only makes assertions about. Its pointer must hold, and stays as it is.
	AssertOnly bool
	// Registers marks a file that was there before, and that the bridge has not written.
	Registers bool
	// Annotations come with some registrations under a free name, for a driver that is a backends.Annotator.
	Annotations *model.Annotations
	// Old and New are the documents at the two locations, for a driver that mirrors parts of them. Old is nil for a
	// create, and for a register over a file that cannot be read.
	Old, New *metadata.Document
}
