// Package registry is the only place that knows every type of backend.
//
// Types has a BackendType for each: how it is opened, checked and described. Code outside backends reads that table,
// and never compares a connection's type. A Registry opens the backend, storage and credential provider that a catalog's
// settings describe, and keeps them, as a Catalog, between requests. An Explorer looks at an upstream without a broker.
//
// It may import the other packages of backends, and policy, cache and internal.
package registry

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"icebroker/backends"
	"icebroker/backends/guard"
	"icebroker/backends/plain"
	"icebroker/backends/spelling"
	"icebroker/backends/turns"
	"icebroker/cache"
	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/storage"
	"icebroker/internal/store"
	"icebroker/policy"
	"icebroker/policy/locations"
	"icebroker/policy/vending"
)

// Catalog is one revision of a catalog, ready for use.
type Catalog struct {
	Backend backends.Backend
	Files   storage.Files
	Vendor  *vending.Vendor
	// Surveyor is behind the same guard as Backend, and uses no cache.
	Surveyor backends.Surveyor
	// Inventoried is the catalog as the inventory sees it.
	Inventoried *locations.Catalog
	// Generic is nil for a backend without generic tables, and Mirror for one that takes no notifications.
	Generic backends.GenericTables
	Mirror  backends.Mirror
	// Forwarder is nil for a backend whose upstream cannot plan scans or hold functions.
	Forwarder backends.Forwarder
	// Diagnoser is nil for an upstream whose mistakes all show as errors. It has no guard.
	Diagnoser backends.Diagnoser
	// Plain is nil unless the upstream can have plain tables. Backend serves them only if the settings say so.
	Plain *plain.Tables
	// Speller is nil if it is known beforehand how the upstream treats letter case.
	Speller *spelling.Speller

	realm      string
	definition *model.Catalog
	// iceberg is Backend without the plain tables.
	iceberg     backends.Backend
	plainSource plain.Source
	// guard is nil for a native catalog.
	guard *guard.Guarded
	// superseded says that the last sweep found this revision out of date.
	superseded bool
}

// Observer is told of every call to an upstream.
type Observer func(realm, catalog, operation string, took time.Duration, err error)

// Registry keeps open catalogs, and so their connections, between requests.
type Registry struct {
	store   store.Store
	cache   *cache.Cache
	observe Observer
	turns   *turns.Replica
	// open maps a catalog's revision to its *Catalog.
	open sync.Map
}

// New returns an empty Registry.
func New(s store.Store, c *cache.Cache, observe Observer) *Registry {
	return &Registry{store: s, cache: c, observe: observe, turns: turns.NewReplica(s)}
}

// Open returns the catalog that a permit is for. It does not wait for any upstream.
func (r *Registry) Open(permit policy.Permit) (*Catalog, error) {
	definition := permit.Catalog()
	if definition == nil {
		return nil, fault.Forbidden.New("The operation is not authorized on any catalog")
	}
	if catalog, found := r.open.Load(definition.Revision); found {
		return catalog.(*Catalog), nil
	}
	catalog, err := r.Build(permit, definition)
	if err != nil {
		return nil, err
	}
	if first, raced := r.open.LoadOrStore(definition.Revision, catalog); raced {
		catalog.Close()
		return first.(*Catalog), nil
	}
	return catalog, nil
}

// Build opens settings that need not be stored, for the holder of a permit to try. The caller must close the result.
func (r *Registry) Build(permit policy.Permit, definition *model.Catalog) (*Catalog, error) {
	return r.Reopen(permit.Realm(), definition)
}

// Reopen is Build for the broker's own work on a catalog that has been deleted, for which there can be no permit.
func (r *Registry) Reopen(realm string, definition *model.Catalog) (*Catalog, error) {
	catalog := &Catalog{Files: storage.Open(&definition.CatalogSettings), Vendor: vending.New(definition), realm: realm, definition: definition}
	backendType := TypeOf(definition)
	var err error
	if backendType.open == nil {
		err = fmt.Errorf("no backend of type %s", backendType.Name)
	} else {
		err = backendType.open(r, catalog)
	}
	if err != nil {
		return nil, fault.Unavailable.Wrap(err, "The connection of catalog %s cannot be set up: %s", definition.Name, fault.From(err).Message)
	}
	if backendType.Federated {
		r.addGuard(catalog, backendType.ReadOnly)
	}
	if backendType.mayIgnoreCase {
		catalog.Speller = spelling.New(catalog.Backend)
	}
	catalog.iceberg = catalog.Backend
	r.addPlainTables(catalog)
	catalog.Surveyor = catalog.Backend.Surveyor(backends.OpenGate)
	if catalog.Inventoried = catalog.forInventory(); definition.PlainTables != nil {
		catalog.Inventoried.WhyNotServed = catalog.Plain.WhyNotServed
	}
	return catalog, nil
}

func (r *Registry) addGuard(catalog *Catalog, alwaysReadOnly bool) {
	limits := *catalog.definition
	limits.Connection = new(*limits.Connection)
	limits.Connection.ReadOnly = limits.Connection.ReadOnly || alwaysReadOnly
	guarded := guard.New(catalog.Backend, catalog.realm, &limits, r.turns)
	catalog.guard = guarded
	guarded.Observer = func(operation string, took time.Duration, err error) {
		r.observe(catalog.realm, catalog.definition.Name, operation, took, err)
	}
	if forwarder, ok := catalog.Backend.(backends.Forwarder); ok {
		catalog.Forwarder = guarded.Forwarder(forwarder)
	}
	if catalog.Backend = guarded; catalog.Generic != nil {
		catalog.Generic = guarded.Generic(catalog.Generic)
	}
}

// Close releases the catalog's connections.
func (c *Catalog) Close() {
	if err := c.Backend.Close(); err != nil {
		slog.Warn("a backend did not close cleanly", "catalog", c.definition.Name, "error", err)
	}
}

// Sweep closes the catalogs that were not current at the last sweep either, which gave their requests time to end.
// Only one goroutine may sweep.
func (r *Registry) Sweep(current func(realm string, definition *model.Catalog) bool) {
	for revision, value := range r.open.Range {
		catalog := value.(*Catalog)
		stale := !current(catalog.realm, catalog.definition)
		if stale && catalog.superseded {
			r.open.Delete(revision)
			catalog.Close()
		}
		catalog.superseded = stale
	}
}

// Close closes every catalog.
func (r *Registry) Close() {
	for revision, value := range r.open.Range {
		r.open.Delete(revision)
		value.(*Catalog).Close()
	}
	r.turns.Close()
}
