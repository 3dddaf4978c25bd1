// Package locations decides who owns a file. It is the only place that does.
//
// An Inventory keeps a Table record for everything in a catalog that has files, across all catalogs and realms. A record
// lists the table's Places: the directories that hold its files. A pass (pass.go) surveys a catalog to keep its records
// true, and observe.go decides which of the places that a table reports can be believed. Three rules rest on that: Open
// says what a credential may cover, Reserve says which places a caller may choose, and Deletion says which files may go.
//
// It may import policy, cache and internal.
package locations

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"

	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/location"
	"icebroker/internal/metadata"
	"icebroker/internal/model"
	"icebroker/internal/storage"
	"icebroker/internal/store"
)

// Inventory is safe for concurrent use, and shared by replicas through the store.
type Inventory struct {
	Store store.Store
	Cache *cache.Cache
	Host  Host

	// watched holds the ids of the catalogs that overlap one which gives out credentials.
	watched atomic.Pointer[[]string]
}

// Host is what an Inventory needs of the broker around it.
type Host interface {
	// Definitions lists the catalogs of every realm.
	Definitions(ctx context.Context) ([]Definition, error)
	Open(ctx context.Context, definition Definition) (*Catalog, error)
	// SchedulePass has some replica call Pass soon, unless one is doing so.
	SchedulePass(ctx context.Context, definition Definition) error
	// Drifted is told of what may have changed at an upstream. After an error, the next pass tells it again.
	Drifted(ctx context.Context, definition Definition, drift Drift) error
}

// Definition is a catalog's settings, with its realm.
type Definition struct {
	Realm string
	*model.Catalog
	// Followed says that Host.Drifted wants to hear of changes at the upstream. Only Host.Definitions sets it.
	Followed bool
}

// Catalog is an open catalog.
type Catalog struct {
	Definition
	Files storage.Files
	Upstream
	// WhyNotServed is set if the catalog serves plain tables. It returns "" for a generic table that it does serve.
	WhyNotServed func(ctx context.Context, id model.Ident) (string, error)
}

// Upstream is the system that keeps a catalog's tables. Its methods are those of backends.Surveyor and backends.Backend.
type Upstream interface {
	Namespaces(ctx context.Context) iter.Seq2[model.Namespace, error]
	NamespaceLocation(ctx context.Context, namespace model.Namespace) (string, error)
	Survey(ctx context.Context, namespace model.Namespace) iter.Seq2[model.Sighting, error]
	Sight(ctx context.Context, id model.Ident) (model.Sighting, error)
	Examine(ctx context.Context, sighting model.Sighting, known string) (state *State, fingerprint string, err error)
	Changes(ctx context.Context, cursor string) (model.Changes, error)
	Load(ctx context.Context, kind model.Kind, id model.Ident) (*State, error)
	// InTurn runs do while no commit to the table is under way.
	InTurn(ctx context.Context, id model.Ident, do func(context.Context) error) error
}

// State is what a table's or view's metadata says.
type State struct {
	Kind  model.Kind
	Ident model.Ident
	metadata.Summary
	MetadataLocation string
	// Metadata is the whole document, or nil if it was not loaded whole.
	Metadata []byte
}

// isNative reports whether every change to the catalog passes through the broker.
func (d Definition) isNative() bool { return d.Connection == nil }

// hasStorage is false for a REST catalog whose upstream alone knows the storage. Such a catalog is never surveyed.
func (d Definition) hasStorage() bool { return len(d.Storages()) > 0 }

func (d Definition) allowed() (all location.Set) {
	for _, settings := range d.Storages() {
		places, _ := location.ParseSet(settings.Locations()...) // they were checked when they were stored
		all = append(all, places...)
	}
	return all
}

// catalogsAround returns the catalogs in which a table could have one of the places.
func (i *Inventory) catalogsAround(ctx context.Context, places location.Set) ([]Definition, error) {
	all, err := i.Host.Definitions(ctx)
	return slices.DeleteFunc(all, func(d Definition) bool { return !overlap(d.allowed(), places) }), err
}

func overlap(some, others location.Set) bool {
	return slices.ContainsFunc(some, others.Contains) || slices.ContainsFunc(others, some.Contains)
}

// open opens the catalog of a record. It returns nil if the catalog has been deleted.
func (i *Inventory) open(ctx context.Context, table *Table) (*Catalog, error) {
	all, err := i.Host.Definitions(ctx)
	if at := slices.IndexFunc(all, func(d Definition) bool { return d.ID == table.CatalogID }); at >= 0 {
		return i.Host.Open(ctx, all[at])
	}
	return nil, err
}

// current asks the upstream about a recorded table. It returns nil if the name is free, or has passed to another table.
func (i *Inventory) current(ctx context.Context, table *Table) (*State, error) {
	c, err := i.open(ctx, table)
	if c == nil {
		return nil, err
	}
	if table.UUID == "" {
		sighting, err := c.Sight(ctx, table.Ident)
		if err != nil || sighting.Kind != table.Kind {
			return nil, ignoreAbsence(err)
		}
		return &State{Kind: table.Kind, Ident: table.Ident}, nil
	}
	state, err := c.Load(ctx, table.Kind, table.Ident)
	if err != nil || state.UUID != table.UUID {
		return nil, ignoreAbsence(err)
	}
	return state, nil
}

// isPassing tells an outage, after which an answer may be different, from a table that is broken.
func isPassing(ctx context.Context, err error) bool {
	return err != nil && (ctx.Err() != nil || fault.OutcomeOf(err) == fault.Transient)
}

func ignoreAbsence(err error) error {
	if fault.IsAbsent(err) {
		return nil
	}
	return err
}
